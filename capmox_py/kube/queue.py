"""The keys that wait for a reconcile, now or later, and which of them is next."""

import heapq
import random
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.kube.objects import Key

FIRST_BACKOFF_SECONDS = 0.5
SLOW_SECONDS = 0.5  # a reconcile that takes longer is waiting for a server, and another may start beside it
SLOW_PER_PARTY = 10


class WorkQueue:
    """A key waits at most once and is with at most one worker. Added while in hand, it waits again after `done`.

    Each key has a party, such as its cluster. The party with the fewest keys in hand is next, and equals take turns.
    At most `concurrency` keys are in hand, not counting slow ones. A party may add only so many of those.
    """

    def __init__(
        self,
        max_backoff_seconds: float = 60,
        concurrency: int = 1000,
        party_of: Callable[[Key], Hashable] = lambda _: None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._max_backoff_seconds = max_backoff_seconds
        self._concurrency = concurrency
        self._party_of = party_of
        self._clock = clock
        self._changed = threading.Condition()
        self._lines: dict[tuple[Hashable, bool], OrderedDict[Key, None]] = {}  # by party and urgency, in turn
        self._waiting: dict[Key, tuple[Hashable, bool]] = {}  # each key's line
        self._in_hand: dict[Key, tuple[Hashable, float]] = {}  # its party, and when it turns slow
        self._added_in_hand: dict[Key, bool] = {}  # whether urgently
        self._due: dict[Key, float] = {}
        self._timers: list[tuple[float, Key]] = []  # a heap; entries that disagree with `_due` are void
        self._backoff_seconds: dict[Key, float] = {}
        self.closed = False

    def __len__(self) -> int:
        """Counts the keys that are due and not yet taken."""
        with self._changed:
            self._release_due()
            return len(self._waiting) + len(self._added_in_hand)

    def add(self, key: Key, urgent: bool = False) -> None:
        with self._changed:
            if key in self._in_hand:
                self._added_in_hand[key] = urgent or self._added_in_hand.get(key, False)
                return
            if key in self._waiting:
                if self._waiting[key][1] or not urgent:
                    return
                self._remove(key)
            line = self._waiting[key] = self._party_of(key), urgent
            self._lines.setdefault(line, OrderedDict())[key] = None
            self._changed.notify()

    def add_after(self, key: Key, seconds: float) -> None:
        """Adds the key after that long. A key has one timer, and the earliest wins."""
        due = self._clock.monotonic() + seconds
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

    def take(self, wait_seconds: float = 0) -> Key | None:
        """Returns the next key, which the caller must hand back with `done`, or None if none is due in that time."""
        with self._changed:
            deadline = self._clock.monotonic() + wait_seconds
            while not self.closed:
                self._release_due()
                now = self._clock.monotonic()
                quick = [slow_at for _, slow_at in self._in_hand.values() if slow_at > now]
                key = self._next(now) if len(quick) < self._concurrency else None
                if key or now >= deadline:
                    if self._timers or self._waiting:
                        self._changed.notify()  # this worker may have been the one that watched the clock
                    return key
                alarms = [deadline, *(due for due, _ in self._timers[:1]), *(quick if self._waiting else ())]
                self._changed.wait(min(alarms) - now)
            return None

    def party_in_hand(self, key: Key) -> Hashable:
        return self._in_hand[key][0]

    def done(self, key: Key) -> None:
        with self._changed:
            del self._in_hand[key]
            if key in self._added_in_hand:
                self.add(key, self._added_in_hand.pop(key))

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _next(self, now: float) -> Key | None:
        held = Counter(party for party, _ in self._in_hand.values())
        line = min(self._lines, key=lambda line: (held[line[0]], not line[1]), default=None)
        if line is None or held[line[0]] >= self._concurrency + SLOW_PER_PARTY:
            return None
        self._lines[line] = self._lines.pop(line)  # to the back
        key = next(iter(self._lines[line]))
        self._remove(key)
        self._in_hand[key] = line[0], now + SLOW_SECONDS
        return key

    def _remove(self, key: Key) -> None:
        line = self._waiting.pop(key)
        del self._lines[line][key]
        if not self._lines[line]:
            del self._lines[line]

    def _release_due(self) -> None:
        now = self._clock.monotonic()
        while self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
