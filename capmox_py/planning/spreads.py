"""How far each group of machines is from the spread that it should have."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

from capmox_py.planning.grouping import grouped
from capmox_py.scheduler.control_plane import crowding, quorum
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.schedule import rules_for
from capmox_py.scheduler.snapshot import Snapshot


class Excess(NamedTuple):
    """By how many machines each requirement of a spread is exceeded."""

    hard: Sequence[int]  # the spread is broken while any of these is above 0
    soft: Sequence[int]

    def is_worse_than(self, before: "Excess", *, counting_soft: bool) -> bool:
        pairs = [*zip(self.hard, before.hard, strict=True)]
        pairs += zip(self.soft, before.soft, strict=True) if counting_soft else []
        return any(now > was for now, was in pairs)


@dataclass(frozen=True, eq=False)
class _Constraints:
    """The spread constraints of machines that are alike, as the scheduler counts them for one more such machine."""

    sample: Member
    probe: Request

    def counts(self, member: Member) -> bool:
        """Returns whether a move of that machine can change the excess."""
        own = self.sample
        selectors = [each.label_selector for each in self.probe.spread_constraints if each.label_selector]
        is_sibling = member.group == own.group or (member.cluster == own.cluster and not own.deployment)
        is_selected = any(selector.matches(member.labels) for selector in selectors)
        return member.namespace == own.namespace and (is_sibling or is_selected)

    def excess(self, snapshot: Snapshot) -> Excess:
        rules = rules_for(CycleState(self.probe, snapshot))
        return Excess(*([each for rule in rules for each in rule.excesses(hard=hard)] for hard in (True, False)))


@dataclass(frozen=True, eq=False)
class _ControlPlane:
    """What the condition `ControlPlaneSpread` judges. Short of that, two machines in one place are a soft excess."""

    sample: Member
    members: Sequence[Member]
    domain_key: str
    domains: Collection[str]

    def counts(self, member: Member) -> bool:
        return member.group == self.sample.group

    def excess(self, snapshot: Snapshot) -> Excess:
        guests, key = snapshot.inventory.listing.guests, self.domain_key
        hosts = [placed.host(guests) for each in self.members if (placed := snapshot.machine(each.id))]
        domain_of = {host.name: host.labels[key] for host in snapshot.hosts() if key in host.labels}
        found = crowding(hosts, domain_of, self.domains)
        hard = found.machines - quorum(len(hosts)) + 1 if found else 0
        if found and found.reason == "SameHost":  # that is worse than any crowding of a domain
            hard += len(hosts)
        return Excess([hard], [_pairs(hosts), _pairs([domain_of[host] for host in hosts if host in domain_of])])


GroupSpread = _Constraints | _ControlPlane  # its `sample` is one of the machines that ask for it


def spreads_of(requests: Sequence[Request], domains: Mapping[Hashable, Collection[str]]) -> Iterator[GroupSpread]:
    """Yields the spreads that these machines ask for. `domains` has those that each control plane is offered."""
    kinds: dict[Hashable, list[Request]] = defaultdict(list)
    for request in requests:
        member = request.member
        alike = kinds[member.group, member.revision, request.failure_domain]
        if not any(request.is_like(other) for other in alike):
            alike.append(request)
            yield _Constraints(member, replace(request, member=replace(member, supposed="probe")))
    control_planes = grouped((each.member.group, each) for each in requests if each.member.is_control_plane)
    for group, machines in control_planes.items():
        key = machines[0].cluster.failure_domain_key or ""
        yield _ControlPlane(machines[0].member, [each.member for each in machines], key, domains.get(group, ()))


def _pairs(places: Sequence[str]) -> int:
    return sum(comb(count, 2) for count in Counter(places).values())
