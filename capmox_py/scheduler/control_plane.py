"""Whether a control plane has too many of its machines in one place."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

FEWEST_TO_SPREAD = 3  # of machines and of domains: with two, one of them must hold half or more


class Crowding(NamedTuple):
    reason: Literal["SameHost", "SameFailureDomain"]
    place: str  # the host or the domain
    machines: int


def crowding(hosts: Sequence[str | None], domain_of: Mapping[str, str], domains: Collection[str]) -> Crowding | None:
    """Returns the host, or else the failure domain, that holds a majority of a control plane.

    `hosts` has each machine's host, or None while it has none. `domains` are those that the cluster offers.
    """
    if len(hosts) < FEWEST_TO_SPREAD:
        return None
    if found := _majority(hosts):
        return Crowding("SameHost", *found)
    if len(domains) >= FEWEST_TO_SPREAD and (found := _majority([domain_of.get(host or "") for host in hosts])):
        return Crowding("SameFailureDomain", *found)
    return None


def quorum(members: int) -> int:
    """Returns how many of them must be left."""
    return members // 2 + 1


def _majority(places: Sequence[str | None]) -> tuple[str, int] | None:
    counts = Counter(filter(None, places))
    return next(((place, count) for place, count in counts.items() if count >= quorum(len(places))), None)
