"""How full each host is, as data and as bars."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.cli.manifests.catalog import Catalog
from capmox_py.cli.output import complain, counted, gib, text
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.amounts import Amount, cores, divide_up
from capmox_py.scheduler.hosts import Budget, HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.rules.state import trouble

_LARGEST_GUESTS = 3
_BAR_CELLS = 14  # two bars and their figures fit 80 columns
_NEARLY_FULL_PERCENT = 90

Row = dict[str, Any]


def hints_in(catalog: Catalog) -> ClusterSchedulerHints:
    """A budget is one cluster's view of a host, so of several clusters the first is shown."""
    clusters = catalog.in_files("ProxmoxCluster") or catalog.in_cluster("ProxmoxCluster")
    hints = [each.read(ProxmoxCluster).spec.scheduler_hints or ClusterSchedulerHints() for each in clusters]
    if len({(each.memory_adjustment, each.cpu_adjustment, each.count_stopped_guests) for each in hints}) > 1:
        complain("note", f"the ProxmoxClusters differ in budgets; these are of {clusters[0].key}. Pick another with -f")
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


def as_bars(rows: list[Row]) -> RenderableType:
    lines = [line for row in rows for line in (*_host(row), Text())]
    if any(row["topology"] == "estimated" and len(row["numaNodes"]) > 1 for row in rows):
        lines.append(text("~ estimated from the sockets; `capmox-py discover` reads the real NUMA nodes", "dim"))
    return Group(*lines)


def _figures(capacity: Amount, budget: Budget, charged: Amount) -> Row:
    return {
        "memoryMiB": {"capacity": capacity.memory_mib, "budget": budget.memory_mib, "charged": charged.memory_mib},
        "cpuMilli": {"capacity": capacity.cpu_milli, "budget": budget.cpu_milli, "charged": charged.cpu_milli},
    }


def _host(row: Row) -> Iterator[Text]:
    has_size = row["memoryMiB"]["capacity"] and row["cpuMilli"]["capacity"]
    yield Text("  ").join([text(row["name"], "bold"), *([text(_limits(row))] if has_size else [])])
    if row["trouble"]:
        yield text(f"  takes no machines: it {row['trouble']}", "yellow")
    for taint in row["taints"]:
        value = f"={taint['value']}" if taint.get("value") else ""
        yield text(f"  taint {taint['key']}{value}:{taint['effect']}", "yellow")
    if has_size:
        yield _bars("host", row)
        for node in row["numaNodes"] if len(row["numaNodes"]) > 1 else ():
            yield _bars(f"NUMA {node['id']}{'~' if row['topology'] == 'estimated' else ''}", node)
    if guests := row["largestGuests"]:
        sizes = (f"{each['name']} {gib(each['memoryMiB'])} GiB{' (stopped)' * each['stopped']}" for each in guests)
        yield Text.assemble("  largest  ", text(", ".join(sizes), "dim"))


def _limits(row: Row) -> str:
    def adjusted(percent: int) -> str:
        return f"at {percent}%" if percent else "unchecked"

    reserve = f" less {gib(row['reservedMemoryMiB'])} reserved" if row["reservedMemoryMiB"] else ""
    return (
        f"{gib(row['memoryMiB']['capacity'])} GiB{reserve} {adjusted(row['memoryAdjustment'])}, "
        f"{cores(row['cpuMilli']['capacity'])} threads {adjusted(row['cpuAdjustment'])}"
        + (f", {counted(row['machines'], 'machine')}" if row["machines"] else "")
    )


def _bars(label: str, row: Row) -> Text:
    memory, cpu = row["memoryMiB"], row["cpuMilli"]
    memory_figures = f"{gib(memory['charged'])}/{gib(_full(memory))} GiB"
    cpu_figures = f"{cores(round(cpu['charged'], -2))}/{cores(round(_full(cpu), -2))} CPUs"
    return Text.assemble(f"  {label:<9}", _bar(memory), f" {memory_figures:<20}", _bar(cpu), f" {cpu_figures}")


def _full(figures: Row) -> int:
    """Without a budget, the bar is drawn against the physical size."""
    return int(figures["capacity"] if figures["budget"] is None else figures["budget"])


def _bar(figures: Row) -> Text:
    charged, full = figures["charged"], _full(figures)
    cells = min(divide_up(charged * _BAR_CELLS, full or 1), _BAR_CELLS if charged >= full else _BAR_CELLS - 1)
    style = "red" if charged >= full else "yellow" if charged * 100 >= full * _NEARLY_FULL_PERCENT else "green"
    return Text.assemble(
        ("█" * cells, "blue" if figures["budget"] is None else style), ("░" * (_BAR_CELLS - cells), "dim")
    )
