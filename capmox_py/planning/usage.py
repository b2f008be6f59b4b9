"""How full each host is, against its budget."""

from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.datacenter.properties import MIB
from capmox_py.placement.quotas import Quotas
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import cluster_name
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.messages import InputError
from capmox_py.planning.specs import clusters_in_question
from capmox_py.planning.state import DatacenterState
from capmox_py.scheduler.amounts import Amount
from capmox_py.scheduler.charges import Charge
from capmox_py.scheduler.hosts import Budget, HostView
from capmox_py.scheduler.snapshot import Snapshot

_LARGEST_GUESTS = 3

Row = dict[str, Any]


class BudgetSettings(NamedTuple):
    """What one cluster's budgets follow from."""

    hints: ClusterSchedulerHints
    namespace: str | None = None  # its quota may cap the adjustments


def budget_settings(catalog: Catalog, name: str | None = None) -> BudgetSettings:
    """Returns the settings of that cluster, else of the first. Each cluster gives a host its own budget."""
    named = None if name is None else _cluster_named(name, catalog)
    specs = {named: named.read(ProxmoxCluster).spec} if named else clusters_in_question(catalog)
    if not specs:
        return BudgetSettings(ClusterSchedulerHints())
    first, hints = next(iter(specs)).key, [each.scheduler_hints or ClusterSchedulerHints() for each in specs.values()]
    if len({(each.memory_adjustment, each.cpu_adjustment, each.count_stopped_guests) for each in hints}) > 1:
        catalog.notify("note", f"the ProxmoxClusters differ in budgets; these are of {first}. See `hosts --cluster`")
    return BudgetSettings(hints[0], first.namespace)


def _cluster_named(name: str, catalog: Catalog) -> Manifest:
    """Finds a ProxmoxCluster by its own name or its Cluster's, with or without the namespace."""
    known = catalog.of("ProxmoxCluster")
    found = [
        each
        for key, each in known.items()
        if any(name in (own, f"{key.namespace}/{own}") for own in (key.name, cluster_name(each, catalog)))
    ]
    if len(found) > 1:
        raise InputError(f"--cluster {name} could be {' or '.join(str(each.key) for each in found)}; name one of these")
    if not found:
        choice = f"there are {', '.join(map(str, known))}" if known else "name its file with -f, or use --kubeconfig"
        raise InputError(f"there is no cluster {name}; {choice}")
    return found[0]


def of(state: DatacenterState) -> list[Row]:
    """Returns how full the hosts are with all that has been placed, from what has been read so far."""
    return measure(state.placer.snapshot, budget_settings(state.catalog), state.placer.quotas)


def needs(snapshot: Snapshot) -> Needs:
    hosts = [host for host in snapshot.hosts() if host.row.is_up]
    vmids = snapshot.foreign_vms(host for host in hosts if len(host.topology) > 1)
    vmids |= snapshot.foreign_vms(hosts, only_unsized=True)
    with_devices = {name for counts in snapshot.inventory.pci_devices.values() for name in counts}
    vmids |= snapshot.foreign_vms(host for host in hosts if host.name in with_devices)
    return Needs(vmids, frozenset(host.name for host in hosts if not host.declares_topology), pci_devices=True)


def measure(snapshot: Snapshot, settings: BudgetSettings, quotas: Quotas) -> list[Row]:
    charges, hints = snapshot.charges(), settings.hints
    caps = quotas.max_adjustments(settings.namespace) if settings.namespace else (None, None)
    hosts = (replace(host, max_adjustments=caps) for host in snapshot.hosts())
    return [_row(it, charges[it.name], hints) | _hardware(it, charges[it.name], snapshot.inventory) for it in hosts]


def _hardware(host: HostView, charges: list[Charge], inventory: Inventory) -> Row:
    devices = [
        {
            "mapping": mapping,
            "count": counts[host.name],
            "holders": [
                {"name": each.name, "vmid": each.vmid, "count": count, "stopped": each.is_stopped}
                for each in charges
                if (count := each.pci_mappings.count(mapping))
            ],
        }
        for mapping, counts in sorted(inventory.pci_devices.items())
        if counts.get(host.name)
    ]
    storages = [
        {"name": name, "active": each.active, "sizeMiB": each.total_bytes // MIB, "usedMiB": each.used_bytes // MIB}
        for name, each in sorted(host.storages.items())
        if "images" in each.content
    ]
    return {"pciDevices": devices, "storages": storages}


def _row(host: HostView, charges: list[Charge], hints: ClusterSchedulerHints) -> Row:
    adjustments = hints.memory_adjustment, hints.cpu_adjustment
    budget, count_stopped = host.budget(*adjustments), hints.count_stopped_guests is not False
    guests = (each for each in charges if each.amount.memory_mib and (count_stopped or not each.is_stopped))
    return {
        "name": host.name,
        "state": host.state,
        "trouble": host.trouble,
        "taints": [taint.dump() for taint in host.taints],
        "machines": host.machines,
        "memoryAdjustment": budget.memory_adjustment,
        "cpuAdjustment": budget.cpu_adjustment,
        "reservedMemoryMiB": host.settings.reserved_memory_mib or 0,
        **_figures(host.capacity, budget, host.charged(count_stopped)),
        "usedMemoryMiB": host.row.used_memory_mib,
        "maxMemoryUsePercent": host.max_memory_use_percent(hints.max_memory_use_percent),
        "topology": "declared" if host.declares_topology else "estimated" if host.topology else "unknown",
        "numaNodes": [
            {"id": node.id, **_figures(node.capacity, node.budget, node.charged)}
            for node in host.numa_nodes(*adjustments, count_stopped)
        ],
        "largestGuests": [
            {"name": each.name, "vmid": each.vmid, "memoryMiB": each.amount.memory_mib, "stopped": each.is_stopped}
            for each in islice(guests, _LARGEST_GUESTS)
        ],
    }


def _figures(capacity: Amount, budget: Budget, charged: Amount) -> Row:
    return {
        "memoryMiB": {"capacity": capacity.memory_mib, "budget": budget.memory_mib, "charged": charged.memory_mib},
        "cpuMilli": {"capacity": capacity.cpu_milli, "budget": budget.cpu_milli, "charged": charged.cpu_milli},
    }
