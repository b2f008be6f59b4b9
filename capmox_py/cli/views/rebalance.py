"""The proposed migrations as tables and as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from capmox_py.cli.output import table, text
from capmox_py.planning.messages import counted
from capmox_py.planning.rebalance import Rebalancing


def as_json(result: Rebalancing) -> dict[str, Any]:
    return {
        "moves": [
            {"name": member.name, "namespace": member.namespace, "from": source, "to": target, "purpose": purpose}
            for member, source, target, purpose in result.proposals
        ]
    }


def as_tables(result: Rebalancing, *, is_applied: bool) -> RenderableType:
    moves, hosts = table("MACHINE", "FROM", "TO", "FOR"), table("HOST", "LOAD", "AFTER", right=("LOAD", "AFTER"))
    for proposal in result.proposals:
        moves.add_row(*map(text, proposal))
    for host, load in result.loads_before.items():
        hosts.add_row(text(host), f"{load:.0%}", f"{result.loads_after[host]:.0%}")
    if not result.proposals:
        return Group(text("No move is proposed.", "bold"), Text(), hosts)
    answer = f"{counted(len(result.proposals), 'move')}{'.' if is_applied else '; --apply carries that out.'}"
    return Group(text(answer, "bold"), Text(), moves, Text(), hosts, *[Text()] * is_applied)


def remarks(result: Rebalancing) -> Iterator[tuple[str, str]]:
    if result.is_cut_short:
        yield "note", "more moves would help than --max-moves allows"
    for member in result.broken:
        cause = "" if result.is_cut_short else ", and no migration that is allowed mends it"
        yield "warning", f"the spread of {member.group_name} in {member.namespace}/{member.cluster} stays broken{cause}"
