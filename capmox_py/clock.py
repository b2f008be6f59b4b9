"""The time, as a value that is passed in, so that a test can move it instead of sleeping."""

import time
from datetime import UTC, datetime


class Clock:
    def monotonic(self) -> float:
        """Returns seconds, for measuring how long something has taken."""
        return time.monotonic()

    def now(self) -> datetime:
        """Returns the time in UTC, for what is written to an object."""
        return datetime.now(UTC)


SYSTEM_CLOCK = Clock()
