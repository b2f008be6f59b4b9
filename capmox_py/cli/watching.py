"""The pace of a command that watches the controller at work."""

import time
from collections.abc import Iterator

from capmox_py.clock import SYSTEM_CLOCK

_LEAST_PAUSE_SECONDS = 0.25
_IDLE_FACTOR = 4  # a look at thousands of machines takes a while, and must not keep the API server busy


def looks() -> Iterator[float]:
    """Yields the seconds since the first look, for ever, with a pause before each further one."""
    began = SYSTEM_CLOCK.monotonic()
    while True:
        now = SYSTEM_CLOCK.monotonic()
        yield now - began
        time.sleep(max(_LEAST_PAUSE_SECONDS, _IDLE_FACTOR * (SYSTEM_CLOCK.monotonic() - now)))
