"""A machine's size: its spec, the cluster's defaults or the template's, then `resourceOverride`, then the bounds."""

from dataclasses import dataclass

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.api.sizing import LimitRange, ResourceOverride, Resources
from capmox_py.datacenter.config import VmConfig
from capmox_py.scheduler.amounts import MILLI, divide_up
from capmox_py.scheduler.decision import OUTSIDE_LIMIT_RANGE, Unplaceable

_UNITS_PER_CORE = 100  # the weight that Proxmox gives a whole VM by default, under cgroup v2
_MAX_CPU_UNITS = 262_144


@dataclass(frozen=True)
class _Bounds:
    field: str
    unit: str
    low: int | None
    high: int | None

    def clamp(self, value: int) -> int:
        """Brings a value that the override computed within the bounds. What the user wrote is never adjusted."""
        value = max(value, self.low or 1)
        return min(value, self.high or value)

    def check(self, limit: int) -> None:
        """Raises Unplaceable for a limit out of bounds. A request needs no check: it is its limit, or clamped."""
        if self.low and limit < self.low:
            raise self._outside(limit, "below", "min", self.low)
        if self.high and limit > self.high:
            raise self._outside(limit, "above", "max", self.high)

    def _outside(self, limit: int, side: str, bound: str, value: int) -> Unplaceable:
        message = (
            f"the machine's {limit}{self.unit} is {side} limitRange.{bound}.{self.field}, {value}{self.unit}; "
            "change its size or the ProxmoxCluster's limitRange"
        )
        return Unplaceable(OUTSIDE_LIMIT_RANGE, message, label="size")


def stated_size(machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec) -> Size | None:
    """Returns the size, if no part of it is left to the template."""
    memory_mib, sockets, cores = _stated(machine, cluster)
    cpu_follows_memory = cluster.resource_override and cluster.resource_override.limit_cpu_to_memory_percent
    if memory_mib and (cpu_follows_memory or (sockets and cores)):
        return size_of(machine, cluster, VmConfig({}))
    return None


def size_of(machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec, template: VmConfig) -> Size:
    """Raises Unplaceable for a size outside the cluster's `limitRange`."""
    override = cluster.resource_override or ResourceOverride()
    memory_bounds, cpu_bounds = _bounds(cluster.limit_range or LimitRange())
    memory_mib, sockets, cores = _stated(machine, cluster)
    memory_mib, sockets, cores = memory_mib or template.memory_mib, sockets or template.sockets, cores or template.cores

    balloon_mib = cpu_request_milli = None
    cpu_limit_milli = sockets * cores * MILLI
    if percent := override.memory_request_to_limit_percent:
        balloon_mib = memory_bounds.clamp(memory_mib * percent // 100)
    if percent := override.limit_cpu_to_memory_percent:
        cpu_limit_milli = cpu_bounds.clamp(memory_mib * percent * 10 // 1024)
        sockets, cores = 1, divide_up(cpu_limit_milli, MILLI)
    if percent := override.cpu_request_to_limit_percent:
        cpu_request_milli = cpu_bounds.clamp(cpu_limit_milli * percent // 100)

    memory_bounds.check(memory_mib)
    cpu_bounds.check(cpu_limit_milli)
    return Size(
        memory_mib=memory_mib,
        sockets=sockets,
        cores=cores,
        memory_request_mib=balloon_mib or memory_mib,
        cpu_request_milli=cpu_request_milli or cpu_limit_milli,
        balloon_mib=balloon_mib,
        cpu_limit_milli=cpu_limit_milli if cpu_limit_milli % MILLI else None,
        cpu_units=_cpu_units(cpu_request_milli) if cpu_request_milli else None,
    )


def _stated(machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec) -> tuple[int | None, int | None, int | None]:
    """Returns memory, sockets and cores, each from the spec or else from `limitRange.default`."""
    default = (cluster.limit_range and cluster.limit_range.default) or Resources()
    sockets, cores = (1, divide_up(default.cpu_milli, MILLI)) if default.cpu_milli else (None, None)
    return machine.memory_mib or default.memory_mib, machine.num_sockets or sockets, machine.num_cores or cores


def _bounds(limits: LimitRange) -> tuple[_Bounds, _Bounds]:
    low, high = limits.min or Resources(), limits.max or Resources()
    return (
        _Bounds("memoryMiB", " MiB", low.memory_mib, high.memory_mib),
        _Bounds("cpu", "m", low.cpu_milli, high.cpu_milli),
    )


def _cpu_units(request_milli: int) -> int:
    return min(max(request_milli * _UNITS_PER_CORE // MILLI, 1), _MAX_CPU_UNITS)
