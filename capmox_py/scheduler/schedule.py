"""One decision: filter every host, score those that are left, and take the best."""

from collections.abc import Sequence

from capmox_py.api.placement import Placement
from capmox_py.scheduler import explain
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Decision, Refusal, Unplaceable, Verdict
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules import RULES


def schedule(request: Request, ledger: Ledger) -> Decision:
    """Leaves the ledger as it is. If the machine is in it already, it is decided as though it were not."""
    try:
        return _decide(CycleState(request, ledger))
    except Unplaceable as error:
        refusal = Refusal(error.rule, error.message)
        return Decision(
            None, tuple(Verdict(host.name, refusal) for host in ledger.hosts()), error.reason, error.message
        )


def _decide(cycle: CycleState) -> Decision:
    rules = [rule(cycle) for rule in RULES]
    for rule in rules:
        rule.check()
    refusals = {host.name: _first_refusal(rules, host) for host in cycle.hosts}
    verdicts = {name: Verdict(name, refusal) for name, refusal in refusals.items()}
    feasible = [host for host in cycle.hosts if refusals[host.name] is None]
    if not feasible:
        return Decision(None, tuple(verdicts.values()), WAITING_FOR_HOST, explain.waiting(verdicts.values(), cycle))

    verdicts |= _score(rules, feasible)
    shortlist = feasible
    for rule in rules:
        shortlist = rule.shortlist(shortlist, verdicts)
    # Names break ties, so the same inputs give the same placement.
    winner = min(shortlist, key=lambda host: (-verdicts[host.name].total, host.name))
    placement = Placement(host=winner.name, size=cycle.vm(winner).size)
    for rule in rules:
        placement = rule.complete(placement, winner)
    warnings = tuple(warning for rule in rules for warning in rule.warn(placement, winner))
    message = explain.placed(placement, len(feasible), len(verdicts))
    return Decision(placement, tuple(verdicts.values()), message=message, warnings=warnings)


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
