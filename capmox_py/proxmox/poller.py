"""Does the waiting, so that no worker has to: asks Proxmox until something has happened, then wakes whoever cares.

Questions queue in lanes, each with one thread while it has any. A host that hangs thus holds up only its own lane, and
a lane never has more than one call in flight. Within a lane clusters take turns, and within a cluster the question
that has cost the least time goes first, so that guests whose agents stay silent keep no new guest waiting. Old
questions share one turn between them, however many clusters they come from.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import structlog

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.proxmox.errors import Busy, ProxmoxError, Unreachable
from capmox_py.threads import IDLE_SECONDS, THREADS
from capmox_py.turns import PARTY

T = TypeVar("T")
Pace = Callable[[float], float]  # from how long we have waited, to the pause before the next question

BOOT_SECONDS = 120  # a guest has usually booted by then, and a question that is still open counts as old
_ALL_OLD = object()

log = structlog.get_logger()


def task_pace(waited_seconds: float) -> float:
    """Returns the pause between questions about a task. The end of a long one is noticed at most 5% or 5 s late."""
    return min(max(waited_seconds / 2, 0.05), max(waited_seconds / 20, 0.5), 5)


def guest_pace(waited_seconds: float) -> float:
    """Returns the pause between questions to a guest, which grows once a boot would usually have ended."""
    return min(max((waited_seconds - BOOT_SECONDS) / 10, 0.5), 30)


class Pending(Generic[T]):
    """An answer to come. Once `done`, it has a `result` or else an `error`."""

    def __init__(self, ask: Callable[[], T | None], pace: Pace, wake: Callable[[], None], clock: Clock) -> None:
        self.done = False
        self.result: T | None = None
        self.error: ProxmoxError | None = None  # before it is done: why we cannot find out just now
        self.started = clock.monotonic()
        self._ask, self._pace, self._wake, self._clock = ask, pace, wake, clock
        self._party = PARTY.get()
        self._due = self.started + 0.02  # a task with nothing to do is over by then
        self._spent_seconds = 0.0

    def cancel(self) -> None:
        self.done = True

    def _poll(self) -> None:
        before, asked_at = str(self.error), self._clock.monotonic()
        try:
            self.result, self.error = self._ask(), None
            self.done |= self.result is not None
        except Busy:
            pass
        except ProxmoxError as error:
            self.error = error
            self.done |= not isinstance(error, Unreachable)
        except Exception as error:
            self.error, self.done = ProxmoxError(f"unexpected answer: {error!r}"), True
            log.exception("cannot read Proxmox's answer")
        now = self._clock.monotonic()
        self._spent_seconds += now - asked_at
        self._due = now + max(self._pace(now - self.started), 1 if self.error else 0)
        if self.done or str(self.error) != before:
            self._wake()

    def _turns(self, now: float) -> tuple[Hashable, Hashable]:
        """Returns whose turn in the lane it uses, and whose part of that turn."""
        is_old = now - self.started > BOOT_SECONDS
        return _ALL_OLD if is_old else (self._party, is_old), (self._party, is_old)

    def _abandon(self) -> None:
        if not self.done:
            self.error, self.done = Unreachable("the connection to Proxmox was closed"), True
            self._wake()


@dataclass
class _Lane:
    questions: list[Pending[Any]] = field(default_factory=list)
    served_at: dict[Hashable, float] = field(default_factory=dict)  # by turn

    def take(self, due: list[Pending[Any]], now: float) -> Pending[Any]:
        """Returns the question whose turn it is, and counts that turn as used."""

        def rank(each: Pending[Any]) -> tuple[float, ...]:
            return *(self.served_at.get(turn, 0) for turn in each._turns(now)), each._spent_seconds, each._due

        pending = min(due, key=rank)
        self.served_at |= dict.fromkeys(pending._turns(now), now)
        return pending


class Poller:
    """Asks on threads once it is started, and until then only in `step`."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, _Lane] = {}
        self._threaded = self._closed = False

    def start(self) -> None:
        """Gives each lane a thread. Call it before the first `watch`."""
        self._threaded = True

    def watch(self, lane: Hashable, ask: Callable[[], T | None], pace: Pace, wake: Callable[[], None]) -> Pending[T]:
        """Calls `ask` until it returns something or is refused. `wake` hears of that, and of trouble on the way."""
        pending = Pending(ask, pace, wake, self._clock)
        with self._changed:
            if self._threaded and lane not in self._lanes:  # first, so that no lane is left without its thread
                THREADS.start(f"poller-{lane}", partial(self._serve, lane, IDLE_SECONDS))
            self._lanes.setdefault(lane, _Lane()).questions.append(pending)
            self._changed.notify_all()
        return pending

    def step(self) -> None:
        """Asks the next question that is due in each lane."""
        for name in list(self._lanes):
            self._serve(name, 0)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _serve(self, name: Hashable, wait_seconds: float) -> bool:
        """Asks one question, or waits for one to be due. Returns False when the lane has ended."""
        with self._changed:
            lane, now = self._lanes[name], self._clock.monotonic()
            lane.questions = [each for each in lane.questions if not each.done]
            if not lane.questions:
                del self._lanes[name]
                return False
            due = [each for each in lane.questions if each._due <= now or self._closed]
            if not due:
                self._changed.wait(min(wait_seconds, *(each._due - now for each in lane.questions)))
                return True
            pending = lane.take(due, now)
        if self._closed:
            pending._abandon()
        else:
            pending._poll()
        return True
