"""Waiting for a condition, in place of a fixed sleep."""

import time

from capmox_py.kube.errors import NotFound


class RealTime:
    """Threads and servers move by themselves while a test sleeps."""

    patience = 1
    monotonic = staticmethod(time.monotonic)
    run = staticmethod(time.sleep)

    def catch_up(self):
        pass

    def pause(self, seconds, deadline):
        time.sleep(seconds)


timeline = RealTime()  # during a stepped test, its World


def now():
    return timeline.monotonic()


def let_pass(seconds):
    timeline.run(seconds)


def eventually(check, timeout=30, interval=0.02):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion, a missing field or a missing object counts as "not yet", and is raised when time runs out.
    """
    __tracebackhide__ = True
    timeout *= timeline.patience
    deadline = now() + timeout
    timeline.catch_up()
    while True:
        late = now() > deadline
        try:
            if result := check():
                return result
        except (AssertionError, LookupError, NotFound):
            if late:
                raise
        if late:
            raise AssertionError(f"still {result!r} after {timeout} s")
        timeline.pause(interval, deadline)
        interval = min(interval * 1.2, max(interval, 0.2))
