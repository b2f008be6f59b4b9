"""Follows a command's tasks to their end, and tells how far each is."""

import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from capmox_py.onboarding.errors import OnboardingError
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import ProxmoxError, Unreachable
from capmox_py.proxmox.imports import share_done
from capmox_py.proxmox.poller import task_pace
from capmox_py.proxmox.tasks import Task, TaskEnd

OnProgress = Callable[[float], None]  # takes the share that is done, from 0 to 1
Stage = Callable[[str], AbstractContextManager[OnProgress]]  # shows a piece of work, by its title, while it lasts

_SILENCE_SECONDS = 60  # for which Proxmox may be out of reach while a task goes on
_CAUSE = re.compile(
    r"ERROR \d{3}.*|Cannot write to .*|unable to resolve host address.*|failed: [A-Z].*|ERROR: cannot.*"
)


class TaskKilled(OnboardingError):
    """The task's worker died, and so cleaned up nothing."""


def follow(client: Client, task: Task, on_progress: OnProgress) -> TaskEnd:
    clock = client.transport.clock
    started = heard = clock.monotonic()
    while True:
        try:
            if end := client.task_end(task):
                return end
            if (share := share_done(client.task_log(task))) is not None:
                on_progress(share)
            heard = clock.monotonic()
        except Unreachable:
            if clock.monotonic() - heard > _SILENCE_SECONDS:
                raise
            with suppress(ProxmoxError):  # a host that has failed to answer gets no other call until it does
                client.transport.probe(task.host)
                client.transport.hosts.resume(task.host, 0)
        time.sleep(task_pace(clock.monotonic() - started))


def complete(client: Client, task: Task, what: str, on_progress: OnProgress) -> None:
    """Follows a task, and raises its failure."""
    end = follow(client, task, on_progress)
    if end.was_killed:
        raise TaskKilled(f"{what} failed: its worker on {task.host} died")
    if not end.succeeded:
        raise OnboardingError(f"{what} failed: {end.exit_status}{_detail(client, task)}")


def _detail(client: Client, task: Task) -> str:
    """Returns what wget has logged. The task's status has only its exit code."""
    with suppress(ProxmoxError):
        lines = (line for line in client.task_log(task) if task.type == "download" and not line.startswith("TASK "))
        if causes := [found[0] for line in lines if (found := _CAUSE.search(line))]:
            return f" ({causes[-1].rstrip('.')})"
    return ""
