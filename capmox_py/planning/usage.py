"""How full each host is, against its budget."""

from itertools import islice
from typing import Any

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.datacenter.inventory import Needs
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.scheduler.amounts import Amount
from capmox_py.scheduler.hosts import Budget, HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.rules.state import trouble

_LARGEST_GUESTS = 3

Row = dict[str, Any]


def hints_in(catalog: Catalog) -> ClusterSchedulerHints:
    """A budget is one cluster's view of a host, so of several clusters the first is shown."""
    clusters = catalog.in_files("ProxmoxCluster") or catalog.in_cluster("ProxmoxCluster")
    hints = [each.read(ProxmoxCluster).spec.scheduler_hints or ClusterSchedulerHints() for each in clusters]
    if len({(each.memory_adjustment, each.cpu_adjustment, each.count_stopped_guests) for each in hints}) > 1:
        catalog.notify(
            "note", f"the ProxmoxClusters differ in budgets; these are of {clusters[0].key}. Pick another with -f"
        )
    return hints[0] if hints else ClusterSchedulerHints()


def needs(ledger: Ledger) -> Needs:
    hosts, book = [host for host in ledger.hosts() if host.row.is_up], ledger.book
    vmids = (book.foreign_vms[host.name] if len(host.topology) > 1 else book.unsized_vms[host.name] for host in hosts)
    return Needs(frozenset().union(*vmids), frozenset(host.name for host in hosts if not host.declares_topology))


def measure(host: HostView, hints: ClusterSchedulerHints) -> Row:
    adjustments, count_stopped = (
        (hints.memory_adjustment, hints.cpu_adjustment),
        hints.count_stopped_guests is not False,
    )
    budget = host.budget(*adjustments)
    guests = (
        charge
        for charge in host.largest_guests(len(host.tally.charges))
        if charge.amount.memory_mib and (count_stopped or not charge.is_stopped)
    )
    return {
        "name": host.name,
        "state": host.state,
        "trouble": trouble(host),
        "taints": [taint.dump() for taint in host.taints],
        "machines": host.machines,
        "memoryAdjustment": budget.memory_adjustment,
        "cpuAdjustment": budget.cpu_adjustment,
        "reservedMemoryMiB": host.settings.reserved_memory_mib or 0,
        **_figures(host.capacity, budget, host.charged(count_stopped)),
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
