"""What is wrong with a machine that gets a host all the same. `plan` warns of each, since its table looks fine."""

from collections.abc import Iterator

from capmox_py.api.placement import Placement
from capmox_py.api.zones import address_problem
from capmox_py.cli.planning.expand import NO_CLUSTER, Group
from capmox_py.datacenter.inventory import Inventory
from capmox_py.scheduler.rules.allowed import unknown_hosts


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
        config = inventory.source_config(placement.source.vmid, spec.snap_name)
        if config and not config.is_on("agent") and not (spec.checks and spec.checks.skip_qemu_guest_agent):
            yield (
                f"template {placement.source.vmid} has the QEMU guest agent turned off; "
                "turn it on in its options, or set checks.skipQemuGuestAgent"
            )
        if limits := spec.vm_id_range:
            vmids = range(limits.start, limits.end + 1)
            if vmid := next((n for n in vmids if n not in self._vmids and n not in inventory.listing.guests), None):
                self._vmids.add(vmid)
            else:
                yield f"vmIDRange {limits.start} to {limits.end} has too few free VMIDs"
