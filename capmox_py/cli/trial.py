"""`capmox-py doctor --trial`, once the checks have run."""

import threading
from contextlib import closing, suppress

from capmox_py import __version__
from capmox_py.cli.output import complain, console
from capmox_py.cli.progress import tell
from capmox_py.cli.signals import stop_on_signal
from capmox_py.cli.views.doctor import as_line
from capmox_py.onboarding import trial
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials

PATIENCE = trial.Patience()


def run_trial(credentials: Credentials, template: int | None, *, prints: bool) -> tuple[list[trial.StepResult], bool]:
    """Returns the results, and whether a signal has cut the trial short."""

    def show(result: trial.StepResult) -> None:
        if prints:
            console().print(as_line(result), soft_wrap=True)

    stop, client = stop_on_signal(), Client(credentials)
    threading.Thread(target=_acknowledge, args=[stop], daemon=True).start()
    with closing(client.transport):
        if prints:
            console().line()
            tell(f"trial of capmox-py {__version__} on Proxmox VE {client.version()}", "bold")
        return trial.run(client, template, stop, show, PATIENCE), stop.is_set()


def _acknowledge(stop: threading.Event) -> None:
    stop.wait()
    with suppress(OSError):  # the signal may mean that the terminal is gone
        complain("note", "stopping: waiting for the task that runs, and then removing the VM")
