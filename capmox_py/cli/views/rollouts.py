"""Rollouts as tables and as JSON."""

from typing import Any

from rich.console import RenderableType
from rich.text import Text

from capmox_py.cli.output import brief, table, text
from capmox_py.cli.views.hosts import forecast_page
from capmox_py.findings.words import first_few
from capmox_py.planning.messages import counted
from capmox_py.planning.rollouts import RolloutResult
from capmox_py.planning.usage import Row


def as_json(rollouts: list[RolloutResult]) -> list[dict[str, Any]]:
    return [
        {
            "name": each.group.member.name,
            "namespace": each.group.member.namespace,
            "cluster": each.group.member.cluster or None,
            "changed": each.is_changed,
            "completes": each.completes,
            "updated": each.updated,
            "message": each.message,
        }
        for each in rollouts
    ]


def as_tables(rollouts: list[RolloutResult], hosts: list[Row]) -> RenderableType:
    if not rollouts:
        return text("There is no control plane or MachineDeployment to roll.", "bold")
    overview = table(
        "GROUP", "CLUSTER", "REPLICAS", "SURGE", "UNAVAILABLE", "ROLLOUT", right=("REPLICAS", "SURGE", "UNAVAILABLE")
    )
    for each in rollouts:
        overview.add_row(
            text(each.group.member.name),
            text(each.group.member.cluster or "-"),
            *map(str, (each.group.replicas, each.strategy.surge, each.strategy.unavailable)),
            text("completes", "green") if each.completes else text("stalls", "bold red"),
        )
    stalled = [each for each in rollouts if not each.completes]
    remarks = [
        Text.assemble(text(f"{each.group.member.name} ", "red"), text(f"{brief(each.outcome)}. {each.advice}."))
        for each in stalled
    ]
    return forecast_page(_answer(rollouts, stalled), overview, remarks, hosts)


def _answer(rollouts: list[RolloutResult], stalled: list[RolloutResult]) -> Text:
    if stalled:
        return text(f"A rollout of {first_few([each.group.member.name for each in stalled])} would stall.", "bold red")
    subject = rollouts[0].group.member.name if len(rollouts) == 1 else f"each of the {counted(len(rollouts), 'group')}"
    return text(f"A rollout of {subject} would complete.", "bold green")
