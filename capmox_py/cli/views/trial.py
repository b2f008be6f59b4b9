"""A trial's results, as lines to paste into a bug report."""

from rich.text import Text

from capmox_py.cli.output import text
from capmox_py.onboarding.trial import StepResult

_STYLES = {"ok": "green", "skip": "cyan", "warn": "yellow", "fail": "bold red"}


def as_line(result: StepResult) -> Text:
    status = f"{result.status:<6}", _STYLES[result.status]
    return Text.assemble("  ", status, f"{result.step:<11}{result.seconds:>6.1f} s  ", text(result.message))
