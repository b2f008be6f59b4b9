"""Leader election by Lease, on each process's own monotonic clock.

A leader counts its renew deadline from before it sent its last successful renewal. A candidate counts the longer
lease duration from after it saw that renewal. So the leader has stopped before the candidate starts, whatever their
wall clocks say and however long requests take.
"""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import structlog

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Conflict, KubeError
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.kube.resources import LEASE

MAX_CLOCK_SKEW = timedelta(minutes=10)

log = structlog.get_logger()


class Renewals:
    """Follows one Lease through repeated readings, to tell whether its holder may still be at work."""

    def __init__(self) -> None:
        self._spec: Object = {}
        self._changed_at = 0.0

    def holder(self, lease: Object | None) -> str | None:
        """The holder, until the Lease has stood still for its duration. Deleting it does not cut that short."""
        if lease is not None and lease["spec"] != self._spec:
            self._spec, self._changed_at = lease["spec"], time.monotonic()
        expired = time.monotonic() - self._changed_at >= self._spec.get("leaseDurationSeconds", 0)
        return None if expired else self._spec.get("holderIdentity") or None


def live_holder(client: Client, key: Key, stop: threading.Event | None = None, poll_seconds: float = 1) -> str | None:
    """Who is still renewing someone else's Lease, if anyone.

    Blocks until it sees a renewal or the Lease runs out; when stopped sooner, it takes the holder to be alive. The wall
    clock only spares the wait for a Lease that was left long ago.
    """
    lease = client.find(LEASE, key)
    renewed = dig(lease, "spec", "renewTime")
    duration = timedelta(seconds=dig(lease, "spec", "leaseDurationSeconds", default=0))
    if renewed and datetime.now(UTC) - datetime.fromisoformat(renewed) > duration + MAX_CLOCK_SKEW:
        return None
    renewals, stop = Renewals(), stop or threading.Event()
    while holder := renewals.holder(lease):
        if dig(lease, "spec", "renewTime", default=renewed) != renewed or stop.wait(poll_seconds):
            break
        lease = client.find(LEASE, key)
    return holder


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
    ) -> None:
        if not 0 < retry_seconds < renew_deadline_seconds < lease_seconds:
            raise ValueError("leader election needs 0 < retry period < renew deadline < lease duration")
        self._client = client.with_timeout(renew_deadline_seconds / 2)  # one hung request leaves time for another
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
        renewals, reported = Renewals(), None
        while not stop.is_set():
            obstacle = self._try_to_take(renewals)
            if obstacle is None:
                self._leading = True
                threading.Thread(target=self._keep_renewing, name="lease-renewal", daemon=True).start()
                threading.Thread(target=self._watch_deadline, name="lease-deadline", daemon=True).start()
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
        started = time.monotonic()
        try:
            lease = self._client.find(LEASE, self._key)
            if (holder := renewals.holder(lease)) not in (None, self._identity):
                return f"{holder} holds the Lease"
            spec = {
                "holderIdentity": self._identity,
                "leaseDurationSeconds": self._lease_seconds,
                "acquireTime": _now(),
                "renewTime": _now(),
                "leaseTransitions": dig(lease, "spec", "leaseTransitions", default=-1) + 1,
            }
            if lease is None:
                self._client.create(LEASE, {"metadata": self._key._asdict(), "spec": spec})
            else:
                self._write(lease, spec)
        except KubeError as error:
            return error.message
        self._deadline = started + self._renew_deadline_seconds
        return None if time.monotonic() < self._deadline else "the Kubernetes API answered too late"

    def _keep_renewing(self) -> None:
        while not self._ended_within(self._retry_seconds):
            started = time.monotonic()
            try:
                if self._write_if_ours({"renewTime": _now()}):
                    self._deadline = started + self._renew_deadline_seconds
                else:
                    self._lose("it was taken or deleted")
            except KubeError as error:
                self._log.warning("cannot renew the Lease", cause=error.message)

    def _watch_deadline(self) -> None:
        """On a thread of its own, since a renewal can hang past the deadline."""
        while (seconds_left := self._deadline - time.monotonic()) > 0:
            if self._ended_within(seconds_left):
                return
        self._lose(f"it could not be renewed for {self._renew_deadline_seconds:g} s")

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
            return self._changed.wait_for(lambda: not self._leading, seconds)

    def _step_down(self) -> bool:
        """Returns whether we were leading."""
        with self._changed:
            was_leading, self._leading = self._leading, False
            self._changed.notify_all()
        return was_leading

    def _lose(self, cause: str) -> None:
        if self._step_down():
            self._log.error("lost the Lease", cause=cause)
            self._on_lost()


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
