"""The writes to Proxmox for one VM: which may still take effect, and how the others ended.

A write is open until it is refused or its task ends. When that is unknown (the reply was lost, or another process
had the machine), one counts as open for the settling time, and then until the tasks that could be it have ended.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from capmox_py.clock import Clock
from capmox_py.controllers.connection import Session
from capmox_py.proxmox.errors import NoAnswer, ProxmoxError, failed_at_pool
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
    EARLIER = "an earlier task that may be for this VM"


class Clone(Enum):
    """What this process knows of the last clone for the recorded VMID."""

    UNKNOWN = auto()
    NONE = auto()  # none was sent, it was refused, or it is known to have left nothing
    FAILED = auto()  # and Proxmox cleaned up after it
    UNCLEAN = auto()  # it failed, and may have left a config behind
    DONE = auto()


class Running(NamedTuple):
    act: Act
    task: Task
    pending: Pending[TaskEnd]


class Failure(NamedTuple):
    act: Act
    task: Task
    end: TaskEnd


@dataclass(slots=True)
class Writes:
    wake: Callable[[], None]
    clock: Clock
    running: tuple[Running, ...] = ()
    succeeded: set[Act] = field(default_factory=set)
    destroy_task: Task | None = None  # one that has succeeded, until its log has been read
    failures: list[Failure] = field(default_factory=list)  # not dealt with yet
    clone: Clone = Clone.UNKNOWN
    placed_for: object = None  # the inputs of a placement that this process made and has not tried to clone yet
    power_off_at: float | None = None  # when the VM was last asked to shut down or stop
    _cloned_at: float = -math.inf
    _lost_at: float | None = None

    @property
    def is_cloning(self) -> bool:
        """Tells whether a clone runs. One whose host has stopped answering must not keep others from its slot."""
        return any(each.task.type == "qmclone" and not each.pending.error for each in self.running)

    @property
    def is_settled(self) -> bool:
        return self._lost_at is None and not self.running

    @property
    def has_made_nothing(self) -> bool:
        return self.clone is Clone.NONE and self.is_settled

    def lose_track(self) -> None:
        self._lost_at = self.clock.monotonic()

    def start_afresh(self, clone: Clone) -> None:
        """Forgets how the writes for an earlier placement ended."""
        self.clone, self.succeeded, self.failures, self._cloned_at = clone, set(), [], -math.inf
        self.placed_for = self.destroy_task = self.power_off_at = None

    def inherit(self) -> None:
        """Takes over a VM whose last writes were someone else's."""
        self.start_afresh(Clone.UNKNOWN)
        self.lose_track()

    def seconds_since_clone(self) -> float:
        """Returns how long ago this process saw the clone succeed. It is infinite once a start has been sent."""
        return self.clock.monotonic() - self._cloned_at

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Wraps every write. Only an error that Proxmox or the client vouches for shows that it is over."""
        try:
            yield
        except Exception as error:
            if isinstance(error, NoAnswer) or not isinstance(error, ProxmoxError):
                self.lose_track()
            raise

    def begin(self, act: Act, session: Session, send: Callable[[], Task | None]) -> None:
        if act is Act.START:
            self._cloned_at = -math.inf
        with self.sending():
            task = send()
        if task:
            self._watch(act, task, session)

    def collect(self) -> None:
        """Takes in the tasks that have ended. One whose end cannot be learnt counts as a lost reply."""
        over = [running for running in self.running if running.pending.done]
        self.running = tuple(running for running in self.running if running not in over)
        for act, task, pending in over:
            if (end := pending.result) is None:
                self.lose_track()
            elif end.succeeded:
                self.succeeded.add(act)
                self.destroy_task = task if act is Act.DESTROY else self.destroy_task
            else:
                self.failures.append(Failure(act, task, end))
            if end and act is Act.CLONE:
                self.clone = _clone_after(end)
                self._cloned_at = self.clock.monotonic() if end.succeeded else -math.inf

    def settle(
        self, session: Session, seconds: float, hosts: Iterable[str], could_be_ours: Callable[[Task], bool]
    ) -> None:
        """Once a lost write has had its time to arrive, follows each running task that could be that write."""
        if self._lost_at is None or self.running or self.seconds_left(seconds):
            return
        suspects = [task for host in hosts for task in session.client.running_tasks(host) if could_be_ours(task)]
        self._lost_at = None
        for task in suspects:
            self._watch(Act.EARLIER, task, session)

    def seconds_left(self, settle_seconds: float) -> float:
        return max(0, self._lost_at + settle_seconds - self.clock.monotonic()) if self._lost_at is not None else 0

    def abandon(self) -> None:
        for running in self.running:
            running.pending.cancel()

    def _watch(self, act: Act, task: Task, session: Session) -> None:
        ask = partial(partial(_has_left_the_list, session) if act is Act.EARLIER else session.client.task_end, task)
        self.running += (Running(act, task, session.poller.watch(task.host, ask, task_pace, self.wake)),)


def _clone_after(end: TaskEnd) -> Clone:
    if end.succeeded:
        return Clone.DONE
    return Clone.UNCLEAN if end.was_killed or failed_at_pool(end.exit_status) else Clone.FAILED


def _has_left_the_list(session: Session, task: Task) -> TaskEnd | None:
    return None if task in session.client.running_tasks(task.host) else TaskEnd("OK")
