"""Looks after a provisioned machine. It never repairs: it reports, and a MachineHealthCheck decides.

The shared listing is all that a healthy machine takes. Only when its row gives cause is the VM itself asked.
"""

from dataclasses import dataclass

from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.controllers.machine.wanted import changes_after_join
from capmox_py.controllers.vm import tasks
from capmox_py.controllers.vm.iso import ensure_iso_deleted
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Holder, look, require_proof
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import Busy, ProxmoxError

LAG_SECONDS = 30  # how long the listing may contradict what the VM itself has shown


@dataclass(slots=True)
class Health:
    running_at: float | None = None  # when the VM was seen to run, until the listing has caught up with that
    uptime_seconds: int = 0  # as last listed
    name: str | None = None  # as last read, since an admin may rename a VM
    is_unwell: bool = False


def require_running(vm: ManagedVm, health: Health) -> Outcome:
    """Raises Trouble unless the VM is ours and running. Returns when to look again."""
    row = vm.row
    if not (row and _looks_well(vm, health, row)) and not _may_lag(vm, health, row):
        _require_seen_running(vm, health, row)
    if not (row and _looks_well(vm, health, row)):
        return Again(LAG_SECONDS)
    vm.memory.host, health.uptime_seconds, health.running_at = row.host, row.uptime_seconds, None
    return None


def remove_iso(vm: ManagedVm) -> Outcome:
    """Removes the ISO once the node has joined. The write that ejects it also lowers the balloon's floor.

    Trouble with that is worth an Event, but says nothing about the node's health.
    """
    if vm.record.iso is None or not dig(vm.context.cache.machine_of(vm.store.obj), "status", "nodeRef"):
        return None
    try:
        ensure_iso_removed(vm)
    except Busy:
        return Again(1)
    except ProxmoxError as error:
        trouble = vm.memory.retries.set_back("RemovingISO", error.reason, str(error))
    except Trouble as found:
        trouble = found
    except Wait as wait:
        return wait.then
    else:
        return None
    vm.warn("IsoNotRemoved", f"cannot remove the bootstrap ISO: {trouble.message}")
    return trouble.then


def _looks_well(vm: ManagedVm, health: Health, row: Guest) -> bool:
    """Returns whether the row alone shows that the VM runs. One that was restarted or renamed may be another VM."""
    names = (health.name,) if health.name else vm_names_of(vm.record.name)
    unchanged = row.name in names and row.uptime_seconds >= health.uptime_seconds
    return row.status == "running" and unchanged and not health.is_unwell


def _may_lag(vm: ManagedVm, health: Health, row: Guest | None) -> bool:
    """Returns whether the row may be older than the last look at the VM. Its figures lag; its presence does not."""
    running_at = health.running_at
    if running_at is None or (row is None and vm.session.inventory_cache.listed_at > running_at):
        return False
    return vm.context.clock.monotonic() - running_at < LAG_SECONDS


def _require_seen_running(vm: ManagedVm, health: Health, row: Guest | None) -> None:
    health.is_unwell, health.running_at, health.uptime_seconds = True, None, 0
    seen = require_proof(vm)
    state = seen.vm.power().state
    if state != "running":
        # If its row still says otherwise, no change of row may ever tell that it runs again.
        then = Again(LAG_SECONDS) if row and row.status == "running" else None
        raise Trouble(
            "VMNotRunning",
            f"VM {seen.vm.vmid} on {seen.vm.host} is {state}; the controller does not start it again",
            then,
        )
    health.is_unwell, health.running_at, health.name = False, vm.context.clock.monotonic(), seen.config.name


def ensure_iso_removed(vm: ManagedVm) -> None:
    tasks.await_idle(vm)
    assert vm.record.iso
    holder, seen = look(vm)
    if holder is not Holder.US or seen is None:
        return  # its health tells of that, and its deletion takes the ISO along
    config = seen.config
    if not config.drive_holding(vm.record.iso.volume) and Act.DELETE_ISO not in vm.writes.succeeded:
        config = seen.vm.config(active=True)  # an eject that failed stays pending, and so looks done
    if changes := changes_after_join(vm.record, config):
        seen.configure(vm.writes, changes)
    ensure_iso_deleted(vm)
    vm.amend(iso=None)
