"""The doctor's findings, as lines and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.text import Text

from capmox_py.cli.output import text
from capmox_py.doctor.findings import Finding
from capmox_py.planning.messages import counted

_STYLES = {"ok": "green", "note": "cyan", "warn": "yellow", "fail": "bold red"}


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
