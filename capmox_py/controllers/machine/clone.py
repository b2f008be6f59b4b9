"""Gets a placed machine its one VM, and records that VM's UUID."""

from contextlib import suppress
from functools import partial

from capmox_py.api.placement import Source
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.machine import restore, tasks
from capmox_py.controllers.machine.place import FRESH_SECONDS, check_ready, place
from capmox_py.controllers.machine.progress import Clone
from capmox_py.controllers.machine.proof import Holder, Seen, look, not_ours
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.kube import capi
from capmox_py.kube.objects import is_deleting, key_of
from capmox_py.proxmox.errors import Busy, NoAnswer, NoSuchVm, ProxmoxError
from capmox_py.proxmox.tasks import Task


def find_clone(scope: MachineScope) -> Seen | None:
    """The finished clone of a record that has no UUID yet. None proves that there is none, nor will be."""
    if scope.progress.clone is Clone.NONE and scope.progress.writes.is_settled:
        return None
    settled = tasks.settle(scope)
    holder, seen = look(scope)
    # A clone is unlocked a moment before it is moved to its host, so only there does it show that it is done.
    if holder is Holder.US and seen and (settled or seen.vm.host == _landing_host(scope)):
        return seen
    if not settled:
        tasks.await_settling(scope)
    if holder not in (Holder.NOBODY, Holder.STRANGER):
        raise not_ours(holder, seen, scope.record)
    if scope.progress.clone is Clone.UNKNOWN:
        scope.session.inventory_cache.refresh(FRESH_SECONDS)
        restore.check_has_no_vm(scope)
    scope.progress.clone = Clone.NONE
    return None


def release_room(scope: MachineScope) -> None:
    """Drops the record of a machine that is in trouble and has no VM, so that others can have its room.

    A clone's first failure may be bad luck, and costs it nothing.
    """
    progress, record = scope.progress, scope.recorded
    if not record or record.uuid or (progress.setback and progress.setback.count == 1):
        return
    if progress.clone in (Clone.NONE, Clone.FAILED) and progress.writes.is_settled:
        with suppress(Wait, ProxmoxError):
            if find_clone(scope) is None:
                scope.save(None)


def uuid_of(seen: Seen) -> str:
    if seen.config.uuid:
        return seen.config.uuid
    raise Trouble("OwnershipUnproven", f"VM {seen.vm.vmid} has lost its SMBIOS UUID; set one in its options")


def check_is_whole(scope: MachineScope, seen: Seen) -> None:
    """A clone that failed or was killed can leave a config with our token and without its disks."""
    outcome = scope.progress.clone
    if outcome in (Clone.FAILED, Clone.UNCLEAN) or (outcome is Clone.UNKNOWN and _looks_unfinished(scope, seen)):
        raise not_ours(Holder.CLONE, seen, scope.record)


def _looks_unfinished(scope: MachineScope, seen: Seen) -> bool:
    """Judges a clone whose task this process has not followed. An admin may have removed its lock."""
    source = _source(scope)
    if restore.was_configured(scope.record, seen):
        return False
    if seen.vm.host == source.host != _landing_host(scope):
        return True
    disks = {key for key, drive in seen.config.drives.items() if not drive.is_cdrom}
    if template := scope.session.listing.guests.get(source.vmid):
        with suppress(NoSuchVm):
            config = scope.session.client.vm(template.host, source.vmid).config(snapshot=scope.spec.snap_name)
            return any(
                drive.storage and not drive.is_cdrom and key not in disks for key, drive in config.drives.items()
            )
    return not disks


def clone(scope: MachineScope) -> None:
    """Call it only when `find_clone` has found none, or there is no record. Does not wait for the task."""
    check_ready(scope)
    if not _placement_stands(scope):
        place(scope)
    source = _source(scope)
    if not all(map(scope.session.client.answers, (scope.record.placement.host, source.host))):
        raise at_once()  # that host now counts as down, so the machine is placed again
    storage = scope.session.listing.storages.get((source.host, source.storage or ""))
    line = (source.storage, None if storage is None or storage.shared else source.host)
    if not scope.session.datacenter.slots.take(scope.key, line, cluster_key(scope.obj)):
        scope.waits_to_clone = True
        message = f"waiting for its turn to clone onto {source.storage or 'the storage'}; see --clones-per-storage"
        raise Wait(tasks.CLONING, message)
    if not scope.is_confirmed:  # however long it has waited, no other process has moved on with this machine
        scope.write(scope.record)
    _check_is_still_wanted(scope)
    progress = scope.progress
    progress.placed_for, progress.clone, progress.host = None, Clone.UNKNOWN, _landing_host(scope)
    try:
        scope.begin(Act.CLONE, partial(_send, scope))
    except ProxmoxError as error:
        if isinstance(error, NoAnswer):
            raise
        progress.clone = Clone.NONE
        scope.session.inventory_cache.forget(source.vmid)
        if isinstance(error, Busy | NoSuchVm):
            raise
        raise scope.set_back(tasks.CLONING, error.reason, str(error)) from error
    scope.context.fleet.note_row(scope.key, True)


def _placement_stands(scope: MachineScope) -> bool:
    """After a long wait in line, its hosts may be down or its VMID taken."""
    if scope.recorded is None or scope.progress.placed_for != scope.inputs:
        return False
    scope.session.inventory_cache.refresh(FRESH_SECONDS)
    listing = scope.session.inventory.listing
    source, target = listing.hosts.get(_source(scope).host), listing.hosts.get(scope.record.placement.host)
    hosts_are_up = bool(source and source.is_up and target and target.state == "online")
    return hosts_are_up and scope.record.vmid not in listing.guests


def _check_is_still_wanted(scope: MachineScope) -> None:
    """The API server ignores a finalizer that is added while a delete is under way, and the VM would be lost.

    Core deletes a ProxmoxMachine only after its Machine, so a look past the cache, after our finalizer, rules that out.
    """
    machine = scope.context.kube.find(capi.MACHINE, key_of(scope.machine)) if scope.machine else None
    if machine is None or is_deleting(machine):
        raise Wait(tasks.DELETING, "its Machine is being deleted")


def _send(scope: MachineScope) -> Task:
    spec, record, source = scope.spec, scope.record, _source(scope)
    template = scope.session.inventory.source_config(source.vmid, spec.snap_name)
    notes = spec.description if spec.description is not None else template.description if template else ""
    return scope.session.client.vm(source.host, source.vmid).clone(
        record.vmid,
        name=record.name,
        description=f"{notes}\n\n{record.mark}".lstrip("\n"),
        full=spec.full,
        target=record.placement.host if source.route == "shared" else None,
        storage=spec.storage,
        format=spec.format,
        pool=spec.pool,
        snapshot=spec.snap_name,
    )


def _source(scope: MachineScope) -> Source:
    source = scope.record.placement.source
    assert source, "only an adopted VM has no template, and its UUID is recorded"
    return source


def _landing_host(scope: MachineScope) -> str:
    source = _source(scope)
    return source.host if source.route == "migrate" else scope.record.placement.host
