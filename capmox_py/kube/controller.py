"""Workers that take keys from a queue and reconcile them. What a reconcile returns decides when it runs again."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from capmox_py.kube.errors import Conflict, KubeError
from capmox_py.kube.objects import Key
from capmox_py.kube.queue import WorkQueue

CONFLICT_RETRY_SECONDS = 0.1  # the watch brings the newer version well within this
QUIET_CONFLICTS = 10  # more in a row than this is no race: the cache is stuck, or the object is someone else's

log = structlog.get_logger()


@dataclass(frozen=True)
class Again:
    """Look again after this long. The back-off neither grows nor resets."""

    seconds: float


@dataclass(frozen=True)
class Backoff:
    """Look again after a delay that doubles each time."""


# None means that there is nothing to do until something changes, and resets the back-off.
Outcome = Again | Backoff | None


class Controller:
    """`observe` hears how each reconcile ended (done, again, backoff, conflict or error) and how long it took."""

    def __init__(
        self,
        name: str,
        reconcile: Callable[[Key], Outcome],
        workers: int,
        *,
        max_backoff_seconds: float = 60,
        observe: Callable[[str, float], None] | None = None,
    ) -> None:
        self.name = name
        self.queue = WorkQueue(max_backoff_seconds)
        self._reconcile = reconcile
        self._observe = observe
        self._conflicts: dict[Key, int] = {}
        self._workers = [threading.Thread(target=self._work, name=f"{name}-{n}", daemon=True) for n in range(workers)]

    def start(self) -> None:
        for worker in self._workers:
            worker.start()

    def stop(self, timeout_seconds: float = 10) -> bool:
        """Takes no more keys, and returns whether those in hand were finished in time."""
        self.queue.close()
        deadline = time.monotonic() + timeout_seconds
        for worker in self._workers:
            if worker.is_alive():
                worker.join(max(0, deadline - time.monotonic()))
        return not any(worker.is_alive() for worker in self._workers)

    def _work(self) -> None:
        while (key := self.queue.take()) is not None:
            started = time.monotonic()
            with structlog.contextvars.bound_contextvars(controller=self.name, object=str(key)):
                ending = self._attempt(key)
            self.queue.done(key)
            if self._observe:
                self._observe(ending, time.monotonic() - started)

    def _attempt(self, key: Key) -> str:
        conflicts = self._conflicts.pop(key, 0)
        try:
            return self._schedule(key, self._reconcile(key))
        except KubeError as error:
            if isinstance(error, Conflict):
                self._conflicts[key] = conflicts + 1
                if conflicts < QUIET_CONFLICTS:
                    self.queue.add_after(key, CONFLICT_RETRY_SECONDS)
                    return "conflict"
            log.warning("a request to Kubernetes failed", cause=error.message)
        except Exception:
            log.exception("reconcile failed")
        self.queue.back_off(key)
        return "error"

    def _schedule(self, key: Key, outcome: Outcome) -> str:
        match outcome:
            case Again(seconds):
                self.queue.add_after(key, seconds)
                return "again"
            case Backoff():
                self.queue.back_off(key)
                return "backoff"
            case None:
                self.queue.forget(key)
                return "done"
