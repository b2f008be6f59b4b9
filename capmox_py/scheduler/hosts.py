"""A host as the rules see it: Proxmox's row, the admin's ProxmoxHost and the snapshot's charges in one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from capmox_py.api import names
from capmox_py.api.host import ProxmoxHost, ProxmoxHostSpec, Taint
from capmox_py.datacenter.inventory import Host, HostState, Inventory, Listing, Storage
from capmox_py.scheduler.amounts import MILLI, NOTHING, Amount
from capmox_py.scheduler.charges import NO_CHARGES, HostCharges

DEFAULT_MEMORY_ADJUSTMENT = 100
DEFAULT_CPU_ADJUSTMENT = 0
FULL_PERCENT = 95  # of a storage

_STATES = {
    "offline": "is offline",
    "maintenance": "is in HA maintenance",
    "unknown": "is in an unknown state; check pvestatd there",
    "unresponsive": "does not answer",
}


@dataclass(frozen=True, slots=True)
class Budget:
    """The most that may be charged. None is no limit, which is what an adjustment of 0 asks for."""

    memory_mib: int | None
    cpu_milli: int | None
    memory_adjustment: int
    cpu_adjustment: int

    def covers(self, amount: Amount) -> bool:
        return (self.memory_mib is None or amount.memory_mib <= self.memory_mib) and (
            self.cpu_milli is None or amount.cpu_milli <= self.cpu_milli
        )


@dataclass(frozen=True, slots=True)
class NumaNodeView:
    id: int
    capacity: Amount
    charged: Amount
    budget: Budget


@dataclass(frozen=True)
class HostView:
    """One host at one moment.

    Where a method takes adjustments they are the cluster's, with None for unset. The host's own replace them.
    """

    row: Host
    proxmox_host: ProxmoxHost | None
    sockets: int | None  # None until read
    storages: Mapping[str, Storage]
    charges: HostCharges = NO_CHARGES
    max_adjustments: tuple[int | None, int | None] = (None, None)  # those of the asking machine's quota
    _budgets: dict[object, Budget] = field(default_factory=dict, init=False, compare=False)  # by the adjustments

    def with_charges(self, charges: HostCharges) -> "HostView":
        """Returns a copy that keeps the cached properties, so none of those may depend on the charges."""
        if charges is self.charges:
            return self
        view = object.__new__(HostView)
        vars(view).update(vars(self), charges=charges)
        return view

    @cached_property
    def name(self) -> str:
        return self.row.name

    @property
    def state(self) -> HostState:
        return self.row.state

    @cached_property
    def settings(self) -> ProxmoxHostSpec:
        return self.proxmox_host.spec if self.proxmox_host else ProxmoxHostSpec()

    @cached_property
    def trouble(self) -> str | None:
        """Says why the host takes no machines at all, if so."""
        if self.state != "online":
            return _STATES[self.state]
        if self.settings.unschedulable:
            return "is marked unschedulable"
        if not (self.row.memory_mib and self.row.threads):
            return f"has a size that is hidden from this login; grant Sys.Audit on /nodes/{self.name}"
        return None

    @cached_property
    def labels(self) -> Mapping[str, str]:
        return (self.proxmox_host.metadata.labels if self.proxmox_host else {}) | {names.HOSTNAME_LABEL: self.name}

    @property
    def taints(self) -> Sequence[Taint]:
        return self.settings.taints or ()

    @cached_property
    def capacity(self) -> Amount:
        """The physical size, a thread counting as a core. Zero where Proxmox does not show it."""
        return Amount(self.row.memory_mib or 0, (self.row.threads or 0) * MILLI)

    @property
    def machines(self) -> int:
        return self.charges.machines

    def charged(self, count_stopped: bool = True) -> Amount:
        return self.charges.sums(count_stopped).total

    def budget(self, memory_adjustment: int | None = None, cpu_adjustment: int | None = None) -> Budget:
        if (asked := (memory_adjustment, cpu_adjustment)) not in self._budgets:
            self._budgets[asked] = self._budget(self.capacity, self.settings.reserved_memory_mib or 0, *asked)
        return self._budgets[asked]

    def max_memory_use_percent(self, clusters: int | None = None) -> int:
        return _first_set(self.settings.max_memory_use_percent, clusters, 0)

    @property
    def declares_topology(self) -> bool:
        return bool(self.settings.numa_nodes)

    @cached_property
    def topology(self) -> Mapping[int, Amount]:
        """Each NUMA node's size, in the order of their IDs: as declared, else one for each socket, else unknown."""
        if declared := self.settings.numa_nodes:
            nodes = sorted(declared, key=lambda node: node.id)
            return {node.id: Amount(node.memory_mib, len(node.cpu_set) * MILLI) for node in nodes}
        return dict(enumerate(self.capacity.split(self.sockets))) if self.sockets else {}

    def numa_nodes(
        self, memory_adjustment: int | None = None, cpu_adjustment: int | None = None, count_stopped: bool = True
    ) -> list[NumaNodeView]:
        """Returns each NUMA node with its charges and its budget.

        What is not bound, or is bound to a node that this host lacks, is shared out by node size.
        """
        topology, bound = self.topology, self.charges.sums(count_stopped).bound
        whole = sum(topology.values(), NOTHING)
        unbound = self.charged(count_stopped) - sum((bound[node] for node in topology if node in bound), NOTHING)
        reserved_mib = (self.settings.reserved_memory_mib or 0) // (len(topology) or 1)
        return [
            NumaNodeView(
                node,
                capacity,
                bound.get(node, NOTHING) + unbound.portion(capacity, whole),
                self._budget(capacity, reserved_mib, memory_adjustment, cpu_adjustment),
            )
            for node, capacity in topology.items()
        ]

    def _budget(self, capacity: Amount, reserved_mib: int, memory: int | None, cpu: int | None) -> Budget:
        memory = _first_set(self.settings.memory_adjustment, memory, DEFAULT_MEMORY_ADJUSTMENT)
        cpu = _first_set(self.settings.cpu_adjustment, cpu, DEFAULT_CPU_ADJUSTMENT)
        memory, cpu = map(capped, (memory, cpu), self.max_adjustments)
        return Budget(
            max(capacity.memory_mib - reserved_mib, 0) * memory // 100 if memory else None,
            capacity.cpu_milli * cpu // 100 if cpu else None,
            memory,
            cpu,
        )


def host_views(inventory: Inventory, host_objects: Sequence[ProxmoxHost], datacenter: str | None) -> list[HostView]:
    """Returns a view of each host. Of several objects for one, one that names the datacenter wins, then the first."""
    ours = [each for each in host_objects if each.spec.datacenter in (None, datacenter)]
    ours.sort(key=lambda each: (each.spec.datacenter is None, each.metadata.name), reverse=True)
    objects = {each.host_name: each for each in ours}
    storages: defaultdict[str, dict[str, Storage]] = defaultdict(dict)
    for (host, name), storage in inventory.listing.storages.items():
        storages[host][name] = storage
    return [
        HostView(row, objects.get(name), inventory.sockets.get(name), storages[name])
        for name, row in sorted(inventory.listing.hosts.items())
    ]


def unknown_hosts(allowed_nodes: Iterable[str] | None, listing: Listing) -> str | None:
    """Names the allowed hosts that do not exist. A misspelt name quietly takes a host out of use."""
    unknown = sorted(set(allowed_nodes or ()) - listing.hosts.keys())
    return f"allowedNodes has {', '.join(unknown)}, which Proxmox does not list" if unknown else None


def capped(adjustment: int, cap: int | None) -> int:
    """Returns the adjustment under a quota's cap. 0 turns the check off, so it is above every cap."""
    return min(adjustment or cap, cap) if cap else adjustment


def is_full(storage: Storage) -> bool:
    return storage.used_bytes * 100 > storage.total_bytes * FULL_PERCENT


def _first_set(hosts: int | None, clusters: int | None, default: int) -> int:
    return hosts if hosts is not None else clusters if clusters is not None else default
