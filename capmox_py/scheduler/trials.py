"""Puts the hosts to the rules, and remembers the outcome for the next machine with the same signature.

Placing a machine changes one host, and its siblings ask the same question. So only that host is asked again.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.routes import Delivery
from capmox_py.scheduler.rule import Rule


class Trials(NamedTuple):
    """Each list has one entry for each candidate."""

    hosts: list[HostView]
    refusals: list[Refusal | None]
    measures: list[Sequence[Any]]  # of a host that is not refused, one for each scoring rule
    deliveries: dict[str, Delivery]


def try_hosts(cycle: CycleState, rules: Sequence[Rule], scorers: Sequence[Rule]) -> Trials:
    """Asks the rules about each candidate. A rule that links hosts, and those after it, are always asked anew."""
    local = list(takewhile(lambda rule: not rule.links_hosts(), rules))
    inputs, known = [rule.depends_on() for rule in rules], cycle.memo.get(Trials)
    trials = _updated(known[1] if known and known[0] == inputs else None, cycle, local, scorers)
    cycle.memo[Trials] = inputs, trials
    if rest := rules[len(local) :]:
        pairs = zip(trials.hosts, trials.refusals, strict=True)
        return trials._replace(refusals=[refusal or first_refusal(rest, host) for host, refusal in pairs])
    return trials


def first_refusal(rules: Sequence[Rule], host: HostView) -> Refusal | None:
    for rule in rules:
        if refusal := rule.filter(host):
            return refusal
    return None


def _updated(old: Trials | None, cycle: CycleState, rules: Sequence[Rule], scorers: Sequence[Rule]) -> Trials:
    """Returns a copy in which each host whose charges differ has been asked again."""
    hosts = cycle.candidates
    if old:
        changed = [index for index, host in enumerate(old.hosts) if host.charges is not hosts[index].charges]
        refusals, measures, cycle.deliveries = old.refusals.copy(), old.measures.copy(), old.deliveries.copy()
    else:
        changed, refusals, measures = list(range(len(hosts))), [None] * len(hosts), [()] * len(hosts)
    for index in changed:
        refusals[index] = refusal = first_refusal(rules, host := hosts[index])
        measures[index] = () if refusal else [rule.measure(host) for rule in scorers]
    return Trials(hosts, refusals, measures, cycle.deliveries.copy())
