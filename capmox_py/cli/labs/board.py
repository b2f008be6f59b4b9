"""Machines as a table: where each is, and how far it has got."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from capmox_py.cli.output import table, text
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Object, dig, key_of
from capmox_py.placement.requests import own_record
from capmox_py.scheduler.decision import WAITING_FOR_HOST

_STYLES = {"Provisioned": "green", WAITING_FOR_HOST: "yellow", "Deleting": "dim"}


def step_of(machine: Object) -> str:
    return str(dig(find_condition(machine, "Ready"), "reason", default="Pending"))


def progress(machines: Sequence[Object]) -> Group:
    """Returns the table. Below it, each machine that has no room says why."""
    rows, reasons = table("MACHINE", "HOST", "NUMA", "VMID", "STEP", "ADDRESS"), []
    for machine in sorted(machines, key=key_of):
        status, step = machine.get("status", {}), step_of(machine)
        addresses = [each["address"] for each in status.get("addresses", []) if each["type"] == "InternalIP"]
        rows.add_row(
            text(key_of(machine).name),
            text(status.get("proxmoxNode", "-")),
            text(",".join(map(str, status.get("numaNodes", ["-"])))),
            text(machine["spec"].get("virtualMachineID", "-")),
            text(step, _STYLES.get(step, "cyan")),
            text(", ".join(addresses) or "-"),
        )
        if step == WAITING_FOR_HOST:
            summary, _, details = dig(find_condition(machine, "Ready"), "message").partition(". ")
            reasons += [Text(), text(f"{key_of(machine).name} waits: {summary}", "yellow")]
            reasons += [text(f"  {host}") for host in details.split(". ")]
    return Group(rows, *reasons)


def vms_of(machines: Sequence[Object]) -> Table:
    """Returns a table of the VMs, by their records, so that one whose clone still runs is among them."""
    rows = table("VMID", "HOST", "MACHINE")
    for machine in sorted(machines, key=key_of):
        if record := own_record(machine):
            host = dig(machine, "status", "proxmoxNode", default=record.placement.host)
            rows.add_row(text(record.vmid), text(host), text(key_of(machine)))
    return rows
