"""The doctor's findings and its trial's results, as lines to paste into a bug report."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from capmox_py.cli.output import text
from capmox_py.doctor.findings import Finding
from capmox_py.onboarding.trial import StepResult
from capmox_py.planning.grouping import grouped
from capmox_py.planning.messages import counted

_STYLES = {"ok": "green", "note": "cyan", "skip": "cyan", "warn": "yellow", "fail": "bold red"}


def as_report(findings: list[Finding]) -> Text:
    """Returns lines and not a table, so that a command stays in one piece to be copied."""
    lines = []
    for check, found in grouped((finding.check, finding) for finding in findings).items():
        lines += [text(check, "bold"), *(line for finding in found for line in _lines(finding))]
    counts = Counter(finding.status for finding in findings)
    summary = f"{counted(counts['fail'], 'failure')}, {counted(counts['warn'], 'warning')}."
    return Text("\n").join([*lines, Text(), text(summary)])


def _lines(finding: Finding) -> Iterator[Text]:
    indent = " " * 8
    yield Text.assemble("  ", (f"{finding.status:<6}", _STYLES[finding.status]), text(finding.message))
    yield from (text(f"{indent}- {name}") for name in finding.objects)
    if finding.fix:
        yield text(f"{indent}fix: {finding.fix}")
    yield from (text(f"{indent}  {command}", "bold") for command in finding.commands)


def as_line(result: StepResult) -> Text:
    status = f"{result.status:<6}", _STYLES[result.status]
    return Text.assemble("  ", status, f"{result.step:<11}{result.seconds:>6.1f} s  ", text(result.message))
