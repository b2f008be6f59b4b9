"""Refuses a host that a VM cannot migrate to. Proxmox checks little, and finds most of this out in mid-migration.

It is the last rule, so a host that it refuses would take a new machine of the same size.
"""

from functools import cached_property
from typing import Any

from capmox_py.api.placement import Binding
from capmox_py.api.zones import zone_of
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.amounts import cores
from capmox_py.scheduler.cpu_models import cpu_obstacle
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Refusal, Unplaceable
from capmox_py.scheduler.guest_numa import numa_entries
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.move import CANNOT_MIGRATE, MIGRATION_BLOCKED, moving_vm
from capmox_py.scheduler.routes import Delivery
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules.state import State
from capmox_py.scheduler.ties import tie


class Migration(Rule):
    name = "migration"
    reason = CANNOT_MIGRATE
    decides_new_machines = False

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        assert cycle.move
        self._move, self._inventory = cycle.move, cycle.inventory

    def needs(self, hosts: list[HostView]) -> Needs:
        source = self.cycle.source
        if source is None or not source.row.is_up:
            return Needs()
        names = frozenset(host.name for host in (source, *hosts))
        config = next(iter(self.cycle.template_configs), VmConfig({}))
        bound_on = hosts if _host_nodes(config) else []
        return Needs(
            mobility=frozenset({self._move.vmid}),
            platforms=names,
            bridges=frozenset((name, bridge) for name in names for bridge in _bridges(config)),
            sockets=frozenset(host.name for host in bound_on if not host.declares_topology),
            configs=self.cycle.snapshot.foreign_vms(bound_on),
        )

    def check(self) -> None:
        vmid, source = self._move.vmid, self.cycle.source
        mobility = self._inventory.mobility.get(vmid)
        if source is None:
            raise _blocked(f"Proxmox does not list VM {vmid}")
        if not source.row.is_up:
            raise _blocked(f"VM {vmid} is on {source.name}, which is {source.state}")
        if not mobility or mobility.host != source.name:
            raise _blocked(f"VM {vmid} could not be read on {source.name}")
        if source.name not in self._inventory.platforms:
            raise _blocked(f"the CPU of {source.name} could not be read; grant Sys.Audit on /nodes/{source.name}")
        if mobility.problem:
            raise _blocked(mobility.problem)
        self._source, self._mobility = source, mobility
        self._vm = moving_vm(self._move, self._inventory.listing.guests[vmid], mobility)
        self.cycle.deliveries = {host.name: Delivery(self._vm, "local") for host in self.cycle.hosts}

    def filter(self, host: HostView) -> Refusal | None:
        if host.name not in self._inventory.platforms:  # which says nothing of whether the VM could go there
            return Refusal(State.name, "has not said what CPU it has")
        obstacle = (
            self._tie
            or self._mobility.barred.get(host.name)
            or (self._mobility.is_running and self._live_obstacle(host))
            or self._network_obstacle(host)
            or self._numa_obstacle(host)
            or self._affinity_obstacle(host)
            or self._hugepages_obstacle(host)
        )
        return self.refuse(obstacle) if obstacle else None

    def shortlist(self, hosts: list[HostView]) -> list[HostView]:
        return [host for host in hosts if host.name not in self._move.avoid] or hosts

    def contribution(self, host: HostView) -> dict[str, Any]:
        """Keeps the binding that the VM runs with, whatever the rule `numa` would choose for a new one."""
        recorded, affinity = self._move.placement.numa, self._vm.config.options.get("affinity")
        binding = (recorded or Binding(nodes=[])).model_copy(update={"nodes": self._nodes, "affinity": affinity})
        return {"numa": binding if recorded or self._nodes else None, "iso_storage": None}

    @cached_property
    def _tie(self) -> str | None:
        return tie(self._move.vmid, self._mobility, self._source.storages)

    @cached_property
    def _nodes(self) -> list[int]:
        return _host_nodes(self._vm.config)

    def _live_obstacle(self, host: HostView) -> str | None:
        source, target = self._inventory.platforms[self._source.name], self._inventory.platforms[host.name]
        if (replicas := self._mobility.replicated_to) and host.name not in replicas:
            return f"is no replication target of the VM, which is replicated to {', '.join(sorted(replicas))}"
        if target.release < source.release:
            older, newer = (".".join(map(str, each.release)) for each in (target, source))
            return f"runs Proxmox {older}, and a VM cannot go back from {newer}; upgrade it"
        return cpu_obstacle(self._vm.config, source, target)

    def _network_obstacle(self, host: HostView) -> str | None:
        here, there = self._inventory.bridges.get(self._source.name, ()), self._inventory.bridges.get(host.name)
        for bridge in _bridges(self._vm.config):
            is_visible = bridge in here or (there and self._inventory.would_see_bridge(bridge))
            if there is not None and is_visible and bridge not in there:
                return f"has no bridge {bridge}"
        network, cluster = self.request.machine.network, self.request.cluster
        zone = zone_of(network, cluster, host.labels.get(cluster.failure_domain_key or ""))
        own = zone_of(network, cluster, self._move.placement.failure_domain)
        return None if zone == own else f"is in the zone {zone}, and the VM has its addresses from the zone {own}"

    def _numa_obstacle(self, host: HostView) -> str | None:
        """Says why the VM's binding does not fit. It keeps its host node numbers, and an unbound VM stays unbound."""
        request = self.request
        if not self._nodes:
            policy = request.numa.policy
            if policy in ("restricted", "single-numa-node") and len(host.topology) > 1:
                return f"has several NUMA nodes, and the VM is not bound to any, as {policy} demands"
            return None
        views = host.numa_nodes(request.memory_adjustment, request.cpu_adjustment, request.count_stopped_guests)
        for number, share in zip(self._nodes, self._vm.charge.split(len(self._nodes)), strict=True):
            node = next((view for view in views if view.id == number), None)
            if node is None:
                return f"has no NUMA node {number}, to which the VM is bound"
            is_large_enough = self._vm.size.memory_mib <= node.capacity.memory_mib * len(self._nodes)
            if not (is_large_enough and node.budget.covers(node.charged + share)):
                wanted = f"{share.memory_mib} MiB and {cores(share.cpu_milli)} CPUs"
                return f"has no room for {wanted} on NUMA node {number}, to which the VM is bound"
        return None

    def _affinity_obstacle(self, host: HostView) -> str | None:
        affinity = self._vm.config.options.get("affinity", "")
        cpus = set(properties.parse_ranges(affinity))
        nodes = [node for node in host.settings.numa_nodes or () if node.id in self._nodes]
        usable = frozenset().union(*(node.cpu_set for node in nodes)) if nodes else range(host.row.threads or 0)
        if all(cpu in usable for cpu in cpus):
            return None
        return f"lacks some of the CPUs {affinity}{' on those NUMA nodes' * bool(nodes)}, to which the VM is pinned"

    def _hugepages_obstacle(self, host: HostView) -> str | None:
        """Says why the VM's hugepages do not fit. They are taken in full, so no overcommit or balloon makes room."""
        size = self._vm.config.options.get("hugepages")
        source, target = self._inventory.platforms[self._source.name], self._inventory.platforms[host.name]
        if size == "1024" and "pdpe1gb" in source.cpu_flags - target.cpu_flags:
            return "has no hugepages of 1 GiB"
        left_mib = host.capacity.memory_mib - (host.settings.reserved_memory_mib or 0) - host.charged(False).memory_mib
        if size and (wanted_mib := self._vm.size.memory_mib) > left_mib:
            return f"has {max(left_mib, 0)} MiB of real memory left, and the VM's hugepages need {wanted_mib}"
        return None


def _blocked(message: str) -> Unplaceable:
    return Unplaceable(MIGRATION_BLOCKED, message)


def _host_nodes(config: VmConfig) -> list[int]:
    return sorted({node for entry in numa_entries(config) for node in properties.parse_ranges(entry.host_nodes)})


def _bridges(config: VmConfig) -> list[str]:
    return sorted(filter(None, (properties.parse(nic).get("bridge") for nic in config.numbered("net").values())))
