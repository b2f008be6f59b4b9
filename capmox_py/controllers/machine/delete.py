"""Removes a machine's VM and ISO, and lets the object go only when both are known to be gone."""

import time
from contextlib import suppress
from functools import partial

import structlog

from capmox_py.api.record import token_in_iso
from capmox_py.controllers.machine import clone, iso, restore, tasks
from capmox_py.controllers.machine.prepare import check_unlocked, is_protected_by_admin, unprotect
from capmox_py.controllers.machine.proof import Holder, Seen, leaves_vm_to_another, look, not_ours
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.kube.controller import Again
from capmox_py.proxmox.errors import ProxmoxError, leftover_disks

_DELETION = (Act.POWER_OFF, Act.DESTROY, Act.DELETE_ISO)
_RECHECK_SECONDS = 1
_OVERDUE_SECONDS = 5  # past its own timeout, after which a shutdown counts as hanging

log = structlog.get_logger()


def delete(scope: MachineScope) -> None:
    """Returns once nothing of the machine is left in Proxmox, and nothing more can come."""
    _conclude_tasks(scope)
    if scope.record.uuid is None:
        seen = clone.find_clone(scope)
        if seen is None:
            return
        scope.save(restore.where_it_is(scope.record, seen).model_copy(update={"uuid": clone.uuid_of(seen)}))
    settled = tasks.settle(scope)
    holder, seen = look(scope)
    if leaves_vm_to_another(scope, holder):
        return
    if holder is Holder.US and seen:
        scope.take_charge()
        _power_off(scope, seen)  # this alone need not wait for open writes
    if not settled:
        tasks.await_settling(scope)
    if holder is Holder.US and seen:
        _destroy(scope, seen)
    if holder not in (Holder.NOBODY, Holder.STRANGER):
        raise not_ours(holder, seen, scope.record)
    # CAPMOX names an ISO by VMID alone, so with a stranger on that VMID the file may be the stranger's.
    if holder is Holder.NOBODY or (scope.record.iso and token_in_iso(scope.record.iso.volume)):
        iso.delete(scope)
    listing = (
        scope.session.inventory_cache.refresh()
    )  # or its row would be charged as a stranger's, and hold up those that wait
    if holder is Holder.NOBODY and scope.record.vmid in listing.guests:
        raise Wait(then=Again(_RECHECK_SECONDS))  # taken since, or called free by a host that was cut off


def _conclude_tasks(scope: MachineScope) -> None:
    progress = scope.progress
    progress.drop_probe()
    progress.failures = [failure for failure in progress.failures if failure[0] in _DELETION]
    _await_tasks(scope)
    if Act.POWER_OFF in progress.done:  # the stop has ended a shutdown that hung
        progress.failures = [failure for failure in progress.failures if failure[1].type != "qmshutdown"]
    tasks.report_failures(scope)
    _report_leftovers(scope)


def _await_tasks(scope: MachineScope) -> None:
    """Waits for the machine's tasks, but not for a shutdown that hangs."""
    progress = scope.progress
    if any(each.task.type != "qmshutdown" or each.pending.error for each in progress.writes.running):
        tasks.await_tasks(scope)
    if progress.writes.running and progress.shutdown_at is not None:
        allowed = scope.context.settings.shutdown_seconds + _OVERDUE_SECONDS
        if (seconds := progress.shutdown_at + allowed - time.monotonic()) > 0:
            tasks.await_tasks(scope, Again(seconds))


def _report_leftovers(scope: MachineScope) -> None:
    """With the VM gone, nothing proves such a disk ours any more. So it is for an admin to remove."""
    task, scope.progress.destroy = scope.progress.destroy, None
    with suppress(ProxmoxError):
        for volume in leftover_disks(scope.session.client.task_log(task) if task else []):
            message = f"Proxmox removed VM {scope.record.vmid} but not its disk {volume}; remove that by hand"
            scope.context.events.warning(scope.obj, "DiskLeftBehind", message)
            log.warning(message)


def _power_off(scope: MachineScope, seen: Seen) -> None:
    """Returns if the VM is off."""
    if not seen.config.is_hibernated:  # Proxmox destroys such a VM despite its lock
        check_unlocked(seen)
    if is_protected_by_admin(scope, seen):
        message = f"VM {seen.vm.vmid} is protected; turn Protection off in its options, and the deletion goes on"
        raise Trouble("VMProtected", message)
    power, progress = seen.vm.power(), scope.progress
    if power.is_off:
        return
    # A destroy that was still open may have ended since the look, and what runs may be the VMID's next owner.
    holder, now_seen = look(scope)
    if holder is not Holder.US or now_seen is None or now_seen.vm != seen.vm:
        raise at_once()
    grace_seconds, now = scope.context.settings.shutdown_seconds, time.monotonic()
    if progress.shutdown_at is None and grace_seconds and power.state == "running":
        progress.shutdown_at = now
        scope.begin(Act.POWER_OFF, partial(seen.vm.shut_down, grace_seconds))
    elif power.is_ha_managed and progress.shutdown_at and now < progress.shutdown_at + max(grace_seconds, 10):
        # For a VM under HA, the task only files a request.
        raise Wait(tasks.DELETING, f"waiting for the HA manager to stop VM {seen.vm.vmid}", Again(_RECHECK_SECONDS))
    else:
        progress.shutdown_at = now
        scope.begin(Act.POWER_OFF, seen.vm.stop)
    _await_tasks(scope)


def _destroy(scope: MachineScope, seen: Seen) -> None:
    _check_disks_are_reachable(scope, seen)
    unprotect(scope, seen)
    scope.progress.done.discard(Act.DESTROY)
    scope.begin(Act.DESTROY, seen.vm.destroy)
    tasks.await_tasks(scope)


def _check_disks_are_reachable(scope: MachineScope, seen: Seen) -> None:
    """Proxmox would remove the VM all the same, and leave its disks."""
    storages, host = scope.session.listing.storages, seen.vm.host
    for drive in seen.config.drives.values():
        storage = storages.get((host, drive.storage or ""))
        if storage and not storage.active and not drive.is_cdrom:
            message = f"the storage {storage.name} is not active on {host}, so {drive.volume} could not be removed"
            raise Trouble("DeletionFailed", f"{message}; bring it back, or remove VM {seen.vm.vmid} by hand")
