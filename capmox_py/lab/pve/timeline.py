"""Time and exclusion: one lock guards the whole simulated datacenter, and one thread runs all that happens later."""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Wait:
    """A pause that ends after `seconds`, or as soon as `until` holds."""

    seconds: float = math.inf
    until: Callable[[], bool] | None = None

    def is_over(self) -> bool:
        return self.seconds <= 0 or (self.until is not None and self.until())


class Timeline:
    """All methods but `start` and `stop` are called with `lock` held, and so are the actions."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.crashes: list[Exception] = []
        """Unexpected exceptions from other threads, kept so that whoever stops the simulator sees them."""
        self._changed = threading.Condition(self.lock)
        self._rescheduled = threading.Condition(self.lock)
        self._actions: dict[Wait, Callable[[], None]] = {}
        self._deadlines: list[tuple[float, int, Wait]] = []
        self._sequence = itertools.count()
        self._settling = False
        self.stopped = False
        self._thread = threading.Thread(target=self._run, name="pve-timeline", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
            self._changed.notify_all()
            self._rescheduled.notify()
        self._thread.join()

    def after(self, wait: Wait, action: Callable[[], None]) -> None:
        self._actions[wait] = action
        if wait.seconds < math.inf:
            heapq.heappush(self._deadlines, (time.monotonic() + wait.seconds, next(self._sequence), wait))
            self._rescheduled.notify()

    def cancel(self, wait: Wait | None) -> None:
        if wait:
            self._actions.pop(wait, None)

    def block(self, wait: Wait) -> None:
        """Pauses the calling thread, and lets others have the lock meanwhile."""
        timeout = wait.seconds if wait.seconds < math.inf else None
        self._changed.wait_for(lambda: self.stopped or wait.is_over(), timeout)

    def settle(self) -> None:
        """Ends every wait whose condition has come true."""
        self._changed.notify_all()
        if self._settling:
            return
        self._settling = True
        try:
            while over := next((wait for wait in self._actions if wait.is_over()), None):
                self._actions.pop(over)()
        finally:
            self._settling = False

    def _run(self) -> None:
        with self.lock:
            while not self.stopped:
                left = self._deadlines[0][0] - time.monotonic() if self._deadlines else None
                if left is None or left > 0:
                    self._rescheduled.wait(left)
                elif action := self._actions.pop(heapq.heappop(self._deadlines)[2], None):
                    try:
                        action()
                    except Exception as error:
                        self.crashes.append(error)
