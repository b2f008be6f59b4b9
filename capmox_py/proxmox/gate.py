"""Bounds our calls in flight, without letting those that hang keep anyone else waiting.

A host has three API workers, which the admin's web UI needs too.
"""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.proxmox.errors import Busy
from capmox_py.turns import Turn, next_turn

CALLS_PER_HOST = 2
STUCK_SECONDS = 2  # a call that has taken this long is not worth waiting for


class CallLine:
    """Lets a few callers in at a time. Those that wait take turns by cluster."""

    def __init__(self, places: int, what: str, clock: Clock) -> None:
        self._places = places
        self._what = what
        self._clock = clock
        self._changed = threading.Condition()
        self._waiting: set[Turn] = set()
        self._inside: dict[Turn, tuple[Hashable, float]] = {}  # each one's route, and when it is overdue

    @contextmanager
    def passage(self, route: Hashable = None, expected_seconds: float = STUCK_SECONDS) -> Iterator[None]:
        """Holds a place. Raises Busy if overdue callers on the same route hold them all.

        An overdue caller on another route does not count: what hangs may be only its login or its URL.
        """
        with self._changed:
            self._waiting.add(turn := next_turn(self._waiting))
            try:
                self._await(turn, route)
                self._inside[turn] = route, self._clock.monotonic() + expected_seconds
            finally:
                self._waiting.remove(turn)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                del self._inside[turn]
                self._changed.notify_all()

    def _await(self, turn: Turn, route: Hashable) -> None:
        while True:
            now = self._clock.monotonic()
            seconds_left = [due - now for other, due in self._inside.values() if other == route or due > now]
            if len(seconds_left) < self._places and turn == min(self._waiting):
                return
            if sum(seconds <= 0 for seconds in seconds_left) >= self._places:
                raise Busy(f"waiting for earlier calls to {self._what}, which is slow to answer")
            self._changed.wait(min((seconds for seconds in seconds_left if seconds > 0), default=STUCK_SECONDS))


class Gate:
    """Lines by name, made as they are needed."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._lines: dict[str, CallLine] = {}

    def line(self, what: str, places: int = CALLS_PER_HOST) -> CallLine:
        return self._lines.get(what) or self._lines.setdefault(what, CallLine(places, what, self._clock))
