"""A drain's progress as lines, and its rehearsal as a table."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from capmox_py.cli.output import gib, table, text
from capmox_py.maintenance.progress import PENDING, DrainProgress
from capmox_py.maintenance.rehearsal import Action, Fate, Rehearsal
from capmox_py.planning.messages import counted

_OUTCOMES: dict[Action, str] = {
    "migrate": "would migrate",
    "replace": "would be replaced",
    "wait": "would wait",
    "blocked": "cannot leave",
}
_STYLES = {"migrate": "green", "replace": "yellow", "wait": "cyan", "blocked": "bold red"}


def news(host: str, before: DrainProgress | None, now: DrainProgress) -> Iterator[Text]:
    """Yields a line for each thing that has changed. A machine that only waits for its turn is told of once."""
    if before is None and now.left:
        yield text(f"{counted(len(now.left), 'machine')} must leave")
    earlier = before.left if before else {}
    for key in (key for key in earlier if key not in now.left):
        outcome = f"has moved to {there}" if (there := now.elsewhere.get(key)) else "is gone"
        yield text(f"{key} {outcome}; {len(now.left)} left", "green")
    for key, standing in now.left.items():
        was = earlier.get(key)
        if standing.is_blocked and standing != was:
            yield text(f"{key} blocks the drain ({standing.reason}): {standing.detail}", "red")
        elif standing.reason not in (PENDING, was and was.reason) and not (was and standing.is_stale_after(was)):
            yield text(f"{key}: {standing.detail}")
    if now.problem and now.problem != (before and before.problem):
        yield text(f"{host}: {now.problem}", "red")
    if now.verdict is not None:
        yield from (text(f"warning: {each}", "yellow") for each in now.crowded)
        yield text(f"{host} is drained: {now.verdict}", "bold green")


def rehearsal_as_table(host: str, rehearsal: Rehearsal) -> RenderableType:
    fates, counts = rehearsal.fates, Counter(fate.action for fate in rehearsal.fates)
    outcomes = ", ".join(f"{counts[action]} {words}" for action, words in _OUTCOMES.items() if counts[action])
    answer = f"{host} has {counted(len(fates), 'machine')}: {outcomes}." if fates else f"{host} has no machine."
    rows = table("MACHINE", "ACTION", "TO", "LOCAL DISKS LOST")
    for fate in fates:
        targets = " or ".join(fate.targets) or "-"
        rows.add_row(text(fate.member), text(fate.action, _STYLES[fate.action]), text(targets), text(_disks(fate)))
    notes = [
        Text.assemble(text(f"{each.member}: ", _STYLES[each.action]), text(each.detail))
        for each in fates
        if each.detail
    ]
    notes += [text(f"warning: afterwards {each}", "yellow") for each in rehearsal.crowded]
    if guests := [f"{row.name or 'guest'} ({row.vmid})" for row in rehearsal.other_guests]:
        notes.append(text(f"Other guests would still run there: {', '.join(guests)}"))
    parts: list[RenderableType] = [text(answer, "bold red" if counts["blocked"] else "bold green")]
    parts += [Text(), rows] if fates else []
    return Group(*parts, *[Text()] * bool(notes), *notes)


def _disks(fate: Fate) -> str:
    if fate.lost_disks is None:
        return "unknown: the VM cannot be read"
    return ", ".join(f"{each.volume} ({gib(each.size_bytes // 2**20)} GiB)" for each in fate.lost_disks) or "-"
