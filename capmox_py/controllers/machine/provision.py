"""From a ProxmoxMachine to a running VM: place, clone, claim, configure, start, check, and only then say so."""

from datetime import datetime

from capmox_py.api import names
from capmox_py.controllers.claims import Claim, await_addresses
from capmox_py.controllers.machine import addresses, clone, guest, prepare
from capmox_py.controllers.machine.guest import GuestCheck
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.vm import restore, tasks
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen, require_proof
from capmox_py.controllers.vm.writes import Act, Clone
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again

_ADDRESS_GRACE_SECONDS = 1


def ensure_provisioned(scope: MachineScope, vm: ManagedVm, check: GuestCheck) -> None:
    if vm.store.record is None:
        vm.memory.retries.await_retry()
        clone.ensure_clone_sent(scope, vm)
    elif vm.record.uuid:
        vm.store.take_charge()
    claims = addresses.ensure_claims(scope, vm)  # while the clone runs
    tasks.await_tasks(vm)
    prepare.ensure_start_recovered(scope, vm)
    if vm.writes.clone is Clone.FAILED:
        restore.await_clone(vm)  # once it is known to have left nothing, the machine's room can be released
    tasks.require_no_failure(vm)
    seen = None if vm.record.uuid else _await_vm(scope, vm, claims)
    if vm.record.addresses is None:
        await_addresses(vm.context, claims)
        claimed = addresses.by_nic(scope, vm.record, claims) or {}
        if vm.writes.clone is Clone.UNKNOWN:
            addresses.require_guest_has(scope, vm.record, seen or require_proof(vm), claimed)
        vm.amend(addresses=claimed)
    if Act.START not in vm.writes.succeeded:
        prepare.ensure_started(scope, vm, seen or require_proof(vm), claims)
    _finish(scope, vm, guest.await_guest(scope, vm, check))


def _await_vm(scope: MachineScope, vm: ManagedVm, claims: list[Claim]) -> Seen:
    """Returns the finished clone, and records its UUID."""
    # An address that is a moment behind its clone goes into the same write as the UUID, which saves a look too.
    seconds = _ADDRESS_GRACE_SECONDS - vm.writes.seconds_since_clone()
    if seconds > 0 and not all(claim.address for claim in claims):
        raise Wait(then=Again(seconds))
    seen = restore.await_clone(vm)
    if seen is None:
        clone.ensure_clone_sent(scope, vm)
        raise tasks.pending(vm)
    clone.require_whole(scope, vm, seen)
    claimed = addresses.by_nic(scope, vm.record, claims) if vm.writes.clone is Clone.DONE else None
    restore.ensure_uuid_recorded(vm, seen, claimed)
    return seen


def _finish(scope: MachineScope, vm: ManagedVm, found: dict[str, list[str]]) -> None:
    # From here on the machine is charged where it is listed, so a listing from the middle of its clone must go.
    if vm.row and vm.row.host != vm.memory.host:
        vm.session.inventory_cache.refresh()
    record = vm.record.model_copy(update={"addresses": found, "provisioned": True})
    vm.store.save(record, labels={names.ZONE_LABEL: scope.zone(record)})
    vm.memory.retries.setback = None
    created = datetime.fromisoformat(scope.obj["metadata"]["creationTimestamp"])
    vm.context.metrics.provision_seconds.observe((vm.context.clock.now() - created).total_seconds())
