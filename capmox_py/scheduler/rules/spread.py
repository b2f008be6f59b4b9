"""Topology spread constraints, as in Kubernetes, with a machine's siblings as the default for what is counted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from capmox_py.api import names
from capmox_py.api.hints import TopologySpreadConstraint
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rollout import Rollout, removal_turns
from capmox_py.scheduler.rule import MAX_SCORE, Rule
from capmox_py.scheduler.rules.allowed import Allowed
from capmox_py.scheduler.rules.taints import Taints
from capmox_py.scheduler.siblings import Cohort, count_by_host
from capmox_py.scheduler.trials import first_refusal

_BY_HOST = TopologySpreadConstraint(topology_key=names.HOSTNAME_LABEL, max_skew=1, when_unsatisfiable="ScheduleAnyway")


@dataclass(frozen=True)
class _Counted:
    """A constraint with the machines in each of its domains."""

    constraint: TopologySpreadConstraint
    counts: Mapping[str, int]
    own: int  # 1 if the new machine is one that the constraint counts

    @property
    def key(self) -> str:
        return self.constraint.topology_key

    @property
    def lacks_domains(self) -> bool:
        return len(self.counts) < (self.constraint.min_domains or 1)

    @cached_property
    def floor(self) -> int:
        return 0 if self.lacks_domains else min(self.counts.values())

    def on(self, host: HostView) -> int:
        return self.counts.get(host.labels[self.key], 0)

    @property
    def excess(self) -> int:
        return sum(max(count - self.floor - self.constraint.max_skew, 0) ** 2 for count in self.counts.values())


class Spread(Rule):
    name = "spread"
    cured_by = Cure.MACHINE_CHANGED
    weight = 2

    def depends_on(self) -> object:
        return self._constraints

    def filter(self, host: HostView) -> Refusal | None:
        for each in self._hard:
            if each.key not in host.labels:
                return self.refuse(f"has no label {each.key}")
        for each in self._hard:
            skew, max_skew = each.on(host) + each.own - each.floor, each.constraint.max_skew
            if skew > max_skew:
                message = f"{each.key}={host.labels[each.key]} would have a skew of {skew}; maxSkew is {max_skew}"
                if each.lacks_domains:
                    message += f", with {len(each.counts)} of minDomains {each.constraint.min_domains}"
                return self.refuse(message, skew - max_skew)
        return None

    def links_hosts(self) -> bool:
        return bool(self._hard)

    def count(self, host: HostView) -> None:
        for index, each in enumerate(self._hard):
            if (domain := host.labels[each.key]) in each.counts:
                self._hard[index] = replace(each, counts={**each.counts, domain: each.on(host) + each.own})

    def excesses(self, *, hard: bool) -> list[int]:
        """Returns how far the existing machines are beyond the `maxSkew` of each hard, or each soft, constraint.

        It is 0 for a constraint that holds. Each domain's part is squared, so that the fullest weighs most.
        """
        return [each.excess for each in (self._hard if hard else self._count("ScheduleAnyway"))]

    def measure(self, host: HostView) -> tuple[str, ...] | None:
        """Returns the host's domain in each soft constraint, or None if it lacks one."""
        keys = [each.topology_key for each in self._constraints if each.when_unsatisfiable == "ScheduleAnyway"]
        return tuple(host.labels[key] for key in keys) if all(key in host.labels for key in keys) else None

    def score(self, measures: Sequence[tuple[str, ...] | None]) -> list[int]:
        """`maxSkew` lifts every raw value alike. That keeps the order and shrinks the gaps, so other scores decide."""
        scored = [domains for domains in measures if domains is not None]
        sums = [0.0] * len(scored)
        for each, domains in zip(self._count("ScheduleAnyway"), zip(*scored, strict=True), strict=False):
            weight, counts, skew = math.log(len(set(domains)) + 2), each.counts, each.constraint.max_skew
            sums = [total + (counts.get(it, 0) * weight + skew - 1) for total, it in zip(sums, domains, strict=True)]
        raw = {total: math.floor(total + 0.5) for total in set(sums)}
        low, high = min(raw.values(), default=0), max(raw.values(), default=0)
        score_of = {total: MAX_SCORE * (high + low - it) // high if high else MAX_SCORE for total, it in raw.items()}
        scores = map(score_of.__getitem__, sums)
        return [0 if domains is None else next(scores) for domains in measures]

    def shortlist(self, hosts: list[HostView]) -> list[HostView]:
        """In a rolling update, keeps only the host of the old machine that will be removed next.

        Hosts with worse taints, or with more siblings, are still avoided first.
        With hosts to spare, the same goes for the wider domains that the siblings are spread over.
        """
        turns = removal_turns(self.request.member, self._siblings)
        if not turns:
            return hosts
        rollout = Rollout(self.cycle.hosts, count_by_host(self._siblings), turns)
        taints = list(map(Taints(self.cycle).measure, hosts))
        fewest = min(taints)
        cleanest = [host for host, count in zip(hosts, taints, strict=True) if count == fewest]
        emptiest = rollout.next_in_line(cleanest, names.HOSTNAME_LABEL)
        if emptiest[0].name in turns:
            return emptiest
        # Machines that are packed, or spread only weakly, were never even and need not become so.
        keys = [each.topology_key for each in self._constraints if _keeps_even(each)]
        for key in sorted(keys, key=lambda key: key == names.HOSTNAME_LABEL):
            hosts = cleanest = rollout.next_in_line(cleanest, key)
        return hosts

    @cached_property
    def _constraints(self) -> list[TopologySpreadConstraint]:
        request = self.request
        return request.spread_constraints or (
            [] if request.packs and not request.member.is_control_plane else [_BY_HOST]
        )

    @cached_property
    def _hard(self) -> list[_Counted]:
        return self._count("DoNotSchedule")

    @cached_property
    def _siblings(self) -> list[Cohort]:
        return self.cycle.snapshot.siblings.of(self.request.member)

    def _count(self, when_unsatisfiable: str) -> list[_Counted]:
        """Hard and soft constraints are separate groups. A host counts only if it has every key of the group."""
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
        counts = dict.fromkeys(domains.values(), 0)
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


def _keeps_even(constraint: TopologySpreadConstraint) -> bool:
    is_wide = constraint.topology_key != names.HOSTNAME_LABEL
    return constraint.max_skew == 1 or (is_wide and constraint.when_unsatisfiable == "DoNotSchedule")
