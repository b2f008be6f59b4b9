"""Whether a control plane has too many of its machines in one place."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from capmox_py.scheduler.request import Member

FEWEST_TO_SPREAD = 3  # of machines and of domains: with two, one of them must hold half or more


class Crowding(NamedTuple):
    reason: Literal["SameHost", "SameFailureDomain"]
    place: str  # the host or the domain
    machines: int
    of: int  # the control plane's size

    def __str__(self) -> str:
        where = f"{'host' if self.reason == 'SameHost' else 'failure domain'} {self.place}"
        share = f"{self.machines} of the {self.of} control-plane machines"
        return f"{where} holds {share}, so its loss would cost the cluster its quorum"


def crowding(hosts: Sequence[str | None], domain_of: Mapping[str, str], domains: Collection[str]) -> Crowding | None:
    """Returns the host, or else the failure domain, that holds a majority of a control plane.

    `hosts` has each machine's host, or None while it has none. `domains` are those that the cluster offers.
    """
    if len(hosts) < FEWEST_TO_SPREAD:
        return None
    if found := _majority(hosts):
        return Crowding("SameHost", *found, len(hosts))
    if len(domains) >= FEWEST_TO_SPREAD and (found := _majority([domain_of.get(host or "") for host in hosts])):
        return Crowding("SameFailureDomain", *found, len(hosts))
    return None


def crowded_hosts(machines: Iterable[tuple[Member, str | None]]) -> list[str]:
    """Says, for each cluster where that is so, which host holds a majority of the control plane."""
    hosts = defaultdict(list)
    for member, host in machines:
        if member.is_control_plane and not member.deleting:
            hosts[f"{member.namespace}/{member.cluster}"].append(host)
    return [f"in {cluster}, {found}" for cluster in sorted(hosts) if (found := crowding(hosts[cluster], {}, ()))]


def quorum(members: int) -> int:
    """Returns how many of them must be left."""
    return members // 2 + 1


def _majority(places: Sequence[str | None]) -> tuple[str, int] | None:
    counts = Counter(filter(None, places))
    return next(((place, count) for place, count in counts.items() if count >= quorum(len(places))), None)
