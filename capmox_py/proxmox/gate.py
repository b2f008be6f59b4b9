"""Bounds our calls in flight to each host, and keeps callers away from a host that has stopped answering.

A host has three API workers, which the admin's web UI needs too. And a call to a hung host holds its caller until it
times out, so without this one such host would soon hold every worker of ours.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from capmox_py.proxmox.errors import Busy, HostUnreachable

CALLS_PER_HOST = 2
STUCK_SECONDS = 2  # a queue that has not moved for this long is not worth a worker's wait


class Gate:
    """The host None stands for the calls that any host answers."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._started: dict[str | None, list[float]] = defaultdict(list)
        self._suspended: dict[str, str] = {}

    @contextmanager
    def passage(self, host: str | None, *, probing: bool = False) -> Iterator[None]:
        with self._changed:
            started = self._started[host]
            while True:
                if host in self._suspended and not probing:
                    raise HostUnreachable(self._suspended[host])
                if len(started) < CALLS_PER_HOST:
                    break
                if (patience := started[-1] + STUCK_SECONDS - time.monotonic()) <= 0:
                    raise Busy(f"{host or 'Proxmox'} is slow to answer")
                self._changed.wait(patience)
            started.append(now := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                started.remove(now)
                self._changed.notify_all()

    def suspend(self, host: str, cause: str) -> None:
        """Only a probe reaches the host from now on."""
        with self._changed:
            self._suspended[host] = cause
            self._changed.notify_all()

    def resume(self, host: str) -> None:
        with self._changed:
            self._suspended.pop(host, None)

    def suspended(self) -> frozenset[str]:
        with self._changed:
            return frozenset(self._suspended)
