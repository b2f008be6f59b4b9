"""Removes a VM and its ISO, and returns only when both are known to be gone."""

from contextlib import suppress
from functools import partial

import structlog

from capmox_py.api.record import token_in_iso
from capmox_py.controllers.vm import guards, restore, tasks
from capmox_py.controllers.vm.iso import ensure_iso_deleted
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Holder, Seen, leaves_vm_to_another, look, not_ours
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.kube.controller import Again
from capmox_py.proxmox.errors import ProxmoxError, leftover_disks
from capmox_py.proxmox.tasks import Task

_DELETION = (Act.POWER_OFF, Act.DESTROY, Act.DELETE_ISO)
_RECHECK_SECONDS = 1
_OVERDUE_SECONDS = 5  # past its own timeout, after which a shutdown counts as hanging

log = structlog.get_logger()


def ensure_deleted(vm: ManagedVm) -> None:
    """Returns once nothing is left in Proxmox, and nothing more can come."""
    _await_outcome(vm)
    if vm.record.uuid is None:
        seen = restore.await_clone(vm)
        if seen is None:
            return
        restore.ensure_uuid_recorded(vm, seen)
    vm.store.take_charge()
    settled = tasks.settle(vm)
    holder, seen = look(vm)
    if leaves_vm_to_another(vm, holder):
        return
    if holder is Holder.US and seen:
        _ensure_off(vm, seen)  # this alone need not wait for open writes
    if not settled:
        raise tasks.settling(vm)
    if holder is Holder.US and seen:
        _ensure_destroyed(vm, seen)
    if holder not in (Holder.NOBODY, Holder.STRANGER):
        raise not_ours(holder, seen, vm.record)
    # CAPMOX names an ISO by VMID alone, so with a stranger on that VMID the file may be the stranger's.
    if holder is Holder.NOBODY or (vm.record.iso and token_in_iso(vm.record.iso.volume)):
        ensure_iso_deleted(vm)
    # Or its row would be charged as a stranger's, and hold up those that wait.
    listing = vm.session.inventory_cache.refresh()
    if holder is Holder.NOBODY and vm.record.vmid in listing.guests:
        raise Wait(then=Again(_RECHECK_SECONDS))  # taken since, or called free by a host that was cut off


def _await_outcome(vm: ManagedVm) -> None:
    """Waits for the tasks, and raises the failures that still matter."""
    writes = vm.writes
    _await_tasks(vm)
    writes.failures = [failure for failure in writes.failures if failure.act in _DELETION]
    if Act.POWER_OFF in writes.succeeded:  # the stop has ended a shutdown that hung
        writes.failures = [failure for failure in writes.failures if failure.task.type != "qmshutdown"]
    tasks.require_no_failure(vm)
    if task := writes.destroy_task:
        writes.destroy_task = None
        _report_disks_left(vm, task)


def _await_tasks(vm: ManagedVm) -> None:
    """Waits for the VM's tasks, but not for a shutdown that hangs."""
    if any(each.task.type != "qmshutdown" or each.pending.error for each in vm.writes.running):
        raise tasks.pending(vm)
    if vm.writes.power_off_at is not None:
        allowed = vm.context.settings.shutdown_seconds + _OVERDUE_SECONDS
        if (seconds := vm.writes.power_off_at + allowed - vm.context.clock.monotonic()) > 0:
            tasks.await_tasks(vm, Again(seconds))


def _report_disks_left(vm: ManagedVm, destroy: Task) -> None:
    """Warns of each disk that Proxmox has left. With the VM gone nothing proves whose it is, so an admin removes it."""
    with suppress(ProxmoxError):
        for volume in leftover_disks(vm.session.client.task_log(destroy)):
            message = f"Proxmox removed VM {vm.record.vmid} but not its disk {volume}; remove that by hand"
            vm.warn("DiskLeftBehind", message)
            log.warning(message)


def _ensure_off(vm: ManagedVm, seen: Seen) -> None:
    if not seen.config.is_hibernated:  # Proxmox destroys such a VM despite its lock
        guards.require_unlocked(seen)
    if guards.is_protected_by_admin(vm, seen):
        message = f"VM {seen.vm.vmid} is protected; turn Protection off in its options, and the deletion goes on"
        raise Trouble("VMProtected", message)
    power = seen.vm.power()
    if power.is_off:
        return
    # A destroy that was still open may have ended since the look, and what runs may be the VMID's next owner.
    holder, now_seen = look(vm)
    if holder is not Holder.US or now_seen is None or now_seen.vm != seen.vm:
        raise at_once()
    grace_seconds, now = vm.context.settings.shutdown_seconds, vm.context.clock.monotonic()
    sent_at = vm.writes.power_off_at
    # A leftover is stopped at once: nothing drains its node any more, and its successor may be running.
    if sent_at is None and not vm.is_leftover and grace_seconds and power.state == "running":
        vm.writes.power_off_at = now
        vm.begin(Act.POWER_OFF, partial(seen.vm.shut_down, grace_seconds))
    elif power.is_ha_managed and sent_at and now < sent_at + max(grace_seconds, 10):
        # For a VM under HA, the task only files a request.
        raise Wait(tasks.DELETING, f"waiting for the HA manager to stop VM {seen.vm.vmid}", Again(_RECHECK_SECONDS))
    else:
        vm.writes.power_off_at = now
        vm.begin(Act.POWER_OFF, seen.vm.stop)
    _await_tasks(vm)


def _ensure_destroyed(vm: ManagedVm, seen: Seen) -> None:
    _require_reachable_disks(vm, seen)
    guards.ensure_unprotected(vm, seen)
    vm.writes.succeeded.discard(Act.DESTROY)
    vm.begin(Act.DESTROY, seen.vm.destroy)
    tasks.await_tasks(vm)


def _require_reachable_disks(vm: ManagedVm, seen: Seen) -> None:
    """Raises if a disk's storage is inactive. Proxmox would remove the VM all the same, and leave that disk."""
    storages, host = vm.session.listing.storages, seen.vm.host
    for drive in seen.config.drives.values():
        storage = storages.get((host, drive.storage or ""))
        if storage and not storage.active and not drive.is_cdrom and drive.owner in (None, seen.vm.vmid):
            message = f"the storage {storage.name} is not active on {host}, so {drive.volume} could not be removed"
            raise Trouble("DeletionFailed", f"{message}; bring it back, or remove VM {seen.vm.vmid} by hand")
