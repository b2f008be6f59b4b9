"""From a ProxmoxMachine to a running VM: place, clone, claim, configure, start, check, and only then say so."""

import time
from datetime import UTC, datetime

from capmox_py.controllers.machine import addresses, clone, guest, prepare, restore, tasks
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.progress import Clone
from capmox_py.controllers.machine.proof import Seen, prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again

_ADDRESS_GRACE_SECONDS = 1


def provision(scope: MachineScope) -> None:
    """Returns once the record says that the machine is provisioned."""
    if scope.recorded is None:
        scope.progress.check_retry_is_due(scope.inputs)
        clone.clone(scope)
    claims = addresses.claim_addresses(scope)  # while the clone runs
    tasks.await_tasks(scope)
    prepare.recover_from_start(scope)
    tasks.report_failures(scope)
    seen = None if scope.record.uuid else _obtain_vm(scope, claims)
    if scope.record.addresses is None:
        addresses.await_addresses(scope, claims)
        claimed = addresses.by_nic(scope, claims) or {}
        if scope.progress.clone is Clone.UNKNOWN:
            restore.check_guest_has(scope, seen or prove(scope), claimed)
        scope.amend(addresses=claimed)
    if Act.START not in scope.progress.done:
        prepare.prepare_and_start(scope, seen or prove(scope), claims)
    _finish(scope, guest.check_guest(scope))


def _obtain_vm(scope: MachineScope, claims: list[Claim]) -> Seen:
    # An address that is a moment behind its clone goes into the same write as the UUID, which saves a look too.
    cloned_at = scope.progress.off_at
    seconds = cloned_at + _ADDRESS_GRACE_SECONDS - time.monotonic() if cloned_at else 0
    if seconds > 0 and not all(claim.address for claim in claims):
        raise Wait(then=Again(seconds))
    seen = clone.find_clone(scope)
    if seen is None:
        clone.clone(scope)
        tasks.await_tasks(scope)
    assert seen
    clone.check_is_whole(scope, seen)
    claimed = addresses.by_nic(scope, claims) if scope.progress.clone is Clone.DONE else None
    scope.save(
        restore.where_it_is(scope.record, seen).model_copy(update={"uuid": clone.uuid_of(seen), "addresses": claimed})
    )
    return seen


def _finish(scope: MachineScope, found: dict[str, list[str]]) -> None:
    # From here on the machine is charged where it is listed, so a listing from the middle of its clone must go.
    inventory_cache, record = scope.session.inventory_cache, scope.record
    row = inventory_cache.listing.guests.get(record.vmid)
    if row and row.host != scope.progress.host:
        inventory_cache.refresh()
    scope.amend(addresses=found, provisioned=True)
    scope.progress.running_at, scope.progress.setback = time.monotonic(), None
    scope.progress.drop_probe()
    created = datetime.fromisoformat(scope.obj["metadata"]["creationTimestamp"])
    scope.context.metrics.provision_seconds.observe((datetime.now(UTC) - created).total_seconds())
