"""What a check found."""

from dataclasses import dataclass
from typing import Literal

# note: worth knowing. warn: some machines, or some features, will not work. fail: machines will not be made.
Status = Literal["ok", "note", "warn", "fail"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    fix: str | None = None
    commands: tuple[str, ...] = ()  # to run on a Proxmox host
    objects: tuple[str, ...] = ()
