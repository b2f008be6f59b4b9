"""ProxmoxHost: the facts and settings of a host that Proxmox does not hold."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from capmox_py.api.base import Int32, Int64, Model, Natural32, Natural64, Text, Unique, cel_only, refusal
from capmox_py.api.meta import Conditions, LabelKey, LabelValue, Object
from capmox_py.api.sizing import Percent

TaintEffect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]

_CPU_RANGE = "[0-9]{1,4}(-[0-9]{1,4})?"


class Taint(Model):
    """Keeps machines off a host, unless they have a matching toleration."""

    key: LabelKey
    """The taint's name."""
    value: LabelValue | None = None
    """A value for tolerations to compare."""
    effect: TaintEffect
    """`NoSchedule` refuses new machines. `PreferNoSchedule` makes them prefer other hosts. `NoExecute` refuses new
    machines, and evicts those that are on the host."""


class NumaNode(Model):
    """One NUMA node of a host."""

    id: Natural32
    """Its number, as `numactl --hardware` shows it."""
    cpus: str = Field(max_length=1024, pattern=f"^({_CPU_RANGE}(,{_CPU_RANGE})*)?$")
    """Its CPU threads, such as `0-15,32-47`. Write `""` if it has only memory."""
    memory_mib: Natural64
    """Its memory in MiB."""
    distances: list[Natural32] | None = Field(default=None, max_length=32)
    """Its distance to each NUMA node of the host, in the order of their IDs. Include the distance to itself."""

    @property
    def cpu_set(self) -> frozenset[int]:
        return frozenset(cpu for first, last in self._ranges() for cpu in range(first, last + 1))

    def _ranges(self) -> list[tuple[int, int]]:
        parts = [part.split("-") for part in self.cpus.split(",") if part]
        return [(int(ends[0]), int(ends[-1])) for ends in parts]

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for first, last in self._ranges():
            if first > last:
                raise refusal(f"the range {first}-{last} runs backwards", "cpus")
        return self


# Comparing every range is beyond CEL's cost limit. The spec's validator does that, in `plan` and the webhook, so this
# rule needs no check of its own in Python.
_FIRST_RANGES_APART = cel_only(
    "self.all(a, self.all(b, a.id == b.id || a.cpus == '' || b.cpus == ''"
    " || int(a.cpus.find('[0-9]+')) < int(b.cpus.find('[0-9]+'))"
    " || int(a.cpus.find('[0-9]+')) > int(b.cpus.find('[^,]+').find('[0-9]+$'))))",
    "the cpus of two NUMA nodes overlap",
)


class ProxmoxHostSpec(Model):
    """Settings for one host."""

    node: Text | None = None
    """The host's name in Proxmox. By default it is this object's name."""
    datacenter: Text | None = None
    """The name of the host's Proxmox cluster. Set it if two Proxmox clusters have a host of this name. By default the
    object applies to any of them."""
    unschedulable: bool = False
    """Keeps new machines off this host. The machines that are on it stay."""
    taints: Annotated[list[Taint], Field(max_length=64), Unique("key", "effect")] | None = None
    """Keeps machines off this host, unless they tolerate these taints."""
    reserved_memory_mib: Natural64 | None = None
    """The memory in MiB to keep for the host itself, ZFS or Ceph. `memoryAdjustment` applies to the rest."""
    memory_adjustment: Natural64 | None = None
    """Replaces every cluster's `memoryAdjustment` on this host."""
    cpu_adjustment: Natural64 | None = None
    """Replaces every cluster's `cpuAdjustment` on this host."""
    max_memory_use_percent: Percent | None = None
    """Replaces every cluster's `maxMemoryUsePercent` on this host."""
    numa_nodes: Annotated[list[NumaNode], Field(max_length=32), Unique("id"), _FIRST_RANGES_APART] | None = None
    """The host's NUMA nodes, as `capmox-py discover` prints them. By default each socket counts as one NUMA node, with
    an equal share of the memory."""

    @model_validator(mode="after")
    def _check_topology(self) -> Self:
        owners: dict[int, int] = {}
        numa_nodes = self.numa_nodes or []
        for index, numa_node in enumerate(numa_nodes):
            if shared := numa_node.cpu_set & owners.keys():
                cpu = min(shared)
                raise refusal(f"CPU {cpu} is also in NUMA node {owners[cpu]}", "numaNodes", index, "cpus")
            owners |= dict.fromkeys(numa_node.cpu_set, numa_node.id)
            if numa_node.distances and len(numa_node.distances) != len(numa_nodes):
                raise refusal("needs one entry for each NUMA node", "numaNodes", index, "distances")
        return self


class HostCapacity(Model):
    """A host's physical size."""

    memory_mib: Int64 | None = None
    """Its memory in MiB."""
    threads: Int32 | None = None
    """Its CPU threads."""
    numa_nodes: Int32 | None = None
    """How many NUMA nodes it has."""


class HostCharge(Model):
    """What the guests on a host are charged."""

    memory_mib: Int64 | None = None
    """Their memory in MiB."""
    cpu: str | None = None
    """Their CPU, such as `12` or `1500m`."""
    memory_percent: Int64 | None = None
    """Their memory as a percentage of the host's."""


class ProxmoxHostStatus(Model):
    """What the controller has seen of a host."""

    conditions: Conditions | None = None
    """The host's state, with reasons."""
    state: str | None = None
    """`online`, `unschedulable`, `maintenance`, `offline`, `unresponsive` or `unknown`. Only an `online` host takes new
    machines."""
    datacenter: str | None = None
    """The Proxmox cluster in which the controller found the host."""
    capacity: HostCapacity | None = None
    """The host's physical size."""
    charged: HostCharge | None = None
    """What the host's guests are charged."""
    machines: Int32 | None = None
    """How many ProxmoxMachines are on the host."""


class ProxmoxHost(Object):
    """Gives one Proxmox host labels, taints, limits or a NUMA topology.

    A host needs no such object to be used. A `hostSelector` matches this object's labels.
    """

    kind: Literal["ProxmoxHost"] = "ProxmoxHost"
    spec: ProxmoxHostSpec = Field(default_factory=ProxmoxHostSpec)
    """Settings for the host."""
    status: ProxmoxHostStatus | None = None
    """What the controller has seen."""

    @property
    def host_name(self) -> str:
        """Returns the host's name in Proxmox."""
        return self.spec.node or self.metadata.name
