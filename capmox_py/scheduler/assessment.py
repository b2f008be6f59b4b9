"""Puts the hosts to the rules, and remembers the outcome for the next machine with the same signature.

Placing a machine changes one host, and its siblings ask the same question. So only that host is asked again.
"""

from collections.abc import Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.routes import Delivery
from capmox_py.scheduler.rule import Rule


class Assessment(NamedTuple):
    """Each list has one entry for each candidate."""

    hosts: list[HostView]
    refusals: list[Refusal | None]
    measures: list[list[Any]]  # such a list for each scoring rule. A refused host has its refusal there
    deliveries: dict[str, Delivery]


def assess(cycle: CycleState, rules: Sequence[Rule], scorers: Sequence[Rule]) -> Assessment:
    """Asks the rules about each candidate. A rule that links hosts, and those after it, are always asked anew."""
    local = next((index for index, rule in enumerate(rules) if rule.links_hosts()), len(rules))
    inputs, (old_inputs, old) = [rule.depends_on() for rule in rules], cycle.memo.get(Assessment, (None, None))
    found = (
        _updated(old, cycle, rules[:local], scorers) if inputs == old_inputs else _new(cycle, rules[:local], scorers)
    )
    cycle.memo[Assessment] = inputs, found
    for rule in (rule for rule in rules[local:] if type(rule).filter is not Rule.filter):
        pairs = zip(found.hosts, found.refusals, strict=True)
        found = found._replace(refusals=[refusal or rule.filter(host) for host, refusal in pairs])
    return found


def first_refusal(rules: Sequence[Rule], host: HostView) -> Refusal | None:
    for rule in rules:
        if refusal := rule.filter(host):
            return refusal
    return None


def _new(cycle: CycleState, rules: Sequence[Rule], scorers: Sequence[Rule]) -> Assessment:
    hosts = cycle.candidates
    refusals = [first_refusal(rules, host) for host in hosts]
    measures = [
        [refusal or rule.measure(host) for host, refusal in zip(hosts, refusals, strict=True)] for rule in scorers
    ]
    return Assessment(hosts, refusals, measures, cycle.deliveries.copy())


def _updated(old: Assessment, cycle: CycleState, rules: Sequence[Rule], scorers: Sequence[Rule]) -> Assessment:
    """Returns a copy in which the hosts whose charges have changed are filtered and measured again."""
    first = next((index for index, rule in enumerate(rules) if rule.sees_charges), len(rules))
    settled, unsettled = [rule.name for rule in rules[:first]], rules[first:]
    hosts, refusals, measures = cycle.candidates, old.refusals.copy(), [column.copy() for column in old.measures]
    cycle.deliveries = old.deliveries.copy()
    for index in compress(count(), map(is_not, hosts, old.hosts)):
        if not ((before := refusals[index]) and before.rule in settled):
            refusals[index] = refusal = first_refusal(unsettled, hosts[index])
            for rule, column in zip(scorers, measures, strict=True):
                column[index] = refusal or rule.measure(hosts[index])
    return Assessment(hosts, refusals, measures, cycle.deliveries.copy())
