"""Trouble on demand, for requests and for tasks."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack, get_args

from capmox_py.lab.pve.calls import Call
from capmox_py.lab.pve.spec import TaskType
from capmox_py.lab.pve.timeline import Timeline, Wait

Stage = Literal["queued", "work", "named", "unlocked", "moved", "emptied", "locked", "resumed", "unlocking"]
"""Where in a task a fault strikes. Every task is `queued` before it does anything, and then does its `work` with its
locks held and its effect still to come. A clone at `work` is a nameless placeholder; it goes on to be `named` (one
drive copied, still locked), `unlocked` (still on the template's host) and `moved` (not yet in its pool).
A VM that is being destroyed is `emptied` when its config says only `lock: destroyed`.
A migration is `locked` (phase 1), at `work` (phase 2: both hosts hold its memory), `moved` (paused on the target),
`resumed` (the source still holds its memory and disks) and `unlocking`. A failure skips only the step that follows."""


class Choice(TypedDict, total=False):
    """Which of the matching requests or tasks a fault strikes."""

    times: int | None
    """Default 1, or no limit if there is a `probability`. None is no limit."""
    skip: int
    probability: float
    caller: str
    vmid: int
    """The guest acted on; for a clone, the new one."""


@dataclass(eq=False)
class Fault:
    timeline: Timeline
    kind: str
    choice: Choice
    method: str = ""
    path: str = ""
    task_type: str = ""
    stage: Stage = "work"
    seconds: float = 0
    status: int | None = None
    message: str = ""
    callback: Callable[[Call], object] | None = None
    seen: int = 0
    chosen: int = 0
    hits: int = 0
    """How often it has struck."""
    released: bool = False

    def wait(self, hits: int = 1, timeout: float = 30) -> None:
        """Blocks until it has struck that often."""
        with self.timeline.lock:
            self.timeline.block(Wait(timeout, lambda: self.hits >= hits))
            if self.hits < hits:
                raise TimeoutError(f"{self.kind} {self.task_type or self.path} struck {self.hits} of {hits} times")

    def release(self) -> None:
        """Lets go of whatever it holds. It strikes no more."""
        with self.timeline.lock:
            self.released = True
            self.timeline.settle()

    def strike(self) -> None:
        with self.timeline.lock:
            self.hits += 1
            self.timeline.settle()

    def pause(self) -> Wait:
        return Wait(self.seconds, lambda: self.released)


class Faults:
    """`method` and `path` are as for `Call.matches`; a task type may be `*`."""

    def __init__(self, timeline: Timeline, seed: int) -> None:
        self._timeline = timeline
        self._random = random.Random(seed)
        self._faults: list[Fault] = []
        self.narrow_storages: set[str] = set()

    def refuse(
        self, method: str, path: str, status: int = 500, message: str = "injected failure", **choice: Unpack[Choice]
    ) -> Fault:
        """Answers with an error; nothing happens."""
        return self._add(Fault(self._timeline, "refuse", choice, method, path, status=status, message=message))

    def drop(self, method: str, path: str, **choice: Unpack[Choice]) -> Fault:
        """Resets the connection; nothing happens."""
        return self._add(Fault(self._timeline, "refuse", choice, method, path))

    def lose_reply(self, method: str, path: str, how: Literal[596, "reset"] = 596, **choice: Unpack[Choice]) -> Fault:
        """Carries the request out, then loses the reply."""
        return self._add(Fault(self._timeline, "lose", choice, method, path, status=None if how == "reset" else how))

    def deliver_late(self, method: str, path: str, seconds: float = math.inf, **choice: Unpack[Choice]) -> Fault:
        """Loses the reply at once, and carries the request out after `seconds` or when released."""
        return self._add(Fault(self._timeline, "late", choice, method, path, seconds=seconds, status=596))

    def before(self, method: str, path: str, callback: Callable[[Call], object], **choice: Unpack[Choice]) -> Fault:
        """Calls back before the request is looked at. The callback may block, and may use the simulator."""
        return self._add(Fault(self._timeline, "before", choice, method, path, callback=callback))

    def after(self, method: str, path: str, callback: Callable[[Call], object], **choice: Unpack[Choice]) -> Fault:
        """Calls back once the request is carried out, before the client hears of it."""
        return self._add(Fault(self._timeline, "after", choice, method, path, callback=callback))

    def fail_task(
        self, task_type: str, message: str = "injected failure", stage: Stage = "work", **choice: Unpack[Choice]
    ) -> Fault:
        """Ends a task with an error. It cleans up after itself as far as the real one does."""
        return self._add(Fault(self._timeline, "fail", choice, task_type=task_type, stage=stage, message=message))

    def warn_task(self, task_type: str, message: str = "injected warning", **choice: Unpack[Choice]) -> Fault:
        """Has a task succeed with `WARNINGS: 1`."""
        return self._add(Fault(self._timeline, "warn", choice, task_type=task_type, message=message))

    def hold_task(
        self, task_type: str, seconds: float = math.inf, stage: Stage = "work", **choice: Unpack[Choice]
    ) -> Fault:
        """Keeps a task running for `seconds` more, or until released."""
        return self._add(Fault(self._timeline, "hold", choice, task_type=task_type, stage=stage, seconds=seconds))

    def kill_task(self, task_type: str, stage: Stage = "work", **choice: Unpack[Choice]) -> Fault:
        """Kills a task's worker. Nothing is cleaned up: a clone leaves `lock: clone` behind."""
        return self._add(Fault(self._timeline, "kill", choice, task_type=task_type, stage=stage))

    def one_clone_at_a_time(self, storage: str) -> None:
        """Has a clone keep this storage's lock while it copies, so that others time out after `lockWait`."""
        self.narrow_storages.add(storage)

    def clear(self) -> None:
        """Releases every fault."""
        with self._timeline.lock:
            self.narrow_storages.clear()
            for fault in self._faults:
                fault.released = True
            self._faults = []
            self._timeline.settle()

    def for_call(self, call: Call) -> list[Fault]:
        vmid = call.params.get("newid", call.params.get("vmid"))
        with self._timeline.lock:
            matching = (fault for fault in self._faults if fault.path and call.matches(fault.method, fault.path))
            return [fault for fault in matching if self._chooses(fault, call.caller, vmid)]

    def for_task(self, task_type: str, caller: str, vmid: int | None) -> list[Fault]:
        matching = (fault for fault in self._faults if fault.task_type in ("*", task_type))
        return [fault for fault in matching if self._chooses(fault, caller, vmid)]

    def _chooses(self, fault: Fault, caller: str, vmid: object) -> bool:
        choice = fault.choice
        if fault.released or choice.get("caller", caller) != caller or str(choice.get("vmid", vmid)) != str(vmid):
            return False
        fault.seen += 1
        times = choice.get("times", None if "probability" in choice else 1)
        if fault.seen <= choice.get("skip", 0) or fault.chosen == times:
            return False
        if "probability" in choice and self._random.random() >= choice["probability"]:
            return False
        fault.chosen += 1
        return True

    def _add(self, fault: Fault) -> Fault:
        if unknown := fault.choice.keys() - Choice.__annotations__.keys():
            raise TypeError(f"unknown argument {', '.join(sorted(unknown))}")
        if fault.task_type not in ("", "*", *get_args(TaskType)):
            raise ValueError(f"no task type '{fault.task_type}'; there are {', '.join(get_args(TaskType))}")
        with self._timeline.lock:
            self._faults.append(fault)
        return fault
