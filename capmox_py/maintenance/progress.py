"""How far the drain of a host has got, as the controller's conditions tell it."""

from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.controllers.cache import PROXMOX_HOST, PROXMOX_MACHINE
from capmox_py.controllers.drain import EVICTING, MIGRATION_REQUESTED, UNDER_WAY
from capmox_py.controllers.host import DRAINED
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of
from capmox_py.maintenance.cordon import HostObject, is_draining
from capmox_py.placement.requests import member_of, own_record
from capmox_py.scheduler.control_plane import crowded_hosts

NOTICE_SECONDS = 30  # a controller that runs has reacted by then
STAYS = "it tolerates the drain's taint for ever; remove that toleration, or move it with the annotation move-to"
PENDING = "Pending"
PAUSED = "it or its Cluster is paused, so the controller leaves it alone"


class Departure(NamedTuple):
    """How far one machine has got with leaving the host."""

    reason: str
    detail: str
    is_blocked: bool = False  # it may not go on until somebody acts

    def is_stale_after(self, earlier: "Departure") -> bool:
        """Returns whether this is only the condition from before a migration, which outlasts the record's entry."""
        return (earlier.reason, self.reason) == ("Migrating", MIGRATION_REQUESTED)


@dataclass(frozen=True)
class DrainProgress:
    left: dict[Key, Departure]  # the machines on the host
    elsewhere: dict[Key, str]  # the host of each other machine
    verdict: str | None  # the message of the condition `Drained`, once the host is
    problem: str | None  # why the controller does not work on the host
    is_called_off: bool  # somebody has taken the taint off
    crowded: list[str]  # see `crowded_hosts`


def look(kube: Client, found: HostObject, seconds: float) -> DrainProgress:
    """Returns the progress after `seconds` of watching. It takes a while before the controller's silence says much."""
    host, machines = kube.find(PROXMOX_HOST, found.key), kube.list(PROXMOX_MACHINE)
    drained, is_late = _current(host, DRAINED), seconds >= NOTICE_SECONDS
    left = {
        key_of(each): _departure(each, found.host, is_late and bool(drained)) for each in machines if found.has(each)
    }
    elsewhere = {key_of(each): dig(each, "status", "proxmoxNode") for each in machines if key_of(each) not in left}
    is_over = not left and dig(drained, "status") == "True"
    return DrainProgress(
        left,
        elsewhere,
        verdict=dig(drained, "message", default="") if is_over else None,
        problem=None if drained or not is_late else _silence(host),
        is_called_off=not is_draining(host),
        crowded=crowded_hosts((member_of(each, None), dig(each, "status", "proxmoxNode")) for each in machines),
    )


def _current(obj: Object | None, type: str) -> Object | None:
    """Returns the condition, unless it dates from before the last change of the spec."""
    condition = find_condition(obj or {}, type)
    return condition if dig(condition, "observedGeneration") == dig(obj, "metadata", "generation") else None


def _silence(host: Object | None) -> str:
    if message := dig(_current(host, "Ready"), "message"):
        return f"the controller does not drain it: {message}"
    return "the controller has not answered; check that it runs, and that one of its clusters reaches this datacenter"


def _departure(machine: Object, host: str, is_overdue: bool) -> Departure:
    ready, evicting, record = find_condition(machine, "Ready"), find_condition(machine, EVICTING), own_record(machine)
    if dig(find_condition(machine, "Paused"), "status") == "True":
        return Departure("Paused", PAUSED, is_blocked=True)
    if is_deleting(machine):
        reason = dig(ready, "reason")
        is_stuck = is_overdue and reason not in ("Deleting", "Provisioned")
        return (
            Departure(reason, dig(ready, "message"), True) if is_stuck else Departure("Deleting", "its VM is removed")
        )
    if record and record.migration and not record.migration.stalled:
        return Departure("Migrating", f"its VM is migrating to {record.migration.target.host}")
    if evicting:
        detail = evicting["message"].removeprefix(f"{host} has a NoExecute taint; ")
        return Departure(evicting["reason"], detail, is_blocked=evicting["reason"] not in UNDER_WAY)
    if is_overdue:
        return Departure(
            "NotEvicted", f"the controller does not evict it; see its Events. Most likely {STAYS}", is_blocked=True
        )
    return Departure(PENDING, "the controller has not looked at it yet")
