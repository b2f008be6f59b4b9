"""Aligns a VM with its host's NUMA nodes, under the four policies of Kubernetes' topology manager."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from capmox_py.api.placement import Binding, Placement
from capmox_py.datacenter import properties
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler import masks
from capmox_py.scheduler.amounts import cores
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, Cure, Refusal, Unplaceable, Warning
from capmox_py.scheduler.guest_numa import MAX_ENTRIES
from capmox_py.scheduler.hosts import HostView, NumaNodeView
from capmox_py.scheduler.options import inherited_entries_hold
from capmox_py.scheduler.rule import MAX_SCORE, Rule


class Numa(Rule):
    name = "numa"
    cured_by = Cure.CONFIG_EDITED
    weight = 1

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._policy = self.request.numa.policy
        self._is_strict = self._policy in ("restricted", "single-numa-node")
        self._pins = self.request.numa.pin_cpus and self._policy != "none"
        self._hints: dict[str, masks.Hints] = {}

    def needs(self, hosts: list[HostView]) -> Needs:
        if self._policy == "none":
            return Needs()
        return Needs(
            configs=self.cycle.snapshot.foreign_vms([host for host in hosts if 1 < len(host.topology) <= MAX_ENTRIES]),
            sockets=frozenset(host.name for host in hosts if not host.declares_topology),
        )

    def check(self) -> None:
        if self._pins and not self.request.root_login:
            raise Unplaceable(
                INVALID_CONFIGURATION,
                "numa.pinCPUs sets affinity, which Proxmox allows only to root@pam logged in by password, never to a "
                "token; use that login, or drop pinCPUs to bind memory alone",
            )

    def filter(self, host: HostView) -> Refusal | None:
        if self._pins and not host.declares_topology:
            return self.refuse("pinCPUs needs numaNodes in its ProxmoxHost; `capmox-py discover` prints them")
        if not self._is_strict:
            return None
        hints = self._hints_for(host)
        if hints.ideal and hints.ideal.width > 1 and self._policy == "single-numa-node":
            return self.refuse(
                f"single-numa-node: the VM needs {hints.ideal.width} NUMA nodes even on an empty host", 1
            )
        return None if hints.is_preferred else self.refuse(f"{self._policy}: {self._why_not(host)}")

    def measure(self, host: HostView) -> int:
        if not self._aligns_on(host):
            return MAX_SCORE
        hints = self._hints_for(host)
        return MAX_SCORE if hints.is_preferred else MAX_SCORE // 2 if hints.offer else 0

    def contribution(self, host: HostView) -> dict[str, Any]:
        if self._lacks_nodes_for_hugepages(host):
            return {"numa": Binding(nodes=list(host.topology))}
        return {} if self._policy == "none" else {"numa": self._binding(host)}

    def warn(self, placement: Placement, host: HostView) -> Iterator[Warning]:
        if self._lacks_nodes_for_hugepages(host):
            yield Warning(
                "NumaNodeMissing",
                f"{host.name} has fewer NUMA nodes than the VM has sockets, so the VM takes its hugepages from those "
                "that it has",
            )
        elif self._aligns_on(host) and not self._hints_for(host).offer:
            yield Warning("NumaUnbound", f"the VM is not bound to NUMA nodes on {host.name}: {self._why_not(host)}")

    def _lacks_nodes_for_hugepages(self, host: HostView) -> bool:
        """Returns whether the VM must be bound in order to start.

        An unbound VM takes each socket's hugepages from the host's NUMA node of that number, or does not start.

        An estimated topology is no ground to bind a VM. There the controller does so once a start has failed.
        """
        vm = self.cycle.vm(host)
        if not (host.declares_topology and len(host.topology) < vm.size.sockets and "hugepages" in vm.config.options):
            return False
        return not (inherited_entries_hold(vm.size, vm.config) if self._policy == "none" else self._binding(host).nodes)

    def _aligns_on(self, host: HostView) -> bool:
        return self._policy != "none" and len(host.topology) != 1

    def _binding(self, host: HostView) -> Binding:
        if not (self._aligns_on(host) and (offer := self._hints_for(host).offer)):
            return Binding(nodes=[])
        mask = masks.best_mask(offer, _distances(host) if self.request.numa.prefer_closest else {})
        cpus = tuple(node.cpus for node in host.settings.numa_nodes or () if node.id in mask)
        return Binding(
            nodes=mask,
            # On a wrong estimate, `bind` would confine the VM to too little memory.
            policy="bind" if self._is_strict and host.declares_topology else "preferred",
            affinity=_affinity(cpus) if self._pins else None,
        )

    def _nodes(self, host: HostView) -> list[NumaNodeView]:
        request = self.request
        return host.numa_nodes(request.memory_adjustment, request.cpu_adjustment, request.count_stopped_guests)

    def _hints_for(self, host: HostView) -> masks.Hints:
        if host.name not in self._hints:
            vm = self.cycle.vm(host)
            shares = self.cycle.remember((Numa, vm), lambda: masks.shares(vm))
            self._hints[host.name] = masks.hints(shares, self._nodes(host))
        return self._hints[host.name]

    def _why_not(self, host: HostView) -> str:
        """Says why the host has no preferred mask."""
        count, share = len(host.topology), self._hints_for(host).ideal
        if not count:
            return "its NUMA topology is unknown; declare numaNodes in its ProxmoxHost"
        if count > MAX_ENTRIES:
            return f"it has {count} NUMA nodes, and at most {MAX_ENTRIES} are supported"
        if share is None:
            size = self.cycle.vm(host).size
            return f"no set of its NUMA nodes holds {size.memory_mib} MiB and {size.vcpus} vCPUs, even when empty"
        where = "one NUMA node" if share.width == 1 else f"each of {share.width} NUMA nodes"
        left = ", ".join(f"{_left(node)} on node {node.id}" for node in self._nodes(host))
        return (
            f"needs {share.request.memory_mib} MiB and {cores(share.request.cpu_milli)} CPUs on {where}; left: {left}"
        )


@lru_cache(maxsize=256)
def _affinity(cpu_lists: tuple[str, ...]) -> str:
    return properties.render_ranges((cpu for each in cpu_lists for cpu in properties.parse_ranges(each)), ",")


def _left(node: NumaNodeView) -> str:
    parts = []
    if node.budget.memory_mib is not None:
        parts.append(f"{max(node.budget.memory_mib - node.charged.memory_mib, 0)} MiB")
    if node.budget.cpu_milli is not None:
        parts.append(f"{cores(max(node.budget.cpu_milli - node.charged.cpu_milli, 0))} CPUs")
    return " and ".join(parts)


def _distances(host: HostView) -> masks.Distances:
    """Returns the distances between the host's NUMA nodes, or nothing unless every node declares its own."""
    nodes = host.settings.numa_nodes or []
    known = {node.id: dict(zip(host.topology, node.distances, strict=True)) for node in nodes if node.distances}
    return known if len(known) == len(nodes) else {}
