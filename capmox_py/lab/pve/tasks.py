"""Proxmox's background tasks. A task's body is a generator that yields its waits, so it needs no thread."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.faults import Fault, Faults, Stage
from capmox_py.lab.pve.spec import TaskType
from capmox_py.lab.pve.timeline import Timeline, Wait

Work = Generator[Wait, None, None]
_KEPT_PER_HOST = 2000
_KILLED = "unexpected status"


class _WorkerKilled(Exception):
    """Unlike an ApiError, no body catches this to clean up."""


@dataclass(eq=False)
class Task:
    host: str
    type: TaskType
    id: str
    caller: str
    seconds: float
    """How long its work takes."""
    pid: int = 0
    faults: list[Fault] = field(default_factory=list, repr=False)
    started_at: int = field(default_factory=lambda: int(time.time()))
    ended_at: int | None = None
    exit_status: str | None = None
    log: list[str] = field(default_factory=list)
    warnings: int = 0
    locks: dict[str, bool] = field(default_factory=dict)
    """The locks that it holds, and for each whether others may share it."""
    wait: Wait | None = None

    @property
    def pstart(self) -> int:
        return self.pid * 97

    @property
    def upid(self) -> str:
        numbers = f"{self.pid:08X}:{self.pstart:08X}:{self.started_at:08X}"
        return f"UPID:{self.host}:{numbers}:{self.type}:{self.id}:{self.caller}:"

    @property
    def has_succeeded(self) -> bool:
        return (self.exit_status or "").startswith(("OK", "WARNINGS: "))

    def warn(self, message: str) -> None:
        self.log.append(f"WARN: {message}")
        self.warnings += 1

    def work(self) -> Work:
        yield from self.stage("work", self.seconds)

    def stage(self, name: Stage, seconds: float = 0) -> Work:
        """Lets time pass, and then lets the faults of this stage strike."""
        yield Wait(seconds)
        for fault in self.faults:
            if fault.stage != name or fault.released:
                continue
            fault.strike()
            if fault.kind == "fail":
                raise ApiError(fault.message)
            if fault.kind == "kill":
                raise _WorkerKilled
            if fault.kind == "warn":
                self.warn(fault.message)
            yield fault.pause()


class Tasks:
    def __init__(self, timeline: Timeline, faults: Faults) -> None:
        self._timeline = timeline
        self._faults = faults
        self._pids = itertools.count(4001)
        self.running: dict[Task, Work] = {}
        self.by_host: dict[str, dict[str, Task]] = defaultdict(dict)
        """By UPID, oldest first."""

    def start(self, task: Task, body: Callable[[Task], Work], vmid: int | None) -> Task:
        """Runs a body up to its first real wait: a task that takes no time has ended when this returns."""
        task.pid, task.faults = next(self._pids), self._faults.for_task(task.type, task.caller, vmid)
        known = self.by_host[task.host]
        known[task.upid] = task
        if len(known) > _KEPT_PER_HOST and (oldest := next((t for t in known.values() if t.ended_at), None)):
            del known[oldest.upid]

        def steps() -> Work:
            yield from task.stage("queued")
            yield from body(task)

        self.running[task] = steps()
        self._advance(task)
        return task

    def interrupt(self, task: Task) -> None:
        if task in self.running:
            self._advance(task, ApiError("interrupted by signal"))

    def kill_all_on(self, host: str) -> None:
        for task in [task for task in self.running if task.host == host]:
            self._end(task, _KILLED)
        self._timeline.settle()

    def is_free(self, lock: str, shared: bool = False) -> bool:
        return all(shared and task.locks[lock] for task in self.running if lock in task.locks)

    def acquire(self, task: Task, lock: str, seconds: float, complaint: str, shared: bool = False) -> Work:
        """Takes a lock until the task ends."""
        yield Wait(seconds, lambda: self.is_free(lock, shared))
        if not self.is_free(lock, shared):
            raise ApiError(complaint)
        task.locks[lock] = shared

    def _advance(self, task: Task, error: ApiError | None = None) -> None:
        self._timeline.cancel(task.wait)
        steps = self.running[task]
        try:
            task.wait = steps.throw(error) if error else next(steps)
            while task.wait.is_over():
                task.wait = next(steps)
            self._timeline.after(task.wait, lambda: self._advance(task))
        except StopIteration:
            task.log.append(f"TASK WARNINGS: {task.warnings}" if task.warnings else "TASK OK")
            self._end(task, task.log[-1].removeprefix("TASK "))
        except ApiError as failure:
            task.log.append(f"TASK ERROR: {' '.join(failure.message.splitlines())}")
            self._end(task, task.log[-1].removeprefix("TASK ERROR: "))
        except _WorkerKilled:
            self._end(task, _KILLED)
        self._timeline.settle()

    def _end(self, task: Task, exit_status: str) -> None:
        self._timeline.cancel(task.wait)
        self.running.pop(task).close()
        task.exit_status, task.ended_at, task.wait = exit_status, int(time.time()), None
