"""`capmox-py drain` and `capmox-py uncordon`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.output import complain, console
from capmox_py.cli.progress import tell
from capmox_py.cli.watching import looks

if TYPE_CHECKING:
    from capmox_py.kube.client import Client
    from capmox_py.maintenance.cordon import HostObject

Host = Annotated[str, typer.Argument(metavar="HOST", help="The host's name in Proxmox.")]


def drain(
    host: Host,
    kubeconfig: options.RequiredKubeconfig,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen to each machine, and change nothing.")
    ] = False,
) -> None:
    """Cordon and taint a host, and wait until its machines have left.

    The controller migrates or replaces each machine, as its evictionStrategy says. The drain goes on if you interrupt
    this command, and you can run it again. With --dry-run, the exit status is 1 if a machine could not leave.

    \b
    Examples:
      capmox-py drain pve1 --kubeconfig ~/.kube/config --dry-run
      capmox-py drain pve1 --kubeconfig ~/.kube/config
    """
    from capmox_py.maintenance.cordon import cordon

    with _host_object(host, kubeconfig) as (kube, found):
        if dry_run:
            _rehearse(kube, found, kubeconfig)
            return
        tell(f"{host} is cordoned and tainted" if cordon(kube, found) else f"{host} is being drained already")
        try:
            _watch(kube, found)
        except KeyboardInterrupt:
            complain("note", f"the drain goes on; run this again to watch it, or `uncordon {host}` to call it off")
            raise


def uncordon(host: Host, kubeconfig: options.RequiredKubeconfig) -> None:
    """Let a drained host take machines again.

    It removes the cordon and the drain's taint, and leaves the host's other settings alone. No machine moves back;
    `rebalance` is for that.

    \b
    Example:
      capmox-py uncordon pve1 --kubeconfig ~/.kube/config
    """
    from capmox_py.maintenance import cordon

    with _host_object(host, kubeconfig) as (kube, found):
        tell(f"{host} is uncordoned" if cordon.uncordon(kube, found) else f"{host} is not cordoned")
    if kept := cordon.barring_taints(found):
        complain("note", f"{host} keeps the taint {', '.join(kept)}, which no drain has set")


@contextmanager
def _host_object(host: str, kubeconfig: Path) -> Iterator[tuple["Client", "HostObject"]]:
    """Yields the client and the ProxmoxHost. If the environment names a Proxmox, the name is checked there."""
    from capmox_py.cli.connect import connect
    from capmox_py.kube.client import Client
    from capmox_py.maintenance.cordon import find_host

    with closing(Client.connect(kubeconfig)) as kube:
        with ExitStack() as stack:
            found = find_host(kube, host, stack.enter_context(connect(None)) if os.environ.get("PROXMOX_URL") else None)
        yield kube, found


def _rehearse(kube: "Client", found: "HostObject", kubeconfig: Path) -> None:
    from capmox_py.cli.connect import connect
    from capmox_py.cli.views.drain import rehearsal_as_table
    from capmox_py.maintenance.cordon import cordoned
    from capmox_py.maintenance.rehearsal import rehearse
    from capmox_py.planning.manifests.catalog import Catalog

    with connect(None) as proxmox:
        rehearsal = rehearse(kube, proxmox, Catalog([], kubeconfig, complain), found.host, cordoned(found))
    console().print(rehearsal_as_table(found.host, rehearsal))
    if any(fate.action == "blocked" for fate in rehearsal.fates):
        raise typer.Exit(DOES_NOT_FIT)


def _watch(kube: "Client", found: "HostObject") -> None:
    from capmox_py.cli.views.drain import news
    from capmox_py.maintenance.progress import look

    before = None
    for seconds in looks():
        progress = look(kube, found, seconds)
        if progress.is_called_off:
            complain("error", f"somebody has called the drain of {found.host} off")
            raise typer.Exit(DOES_NOT_FIT)
        for line in news(found.host, before, progress):
            console().print(line, soft_wrap=True)
        if progress.verdict is not None:
            return
        before = progress
