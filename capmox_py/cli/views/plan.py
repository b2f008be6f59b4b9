"""A plan as tables and as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from capmox_py.cli.output import LongTable, gib, text
from capmox_py.findings.words import first_few
from capmox_py.planning.messages import counted
from capmox_py.planning.place import PlannedMachine
from capmox_py.scheduler.decision import Verdict


def as_json(outcomes: list[PlannedMachine]) -> dict[str, Any]:
    qualify = _spans_namespaces(outcomes)
    return {"machines": [_machine(outcome, qualify) for outcome in outcomes]}


def as_tables(outcomes: list[PlannedMachine], *, explain: bool) -> RenderableType:
    if not outcomes:
        return text("No machine is left to place.")
    qualify = _spans_namespaces(outcomes)
    named = [(f"{each.member.namespace}/" * qualify + each.member.name, each) for each in outcomes]
    details = (part for name, outcome in named if explain for part in _explanation(name, outcome))
    placed = sum(1 for outcome in outcomes if outcome.decision.placement)
    summary = f"{placed} of {counted(len(outcomes), 'machine')} placed."
    if placed < len(outcomes) and not explain:
        summary += " --explain shows what each host said."
    return Group(*details, _overview(named), Text(), *_remarks(named), text(summary))


def _spans_namespaces(outcomes: list[PlannedMachine]) -> bool:
    return len({outcome.member.namespace for outcome in outcomes}) > 1


def _machine(outcome: PlannedMachine, qualify: bool) -> dict[str, Any]:
    decision = outcome.decision
    optional = {
        "namespace": qualify and outcome.member.namespace,
        "failureDomain": outcome.failure_domain,
        "message": not decision.placement and decision.message,
        "reason": decision.reason,
        "holds": decision.hold and decision.hold.host,
        "preempts": [str(victim) for victim in decision.victims],
        "behind": decision.behind and str(decision.behind),
        "warnings": [{"reason": each.reason, "message": each.message} for each in decision.warnings],
    }
    return {
        "name": outcome.member.name,
        "host": decision.placement and decision.placement.host,
        **{key: value for key, value in optional.items() if value},
        "numaNodes": _numa_nodes(outcome),
        "config": outcome.config(),
        "hosts": [_verdict(verdict) for verdict in decision.verdicts],
    }


def _verdict(verdict: Verdict) -> dict[str, Any]:
    if verdict.refusal:
        return {"name": verdict.host, "refusal": {"rule": verdict.refusal.rule, "message": verdict.refusal.message}}
    return {"name": verdict.host, "total": verdict.total, "scores": dict(verdict.scores)}


def _numa_nodes(outcome: PlannedMachine) -> list[int]:
    placement = outcome.decision.placement
    return placement.numa.nodes if placement and placement.numa else []


def _overview(named: list[tuple[str, PlannedMachine]]) -> LongTable:
    has_domains = any(outcome.failure_domain for _, outcome in named)
    rows = [
        [(name, ""), _host(outcome), *((cell, "") for cell in _details(outcome)[0 if has_domains else 1 :])]
        for name, outcome in named
    ]
    headers = "MACHINE", "HOST", *["DOMAIN"] * has_domains, "NUMA", "MEMORY", "CPUS"
    return LongTable(headers, rows, right=("MEMORY", "CPUS"))


def _host(outcome: PlannedMachine) -> tuple[str, str]:
    if placement := outcome.decision.placement:
        return placement.host, "green"
    return "preempts" if outcome.decision.victims else "waits", "bold red"


def _details(outcome: PlannedMachine) -> list[str]:
    """Returns its failure domain, NUMA nodes, memory and vCPUs."""
    memory_mib, sockets, cores = (int(outcome.size[key] or 0) for key in ("memory", "sockets", "cores"))
    nodes, memory = ",".join(map(str, _numa_nodes(outcome))), memory_mib and f"{gib(memory_mib)} GiB"
    return [str(each or "-") for each in (outcome.failure_domain, nodes, memory, sockets * cores)]


def _remarks(named: list[tuple[str, PlannedMachine]]) -> Iterator[Text]:
    """Machines that are told the same share one line."""
    told: dict[tuple[str, str], list[str]] = {}
    for name, outcome in named:
        decision = outcome.decision
        if not decision.placement:
            told.setdefault((decision.message, "red"), []).append(name)
        for warning in decision.warnings:
            told.setdefault((f"warning: {warning.message}", "yellow"), []).append(name)
    for (message, style), names in told.items():
        yield Text.assemble(text(f"{first_few(names)}: ", style), text(message))


def _explanation(name: str, outcome: PlannedMachine) -> Iterator[RenderableType]:
    decision = outcome.decision
    verdicts = Table.grid(padding=(0, 2))
    for _ in range(3):
        verdicts.add_column(overflow="fold")
    for verdict in decision.verdicts:
        if verdict.refusal:
            verdicts.add_row(text(verdict.host), text(verdict.refusal.rule, "red"), text(verdict.refusal.message))
        else:
            is_chosen = decision.placement and decision.placement.host == verdict.host
            scores = ", ".join(f"{rule} {score}" for rule, score in verdict.scores.items())
            style = "green" if is_chosen else ""
            verdicts.add_row(text(verdict.host, style), text(f"score {verdict.total}", style), text(scores))
    yield Text.assemble(text(name, "bold"), text(f": {decision.message if decision.placement else 'no host fits'}"))
    yield Padding(verdicts, (0, 0, 0, 2), expand=False)
    yield Text()
