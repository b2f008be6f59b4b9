"""For how long one login has seen each host offline."""

from capmox_py.clock import Clock
from capmox_py.datacenter.inventory import Listing

_MISSED_POLLS = 3


class Outages:
    """Adds up the time between listings. It counts little of a long gap, in which a host may have been back."""

    def __init__(self, poll_seconds: float, clock: Clock) -> None:
        self.seconds: dict[str, float] = {}  # by host. Each listing replaces it, so any thread can read it
        self._longest_gap = _MISSED_POLLS * poll_seconds
        self._clock = clock
        self._observed_at = clock.monotonic()

    def observe(self, listing: Listing) -> None:
        now, before = self._clock.monotonic(), self.seconds
        gap, self._observed_at = min(now - self._observed_at, self._longest_gap), now
        self.seconds = {host: before[host] + gap if host in before else 0 for host in listing.offline_hosts}
