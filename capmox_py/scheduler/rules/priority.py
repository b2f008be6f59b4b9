"""Keeps workers off a host that is held for a waiting machine of higher priority."""

from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.rule import Rule


class Priority(Rule):
    name = "priority"
    cured_by = Cure.NOTHING_ELSE  # the line wakes those behind a machine whose hold ends

    def depends_on(self) -> dict[str, Member]:
        return {host: holder for host, holder in self.request.holders.items() if self._gives_way_to(holder)}

    def filter(self, host: HostView) -> Refusal | None:
        if (holder := self.request.holders.get(host.name)) and self._gives_way_to(holder):
            return self.refuse(f"is held for {holder}, which has priority {holder.priority}")
        return None

    def _gives_way_to(self, holder: Member) -> bool:
        member = self.request.member
        return holder.priority > member.priority and not (member.is_control_plane or self.request.is_drain)
