"""What the rules share during one decision. Each part is worked out when it is first asked for."""

from functools import cached_property

from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.routes import Delivery, Routes
from capmox_py.scheduler.templates import find_templates
from capmox_py.scheduler.vm_plan import VmPlan


class CycleState:
    """Raises Unplaceable if the request names no usable template."""

    def __init__(self, request: Request, ledger: Ledger) -> None:
        self.request = request
        self.ledger = ledger
        self.inventory = ledger.inventory
        self.hosts = ledger.hosts(without=request.member.key)
        self.templates: list[Guest] = find_templates(request.machine, ledger)
        self._deliveries: dict[str, Delivery] = {}

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.request, self.templates, self.inventory)

    def delivery(self, host: HostView) -> Delivery:
        """Only for a host that has passed the `template` rule."""
        if host.name not in self._deliveries:
            delivery = self.routes.to(host)
            assert delivery, f"no route to {host.name}"
            self._deliveries[host.name] = delivery
        return self._deliveries[host.name]

    def choose(self, host: HostView, delivery: Delivery) -> None:
        """In place of the cheapest, for the rules that follow."""
        self._deliveries[host.name] = delivery

    def vm(self, host: HostView) -> VmPlan:
        """The VM that this host would get. Copies of a template can differ, so its size may depend on the host."""
        return self.delivery(host).vm

    def foreign_vms(self, hosts: list[HostView]) -> frozenset[int]:
        return frozenset().union(*(self.ledger.book.foreign_vms[host.name] for host in hosts))
