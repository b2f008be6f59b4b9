"""Asks where further machines of a group would go, on any fork."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from capmox_py.placement.placer import Placer
from capmox_py.placement.vmids import span_of
from capmox_py.planning.expand import Group
from capmox_py.planning.place import decide_among, replica, request_of
from capmox_py.planning.state import DatacenterState
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import DEFAULT_DELETION_ORDER, Member, Request
from capmox_py.scheduler.snapshot import Snapshot

PLENTY = 100_000  # this many machines, or VMIDs, count as any number


class Newcomers:
    """A group's further machines. Make it before forking the state's placer, since it reads what they need.

    `view` makes the fork that they will be decided on, if that needs other facts than the state's own snapshot.
    A fork cannot hold VMIDs, so the requests have no `vmIDRange`. A caller counts against `spare_vmids` instead.
    """

    def __init__(
        self,
        group: Group,
        state: DatacenterState,
        revision: str,
        view: Callable[[Snapshot], Snapshot] = lambda each: each,
        deletion_order: str = DEFAULT_DELETION_ORDER,
    ) -> None:
        self.group, self._deletion_order = group, deletion_order
        unranged = replace(group, spec=group.spec.model_copy(update={"vm_id_range": None}))
        self._request = request_of(unranged, state, group.failure_domain, replica(group, revision, "new"))
        self.tier = state.placer.quotas.standing(self._request.member).tier  # the lower is offered room first
        state.gather(lambda snapshot: needs(self._request, view(snapshot)))
        self._placer = state.placer

    @cached_property
    def spare_vmids(self) -> float:
        span, listing = span_of(self.group.spec.vm_id_range), self._placer.snapshot.inventory.listing
        unused = (vmid for vmid in span if self._placer.vmids.unused(None, [vmid], listing))
        return math.inf if len(span) > PLENTY else len(list(unused))

    def member(self) -> Member:
        """Returns one more machine, with an ID of its own."""
        return replace(self._request.member, supposed=object(), deletion_order=self._deletion_order)

    def request(self, domain: str | None = None) -> Request:
        """Returns the request of one more machine."""
        return replace(self._request, member=self.member(), failure_domain=self.group.failure_domain or domain)

    def offered_domains(self, snapshot: Snapshot) -> list[str]:
        return self.group.offered_domains(snapshot)

    def decide_among(self, placer: Placer, domains: Sequence[str | None]) -> tuple[Request, Decision]:
        """Decides on one more machine, which Cluster API may send to any of these failure domains."""
        return decide_among(map(self.request, domains), placer)
