"""One decision: filter every host, score those that are left, and take the best."""

from collections.abc import Sequence
from functools import reduce
from itertools import compress
from operator import not_, or_
from typing import Any

from capmox_py.api.placement import Placement
from capmox_py.scheduler import explain
from capmox_py.scheduler.assessment import assess, first_refusal
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Cure, Decision, Refusal, Scores, Unplaceable, Verdicts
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
            refused = Verdicts(cycle.names, [Refusal(error.label or rule.name, error.message)] * len(cycle.names))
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
    return None if first_refusal(rules, host) else placement_for(cycle, rules, host)


def nearest_misses(verdicts: Verdicts) -> list[str]:
    """Returns the refused hosts: first those that passed most rules, and of those the ones that lacked least."""
    order = {rule.name: index for index, rule in enumerate(RULES)}
    misses = ((-order[refusal.rule], refusal.shortfall, host) for host, refusal in verdicts.refused.items())
    return [host for *_, host in sorted(misses)]


def admitting_hosts(cycle: CycleState) -> list[HostView]:
    """Returns the hosts that would take the machine if it were small enough, and if its template could get there."""

    def admitted() -> list[int]:
        rules = [rule for rule in rules_for(cycle) if not rule.needs_vm]
        return [index for index, host in enumerate(cycle.candidates) if not first_refusal(rules, host)]

    return [cycle.candidates[index] for index in cycle.remember(admitting_hosts, admitted)]


def reachable_hosts(request: Request, snapshot: Snapshot) -> list[HostView]:
    """Returns the admitting hosts that the machine's template can get to. Raises Unplaceable if it has no template."""
    cycle = CycleState(request, snapshot)
    return [host for host in admitting_hosts(cycle) if next(cycle.routes.all_to(host), None)]


def placement_for(cycle: CycleState, rules: Sequence[Rule], host: HostView) -> Placement:
    """Returns what the machine gets on a host that has passed these rules."""
    parts: dict[str, Any] = {"host": host.name, "size": cycle.vm(host).size}
    for rule in rules:
        parts |= rule.contribution(host)
    return Placement(**parts)


def _decide(cycle: CycleState, rules: Sequence[Rule]) -> Decision:
    scorers = sorted((rule for rule in rules if rule.weight), key=lambda rule: -rule.weight)
    hosts, refusals, measures, _ = assess(cycle, rules, scorers)
    is_feasible = list(map(not_, refusals))
    feasible = list(compress(hosts, is_feasible))
    remarks = tuple([remark for rule in rules if (remark := rule.remark())])
    if not feasible:
        return _waiting(cycle, rules, Verdicts(cycle.names, refusals), remarks)

    scores = [
        Scores(rule.name, rule.weight, bytes(rule.score(list(compress(column, is_feasible)))))
        for rule, column in zip(scorers, measures, strict=True)
    ]
    verdicts = Verdicts(cycle.names, refusals, scores)
    winner = _best(rules, feasible, verdicts.totals())
    placement = placement_for(cycle, rules, winner)
    warnings = tuple([warning for rule in rules for warning in rule.warn(placement, winner)])
    message = explain.placed(placement, len(feasible), len(hosts))
    return Decision(placement, verdicts, message=message, warnings=warnings, remarks=remarks)


def _best(rules: Sequence[Rule], feasible: list[HostView], totals: list[int]) -> HostView:
    """Returns the shortlist's highest total. The first by name wins a tie, so the same inputs give the same host."""
    shortlist = feasible
    for rule in rules:
        shortlist = rule.shortlist(shortlist)
    if shortlist is not feasible:
        kept = {host.name for host in shortlist}
        totals = [total for host, total in zip(feasible, totals, strict=True) if host.name in kept]
    return shortlist[totals.index(max(totals))]


def _waiting(cycle: CycleState, rules: Sequence[Rule], verdicts: Verdicts, remarks: tuple[str, ...]) -> Decision:
    refusing = [rule for rule in rules if rule.name in verdicts.rules]
    reason = next((rule.reason for rule in refusing if rule.reason), WAITING_FOR_HOST)
    cures = reduce(or_, (rule.cured_by for rule in refusing), Cure.NOTHING_ELSE)
    return Decision(None, verdicts, reason, explain.waiting(cycle, rules, verdicts.refused, remarks), cures=cures)
