"""Proxmox's tasks: the long-running half of a write."""

from dataclasses import dataclass

from capmox_py.proxmox.errors import NoAnswer


@dataclass(frozen=True, slots=True)
class Task:
    upid: str
    host: str  # the only one that knows how it is going
    type: str
    subject: str  # a VMID; for a clone the template's, and for an upload empty

    @classmethod
    def parse(cls, upid: object) -> "Task":
        match str(upid).split(":"):
            case ["UPID", host, _, _, _, type, subject, *_]:
                return cls(str(upid), host, type, subject)
        raise NoAnswer("Proxmox's answer names no task")


@dataclass(frozen=True)
class TaskEnd:
    exit_status: str

    @property
    def succeeded(self) -> bool:
        return self.exit_status == "OK" or self.exit_status.startswith("WARNINGS:")

    @property
    def was_killed(self) -> bool:
        """Whether the task's worker died, and so did not clean up after itself."""
        return self.exit_status == "unexpected status"
