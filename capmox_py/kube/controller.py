"""Workers that take keys from a queue and reconcile them. What a reconcile returns decides when it runs again."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.kube.errors import Conflict, KubeError
from capmox_py.kube.objects import Key
from capmox_py.kube.queue import WorkQueue
from capmox_py.threads import IDLE_SECONDS, THREADS
from capmox_py.turns import PARTY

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
    """Runs workers. `observe` hears each reconcile's ending (done, again, backoff, conflict or error) and duration.

    `spare_workers` stand in for those that wait for a slow server. `party_of` names whom a key takes turns for.
    """

    def __init__(
        self,
        name: str,
        reconcile: Callable[[Key], Outcome],
        workers: int,
        *,
        spare_workers: int = 0,
        party_of: Callable[[Key], Hashable] = lambda _: None,
        clock: Clock = SYSTEM_CLOCK,
        max_backoff_seconds: float = 60,
        observe: Callable[[str, float], None] | None = None,
    ) -> None:
        self.name = name
        self.queue = WorkQueue(max_backoff_seconds, workers, party_of, clock)
        self._clock = clock
        self._reconcile = reconcile
        self._observe = observe
        self._conflicts: dict[Key, int] = {}
        self._most_workers = workers + spare_workers
        self._workers: list[threading.Thread] = []
        self._busy: set[Key] = set()
        self._hiring = threading.Lock()
        self._started = False

    def start(self) -> None:
        self._started = True
        self._hire()

    def stop(self, timeout_seconds: float = 10) -> bool:
        """Takes no more keys, and returns whether those in hand were finished in time."""
        with self._hiring:
            self.queue.close()
        deadline = time.monotonic() + timeout_seconds
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))
        return not any(worker.is_alive() for worker in self._workers)

    def step(self, wait_seconds: float = 0) -> bool:
        """Reconciles the next key, and returns whether one was due."""
        if (key := self.queue.take(wait_seconds)) is None:
            return False
        self._busy.add(key)
        started, party = self._clock.monotonic(), PARTY.set(self.queue.party_in_hand(key))
        try:
            if self._started:
                with suppress(RuntimeError):  # the system has no thread to give, so those that exist must do
                    self._hire()
            with structlog.contextvars.bound_contextvars(controller=self.name, object=str(key)):
                ending = self._attempt(key)
        except BaseException:
            self.queue.back_off(key)
            raise
        finally:
            PARTY.reset(party)
            self._busy.remove(key)
            self.queue.done(key)
        if self._observe:
            self._observe(ending, self._clock.monotonic() - started)
        return True

    def _hire(self) -> None:
        """Starts a worker if none is left to watch the queue."""
        with self._hiring:
            if len(self._workers) < min(len(self._busy) + 1, self._most_workers) and not self.queue.closed:
                self._workers.append(THREADS.start(f"{self.name}-{len(self._workers)}", self._work))

    def _work(self) -> bool:
        self.step(IDLE_SECONDS)
        return not self.queue.closed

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
