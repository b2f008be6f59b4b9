"""What must be read from Proxmox, beyond the listing, before a request can be decided."""

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.rules import RULES
from capmox_py.scheduler.rules.allowed import Allowed
from capmox_py.scheduler.sizing import size_of, stated_size
from capmox_py.scheduler.templates import find_templates, source_needs


def needs(request: Request, ledger: Ledger) -> Needs:
    """Ask again after each reading until the answer stops growing: a template's config or a host's sockets can show
    that other guests' configs matter."""
    try:
        cycle = CycleState(request, ledger)
    except Unplaceable:
        return Needs()
    allowed = Allowed(cycle)
    hosts = [host for host in cycle.hosts if host.row.is_up and allowed.filter(host) is None]
    parts = [rule(cycle).needs(hosts) for rule in RULES]
    return Needs(
        configs=frozenset().union(*(part.configs for part in parts)),
        sockets=frozenset().union(*(part.sockets for part in parts)),
        pci_devices=any(part.pci_devices for part in parts),
        snapshots=frozenset().union(*(part.snapshots for part in parts)),
    )


def template_needs(machine: ProxmoxMachineSpec, ledger: Ledger) -> Needs:
    """What `template_size` takes when the size is left to the template."""
    try:
        return source_needs(machine, find_templates(machine, ledger), ledger)
    except Unplaceable:
        return Needs()


def template_size(
    machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec, ledger: Ledger | None = None
) -> Size | None:
    """The size that a machine template's machines would get; None if that is unknown or they would get no VM.

    Where copies of the template VM differ it is the smallest, so that an autoscaler never counts on too much.
    """
    try:
        if (size := stated_size(machine, cluster)) or ledger is None:
            return size
        templates = find_templates(machine, ledger)
        configs = (ledger.inventory.source_config(template.vmid, machine.snap_name) for template in templates)
        sizes = [size_of(machine, cluster, config) for config in configs if config]
    except Unplaceable:
        return None
    return min(sizes, key=lambda size: (size.memory_mib, size.vcpus), default=None)
