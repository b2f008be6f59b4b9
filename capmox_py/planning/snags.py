"""What is wrong with a machine that gets a host all the same. `plan` warns of each, since its table looks fine."""

from collections.abc import Iterator

from capmox_py.api.placement import Placement
from capmox_py.api.zones import address_problem
from capmox_py.datacenter.inventory import Inventory
from capmox_py.planning.expand import NO_CLUSTER, Group
from capmox_py.scheduler.rules.allowed import unknown_hosts
from capmox_py.scheduler.templates import agent_problem


class Snags:
    def __init__(self) -> None:
        self._vmids: set[int] = set()  # taken from a vmIDRange by the machines planned so far

    def of(self, group: Group, placement: Placement, inventory: Inventory) -> Iterator[str]:
        """Call it once for each machine."""
        spec = group.spec
        if unknown := unknown_hosts(spec.allowed_nodes or group.cluster.allowed_nodes, inventory.listing):
            yield unknown
        problem = address_problem(spec.network, group.cluster, placement.failure_domain)
        if problem and group.cluster is not NO_CLUSTER:
            yield problem
        assert placement.source
        if problem := agent_problem(spec, placement.source.vmid, inventory):
            yield problem
        if limits := spec.vm_id_range:
            vmids = range(limits.start, limits.end + 1)
            if vmid := next((n for n in vmids if n not in self._vmids and n not in inventory.listing.guests), None):
                self._vmids.add(vmid)
            else:
                yield f"vmIDRange {limits.start} to {limits.end} has too few free VMIDs"
