"""A machine's open writes to Proxmox: those that may still take effect.

A write is open until it is refused or its task ends. When we cannot know (the reply was lost, or another process held
the machine before us), one counts as open for the settling time, and then until the tasks that could be it have ended.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from functools import partial

from capmox_py.controllers.connection import Session
from capmox_py.proxmox.errors import NoAnswer, ProxmoxError
from capmox_py.proxmox.poller import Pending, task_pace
from capmox_py.proxmox.tasks import Task, TaskEnd


class Act(Enum):
    """A write that runs as a task, by what it is called in a condition."""

    CLONE = "the clone"
    MIGRATE = "the migration"
    UPLOAD = "the upload of the ISO"
    RESIZE = "the resize of the boot disk"
    CONFIGURE = "the configuration"
    START = "the start"
    POWER_OFF = "the shutdown"
    DESTROY = "the removal of the VM"
    DELETE_ISO = "the removal of the ISO"
    EARLIER = "a task that may be ours from before"


@dataclass(frozen=True)
class Running:
    act: Act
    task: Task
    pending: Pending[TaskEnd]


class Writes:
    __slots__ = ("_lost_at", "_running", "_wake")

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._running: list[Running] = []
        self._lost_at: float | None = None

    @property
    def running(self) -> tuple[Running, ...]:
        return tuple(self._running)

    @property
    def is_cloning(self) -> bool:
        """Not if the clone's host has stopped answering: others must not wait for its slot then."""
        return any(each.task.type == "qmclone" and not each.pending.error for each in self._running)

    @property
    def is_settled(self) -> bool:
        return self._lost_at is None and not self._running

    def lose_track(self) -> None:
        self._lost_at = time.monotonic()

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Wraps every write. Only an error that Proxmox or our client vouches for shows that it is over."""
        try:
            yield
        except Exception as error:
            if isinstance(error, NoAnswer) or not isinstance(error, ProxmoxError):
                self.lose_track()
            raise

    def begin(self, act: Act, session: Session, send: Callable[[], Task | None]) -> None:
        with self.sending():
            task = send()
        if task:
            self._watch(act, task, session)

    def collect(self) -> list[tuple[Act, Task, TaskEnd]]:
        """The tasks that have ended since the last call. One whose end we cannot learn counts as a lost reply."""
        over = [running for running in self._running if running.pending.done]
        self._running = [running for running in self._running if running not in over]
        if any(running.pending.result is None for running in over):
            self.lose_track()
        return [(running.act, running.task, end) for running in over if (end := running.pending.result)]

    def settle(
        self, session: Session, seconds: float, hosts: Iterable[str], could_be_ours: Callable[[Task], bool]
    ) -> None:
        """Works towards `is_settled`. What is read from Proxmox after that has turned true can be relied on."""
        if self._lost_at is None or self._running or self.seconds_left(seconds):
            return
        suspects = [task for host in hosts for task in session.client.running_tasks(host) if could_be_ours(task)]
        self._lost_at = None
        for task in suspects:
            self._watch(Act.EARLIER, task, session)

    def seconds_left(self, settle_seconds: float) -> float:
        return max(0, self._lost_at + settle_seconds - time.monotonic()) if self._lost_at is not None else 0

    def abandon(self) -> None:
        for running in self._running:
            running.pending.cancel()

    def _watch(self, act: Act, task: Task, session: Session) -> None:
        ask = partial(_has_left_the_list if act is Act.EARLIER else _end, session, task)
        self._running.append(Running(act, task, session.poller.watch(task.host, ask, task_pace, self._wake)))


def _end(session: Session, task: Task) -> TaskEnd | None:
    return session.client.task_end(task)


def _has_left_the_list(session: Session, task: Task) -> TaskEnd | None:
    return None if task in session.client.running_tasks(task.host) else TaskEnd("OK")
