"""How full each host is, as bars."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from capmox_py.cli.output import gib, table, text
from capmox_py.planning.messages import counted
from capmox_py.planning.usage import Row
from capmox_py.scheduler.amounts import cores, divide_up

_BAR_CELLS = 14  # two bars and their figures fit 80 columns
_NEARLY_FULL_PERCENT = 90


def as_bars(rows: list[Row]) -> RenderableType:
    lines = [line for row in rows for line in (*_host(row), Text())]
    if any(row["topology"] == "estimated" and len(row["numaNodes"]) > 1 for row in rows):
        lines.append(text("~ estimated from the sockets; `capmox-py discover` reads the real NUMA nodes", "dim"))
    return Group(*lines)


def forecast_page(answer: Text, details: Table, remarks: list[Text], hosts: list[Row]) -> RenderableType:
    """Returns a forecast's answer, its table and its remarks, with one line for each host under them."""
    overview = table("HOST", "MEMORY", "CPU", *[""] * any(row["trouble"] for row in hosts))
    for row in hosts:
        overview.add_row(text(row["name"]), *_gauges(row), *[text(row["trouble"], "yellow")] * bool(row["trouble"]))
    return Group(answer, Text(), details, Text(), *remarks, *[Text()] * bool(remarks), overview)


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
    if has_size and row["usedMemoryMiB"]:
        yield _real_use(row)
    if has_size and (over := _excess(row)):
        yield Text.assemble("  over by  ", text(" and ".join(over), "red"))
    if guests := row["largestGuests"]:
        sizes = (f"{each['name']} {gib(each['memoryMiB'])} GiB{' (stopped)' * each['stopped']}" for each in guests)
        yield Text.assemble("  largest  ", text(", ".join(sizes), "dim"))
    yield from (Text.assemble("  device   ", text(_device(each), "dim")) for each in row["pciDevices"])
    if storages := row["storages"]:
        yield Text.assemble("  storage  ", text(", ".join(map(_storage, storages)), "dim"))


def _real_use(row: Row) -> Text:
    """Returns a bar that is full at `maxMemoryUsePercent`, or else at the host's size."""
    size_mib, used_mib, percent = row["memoryMiB"]["capacity"], row["usedMemoryMiB"], row["maxMemoryUsePercent"]
    limit_mib = size_mib * (percent or 100) // 100
    figures = f" {gib(used_mib)}/{gib(limit_mib)} GiB really used" + (f", limit {percent}%" if percent else "")
    return Text.assemble("  in use   ", _bar({"charged": used_mib, "budget": limit_mib}), figures)


def _excess(row: Row) -> list[str]:
    def over(figures: Row) -> int:
        return max(int(figures["charged"]) - _full(figures), 0) if figures["budget"] is not None else 0

    memory_mib, cpu_milli = over(row["memoryMiB"]), over(row["cpuMilli"])
    return [f"{gib(memory_mib)} GiB"] * bool(memory_mib) + [f"{cores(cpu_milli)} CPUs"] * bool(cpu_milli)


def _device(device: Row) -> str:
    holders = (f"{each['name']} ({each['count']}{', stopped' * each['stopped']})" for each in device["holders"])
    return f"{device['count']} of {device['mapping']}, held by {', '.join(holders) or 'no guest'}"


def _storage(storage: Row) -> str:
    use = f"{gib(storage['usedMiB'])}/{gib(storage['sizeMiB'])} GiB" if storage["active"] else "inactive"
    return f"{storage['name']} {use}"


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
    memory, cpu = _gauges(row)
    return Text.assemble(f"  {label:<9}", memory, " " * (_BAR_CELLS + 21 - len(memory)), cpu)


def _gauges(row: Row) -> tuple[Text, Text]:
    memory, cpu = row["memoryMiB"], row["cpuMilli"]
    return (
        Text.assemble(_bar(memory), f" {gib(memory['charged'])}/{gib(_full(memory))} GiB"),
        Text.assemble(_bar(cpu), f" {cores(round(cpu['charged'], -2))}/{cores(round(_full(cpu), -2))} CPUs"),
    )


def _full(figures: Row) -> int:
    """Returns the figure at which a bar is full: the budget, or without one the physical size."""
    return int(figures["capacity"] if figures["budget"] is None else figures["budget"])


def _bar(figures: Row) -> Text:
    charged, full = figures["charged"], _full(figures)
    cells = min(divide_up(charged * _BAR_CELLS, full or 1), _BAR_CELLS if charged >= full else _BAR_CELLS - 1)
    style = "red" if charged >= full else "yellow" if charged * 100 >= full * _NEARLY_FULL_PERCENT else "green"
    return Text.assemble(
        ("█" * cells, "blue" if figures["budget"] is None else style), ("░" * (_BAR_CELLS - cells), "dim")
    )
