"""Reads what `cloud-init status` prints. Its exit code is no guide: that for mere warnings differs between versions."""

import json
from dataclasses import dataclass

# With --wait one command covers the whole boot, and we only have to ask whether it has ended.
COMMAND = ("cloud-init", "status", "--wait", "--format", "json")


@dataclass(frozen=True)
class Status:
    state: str | None  # such as done, error or disabled; None if the command told none
    detail: str  # in the guest's own words, which may quote secrets


def parse_status(stdout: str, stderr: str) -> Status:
    try:
        report = json.loads(stdout[stdout.find("{") :])  # some versions print dots while they wait
        errors = report.get("errors") or [report.get("detail", "")]
        return Status(str(report["status"]), "; ".join(map(str, errors)))
    except (ValueError, KeyError, TypeError, AttributeError):
        return Status(None, stderr.strip() or stdout.strip() or "nothing")
