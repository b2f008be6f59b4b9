"""Refuses a host that takes no machines just now."""

from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule

_STATES = {
    "offline": "is offline",
    "maintenance": "is in HA maintenance",
    "unknown": "is in an unknown state; check pvestatd there",
    "unresponsive": "does not answer",
}


def trouble(host: HostView) -> str | None:
    if host.state != "online":
        return _STATES[host.state]
    if host.settings.unschedulable:
        return "is marked unschedulable"
    if not (host.row.memory_mib and host.row.threads):
        return f"has a size that is hidden from our login; grant Sys.Audit on /nodes/{host.name}"
    return None


class State(Rule):
    name = "state"

    def filter(self, host: HostView) -> Refusal | None:
        message = trouble(host)
        return self.refuse(message) if message else None
