"""What the rules share during one decision. Each part is worked out when it is first asked for."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.routes import Delivery, Routes
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import find_templates, source_configs
from capmox_py.scheduler.vm_plan import VmPlan

T = TypeVar("T")


class CycleState:
    def __init__(self, request: Request, snapshot: Snapshot, present: Snapshot | None = None) -> None:
        self.request = request
        self.move = request if isinstance(request, Move) else None
        self.snapshot = snapshot.without_machine(request.member.id)  # so that it is not in its own way
        self.present = present or snapshot  # in a what-if: with the machines that it supposes to be gone
        self.inventory = snapshot.inventory
        # Shared by the machines with this signature, whatever the hosts' charges. No two moves are alike.
        self.memo: dict[Hashable, Any] = {} if self.move else snapshot.memo(request.signature)
        self.hosts = self._capped(self.snapshot.hosts())
        self.candidates = self._targets(self.move) if self.move else self.hosts  # the others still count as domains
        self.deliveries: dict[str, Delivery] = {}  # by host: the cheapest, unless a rule finds that it does not fit

    def remember(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Returns a value that depends only on the inventory, the ProxmoxHosts and the request's signature."""
        return cast(T, self.memo[key] if key in self.memo else self.memo.setdefault(key, work_out()))

    def _capped(self, hosts: list[HostView]) -> list[HostView]:
        """Returns the hosts under the caps of the machine's quota."""
        if not any(caps := self.request.max_adjustments):
            return hosts
        known = self.remember("capped", lambda: [replace(host, max_adjustments=caps) for host in hosts])
        self.memo["capped"] = capped = [old.with_charges(new.charges) for old, new in zip(known, hosts, strict=True)]
        return capped

    @cached_property
    def source(self) -> HostView | None:
        """The host that a VM on the move is listed on."""
        row = self.inventory.listing.guests.get(self.move.vmid) if self.move else None
        return next((host for host in self.hosts if row and host.name == row.host), None)

    def _targets(self, move: Move) -> list[HostView]:
        return [host for host in self.hosts if host is not self.source and move.to in (None, host.name)]

    @property
    def names(self) -> list[str]:
        """The candidates' names."""
        return self.remember("names", lambda: [host.name for host in self.candidates])

    @cached_property
    def templates(self) -> list[Guest]:
        """Raises Unplaceable if the request names no usable template, unless its VM exists already."""
        try:
            return self.remember("templates", lambda: find_templates(self.request.machine, self.snapshot))
        except Unplaceable:
            if self.move:
                return []
            raise

    @cached_property
    def template_configs(self) -> list[VmConfig]:
        """The configs that the VM may be made from, or the one that it runs with, as far as they have been read."""
        if self.move:
            return [mobility.config] if (mobility := self.inventory.mobility.get(self.move.vmid)) else []
        return source_configs(self.request.machine, self.templates, self.inventory)

    @property
    def routes(self) -> Routes:
        return self.remember("routes", lambda: Routes(self.request, self.templates, self.inventory))

    def vm(self, host: HostView) -> VmPlan:
        """Returns the VM that this host would get. Copies of a template can differ, so that depends on the host."""
        return self.deliveries[host.name].vm
