"""Background threads that cannot die or block in silence. Each is a loop around one step, or a server."""

import threading
from collections.abc import Callable
from contextlib import suppress

from capmox_py.clock import SYSTEM_CLOCK, Clock

IDLE_SECONDS = 30  # a step that has nothing to do returns after this long, to show that it is not blocked
BLOCKED_SECONDS = 300  # well above the longest wait for Kubernetes or Proxmox


class Threads:
    def __init__(self, clock: Clock, pause_seconds: float = 1) -> None:
        self._clock = clock
        self._pause_seconds = pause_seconds
        self._seen_at: dict[threading.Thread, float] = {}
        self._dead: list[str] = []

    def start(self, name: str, step: Callable[[], bool]) -> threading.Thread:
        """Calls `step` until it returns False. A step that raises is logged, and called again after a pause."""
        thread = threading.Thread(target=self._run, args=(step,), name=name, daemon=True)
        thread.start()
        return thread

    def serve(self, name: str, run: Callable[[], object]) -> threading.Thread:
        """Calls `run` once. A server that raises has closed its socket, so only a new process cures that."""

        def watched() -> None:
            try:
                run()
            except BaseException:
                self._dead.append(name)
                _log_exception("a server has died", name)

        thread = threading.Thread(target=watched, name=name, daemon=True)
        thread.start()
        return thread

    def beat(self) -> None:
        """Notes that the calling thread is making progress, within a step that may be long."""
        if (thread := threading.current_thread()) in self._seen_at:
            self._seen_at[thread] = self._clock.monotonic()

    def blocked(self) -> list[str]:
        """Returns a line for each thread that has died, or has made no progress for too long."""
        now = self._clock.monotonic()
        return [f"the thread {name} has died" for name in self._dead] + [
            f"the thread {thread.name} has made no progress for {now - seen_at:.0f} s"
            for thread, seen_at in self._seen_at.copy().items()
            if now - seen_at > BLOCKED_SECONDS
        ]

    def _run(self, step: Callable[[], bool]) -> None:
        thread = threading.current_thread()
        self._seen_at[thread] = self._clock.monotonic()
        while True:
            try:
                if not step():
                    break
                self.beat()  # not after a failure, so that a step that fails every time counts as blocked
            except BaseException:
                with suppress(Exception):
                    _log_exception("a background thread failed; restarting it", thread.name)
                threading.Event().wait(self._pause_seconds)
        del self._seen_at[thread]


def _log_exception(message: str, thread: str) -> None:
    import structlog  # only now, since it takes a tenth of a second and most commands never log

    structlog.get_logger().exception(message, thread=thread)


THREADS = Threads(SYSTEM_CLOCK)
