"""Refuses a host that no route brings the template to."""

from capmox_py.api.placement import Placement
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.templates import source_needs


class Template(Rule):
    name = "template"

    def needs(self, hosts: list[HostView]) -> Needs:
        return source_needs(self.request.machine, self.cycle.templates, self.cycle.ledger)

    def check(self) -> None:
        # A spec that does not go with its template is reported even if no host gets as far as this rule.
        self._routes = self.cycle.routes

    def filter(self, host: HostView) -> Refusal | None:
        return None if self._routes.to(host) else self.refuse(self._routes.obstacle(host))

    def complete(self, placement: Placement, host: HostView) -> Placement:
        return placement.model_copy(update={"source": self.cycle.delivery(host).source})
