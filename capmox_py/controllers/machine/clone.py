"""Sends a machine's one clone, and judges what has come of it."""

from contextlib import suppress
from functools import partial

from capmox_py.api.placement import Source
from capmox_py.api.record import Record
from capmox_py.bootstrap.identity import hostname_of
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.machine import place
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.vm import restore, tasks
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Holder, Seen, not_ours
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Act, Clone
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.kube import capi
from capmox_py.kube.objects import is_deleting, key_of
from capmox_py.proxmox.errors import Busy, NoAnswer, NoSuchVm, ProxmoxError
from capmox_py.proxmox.inventory_cache import FRESH_SECONDS
from capmox_py.proxmox.tasks import Task


class WaitingForTurn(Wait):
    """The machine keeps its place in the line for its storage."""


def release_room(store: RecordStore, trouble: Trouble) -> None:
    """Drops the record of a machine that is in trouble and has no VM, so that others can have its room.

    A clone's first failure may be bad luck, and costs it nothing.
    """
    setback = store.memory.retries.setback
    is_first_failure = setback and (setback.count, setback.message) == (1, trouble.message)
    if store.record and not store.record.uuid and store.memory.writes.has_made_nothing and not is_first_failure:
        store.save(None)


def require_whole(scope: MachineScope, vm: ManagedVm, seen: Seen) -> None:
    """Raises for a half clone. One that failed or was killed can leave a config with the token and without disks."""
    outcome = vm.writes.clone
    if outcome in (Clone.FAILED, Clone.UNCLEAN) or (outcome is Clone.UNKNOWN and _looks_unfinished(scope, vm, seen)):
        raise not_ours(Holder.CLONE, seen, vm.record)


def _looks_unfinished(scope: MachineScope, vm: ManagedVm, seen: Seen) -> bool:
    """Judges a clone whose task this process has not followed. An admin may have removed its lock."""
    source = _source(vm.record)
    if restore.was_configured(vm.record, seen):
        return False
    if seen.vm.host == source.host != vm.record.placement.landing_host:
        return True
    disks = {key for key, drive in seen.config.drives.items() if not drive.is_cdrom}
    if template := vm.session.listing.guests.get(source.vmid):
        with suppress(NoSuchVm):
            config = vm.session.client.vm(template.host, source.vmid).config(snapshot=scope.spec.snap_name)
            return any(
                drive.storage and not drive.is_cdrom and key not in disks for key, drive in config.drives.items()
            )
    return not disks


def ensure_clone_sent(scope: MachineScope, vm: ManagedVm) -> None:
    """Places the machine and sends its clone. Call it only without a record, or when `await_clone` has found none."""
    place.require_valid(scope)
    place.await_cluster_api(scope)
    if not _placement_stands(vm):
        place.ensure_placed(scope, vm)
    source = _source(vm.record)
    if not all(map(vm.session.client.answers, (vm.record.placement.host, source.host))):
        raise at_once()  # that host now counts as down, so the machine is placed again
    storage = vm.session.listing.storages.get((source.host, source.storage or ""))
    queue = (source.storage, None if storage is None or storage.shared else source.host)
    tier = vm.context.fleet.quotas.standing(scope.request(vm.session.client.credentials).member).tier
    if not vm.session.datacenter.slots.take(vm.key, queue, cluster_key(scope.obj), tier):
        message = f"waiting for its turn to clone onto {source.storage or 'the storage'}; see --clones-per-storage"
        raise WaitingForTurn(tasks.CLONING, message)
    vm.store.confirm()  # however long it has waited, no other process has moved on with this machine
    _require_still_wanted(scope, vm)
    try:
        send(scope, vm)
    except NoAnswer:
        raise
    except ProxmoxError as error:
        vm.session.inventory_cache.forget(source.vmid)
        if isinstance(error, Busy | NoSuchVm):
            raise
        raise vm.memory.retries.set_back(tasks.CLONING, error.reason, str(error)) from error
    vm.context.fleet.note_row(vm.key, True)


def _placement_stands(vm: ManagedVm) -> bool:
    """Returns whether the placement still holds. After a long wait, its hosts may be down or its VMID taken."""
    if vm.store.record is None or vm.writes.placed_for != vm.memory.retries.inputs:
        return False
    vm.session.inventory_cache.refresh(FRESH_SECONDS)
    listing = vm.session.inventory.listing
    source, target = listing.hosts.get(_source(vm.record).host), listing.hosts.get(vm.record.placement.host)
    hosts_are_up = bool(source and source.is_up and target and target.state == "online")
    return hosts_are_up and vm.record.vmid not in listing.guests


def _require_still_wanted(scope: MachineScope, vm: ManagedVm) -> None:
    """Raises if the Machine is being deleted, going by the API server and not the cache.

    The server ignores a finalizer that is added while a delete is under way, and the VM would be lost. Core deletes a
    ProxmoxMachine only after its Machine, so this look, which follows the finalizer, rules that out.
    """
    machine = vm.context.kube.find(capi.MACHINE, key_of(scope.machine)) if scope.machine else None
    if machine is None or is_deleting(machine):
        raise Wait(tasks.DELETING, "its Machine is being deleted")


def send(scope: MachineScope, vm: ManagedVm) -> None:
    """Sends the clone. Only a refusal shows that it has made nothing."""
    vm.writes.placed_for, vm.writes.clone, vm.memory.host = None, Clone.UNKNOWN, vm.record.placement.landing_host
    try:
        vm.begin(Act.CLONE, partial(_clone, scope, vm))
    except ProxmoxError as error:
        if not isinstance(error, NoAnswer):
            vm.writes.clone = Clone.NONE
        raise


def _clone(scope: MachineScope, vm: ManagedVm) -> Task:
    spec, record, source = scope.spec, vm.record, _source(vm.record)
    template = vm.session.inventory.source_config(source.vmid, spec.snap_name)
    notes = spec.description if spec.description is not None else template.description if template else ""
    return vm.session.client.vm(source.host, source.vmid).clone(
        record.vmid,
        name=hostname_of(record.name),
        description=f"{notes}\n\n{record.mark}".lstrip("\n"),
        full=spec.full,
        target=record.placement.host if source.route == "shared" else None,
        storage=spec.storage,
        format=spec.format,
        pool=spec.pool,
        snapshot=spec.snap_name,
    )


def _source(record: Record) -> Source:
    source = record.placement.source
    assert source, "only an adopted VM has no template, and its UUID is recorded"
    return source
