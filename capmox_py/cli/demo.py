"""`capmox-py demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging
from capmox_py.cli.output import complain, console
from capmox_py.cli.signals import interrupt_on_signal
from capmox_py.cli.simulate import require_lab_extra
from capmox_py.controllers.settings import Settings


def demo() -> None:
    """Provision and delete a sample cluster on a simulated Proxmox.

    It needs neither Proxmox nor Kubernetes, touches neither, and leaves nothing behind but the Kubernetes programs in
    your cache folder.
    """
    require_lab_extra()
    from capmox_py.cli.labs.assembly import controller, management_cluster
    from capmox_py.cli.labs.story import Story
    from capmox_py.lab.pve import Simulator, sample_lab

    configure_logging(LogFormat.TEXT, LogLevel.ERROR)
    interrupt_on_signal()
    out = console()
    out.print("Starting etcd, kube-apiserver, a simulated Proxmox and the controller", style="bold")
    with (
        TemporaryDirectory(prefix="capmox-py-demo-") as folder,
        Simulator(sample_lab()) as pve,
        management_cluster(Path(folder)) as server,
        controller(server, Settings(pve.env(), only_proxmox=pve.url, poll_seconds=1)),
    ):
        pve.set_timing(stats_lag=1, agent_ping=0.5)
        remains = Story(server, pve, out).tell()
    if remains:
        complain("error", f"left behind: {', '.join(remains)}")
        raise typer.Exit(DOES_NOT_FIT)
    out.print("No VM, disk or ISO is left. `capmox-py lab` is the same set-up, for your own manifests.", style="green")
