"""Refuses a host that takes no machines just now."""

from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class State(Rule):
    name = "state"
    needs_vm = sees_charges = False
    cured_by = Cure.HOST_ANSWERS | Cure.CONFIG_EDITED

    def filter(self, host: HostView) -> Refusal | None:
        return self.refuse(host.trouble) if host.trouble else None
