"""Does the waiting, so that no worker has to: asks Proxmox until something has happened, then wakes whoever cares.

Questions queue in lanes, each with one thread while it has any. A host that hangs thus holds up only its own lane, and
a lane never has more than one call in flight.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import structlog

from capmox_py.proxmox.errors import Busy, ProxmoxError, Unreachable

T = TypeVar("T")
Pace = Callable[[float], float]  # from how long we have waited, to the pause before the next question

log = structlog.get_logger()


def task_pace(waited_seconds: float) -> float:
    """Quick while a task may be a short one. A long one is noticed at most 5% late, and within 5 s."""
    return min(max(waited_seconds / 2, 0.05), max(waited_seconds / 20, 0.5), 5)


def guest_pace(waited_seconds: float) -> float:
    """Eager for as long as a boot usually takes. A guest that has been silent for minutes is asked less and less."""
    return min(max((waited_seconds - 120) / 10, 0.5), 30)


class Pending(Generic[T]):
    """An answer to come. Once `done`, it has a `result` or else an `error`."""

    def __init__(self, ask: Callable[[], T | None], pace: Pace, wake: Callable[[], None]) -> None:
        self.done = False
        self.result: T | None = None
        self.error: ProxmoxError | None = None  # before it is done: why we cannot find out just now
        self.started = time.monotonic()
        self._ask, self._pace, self._wake = ask, pace, wake

    def cancel(self) -> None:
        self.done = True

    def _poll(self) -> float | None:
        """Returns when to ask again."""
        before = str(self.error)
        try:
            self.result, self.error = self._ask(), None
            self.done |= self.result is not None
        except Busy:
            pass
        except ProxmoxError as error:
            self.error = error
            self.done |= not isinstance(error, Unreachable)
        except Exception as error:
            log.exception("cannot read Proxmox's answer")
            self.error, self.done = ProxmoxError(f"unexpected answer: {error!r}"), True
        if self.done or str(self.error) != before:
            self._wake()
        now = time.monotonic()
        return None if self.done else now + max(self._pace(now - self.started), 1 if self.error else 0)

    def _abandon(self) -> None:
        if not self.done:
            self.error, self.done = Unreachable("the connection to Proxmox was closed"), True
            self._wake()


class Poller:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, list[tuple[float, int, Pending[Any]]]] = {}
        self._order = itertools.count()
        self._closed = False

    def watch(self, lane: Hashable, ask: Callable[[], T | None], pace: Pace, wake: Callable[[], None]) -> Pending[T]:
        """Calls `ask` until it returns something or is refused. `wake` hears of that, and of trouble on the way."""
        pending = Pending(ask, pace, wake)
        with self._changed:
            if lane not in self._lanes:
                self._lanes[lane] = []
                threading.Thread(target=self._run, args=(lane,), name=f"poller-{lane}", daemon=True).start()
            self._queue(lane, pending, time.monotonic() + 0.02)  # a task with nothing to do is over by then
            self._changed.notify_all()
        return pending

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _run(self, lane: Hashable) -> None:
        while pending := self._next(lane):
            if self._closed:
                pending._abandon()
            elif not pending.done and (due := pending._poll()):
                with self._changed:
                    self._queue(lane, pending, due)

    def _next(self, lane: Hashable) -> Pending[Any] | None:
        with self._changed:
            waiting = self._lanes[lane]
            while waiting and not self._closed and (seconds := waiting[0][0] - time.monotonic()) > 0:
                self._changed.wait(seconds)
            if waiting:
                return heapq.heappop(waiting)[2]
            del self._lanes[lane]
            return None

    def _queue(self, lane: Hashable, pending: Pending[Any], due: float) -> None:
        heapq.heappush(self._lanes[lane], (due, next(self._order), pending))
