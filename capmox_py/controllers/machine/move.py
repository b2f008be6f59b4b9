"""Migrates a provisioned machine's VM when a drain or the `move-to` annotation asks for that.

It reports in a condition of its own, since a migration says nothing about the node's health.
"""

from dataclasses import dataclass, field
from datetime import datetime

from capmox_py.api import names
from capmox_py.api.record import FailedMigrations
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.drain import EVICTING, ClusterMachine, being_replaced
from capmox_py.controllers.machine.scope import require_scope
from capmox_py.controllers.status import Condition, write_status
from capmox_py.controllers.vm import migration, tasks
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.migration import Attempt
from capmox_py.controllers.vm.proof import require_proof
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import annotations_of, dig
from capmox_py.placement.moves import (
    MIGRATING,
    MIGRATION_FAILED,
    NOT_JOINED,
    WAITING_FOR_TURN,
    is_ready_to_move,
    is_refused,
    reason_to_wait,
)
from capmox_py.placement.preemptions import preemption_key
from capmox_py.placement.requests import move_for
from capmox_py.proxmox.errors import Busy, ProxmoxError
from capmox_py.proxmox.inventory_cache import FRESH_SECONDS
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.move import Move

MOVE_REFUSED = "MoveRefused"
_LONGEST_BACKOFF = 10  # times the controller's own, since each attempt may copy whole disks


@dataclass(slots=True)
class Moving:
    attempt: Attempt = field(default_factory=Attempt)
    is_in_line: bool = False  # as of this reconcile


def follow(vm: ManagedVm, moving: Moving) -> Wait | None:
    """Returns what the recorded migration waits for, or None if there is none any more."""
    try:
        migration.await_end(vm, moving.attempt)
    except Wait as wait:
        _tell(vm, Condition(MIGRATING, True, wait.reason, wait.message))
        return wait
    return None


def begin(vm: ManagedVm, moving: Moving) -> Outcome:
    """Starts the migration that is asked for, or says why not. Returns when to look again."""
    try:
        return _ensure_begun(vm, moving)
    except Busy:
        return Again(1)
    except ProxmoxError as error:
        wait: Wait = Trouble(error.reason, str(error))
    except Wait as found:
        wait = found
    if wait.reason:
        _tell(vm, Condition(MIGRATING, vm.record.migration is not None, wait.reason, wait.message))
    return wait.then


def _ensure_begun(vm: ManagedVm, moving: Moving) -> Outcome:
    to = annotations_of(vm.store.obj).get(names.MOVE_TO_ANNOTATION)
    if to is not None and vm.row and to == vm.row.host:
        if dig(vm.store.obj, "status", "proxmoxNode") == to:  # whoever waits for the annotation to go reads that next
            _tell(vm, None)
            _drop_annotation(vm)
        return Again(0)
    if to is None and not (vm.row and vm.session.datacenter.must_leave(vm.key, vm.row.host)):
        return _stay(vm)
    request = require_scope(vm.context.cache, vm.store.obj).request(vm.session.client.credentials)
    move = move_for(request, vm.record, to)
    if objection := _objection(vm, move):
        return _refuse(vm, objection)
    decision = _await_decision(vm, move, moving)
    if vm.record.migration:
        vm.announce(MIGRATING, migration.under_way(vm, vm.record.migration))
        for warning in decision.warnings:
            vm.warn(warning.reason, warning.message)
        migration.send(vm, moving.attempt)
        return Again(0)
    if is_refused(move, decision):
        return _refuse(vm, f"{to} cannot take VM {move.vmid}: {decision.message}")
    if decision.placement:  # the drain has just withdrawn its order
        return Again(0)
    moving.is_in_line = True
    raise Wait(reason_to_wait(decision), decision.message, Again(vm.context.settings.poll_seconds))


def _objection(vm: ManagedVm, move: Move) -> str | None:
    if move.to is None:
        return None
    if move.to not in (hosts := vm.session.listing.hosts):
        return f"{move.to!r} is no host of this datacenter, which has {', '.join(sorted(hosts))}"
    return "the Machine is being deleted" if move.member.deleting else None


def _await_decision(vm: ManagedVm, move: Move, moving: Moving) -> Decision:
    try:
        _await_readiness(vm, move)
    except Wait:
        moving.is_in_line = _keep_preempted_room(vm, move)
        vm.context.fleet.roll_call.answer(vm.key)
        raise
    decision = _require_decision(vm, move)
    vm.context.fleet.roll_call.answer(vm.key)
    return decision


def _await_readiness(vm: ManagedVm, move: Move) -> None:
    if not is_ready_to_move(vm.record):
        raise Wait(WAITING_FOR_TURN, NOT_JOINED)
    if (failed := vm.record.failed_migrations) and (seconds := _seconds_to_retry(vm, failed)) > 0:
        raise Wait(MIGRATION_FAILED, f"{failed.cause} (attempt {failed.count})", Again(seconds))
    tasks.await_settled(vm)
    if move.member.is_control_plane:
        _await_peers(vm)


def _keep_preempted_room(vm: ManagedVm, move: Move) -> bool:
    """Returns whether it has lined the migration up. One that has preempted cannot do so again if it loses its room."""
    preemption = vm.context.fleet.preemptions.get(preemption_key(move.member))
    if preemption is None or preemption.mover != move.member.name:
        return False
    vm.session.gather_for(move)
    vm.session.datacenter.line_up_move(move, vm.session.inventory_cache)
    return True


def _await_peers(vm: ManagedVm) -> None:
    """Waits until the control plane is whole. A migration can fail with the VM paused, which takes a second member."""
    cache, cluster = vm.context.cache, cluster_key(vm.store.obj)
    others = filter(vm.is_other, cache.proxmox_machines_of(cluster))
    machines = (ClusterMachine(obj, machine) for obj in others if (machine := cache.machine_of(obj)))
    if risk := being_replaced(each for each in machines if each.member.is_control_plane):
        raise Wait(WAITING_FOR_TURN, risk, Again(vm.context.settings.poll_seconds))


def _seconds_to_retry(vm: ManagedVm, failed: FailedMigrations) -> float:
    settings = vm.context.settings
    pause = min(settings.poll_seconds * 2 ** min(failed.count - 1, 20), _LONGEST_BACKOFF * settings.max_backoff_seconds)
    return pause - max((vm.context.clock.now() - datetime.fromisoformat(failed.last_at)).total_seconds(), 0)


def _require_decision(vm: ManagedVm, move: Move) -> Decision:
    """Decides, and records the migration if it can begin. Whatever is acted on rests on facts that were just read."""
    datacenter, login, fleet = vm.session.datacenter, vm.session.inventory_cache, vm.context.fleet
    vm.session.gather_for(move)
    decision, _ = datacenter.reserve_move(move, login, dry_run=True)
    if not (decision.placement or is_refused(move, decision)):
        return decision
    require_proof(vm)
    login.refresh(FRESH_SECONDS)
    login.forget_mobility(move.vmid, of_hosts=not decision.placement)
    vm.session.gather_for(move)
    # If the write lands after its reply was lost, the migration is withdrawn unsent. So it needs no room meanwhile.
    with fleet.recording(vm.store.obj, datacenter):
        decision, migration = datacenter.reserve_move(move, login)
        if migration:
            vm.amend(migration=migration)
    return decision


def _stay(vm: ManagedVm) -> Outcome:
    """Clears what an earlier wish to move has left. A drain counts the failures for as long as it lasts."""
    if dig(find_condition(vm.store.obj, MIGRATING), "reason") not in (None, MOVE_REFUSED):
        _tell(vm, None)
    if vm.record.failed_migrations and find_condition(vm.store.obj, EVICTING):
        return Again(vm.context.settings.poll_seconds)
    vm.amend(failed_migrations=None)
    return None


def _refuse(vm: ManagedVm, message: str) -> Outcome:
    _tell(vm, Condition(MIGRATING, False, MOVE_REFUSED, message))
    _drop_annotation(vm)
    vm.warn(MOVE_REFUSED, message)
    return Again(0)  # a drain may want it moved all the same


def _drop_annotation(vm: ManagedVm) -> None:
    patch = {"metadata": {"annotations": {names.MOVE_TO_ANNOTATION: None}}}
    vm.store.obj = vm.context.cache.proxmox_machines.patch(vm.store.obj, patch, precondition=True)


def _tell(vm: ManagedVm, condition: Condition | None) -> None:
    """Writes the condition, or removes it."""
    vm.store.obj = write_status(vm.context, vm.store.obj, [condition] if condition else [], without=[MIGRATING])
