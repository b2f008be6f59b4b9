"""What a check found, and how that is shown."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from rich.text import Text

from capmox_py.cli.output import counted, text

# note: worth knowing. warn: some machines, or some features, will not work. fail: machines will not be made.
Status = Literal["ok", "note", "warn", "fail"]

_STYLES = {"ok": "green", "note": "cyan", "warn": "yellow", "fail": "bold red"}


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    fix: str | None = None
    commands: tuple[str, ...] = ()  # to run on a Proxmox host
    objects: tuple[str, ...] = ()


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


def as_json(findings: list[Finding]) -> dict[str, Any]:
    return {"checks": [asdict(finding) for finding in findings]}


def as_report(findings: list[Finding]) -> Text:
    """Lines and not a table, so that a command stays in one piece to be copied."""
    lines = []
    for check in dict.fromkeys(finding.check for finding in findings):
        lines.append(text(check, "bold"))
        lines += (line for finding in findings if finding.check == check for line in _lines(finding))
    counts = Counter(finding.status for finding in findings)
    return Text("\n").join(
        [*lines, Text(), text(f"{counted(counts['fail'], 'failure')}, {counted(counts['warn'], 'warning')}.")]
    )


def _lines(finding: Finding) -> Iterator[Text]:
    indent = " " * 8
    yield Text.assemble("  ", (f"{finding.status:<6}", _STYLES[finding.status]), text(finding.message))
    yield from (text(f"{indent}- {name}") for name in finding.objects)
    if finding.fix:
        yield text(f"{indent}fix: {finding.fix}")
    yield from (text(f"{indent}  {command}", "bold") for command in finding.commands)
