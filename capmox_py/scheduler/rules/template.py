"""Refuses a host that no route brings the template to."""

from typing import Any

from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, Cure, Refusal, Unplaceable
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.templates import source_needs


class Template(Rule):
    name = "template"
    sees_charges = False
    decides_moves = False  # the template may be gone by then
    cured_by = Cure.STORAGE_CHANGED | Cure.HOST_ANSWERS | Cure.CONFIG_EDITED

    def needs(self, hosts: list[HostView]) -> Needs:
        return source_needs(self.request.machine, self.cycle.templates, self.cycle.snapshot)

    def check(self) -> None:
        if (selector := self.request.machine.template_selector) and selector.use_machine_version:
            raise Unplaceable(INVALID_CONFIGURATION, "useMachineVersion needs a Machine with spec.version")
        # A spec that does not go with its template is reported even if no host gets as far as this rule.
        self._routes = self.cycle.routes

    def filter(self, host: HostView) -> Refusal | None:
        if (delivery := next(self._routes.all_to(host), None)) is None:
            return self.refuse(self._routes.obstacle(host))
        self.cycle.deliveries[host.name] = delivery
        return None

    def contribution(self, host: HostView) -> dict[str, Any]:
        return {"source": self.cycle.deliveries[host.name].source}
