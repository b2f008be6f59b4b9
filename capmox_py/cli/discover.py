"""`capmox-py discover`."""

from pathlib import Path
from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT, CommandError
from capmox_py.cli.output import complain

# Even a server-side apply would do harm: kubectl first hands it the fields of an earlier client-side one.
_HOW_TO_APPLY = """\
# For hosts without a ProxmoxHost: kubectl create -f FILE
# For one host that has one: kubectl patch proxmoxhost NAME --type merge --patch-file FILE
# `kubectl apply` would remove the labels, taints and reserved memory that an earlier apply set.
"""


def discover(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="HOST", help="By default, all hosts.", show_default=False)
    ] = None,
    numactl: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Take the named hosts' topology from this output of `numactl --hardware`, or - for stdin. "
            "Proxmox is not asked.",
        ),
    ] = None,
    simulate: options.Simulate = None,
) -> None:
    """Print ProxmoxHost manifests with the hosts' real NUMA topology.

    Proxmox reports the CPUs of each NUMA node, which takes it some seconds. It does not report their memory, so that
    is split evenly. numactl reports both, and the distances. Apply the output as its first lines say, to keep the
    hosts' other settings.

    \b
    Examples:
      capmox-py discover | kubectl create -f -
      ssh root@pve1 numactl --hardware | capmox-py discover pve1 --numactl -
    """
    from capmox_py.cli.connect import connect
    from capmox_py.planning.topology import from_numactl, from_reports

    if numactl and not names:
        raise CommandError("name the host that the numactl output is from: capmox-py discover HOST --numactl FILE")
    if numactl and simulate:
        raise CommandError("--numactl asks no Proxmox, so leave out --simulate")
    if numactl and names:
        manifests, failures = from_numactl(numactl, names), list[str]()
    else:
        with connect(simulate) as client:
            manifests, failures = from_reports(client, names or [])
    print(_HOW_TO_APPLY + "---\n".join(manifests), end="", flush=True)
    for failure in failures:
        complain("warning", failure)
    if failures:
        raise typer.Exit(DOES_NOT_FIT)
