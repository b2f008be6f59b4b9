"""The loss of each host or rack as tables and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from capmox_py.cli.output import brief, table, text
from capmox_py.cli.views.hosts import forecast_page
from capmox_py.findings.words import first_few
from capmox_py.planning.grouping import grouped
from capmox_py.planning.messages import counted
from capmox_py.planning.survive import Scenario
from capmox_py.planning.usage import Row

_NAMED = 3


def as_json(scenarios: list[Scenario]) -> dict[str, Any]:
    return {"scenarios": [{"lost": each.lost, "survives": not each.problems} | asdict(each) for each in scenarios]}


def as_tables(scenarios: list[Scenario], label: str | None, waiting: int, hosts: list[Row]) -> RenderableType:
    return forecast_page(_answer(scenarios, label, waiting), _overview(scenarios), list(_remarks(scenarios)), hosts)


def _answer(scenarios: list[Scenario], label: str | None, waiting: int) -> Text:
    if failed := [each for each in scenarios if each.problems]:
        clusters = sorted({problem.cluster or "a machine" for each in failed for problem in each.problems})
        names = [each.lost for each in failed]
        losses = " or ".join(names) if len(names) <= _NAMED else f"{names[0]}, or of any of {len(names) - 1} others,"
        return text(f"The loss of {label or 'host'} {losses} would harm {first_few(clusters)}.", "bold red")
    answer = f"Every cluster survives the loss of any one {label or 'host'}"
    if waiting:
        return text(f"{answer}, but {counted(waiting, 'machine')} would wait even without a loss.", "bold red")
    return text(f"{answer}.", "bold green")


def _overview(scenarios: list[Scenario]) -> Table:
    overview = table("LOST", "MACHINES", "RESULT", "REPLACEMENTS", right=("MACHINES",))
    for each in scenarios:
        reasons = ", ".join(dict.fromkeys(problem.reason for problem in each.problems))
        overview.add_row(
            text(each.lost),
            str(each.machines),
            text(reasons, "bold red") if reasons else text("survives", "green"),
            text(first_few([f"{count} on {host}" for host, count in each.replacements.items()]) or "-"),
        )
    return overview


def _remarks(scenarios: list[Scenario]) -> Iterator[Text]:
    """Yields the problems, and then the notes. Scenarios with the same note share one line."""
    for each in scenarios:
        for problem in each.problems:
            cluster = f"{problem.cluster}: " if problem.cluster else ""
            yield Text.assemble(text(f"Without {each.lost}: {cluster}", "red"), text(brief(problem.message)))
    for note, names in grouped((note, each.lost) for each in scenarios for note in each.notes).items():
        yield Text.assemble(text(f"Note on {first_few(names)}: ", "cyan"), text(note))
