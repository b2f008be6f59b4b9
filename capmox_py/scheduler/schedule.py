"""One decision: filter every host, score those that are left, and take the best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from capmox_py.api.placement import Placement
from capmox_py.scheduler import explain
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Cure, Decision, Refusal, Unplaceable, Verdict
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules import RULES
from capmox_py.scheduler.snapshot import Snapshot


def schedule(request: Request, snapshot: Snapshot) -> Decision:
    """Decides where the machine goes. If it is in the snapshot already, it is decided as though it were not."""
    cycle = CycleState(request, snapshot)
    rules = rules_for(cycle)
    for rule in rules:
        try:
            rule.check()
        except Unplaceable as error:
            refusal = Refusal(error.label or rule.name, error.message)
            refused = tuple(Verdict(host.name, refusal) for host in cycle.candidates)
            return Decision(None, refused, error.reason, error.message, cures=rule.cured_by)
    return _decide(cycle, rules)


def rules_for(cycle: CycleState) -> list[Rule]:
    return [rule(cycle) for rule in RULES if (rule.decides_moves if cycle.move else rule.decides_new_machines)]


def placement_on(name: str, request: Request, fork: Snapshot, present: Snapshot) -> Placement | None:
    """Returns what the machine would get on one host, in a fork that lacks some of the present machines."""
    cycle = CycleState(request, fork, present)
    rules, host = rules_for(cycle), next(host for host in cycle.hosts if host.name == name)
    try:
        for rule in rules:
            rule.check()
    except Unplaceable:
        return None
    return None if _first_refusal(rules, host) else _placement(cycle, rules, host)


def nearest_misses(verdicts: Sequence[Verdict]) -> list[str]:
    """Returns the refused hosts: first those that passed most rules, and of those the ones that lacked least."""
    order = {rule.name: index for index, rule in enumerate(RULES)}
    misses = ((-order[each.refusal.rule], each.refusal.shortfall, each.host) for each in verdicts if each.refusal)
    return [host for *_, host in sorted(misses)]


def admitting_hosts(cycle: CycleState) -> list[HostView]:
    """Returns the hosts that would take the machine if it were small enough, and its template could get there."""
    rules = [rule for rule in rules_for(cycle) if not rule.needs_vm]
    return [host for host in cycle.candidates if _first_refusal(rules, host) is None]


def _decide(cycle: CycleState, rules: Sequence[Rule]) -> Decision:
    verdicts = {host.name: Verdict(host.name, _first_refusal(rules, host)) for host in cycle.candidates}
    feasible = [host for host in cycle.candidates if verdicts[host.name].refusal is None]
    remarks = tuple(filter(None, (rule.remark() for rule in rules)))
    if not feasible:
        message = explain.waiting(cycle, rules, verdicts, remarks)
        decision = Decision(None, tuple(verdicts.values()), WAITING_FOR_HOST, message)
        refusing = [rule for rule in rules if rule.name in decision.rules]
        reason = next((rule.reason for rule in refusing if rule.reason), WAITING_FOR_HOST)
        return replace(decision, reason=reason, cures=reduce(or_, (rule.cured_by for rule in refusing), Cure(0)))

    verdicts |= _score(rules, feasible)
    shortlist = feasible
    for rule in rules:
        shortlist = rule.shortlist(shortlist, verdicts)
    # Names break ties, so the same inputs give the same placement.
    winner = min(shortlist, key=lambda host: (-verdicts[host.name].total, host.name))
    placement = _placement(cycle, rules, winner)
    warnings = tuple(warning for rule in rules for warning in rule.warn(placement, winner))
    message = explain.placed(placement, len(feasible), len(verdicts))
    return Decision(placement, tuple(verdicts.values()), message=message, warnings=warnings, remarks=remarks)


def _placement(cycle: CycleState, rules: Sequence[Rule], host: HostView) -> Placement:
    placement = Placement(host=host.name, size=cycle.vm(host).size)
    for rule in rules:
        placement = rule.complete(placement, host)
    return placement


def _first_refusal(rules: Sequence[Rule], host: HostView) -> Refusal | None:
    return next(filter(None, (rule.filter(host) for rule in rules)), None)


def _score(rules: Sequence[Rule], hosts: list[HostView]) -> dict[str, Verdict]:
    scorers = sorted((rule for rule in rules if rule.weight), key=lambda rule: -rule.weight)
    columns = {rule.name: rule.score(hosts) for rule in scorers}
    verdicts = {}
    for index, host in enumerate(hosts):
        scores = {name: column[index] for name, column in columns.items()}
        total = sum(rule.weight * scores[rule.name] for rule in scorers)
        verdicts[host.name] = Verdict(host.name, scores=scores, total=total)
    return verdicts
