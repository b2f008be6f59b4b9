"""What one login has found out about the hosts. Another login may use another URL, so it finds out for itself."""

import math

from capmox_py.clock import Clock
from capmox_py.proxmox.call import HURRIED_SECONDS, READ_SECONDS
from capmox_py.proxmox.errors import HostUnreachable


class HostHealth:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._answered_at: dict[str, float] = {}
        self._probe_seconds: dict[str, float] = {}
        self._silent: dict[str, str | None] = {}  # with a cause, the host is suspended

    def answered(self, host: str) -> None:
        self._answered_at[host] = self._clock.monotonic()

    def answered_lately(self, host: str) -> bool:
        return self._clock.monotonic() - self._answered_at.get(host, -math.inf) < HURRIED_SECONDS

    def patience(self, host: str) -> float:
        """Returns the timeout of a hurried call. A host that was slow to answer its probe gets longer."""
        return min(HURRIED_SECONDS + 2 * self._probe_seconds.get(host, 0), READ_SECONDS)

    def doubt(self, host: str) -> None:
        """Keeps new machines away from the host. Calls still reach it."""
        self._silent.setdefault(host, None)

    def suspend(self, host: str, cause: str) -> None:
        """Keeps all calls but probes away from the host, since each would hold its caller until it times out."""
        self._silent[host] = cause

    def resume(self, host: str, probe_seconds: float) -> None:
        self._probe_seconds[host] = probe_seconds
        self._silent.pop(host, None)

    def check_not_suspended(self, host: str) -> None:
        if cause := self._silent.get(host):
            raise HostUnreachable(cause)

    def silent(self) -> frozenset[str]:
        """Returns the hosts that are in doubt or suspended."""
        return frozenset(self._silent.copy())
