"""A machine's three flows: it is provisioned, then looked after, and in the end deleted."""

from dataclasses import dataclass, field

import structlog

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION, Record
from capmox_py.controllers.claims import Claims
from capmox_py.controllers.context import Context
from capmox_py.controllers.leftover import handover
from capmox_py.controllers.machine import clone, dhcp, health, move, place
from capmox_py.controllers.machine.adopt import NothingOfOurs, ensure_adopted
from capmox_py.controllers.machine.guest import GuestCheck
from capmox_py.controllers.machine.health import Health
from capmox_py.controllers.machine.provision import ensure_provisioned
from capmox_py.controllers.machine.report import PROVISIONED, StepTimer
from capmox_py.controllers.machine.scope import require_proxmox_cluster, require_scope
from capmox_py.controllers.vm import migration, proof, tasks
from capmox_py.controllers.vm.delete import ensure_deleted
from capmox_py.controllers.vm.managed import ManagedVm, require_vm
from capmox_py.controllers.vm.memory import VmMemory
from capmox_py.controllers.vm.store import RecordStore, await_rival
from capmox_py.controllers.wait import Trouble, Wait, as_wait, soonest
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import dig, finalizers_of, is_deleting, key_of
from capmox_py.proxmox.errors import ProxmoxError

_DOUBTS = ("WrongDatacenter", "OwnershipUnproven")  # an admin may settle these by removing the record
_WITHOUT_VM = ("VMNotFound", "CopiedRecord")

log = structlog.get_logger()


@dataclass(slots=True)
class MachineMemory(VmMemory):
    """What this process remembers of a machine. A step is handed only its own part of the fields below."""

    unrecorded_at: float | None = None  # when a reconcile last found the machine without its finalizer
    guest: GuestCheck = field(default_factory=GuestCheck)
    health: Health = field(default_factory=Health)
    leases: dhcp.LeaseWatch = field(default_factory=dhcp.LeaseWatch)
    moving: move.Moving = field(default_factory=move.Moving)
    step: StepTimer = field(default_factory=StepTimer)

    def stop_asking_guest(self) -> None:
        for probe in filter(None, (self.guest.probe, self.leases.probe)):
            probe.cancel()
        self.guest.probe = self.leases.probe = None


def run(context: Context, store: RecordStore, memory: MachineMemory) -> Wait | None:
    """Takes the machine's next steps. Returns what it then waits for, or None once it has been let go."""
    memory.writes.collect()
    memory.moving.is_in_line = False
    try:
        if is_deleting(store.obj):
            _ensure_gone(context, store, memory)
            return None
        wait = _ensure_running(context, store, memory)
    except (Wait, ProxmoxError) as error:
        wait = as_wait(error)
    if wait.reason and store.record and not is_deleting(store.obj):
        context.fleet.note_vm(key_of(store.obj), has_one=wait.reason not in _WITHOUT_VM)
    if wait.reason in _DOUBTS:
        memory.record = None
    if isinstance(wait, Trouble) and not is_deleting(store.obj):
        clone.release_room(store, wait)
    elif is_deleting(store.obj) and wait.reason and not isinstance(wait, Trouble):
        return Wait(tasks.DELETING, wait.message, wait.then)
    return wait


def _ensure_running(context: Context, store: RecordStore, memory: MachineMemory) -> Wait:
    _ensure_record_loaded(context, store)
    if store.record:
        store.save(store.record)  # puts back a finalizer that was stripped
        Claims(context.cache, store.obj).owned()
    if not (store.record and store.record.provisioned):
        scope = require_scope(context.cache, store.obj)
        if store.record is None:
            place.require_valid(scope)
        ensure_provisioned(scope, _require_vm(context, store), memory.guest)
        memory.health.running_at = context.clock.monotonic()
    try:
        return _require_well(_require_vm(context, store), memory)
    except ProxmoxError as error:
        # A silent Proxmox says nothing of the VM, and must not set a MachineHealthCheck on a whole cluster.
        log.debug("cannot check the VM", cause=str(error))
        return Wait(then=Backoff())


def _require_well(vm: ManagedVm, memory: MachineMemory) -> Wait:
    if wait := move.follow(vm, memory.moving):
        return _require_well_in_migration(vm, memory, wait)
    tasks.require_host_online(vm)
    if not vm.record.seal:
        proof.ensure_sealed(vm)
    try:
        outcomes = health.require_running(vm, memory.health), health.remove_iso(vm)
    except Trouble as trouble:  # a VM that is not running must leave a drained host too
        trouble.then = soonest(trouble.then, move.begin(vm, memory.moving))
        raise
    next_move = move.begin(vm, memory.moving)
    next_lease = None if vm.record.migration else dhcp.ensure_leases_followed(vm, memory.leases)
    then = soonest(*outcomes) or next_lease
    return Wait(PROVISIONED, then=soonest(then, next_move))


def _require_well_in_migration(vm: ManagedVm, memory: MachineMemory, wait: Wait) -> Wait:
    """Checks the VM's health only if its migration has stalled, since every migration pauses it for a moment."""
    if not (vm.record.migration and vm.record.migration.stalled):
        return Wait(then=wait.then)
    tasks.require_host_online(vm)
    health.require_running(vm, memory.health)
    return wait if isinstance(wait, Trouble) else Wait(then=wait.then)


def _ensure_gone(context: Context, store: RecordStore, memory: MachineMemory) -> None:
    if names.MACHINE_FINALIZER not in finalizers_of(store.obj):
        return
    memory.stop_asking_guest()
    try:
        _ensure_record_loaded(context, store)
    except NothingOfOurs as finding:
        log.info("deleting the object alone", cause=finding.message)
    if store.record and store.informer:
        Claims(context.cache, store.obj).owned()
    if store.record and (store.record.uuid or not store.memory.writes.has_made_nothing):
        vm = _require_vm(context, store)
        if not handover.ensure_handed_over_if_lost(vm):
            _await_host(vm, memory)
            ensure_deleted(vm)
            log.info("the VM and its ISO are gone", vmid=store.record.vmid)
    store.save(None)


def _await_host(vm: ManagedVm, memory: MachineMemory) -> None:
    """Waits until the VM is at rest, on a host that is not offline."""
    try:
        migration.await_end(vm, memory.moving.attempt)
        tasks.require_host_online(vm)
    except Trouble as trouble:
        if trouble.reason == tasks.HOST_OFFLINE:
            raise handover.waiting_for_host(vm, trouble.message) from trouble
        raise


def _ensure_record_loaded(context: Context, store: RecordStore) -> None:
    """Fills `store.record`: from the object, from memory or by adoption. A new machine has none."""
    store.record = _require_own_record(store)
    await_rival(store, 2 * context.settings.settle_seconds)
    if store.record:
        store.memory.keep_record(store.obj)
    elif store.memory.record and not dig(store.obj, "spec", "providerID"):
        # A `kubectl replace` or a GitOps tool has taken it away, and nothing else on the object leads to its VM.
        store.memory.writes.placed_for = None  # its room was free meanwhile
        store.save(Record.model_validate_json(store.memory.record))
        context.events.warning(store.obj, "RecordRestored", f"{RECORD_ANNOTATION} was removed, and is put back")
    else:
        ensure_adopted(store.obj, lambda: _require_vm(context, store))


def _require_own_record(store: RecordStore) -> Record | None:
    record = store.require_readable()
    if record is None or record.is_for(*key_of(store.obj)):
        return record
    is_edited = (record.namespace, record.name) == key_of(store.obj)
    original = "another machine" if is_edited else f"{record.namespace}/{record.name}"
    raise NothingOfOurs(
        "CopiedRecord",
        f"this object is a copy of {original}, and has no say over VM {record.vmid}. For a VM of its own, remove "
        f"spec.providerID, spec.virtualMachineID and the annotation {RECORD_ANNOTATION}. {proof.HAND_OVER}, and "
        "remove that annotation",
        then=None,
    )


def _require_vm(context: Context, store: RecordStore) -> ManagedVm:
    advice = f"remove the annotation {RECORD_ANNOTATION}, and the VM is adopted again by its UUID"
    cluster = require_proxmox_cluster(context.cache, store.obj)
    return require_vm(context, store, cluster, f". If only the CA has changed, {advice}")
