"""Keeps workers off a host that is held for a waiting machine of higher priority."""

from functools import cached_property

from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.rule import Rule


class Priority(Rule):
    name = "priority"
    cured_by = Cure.NOTHING_ELSE  # the line wakes those behind a machine whose hold ends

    def depends_on(self) -> object:
        return self._holders

    def filter(self, host: HostView) -> Refusal | None:
        holder = self._holders.get(host.name)
        return self.refuse(f"is held for {holder}, which has priority {holder.priority}") if holder else None

    @cached_property
    def _holders(self) -> dict[str, Member]:
        """The machines that this one gives way to, by the host that each holds."""
        member = self.request.member
        if member.is_control_plane or self.request.is_drain:
            return {}
        return {host: holder for host, holder in self.request.holders.items() if holder.priority > member.priority}
