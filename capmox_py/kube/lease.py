"""Leader election by Lease, on each process's own monotonic clock.

A leader counts its renew deadline from before it sent its last successful renewal. A candidate counts the longer
lease duration from after it saw that renewal. So the leader has stopped before the candidate starts, whatever their
wall clocks say and however long requests take.
"""

import math
import threading
from collections.abc import Callable

import structlog

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Conflict, KubeError
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.kube.resources import LEASE
from capmox_py.threads import IDLE_SECONDS, THREADS

log = structlog.get_logger()


class Renewals:
    """Follows one Lease through repeated readings, to tell whether its holder may still be at work."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK, longest_seconds: float = math.inf) -> None:
        self._clock = clock
        self._longest_seconds = longest_seconds
        self._spec: Object = {}
        self._expires_at = 0.0

    def holder(self, lease: Object | None) -> str | None:
        """Returns the holder, until the Lease has stood still for its duration, even if it was deleted."""
        now = self._clock.monotonic()
        if lease is not None and lease["spec"] != self._spec:
            self._spec = lease["spec"]
            self._expires_at = now + min(self._spec.get("leaseDurationSeconds", 0), self._longest_seconds)
        return self._spec.get("holderIdentity") or None if now < self._expires_at else None

    def expire(self) -> None:
        """Takes the holder to be gone, until the Lease changes."""
        self._expires_at = 0.0


class LeaderElection:
    """`identity` must be unique to this process. `on_lost` is called once, on another thread, and must end all work."""

    def __init__(
        self,
        client: Client,
        key: Key,
        identity: str,
        *,
        lease_seconds: int = 15,
        renew_deadline_seconds: float = 10,
        retry_seconds: float = 2,
        on_lost: Callable[[], None],
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        if not 0 < retry_seconds < renew_deadline_seconds < lease_seconds:
            raise ValueError("leader election needs 0 < retry period < renew deadline < lease duration")
        self._client = client.with_timeout(renew_deadline_seconds / 2)  # one hung request leaves time for another
        self._clock = clock
        self._key = key
        self._identity = identity
        self._lease_seconds = lease_seconds
        self._renew_deadline_seconds = renew_deadline_seconds
        self._retry_seconds = retry_seconds
        self._on_lost = on_lost
        self._deadline = 0.0
        self._leading = False
        self._changed = threading.Condition()
        self._log = log.bind(lease=str(key))

    def acquire(self, stop: threading.Event) -> bool:
        """Blocks until we lead, and keeps the Lease renewed from then on. False if `stop` is set first."""
        renewals, reported = Renewals(self._clock), None
        while not stop.is_set():
            obstacle = self._try_to_take(renewals)
            if obstacle is None:
                self._leading = True
                THREADS.start("lease-deadline", self._watch_deadline)
                THREADS.start("lease-renewal", self._keep_renewing)
                self._log.info("leading", identity=self._identity)
                return True
            if obstacle != reported:
                self._log.info("waiting to lead", cause=obstacle)
                reported = obstacle
            stop.wait(self._retry_seconds)
        return False

    def release(self) -> None:
        """Lets a successor start at once, so call it only when all work has ended."""
        if not self._step_down():
            return
        for _ in range(2):  # a last renewal may be on its way, and win the first round
            try:
                self._write_if_ours({"holderIdentity": None})
                return
            except Conflict:
                continue
            except KubeError as error:
                self._log.warning("cannot release the Lease; it will run out", cause=error.message)
                return

    def _try_to_take(self, renewals: Renewals) -> str | None:
        """Returns what stands in the way, if anything."""
        started = self._clock.monotonic()
        try:
            lease = self._client.find(LEASE, self._key)
            if (holder := renewals.holder(lease)) not in (None, self._identity):
                return f"{holder} holds the Lease"
            spec = {
                "holderIdentity": self._identity,
                "leaseDurationSeconds": self._lease_seconds,
                "acquireTime": self._now(),
                "renewTime": self._now(),
                "leaseTransitions": dig(lease, "spec", "leaseTransitions", default=-1) + 1,
            }
            if lease is None:
                self._client.create(LEASE, {"metadata": self._key._asdict(), "spec": spec})
            else:
                self._write(lease, spec)
        except KubeError as error:
            return error.message
        self._deadline = started + self._renew_deadline_seconds
        return None if self._clock.monotonic() < self._deadline else "the Kubernetes API answered too late"

    def _keep_renewing(self) -> bool:
        if not self._ended_within(self._retry_seconds):
            started = self._clock.monotonic()
            try:
                if self._write_if_ours({"renewTime": self._now()}):
                    self._deadline = started + self._renew_deadline_seconds
                else:
                    self._lose("it was taken or deleted")
            except KubeError as error:
                self._log.warning("cannot renew the Lease", cause=error.message)
        return self._leading

    def _watch_deadline(self) -> bool:
        """Gives up the lead at the deadline. It has a thread of its own, since a renewal can hang."""
        if (seconds_left := self._deadline - self._clock.monotonic()) <= 0:
            self._lose(f"it could not be renewed for {self._renew_deadline_seconds:g} s")
        return not self._ended_within(seconds_left)

    def _write_if_ours(self, spec: Object) -> bool:
        lease = self._client.find(LEASE, self._key)
        if lease is None or dig(lease, "spec", "holderIdentity") != self._identity:
            return False
        self._write(lease, spec)
        return True

    def _write(self, lease: Object, spec: Object) -> None:
        self._client.patch(LEASE, self._key, {"spec": spec}, resource_version=lease["metadata"]["resourceVersion"])

    def _ended_within(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._leading, min(seconds, IDLE_SECONDS))

    def _step_down(self) -> bool:
        """Returns whether we were leading."""
        with self._changed:
            was_leading, self._leading = self._leading, False
            self._changed.notify_all()
        return was_leading

    def _lose(self, cause: str) -> None:
        if self._step_down():
            try:  # a log that blocks must not keep a former leader at work
                THREADS.start("lease-lost", lambda: bool(self._log.error("lost the Lease", cause=cause))).join(0.5)
            finally:
                self._on_lost()

    def _now(self) -> str:
        return self._clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
