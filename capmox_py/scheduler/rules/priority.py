"""Keeps workers off a host that is held for a waiting machine of higher priority."""

from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Priority(Rule):
    name = "priority"
    cured_by = Cure.NOTHING_ELSE  # the line wakes those behind a machine whose hold ends

    def filter(self, host: HostView) -> Refusal | None:
        holder, member = self.request.holders.get(host.name), self.request.member
        if holder is None or holder.priority <= member.priority or member.is_control_plane or self.request.is_drain:
            return None
        return self.refuse(f"is held for {holder}, which has priority {holder.priority}")
