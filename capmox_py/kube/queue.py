"""The keys that wait for a reconcile, now or later."""

import heapq
import random
import threading
import time
from collections import OrderedDict

from capmox_py.kube.objects import Key

FIRST_BACKOFF_SECONDS = 0.5


class WorkQueue:
    """A key waits at most once and is with at most one worker. Added while in hand, it waits again after `done`."""

    def __init__(self, max_backoff_seconds: float = 60) -> None:
        self._max_backoff_seconds = max_backoff_seconds
        self._changed = threading.Condition()
        self._urgent: OrderedDict[Key, None] = OrderedDict()
        self._ordinary: OrderedDict[Key, None] = OrderedDict()
        self._in_hand: set[Key] = set()
        self._added_in_hand: dict[Key, bool] = {}  # whether urgently
        self._due: dict[Key, float] = {}
        self._timers: list[tuple[float, Key]] = []  # a heap; entries that disagree with `_due` are void
        self._backoff_seconds: dict[Key, float] = {}
        self._closed = False

    def __len__(self) -> int:
        """The keys that are due and not yet taken."""
        with self._changed:
            self._release_due()
            return len(self._urgent) + len(self._ordinary) + len(self._added_in_hand)

    def add(self, key: Key, urgent: bool = False) -> None:
        with self._changed:
            if key in self._in_hand:
                self._added_in_hand[key] = urgent or self._added_in_hand.get(key, False)
                return
            if urgent:
                self._ordinary.pop(key, None)
                self._urgent[key] = None
            elif key not in self._urgent:
                self._ordinary[key] = None
            self._changed.notify()

    def add_after(self, key: Key, seconds: float) -> None:
        """A key has one timer, and the earliest wins."""
        due = time.monotonic() + seconds
        with self._changed:
            if key in self._due and self._due[key] <= due:
                return
            self._due[key] = due
            heapq.heappush(self._timers, (due, key))
            if len(self._timers) > 2 * len(self._due):
                self._timers = sorted((due, key) for key, due in self._due.items())
            self._changed.notify()

    def back_off(self, key: Key) -> float:
        """Adds the key after a delay that doubles with each call, until `forget`. Returns that delay."""
        with self._changed:
            seconds = min(self._backoff_seconds.get(key, FIRST_BACKOFF_SECONDS), self._max_backoff_seconds)
            self._backoff_seconds[key] = 2 * seconds
        seconds *= random.uniform(0.9, 1)  # keys that failed together drift apart
        self.add_after(key, seconds)
        return seconds

    def forget(self, key: Key) -> None:
        with self._changed:
            self._backoff_seconds.pop(key, None)

    def take(self) -> Key | None:
        """Blocks until a key is due, which the caller must hand back with `done`. None means the queue is closed."""
        with self._changed:
            while not self._closed:
                self._release_due()
                if waiting := self._urgent or self._ordinary:
                    key, _ = waiting.popitem(last=False)
                    self._in_hand.add(key)
                    if self._timers:
                        self._changed.notify()  # this worker may have been the one that watched the clock
                    return key
                self._changed.wait(self._timers[0][0] - time.monotonic() if self._timers else None)
            return None

    def done(self, key: Key) -> None:
        with self._changed:
            self._in_hand.remove(key)
            if key in self._added_in_hand:
                self.add(key, self._added_in_hand.pop(key))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _release_due(self) -> None:
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
