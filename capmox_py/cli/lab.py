"""`capmox-py lab`."""

import os
import shlex
import time
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capmox_py.cli.errors import CommandError
from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging
from capmox_py.cli.output import complain, console
from capmox_py.cli.progress import tell
from capmox_py.cli.signals import interrupt_on_signal
from capmox_py.cli.simulate import read_lab, require_lab_extra
from capmox_py.controllers.settings import Settings

if TYPE_CHECKING:
    from capmox_py.lab.kubernetes import ApiServer

_PLACEHOLDER_WARNING = (
    "this lab makes real VMs. They get placeholder bootstrap data and become no Kubernetes nodes, unless a Machine's "
    "spec.bootstrap.dataSecretName names a Secret of yours"
)

app = typer.Typer(rich_markup_mode=None, subcommand_metavar="[COMMAND]")


class HostState(StrEnum):
    ONLINE = "online"
    OFFLINE = "offline"
    MAINTENANCE = "maintenance"
    HANGING = "hanging"


@app.callback(invoke_without_command=True)
def lab(
    context: typer.Context,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep its files here. By default ~/.local/state/capmox-py/lab.")
    ] = None,
    no_controller: Annotated[
        bool, typer.Option("--no-controller", help="Leave the controller out, to run one yourself.")
    ] = False,
    simulate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Simulate the datacenter in this lab file, not the sample one.")
    ] = None,
    real: Annotated[
        bool, typer.Option("--real", help="Use the Proxmox in the environment, and keep objects across restarts.")
    ] = False,
) -> None:
    """Run a local Kubernetes API, a simulated Proxmox and the controller, until Ctrl-C.

    A stand-in plays Cluster API's part. Once the lab is ready, `source DIR/env` points kubectl and capmox-py at it.

    \b
    Examples:
      capmox-py lab
      capmox-py lab --simulate my-hosts.yaml --state-dir ./lab
      PROXMOX_URL=... PROXMOX_TOKEN=... PROXMOX_SECRET=... capmox-py lab --real
    """
    if context.invoked_subcommand:
        if real or simulate or no_controller:
            raise CommandError(f"`lab {context.invoked_subcommand}` acts on a running lab, and takes only --state-dir")
        context.obj = state_dir
        return
    if real and simulate:
        raise CommandError("--real and --simulate name two different Proxmoxes; leave one out")
    require_lab_extra()
    from capmox_py.cli.labs import assembly, files, remote

    folder = (state_dir or _default_state_dir()).resolve()
    configure_logging(LogFormat.TEXT, LogLevel.INFO)
    interrupt_on_signal()
    with ExitStack() as parts:
        settings = _use_real_proxmox() if real else _simulate_proxmox(parts, simulate)
        server = parts.enter_context(assembly.management_cluster(folder, is_real=real))
        if real:
            parts.callback(_list_vms, server, folder)
        else:
            parts.enter_context(remote.offered(folder, settings.environment))
        if not no_controller:
            parts.enter_context(assembly.controller(server, settings))
        sample = None if real or simulate else files.write_sample(folder)
        script = files.env_script(server.kubeconfig, server.bin_dir, settings.environment)
        with suppress(KeyboardInterrupt), files.private_file(server.env_file, script):
            _greet(server.env_file, sample)
            while True:
                server.check()
                time.sleep(1)


@app.command()
def host(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The host, as Proxmox names it.")],
    state: Annotated[HostState, typer.Argument(help="Its new state.")],
    state_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of the running lab.")] = None,
) -> None:
    """Change a host of a running lab's simulated Proxmox.

    `offline` cuts its power. A host that comes back starts its `onboot` guests. A `hanging` host is listed as online,
    and answers no call.

    \b
    Examples:
      capmox-py lab host pve2 offline
      capmox-py lab host pve2 online --state-dir ./lab
    """
    from capmox_py.cli.labs import remote

    remote.set_host((state_dir or context.obj or _default_state_dir()).resolve(), name, state.value)
    tell(f"{name} is {'in ' * (state is HostState.MAINTENANCE)}{state.value}")


def _default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "capmox-py/lab"


def _use_real_proxmox() -> Settings:
    from capmox_py.cli.connect import connect

    if not os.environ.get("PROXMOX_URL", "").strip():
        raise CommandError("--real needs a Proxmox: set PROXMOX_URL, PROXMOX_TOKEN and PROXMOX_SECRET")
    with connect(None) as client:
        client.version()  # a wrong login shows here, in one line
    complain("warning", _PLACEHOLDER_WARNING)
    return Settings(dict(os.environ))


def _simulate_proxmox(parts: ExitStack, lab_file: Path | None) -> Settings:
    from capmox_py.lab.pve import Simulator, sample_lab

    pve = parts.enter_context(Simulator(read_lab(lab_file) if lab_file else sample_lab()))
    return Settings(pve.env(), only_proxmox=pve.url)


def _greet(env: Path, sample: Path | None) -> None:
    tell("The lab is ready, until Ctrl-C. In another terminal:", "bold")
    tell(f"  source {shlex.quote(str(env))}")
    tell(f"  kubectl apply -f {shlex.quote(str(sample)) if sample else 'YOUR-CLUSTER.yaml'}")
    tell("  kubectl get proxmoxmachines --watch")


def _list_vms(server: "ApiServer", folder: Path) -> None:
    from capmox_py.cli.labs.board import vms_of
    from capmox_py.controllers.cache import PROXMOX_MACHINE

    rows = vms_of(server.client.list(PROXMOX_MACHINE))
    if not rows.row_count:
        tell("The lab leaves no VM.")
        return
    console().print("The lab leaves these VMs in Proxmox:", rows)
    again = f"capmox-py lab --real --state-dir {shlex.quote(str(folder))}"
    tell(f"To remove them, run `{again}` and delete their Cluster.")
