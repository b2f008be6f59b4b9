"""Waiting for a condition, in place of a fixed sleep."""

import time

from capmox_py.kube.errors import NotFound


def eventually(check, timeout=30, interval=0.02):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion, a missing field or a missing object counts as "not yet", and is raised when time runs out.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := check():
                return result
        except (AssertionError, LookupError, NotFound):
            if late:
                raise
        if late:
            raise AssertionError(f"still {result!r} after {timeout} s")
        time.sleep(interval)
        interval = min(interval * 1.2, max(interval, 0.2))
