"""A clock that moves only when a test moves it."""

from datetime import UTC, datetime, timedelta

from capmox_py.clock import Clock


class ManualClock(Clock):
    def __init__(self):
        self._seconds = 1000.0

    def monotonic(self):
        return self._seconds

    def now(self):
        return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=self._seconds)

    def advance(self, seconds):
        self._seconds += seconds
