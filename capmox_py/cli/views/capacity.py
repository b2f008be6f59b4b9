"""Each group's capacity as tables and as JSON."""

from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from capmox_py.cli.output import brief, table, text
from capmox_py.cli.views.hosts import forecast_page
from capmox_py.findings.words import first_few
from capmox_py.planning.filling import Capacity
from capmox_py.planning.messages import counted
from capmox_py.planning.usage import Row

_NO_LIMIT = "nothing limits it"
_HOSTS_SHOWN = 6


def as_json(counts: list[Capacity]) -> dict[str, Any]:
    return {
        "groups": [
            {
                "name": each.group.member.name,
                "namespace": each.group.member.namespace,
                "cluster": each.group.member.cluster or None,
                "machines": each.machines,
                "more": each.more,
                "byHost": each.by_host,
                "reason": each.obstacle and each.obstacle.reason,
                "message": each.obstacle.message if each.obstacle else _NO_LIMIT,
            }
            for each in counts
        ]
    }


def as_tables(counts: list[Capacity], hosts: list[Row]) -> RenderableType:
    waits = ((each.group.member.name, brief(each.obstacle.message)) for each in counts if each.obstacle)
    remarks = [Text.assemble(text(f"The next of {name} would wait: ", "yellow"), text(why)) for name, why in waits]
    return forecast_page(_answer(counts), _overview(counts), remarks, hosts)


def _answer(counts: list[Capacity]) -> Text:
    limited = [each for each in counts if each.more is not None]
    if not limited:
        subject = counts[0].group.member.name if len(counts) == 1 else "any group"
        return text(f"Nothing limits the machines of {subject}, since no budget is checked.", "bold")
    if full := [each.group.member.name for each in limited if not each.more]:
        return text(f"There is no room for another machine of {first_few(full)}.", "bold red")
    least = min(limited, key=lambda each: each.more or 0)
    room = f"room for {counted(least.more or 0, 'more machine')}"
    if len(counts) == 1:
        return text(f"There is {room} of {least.group.member.name}.", "bold")
    return text(f"Every group can grow; {least.group.member.name} has the least, with {room}.", "bold")


def _overview(counts: list[Capacity]) -> Table:
    qualify = len({each.group.member.namespace for each in counts}) > 1
    overview = table("GROUP", "CLUSTER", "MACHINES", "MORE", "WHERE", right=("MACHINES", "MORE"))
    for each in counts:
        member, most_first = each.group.member, sorted(each.by_host.items(), key=lambda item: -item[1])
        overview.add_row(
            text(member.name),
            text(f"{member.namespace}/" * qualify + (member.cluster or "-")),
            str(each.machines),
            text("any" if each.more is None else each.more, "bold red" if each.more == 0 else "green"),
            text(first_few([f"{count} on {host}" for host, count in most_first], _HOSTS_SHOWN) or "-"),
        )
    return overview
