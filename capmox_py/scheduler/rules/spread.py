"""Topology spread constraints, as in Kubernetes, with a machine's siblings as the default for what is counted."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

from capmox_py.api import names
from capmox_py.api.hints import TopologySpreadConstraint
from capmox_py.scheduler.amounts import added
from capmox_py.scheduler.assessment import first_refusal
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rollout import Rollout, removal_turns
from capmox_py.scheduler.rule import MAX_SCORE, Rule, for_each
from capmox_py.scheduler.rules.allowed import Allowed
from capmox_py.scheduler.rules.taints import Taints
from capmox_py.scheduler.siblings import count_by_host

_BY_HOST = TopologySpreadConstraint.model_construct(
    topology_key=names.HOSTNAME_LABEL, max_skew=1, when_unsatisfiable="ScheduleAnyway"
)


class _Counted:
    """A constraint with the machines in each of its domains. `own` is 1 if it counts the new machine too."""

    def __init__(self, constraint: TopologySpreadConstraint, counts: Mapping[str, int], own: int) -> None:
        self.constraint, self.key, self.counts, self.own = constraint, constraint.topology_key, counts, own
        self._refusals: dict[str, Refusal | None] = {}

    @cached_property
    def _lacks_domains(self) -> bool:
        return len(self.counts) < (self.constraint.min_domains or 1)

    @cached_property
    def _floor(self) -> int:
        return 0 if self._lacks_domains else min(self.counts.values())

    @property
    def excess(self) -> int:
        return sum(max(count - self._floor - self.constraint.max_skew, 0) ** 2 for count in self.counts.values())

    def refusal(self, domain: str) -> Refusal | None:
        if domain not in self._refusals:  # a rack's hosts all get the same
            self._refusals[domain] = self._refusal(domain)
        return self._refusals[domain]

    def _refusal(self, domain: str) -> Refusal | None:
        skew, max_skew = self.counts.get(domain, 0) + self.own - self._floor, self.constraint.max_skew
        if skew <= max_skew:
            return None
        message = f"{self.key}={domain} would have a skew of {skew}; maxSkew is {max_skew}"
        if self._lacks_domains:
            message += f", with {len(self.counts)} of minDomains {self.constraint.min_domains}"
        return Refusal(Spread.name, message, skew - max_skew)


class Spread(Rule):
    name = "spread"
    cured_by = Cure.MACHINE_CHANGED
    weight = 2

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        is_packed = self.request.packs and not self.request.member.is_control_plane
        self._constraints = self.request.spread_constraints or ([] if is_packed else [_BY_HOST])
        self._siblings = cycle.snapshot.siblings.of(self.request.member)
        self._soft_keys = [it.topology_key for it in self._constraints if it.when_unsatisfiable == "ScheduleAnyway"]

    def depends_on(self) -> object:
        return self._constraints

    def filter(self, host: HostView) -> Refusal | None:
        for each in self._hard:
            if each.key not in host.labels:
                return self.refuse(f"has no label {each.key}")
        for each in self._hard:
            if refusal := each.refusal(host.labels[each.key]):
                return refusal
        return None

    def links_hosts(self) -> bool:
        return len(self._soft_keys) < len(self._constraints)

    def count(self, host: HostView) -> None:
        for index, each in enumerate(self._hard):
            if (domain := host.labels[each.key]) in each.counts:
                self._hard[index] = _Counted(each.constraint, added(each.counts, [(domain, each.own)]), each.own)

    def excesses(self, *, hard: bool) -> list[int]:
        """Returns how far the existing machines are beyond the `maxSkew` of each hard, or each soft, constraint.

        It is 0 for a constraint that holds. Each domain's part is squared, so that the fullest weighs most.
        """
        return [each.excess for each in (self._hard if hard else self._count("ScheduleAnyway"))]

    def measure(self, host: HostView) -> tuple[str | None, ...] | None:
        """Returns the host's domain in each soft constraint, or None if it lacks one."""
        domains = tuple(map(host.labels.get, self._soft_keys))
        return None if None in domains else domains

    def score(self, measures: Sequence[Any]) -> list[int]:
        """Gives the highest score to the hosts whose domains have the fewest machines.

        `maxSkew` lifts every raw value alike. That keeps the order and shrinks the gaps, so other scores decide.
        """
        if None in measures:
            scores = iter(self.score([domains for domains in measures if domains is not None]))
            return [0 if domains is None else next(scores) for domains in measures]
        soft, columns = self._count("ScheduleAnyway"), list(zip(*measures, strict=True))
        if not columns:
            return [MAX_SCORE] * len(measures)
        terms = [(math.log(len(set(it)) + 2), each.constraint.max_skew) for each, it in zip(soft, columns, strict=True)]
        counts = zip(
            *(map(each.counts.get, it, repeat(0)) for each, it in zip(soft, columns, strict=True)), strict=True
        )
        raw = for_each(list(counts), lambda row: _raw_score(row, terms))
        low, high = min(raw), max(raw)
        return for_each(raw, lambda value: MAX_SCORE * (high + low - value) // high if high else MAX_SCORE)

    def shortlist(self, hosts: list[HostView]) -> list[HostView]:
        """In a rolling update, keeps only the host of the old machine that will be removed next.

        Hosts with worse taints, or with more siblings, are still avoided first.
        With hosts to spare, the same goes for the wider domains that the siblings are spread over.
        """
        turns = removal_turns(self.request.member, self._siblings)
        if not turns:
            return hosts
        rollout = Rollout(self.cycle.snapshot, count_by_host(self._siblings), turns)
        taints = self.cycle.remember(Taints, self._untolerated_taints)
        fewest = min(taints[host.name] for host in hosts)
        cleanest = [host for host in hosts if taints[host.name] == fewest]
        emptiest = rollout.next_in_line(cleanest, names.HOSTNAME_LABEL)
        if emptiest[0].name in turns:
            return emptiest
        # Machines that are packed, or spread only weakly, were never even and need not become so.
        keys = [each.topology_key for each in self._constraints if _keeps_even(each)]
        for key in sorted(keys, key=lambda key: key == names.HOSTNAME_LABEL):
            hosts = cleanest = rollout.next_in_line(cleanest, key)
        return hosts

    def _untolerated_taints(self) -> dict[str, int]:
        rule = Taints(self.cycle)
        return {host.name: rule.measure(host) for host in self.cycle.hosts}

    @cached_property
    def _hard(self) -> list[_Counted]:
        return self._count("DoNotSchedule") if self.links_hosts() else []

    def _count(self, when_unsatisfiable: str) -> list[_Counted]:
        """Counts for the hard constraints, or the soft ones. A host counts only if it has the keys of them all."""
        group = [each for each in self._constraints if each.when_unsatisfiable == when_unsatisfiable]
        keys = frozenset(each.topology_key for each in group)
        return [self._count_one(constraint, keys) for constraint in group]

    def _count_one(self, constraint: TopologySpreadConstraint, keys: frozenset[str]) -> _Counted:
        member, selector = self.request.member, constraint.label_selector
        cohorts = self.cycle.snapshot.siblings.selected(member.namespace, selector) if selector else self._siblings
        same = {key: member.labels[key] for key in constraint.match_label_keys or () if key in member.labels}
        by_host = count_by_host([each for each in cohorts if same.items() <= each.sample.labels.items()])

        asked = constraint.topology_key, constraint.node_affinity_policy, constraint.node_taints_policy, keys
        domains = self.cycle.remember(asked, lambda: self._domains(constraint, keys))
        counts = self.cycle.remember((asked, 0), lambda: dict.fromkeys(domains.values(), 0)).copy()
        for host in by_host.keys() & domains.keys():
            counts[domains[host]] += by_host[host]
        return _Counted(constraint, counts, own=int(selector is None or selector.matches(member.labels)))

    def _domains(self, constraint: TopologySpreadConstraint, keys: frozenset[str]) -> dict[str, str]:
        """Returns the domain of each host that counts."""
        gates: list[Rule] = []
        if constraint.node_affinity_policy != "Ignore":
            gates.append(Allowed(self.cycle))
        if constraint.node_taints_policy == "Honor":
            gates.append(Taints(self.cycle))
        hosts = (host for host in self.cycle.hosts if keys <= host.labels.keys() and not host.trouble)
        return {host.name: host.labels[constraint.topology_key] for host in hosts if not first_refusal(gates, host)}


def _raw_score(counts: Sequence[int], terms: Sequence[tuple[float, int]]) -> int:
    """Takes a host's count for each soft constraint, and each constraint's weight and `maxSkew`."""
    return math.floor(sum(count * weight + skew - 1 for count, (weight, skew) in zip(counts, terms, strict=True)) + 0.5)


def _keeps_even(constraint: TopologySpreadConstraint) -> bool:
    is_wide = constraint.topology_key != names.HOSTNAME_LABEL
    return constraint.max_skew == 1 or (is_wide and constraint.when_unsatisfiable == "DoNotSchedule")
