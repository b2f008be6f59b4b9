"""Takes a fresh clone to its first start: to its host, with its disk grown, its ISO uploaded and its config written."""

from collections.abc import Sequence
from functools import partial

from capmox_py.api.placement import Binding
from capmox_py.controllers.claims import Claim
from capmox_py.controllers.machine import iso
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.wanted import allocates_disks, changes_for
from capmox_py.controllers.vm import guards, restore, tasks
from capmox_py.controllers.vm.iso import ensure_iso_deleted, is_shared
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen, require_proof
from capmox_py.controllers.vm.writes import Act, Clone
from capmox_py.controllers.wait import Trouble, at_once
from capmox_py.datacenter.properties import GIB
from capmox_py.proxmox.errors import is_already_running, missing_numa_node

_FRESH_CLONE_SECONDS = 3  # nobody starts a VM this soon after it appears, which spares a call


def ensure_started(scope: MachineScope, vm: ManagedVm, seen: Seen, claims: Sequence[Claim]) -> None:
    guards.require_unlocked(seen)
    if vm.writes.seconds_since_clone() >= _FRESH_CLONE_SECONDS and not seen.vm.power().is_off:
        _require_no_early_start(vm, seen)
        vm.writes.succeeded.add(Act.START)
        return
    _ensure_on_host(vm, seen)
    guards.ensure_unprotected(vm, seen)
    _grow_boot_disk(scope, vm, seen)
    iso.ensure_upload_sent(scope, vm, seen, claims)
    tasks.await_tasks(vm)
    _ensure_configured(scope, vm, seen)
    vm.begin(Act.START, seen.vm.start)
    tasks.await_tasks(vm)


def ensure_start_recovered(scope: MachineScope, vm: ManagedVm) -> None:
    """Deals with the failed starts that need no admin."""
    for failure in [failure for failure in vm.writes.failures if failure.act is Act.START]:
        status = failure.end.exit_status
        if is_already_running(status) or _ensure_rebound(scope, vm, missing_numa_node(status)):
            vm.writes.failures.remove(failure)


def _require_no_early_start(vm: ManagedVm, seen: Seen) -> None:
    """Raises unless the running VM has booted with its ISO."""
    vm.store.save(restore.where_it_is(vm.record, seen))
    volume = vm.record.iso.volume if vm.record.iso else None
    if volume and seen.config.drive_holding(volume):
        has_booted_with_it = bool(seen.vm.config(active=True).drive_holding(volume))
    else:
        has_booted_with_it = vm.writes.clone is Clone.UNKNOWN and restore.has_lost_its_iso(vm.record, seen.config)
    if volume and not has_booted_with_it:
        message = f"VM {seen.vm.vmid} was started before it had its bootstrap data; stop it, and the controller goes on"
        raise Trouble("StartedTooEarly", message)


def _ensure_on_host(vm: ManagedVm, seen: Seen) -> None:
    placement = vm.record.placement
    source = placement.source
    if seen.vm.host == placement.host:
        return
    if source and source.route == "migrate" and seen.vm.host == source.host:
        vm.memory.host = placement.host
        vm.begin(Act.MIGRATE, partial(seen.vm.migrate, placement.host))
        tasks.await_tasks(vm)
    # Someone has migrated it. That is their right, so the record follows the VM.
    tasks.await_settled(vm)
    moved_iso = vm.record.iso and vm.record.iso.model_copy(update={"host": seen.vm.host})
    if moved_iso and not is_shared(moved_iso, vm.session.listing):
        ensure_iso_deleted(vm)
        for act in (Act.UPLOAD, Act.DELETE_ISO):
            vm.writes.succeeded.discard(act)
    vm.amend(placement=placement.model_copy(update={"host": seen.vm.host}), iso=moved_iso)
    raise at_once()


def _grow_boot_disk(scope: MachineScope, vm: ManagedVm, seen: Seen) -> None:
    volume = scope.spec.disks.boot_volume if scope.spec.disks else None
    if volume is None or Act.RESIZE in vm.writes.succeeded:
        return
    drive = seen.config.drives.get(volume.disk)
    if drive is None or drive.size_bytes < volume.size_gb * GIB:
        vm.begin(Act.RESIZE, partial(seen.vm.resize, volume.disk, volume.size_gb, seen.config.digest))


def _ensure_configured(scope: MachineScope, vm: ManagedVm, seen: Seen) -> None:
    """One write for all of it. Its digest makes sure that a second try cannot make a data disk twice."""
    try:
        changes = changes_for(vm.record, scope.spec, seen.config)
    except ValueError as error:
        raise Trouble("InvalidConfiguration", str(error)) from error
    if allocates_disks(changes, scope.spec):
        vm.begin(Act.CONFIGURE, partial(seen.vm.configure_as_task, changes, seen.config.digest))
        tasks.await_tasks(vm)
    elif changes:
        seen.configure(vm.writes, changes)


def _ensure_rebound(scope: MachineScope, vm: ManagedVm, missing_node: int | None) -> bool:
    """Returns whether the VM got a binding that does without the NUMA node that its host lacks."""
    placement, hints = vm.record.placement, scope.request(vm.session.client.credentials).numa
    if missing_node is None:
        return False
    # With hugepages and no binding, Proxmox puts each socket on the host's node of the same number.
    needs_binding = placement.size.sockets > missing_node > 0 and "hugepages" in require_proof(vm).config.options
    binding = Binding(nodes=list(range(missing_node)) if needs_binding else [])
    if placement.numa and placement.numa.nodes == binding.nodes:
        return False
    is_ours = bool(placement.numa and placement.numa.nodes)  # or the template named the missing node
    if is_ours:
        vm.session.inventory_cache.correct_numa_nodes(placement.host, max(missing_node, 1))
    # On a host with one NUMA node, an unbound VM is as aligned as any policy can ask.
    may_rebind = not is_ours or hints.policy in ("none", "best-effort") or missing_node <= 1
    outcome = f"and policy {hints.policy} lets no VM start unbound: delete the Machine"
    if may_rebind:
        vm.amend(placement=placement.model_copy(update={"numa": binding}))
        outcome = "so the VM takes its hugepages from the nodes below" if needs_binding else "so the VM starts unbound"
    message = (
        f"{placement.host} has no NUMA node {missing_node}, {outcome}; "
        "`capmox-py discover` prints the hosts' real topology"
    )
    vm.warn("NumaNodeMissing", message)
    return may_rebind
