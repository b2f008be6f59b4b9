"""What must be read from Proxmox, beyond the listing, before a request can be decided."""

from functools import reduce
from operator import or_

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.schedule import admitting_hosts, rules_for
from capmox_py.scheduler.sizing import size_of, stated_size
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import find_templates, source_configs, source_needs

_NOTHING = Needs()


def needs(request: Request, snapshot: Snapshot) -> Needs:
    """Returns what to read next. Ask again until the answer stops growing: one fact can show that others matter."""
    cycle = CycleState(request, snapshot)
    try:
        hosts = admitting_hosts(cycle)
        parts = [rule.needs(hosts) for rule in rules_for(cycle)]
    except Unplaceable:
        return Needs()
    return reduce(or_, (part for part in parts if part != _NOTHING), _NOTHING)


def template_needs(machine: ProxmoxMachineSpec, snapshot: Snapshot) -> Needs:
    """Returns what `template_size` needs to have read, when the size is left to the template."""
    try:
        return source_needs(machine, find_templates(machine, snapshot), snapshot)
    except Unplaceable:
        return Needs()


def template_size(
    machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec, snapshot: Snapshot | None = None
) -> Size | None:
    """Returns the size that a machine template's machines would get, or None if it is unknown or they get no VM.

    Where copies of the template VM differ it is the smallest, so that an autoscaler never counts on too much.
    """
    try:
        if (size := stated_size(machine, cluster)) or snapshot is None:
            return size
        configs = source_configs(machine, find_templates(machine, snapshot), snapshot.inventory)
        sizes = [size_of(machine, cluster, config) for config in configs]
    except Unplaceable:
        return None
    return min(sizes, key=lambda size: (size.memory_mib, size.vcpus), default=None)
