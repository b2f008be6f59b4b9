"""The hosts that the user lets a machine have: by list, by selector and by failure domain."""

from collections.abc import Set
from functools import cached_property
from typing import Any

from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView, unknown_hosts
from capmox_py.scheduler.rule import Rule


class Allowed(Rule):
    name = "allowed"
    cured_by = Cure.NOTHING_ELSE
    needs_vm = sees_charges = False
    is_users_choice = True

    def filter(self, host: HostView) -> Refusal | None:
        candidates, otherwise = self._candidates
        if host.name not in candidates:
            return self.refuse(otherwise)
        if (selector := self.request.host_selector) and not selector.matches(host.labels):
            return self.refuse("does not match hostSelector")
        # Without a key no host has a domain, and a Machine's failureDomain means as little as it does to CAPMOX.
        key, wanted = self.request.cluster.failure_domain_key, self.request.failure_domain
        if key and wanted and (domain := host.labels.get(key)) != wanted:
            found = f"is in {domain}" if domain else f"has no label {key}"
            if self.request.domain_is_open:
                return self.refuse(f"{found}, and Cluster API might send the new machine to {wanted}")
            return self.refuse(f"{found}, and the Machine's failure domain is {wanted}")
        return None

    def contribution(self, host: HostView) -> dict[str, Any]:
        return {"failure_domain": host.labels.get(self.request.cluster.failure_domain_key or "") or None}

    def remark(self) -> str | None:
        allowed, listing = self.request.allowed_nodes, self.cycle.inventory.listing
        return self.cycle.remember(unknown_hosts, lambda: unknown_hosts(allowed, listing))

    @cached_property
    def _candidates(self) -> tuple[Set[str], str]:
        return self.cycle.remember(Allowed, self._find_candidates)

    def _find_candidates(self) -> tuple[Set[str], str]:
        """Returns their names, and what to say of any other host."""
        machine, cluster = self.request.machine, self.request.cluster
        if machine.allowed_nodes:
            return set(machine.allowed_nodes), "is not in the machine's allowedNodes"
        if cluster.allowed_nodes:
            return set(cluster.allowed_nodes), "is not in the cluster's allowedNodes"
        if self.request.host_selector or cluster.failure_domain_key:
            return self.cycle.inventory.listing.hosts.keys(), ""
        holders = {template.host for template in self.cycle.templates}
        return holders, "does not hold the template; set allowedNodes or hostSelector to use other hosts"
