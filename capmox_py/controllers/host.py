"""Gives each ProxmoxHost its status: what Proxmox says of the host, and what is charged to it."""

from collections.abc import Iterator

from pydantic import ValidationError

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.quota import as_quantity
from capmox_py.api.validation import describe
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.status import Condition, write_status
from capmox_py.findings.words import first_few
from capmox_py.kube.objects import Key, Object
from capmox_py.placement.occupants import machines_left, other_guests
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import taint_text

DRAINED = "Drained"
_MOST_NAMED = 20
_NO_FIGURES = dict.fromkeys(("state", "datacenter", "capacity", "charged", "machines"))


def reconcile_host(context: Context, key: Key) -> None:
    obj = context.cache.proxmox_hosts.get(key)
    if obj is None:
        return
    try:
        found = _find(context, ProxmoxHost.model_validate(obj | {"status": None}))
    except ValidationError as error:
        message = f"{'; '.join(describe(error))}. Until that is mended, the host takes no machines"
        found = [Condition("Ready", False, "InvalidConfiguration", message)], _NO_FIGURES
    if found:
        write_status(context, obj, *found, without=[DRAINED])


def _find(context: Context, host: ProxmoxHost) -> tuple[list[Condition], Object] | None:
    """Returns the host's conditions and figures, or None until a connection is up, as just after a start."""
    sessions, rival = context.connections.sessions(), None
    for session in sessions:
        snapshot = session.snapshot()
        view, datacenter = snapshot.host(host.host_name), snapshot.inventory.datacenter
        chosen = view.proxmox_host.metadata.name if view and view.proxmox_host else None
        if view and chosen == host.metadata.name:
            return [_readiness(view), *_drained(view, snapshot, session)], _figures(view) | {"datacenter": datacenter}
        rival = chosen if host.spec.datacenter in (None, datacenter) and chosen else rival
    if rival:
        return [Condition("Ready", False, "Superseded", f"the ProxmoxHost {rival} is used for this host")], _NO_FIGURES
    if not sessions or context.connections.are_connecting():
        return None
    where = (
        f"the datacenter {host.spec.datacenter}"
        if host.spec.datacenter
        else "any datacenter that the controller reaches"
    )
    message = f"there is no host {host.host_name} in {where}; check spec.node and spec.datacenter"
    return [Condition("Ready", False, "HostNotFound", message)], _NO_FIGURES


def _readiness(view: HostView) -> Condition:
    if why := view.trouble:
        return Condition("Ready", False, "TakesNoMachines", f"{view.name} {why}")
    barring = [taint for taint in view.taints if taint.effect != "PreferNoSchedule"]
    message = f"only machines that tolerate {', '.join(map(taint_text, barring))} may be placed here" if barring else ""
    if any(taint.effect == "NoExecute" for taint in barring):
        return Condition("Ready", True, "TakesMachines", f"{message}, and those that do not tolerate NoExecute must go")
    return Condition("Ready", True, "TakesMachines", message)


def _drained(view: HostView, snapshot: Snapshot, session: Session) -> Iterator[Condition]:
    """Yields the condition for a host that evicts. It counts only machines, so it names the other guests."""
    if not any(taint.effect == "NoExecute" for taint in view.taints):
        return
    machines = [str(member) for member in machines_left(snapshot, view.name)]
    guests = [f"{row.name or 'guest'} ({row.vmid})" for row in other_guests(snapshot, view.name)]
    parts = [f"machines left: {first_few(machines, _MOST_NAMED)}" if machines else "no machine is left"]
    parts += [f"other guests still run there: {first_few(guests, _MOST_NAMED)}"] if guests else []
    parts += [] if session.inventory_cache.permissions.sees_all_guests else ["the login cannot see every guest"]
    yield Condition(DRAINED, not machines, "MachinesLeft" if machines else DRAINED, "; ".join(parts))


def _figures(view: HostView) -> Object:
    charged, row = view.charged(), view.row
    capacity = {"memoryMiB": row.memory_mib, "threads": row.threads, "numaNodes": len(view.topology) or None}
    return {
        "state": "unschedulable" if view.state == "online" and view.settings.unschedulable else view.state,
        "capacity": capacity if row.memory_mib else None,
        "charged": {
            "memoryMiB": charged.memory_mib,
            "cpu": as_quantity("cpu", charged.cpu_milli),
            "memoryPercent": 100 * charged.memory_mib // row.memory_mib if row.memory_mib else None,
        },
        "machines": view.machines,
    }
