"""What this process remembers of a machine. Losing it costs time and calls, never safety: the record has the rest."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from capmox_py.controllers.machine.writes import Act, Writes
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.controller import Again
from capmox_py.proxmox.errors import failed_at_pool
from capmox_py.proxmox.poller import Pending
from capmox_py.proxmox.tasks import Task, TaskEnd

FIRST_RETRY_SECONDS = 0.25


class Clone(Enum):
    """What we know of the last clone for the recorded VMID."""

    UNKNOWN = auto()
    NONE = auto()  # none was sent, or it was refused
    FAILED = auto()  # and Proxmox cleaned up after it
    UNCLEAN = auto()  # it failed, and may have left a config behind
    DONE = auto()


@dataclass(frozen=True)
class Setback:
    """A failed attempt at a step. It stays in the condition through the retries, until the step is passed."""

    step: str
    trouble: Trouble
    count: int
    retry_at: float
    inputs: object  # a change to them is worth a retry at once


@dataclass(slots=True)
class Progress:
    uid: str
    writes: Writes
    record: str | None = None  # as last stored, to put back if it is taken away
    texts: tuple[str | None, ...] = ()  # the record and stamp that were last seen, and those that were last sent
    claimed_at: float | None = None  # when the finalizer was first sent
    clone: Clone = Clone.UNKNOWN
    placed_for: object = None  # the inputs of a placement that this process made and has not tried to clone yet
    host: str | None = None  # where the VM was last seen
    done: set[Act] = field(default_factory=set)
    failures: list[tuple[Act, Task, TaskEnd]] = field(default_factory=list)  # not dealt with yet
    setback: Setback | None = None
    probe: Pending[Any] | None = None  # a question to the guest
    agent_answers: bool = False
    is_past_bootstrap: bool = False
    step: tuple[str, float] = ("", 0)  # the reason that it waits for, and since when
    off_at: float | None = None  # when the VM was known to be off, unless we have started it since
    shutdown_at: float | None = None
    destroy: Task | None = None  # one that has succeeded, until its log is read
    running_at: float | None = None  # when we saw the VM run, until the listing has caught up with that
    uptime_seconds: int = 0  # as last listed
    vm_name: str | None = None  # as last read, since an admin may rename a VM
    is_unwell: bool = False
    macs: dict[str, str] = field(default_factory=dict)  # by NIC, as last read for the sake of DHCP
    leases_due_at: float | None = None

    def take_in_tasks(self) -> None:
        for act, task, end in self.writes.collect():
            if act is Act.CLONE:
                self.clone = _clone_after(end)
                self.off_at = time.monotonic() if end.succeeded else None
            if end.succeeded:
                self.done.add(act)
                self.destroy = task if act is Act.DESTROY else self.destroy
            else:
                self.failures.append((act, task, end))

    def set_back(self, step: str, trouble: Trouble, inputs: object, max_seconds: float) -> Trouble:
        """The queue's own back-off cannot pace these retries: each failure wakes the machine anew."""
        count = self.setback.count + 1 if self.setback and self.setback.step == step else 1
        seconds = min(FIRST_RETRY_SECONDS * 2 ** min(count - 1, 20), max_seconds)
        self.setback = Setback(step, trouble, count, time.monotonic() + seconds, inputs)
        return Trouble(trouble.reason, trouble.message, Again(seconds))

    def check_retry_is_due(self, inputs: object) -> None:
        if self.setback and self.setback.inputs != inputs:
            self.setback = None
        if self.setback and (seconds := self.setback.retry_at - time.monotonic()) > 0:
            raise Trouble(self.setback.trouble.reason, self.setback.trouble.message, Again(seconds))

    def start_afresh(self) -> None:
        """For a new placement: nothing that was done for an earlier one counts."""
        self.clone, self.host, self.agent_answers, self.is_past_bootstrap = Clone.NONE, None, False, False
        self.done.clear()

    def drop_probe(self) -> None:
        if self.probe:
            self.probe.cancel()
        self.probe = None


def _clone_after(end: TaskEnd) -> Clone:
    if end.succeeded:
        return Clone.DONE
    return Clone.UNCLEAN if end.was_killed or failed_at_pool(end.exit_status) else Clone.FAILED
