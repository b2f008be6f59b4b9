"""Follows a recorded migration until it has ended, and then records where the VM is.

The VM's host, lock and HA state tell the end, and not the task. After a failure the VM can be on either host, and
under HA the task ends before the move begins.
"""

from dataclasses import dataclass

from capmox_py.api import names
from capmox_py.api.placement import Migration
from capmox_py.api.record import FailedMigrations
from capmox_py.controllers.connection import Session
from capmox_py.controllers.vm import tasks
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Holder, Seen, look, not_ours
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.objects import annotations_of, timestamp
from capmox_py.placement.moves import MIGRATING, MIGRATION_FAILED, stalled
from capmox_py.proxmox.errors import Forbidden, NoAnswer, Refused
from capmox_py.proxmox.vm import Power

VM_LOCKED = "VMLocked"
_HA_SECONDS = 30  # the HA manager takes up a request within two rounds of 10 s, or has dropped it
_RECHECK_SECONDS = 2


@dataclass(slots=True)
class Attempt:
    """What this process knows of the recorded migration. One that another process recorded may never have been sent."""

    sent_at: float | None = None
    cause: str | None = None  # why Proxmox refused it, or why its task failed
    ha_has_begun: bool = False

    def forget(self) -> None:
        self.sent_at, self.cause, self.ha_has_begun = None, None, False


def send(vm: ManagedVm, attempt: Attempt) -> None:
    """Sends the migration that this reconcile has recorded, if the VM is still ours and on its source."""
    migration = vm.record.migration
    assert migration
    attempt.forget()
    holder, seen = look(vm)
    if holder is not Holder.US or not seen or seen.vm.host != migration.source or seen.config.lock:
        return
    try:
        vm.begin(Act.MIGRATE, lambda: seen.vm.migrate_live(migration.target.host))
    except (Refused, Forbidden) as error:
        attempt.cause = str(error)
    except NoAnswer:
        pass  # it counts as an open write now
    attempt.sent_at = vm.context.clock.monotonic()


def await_end(vm: ManagedVm, attempt: Attempt) -> None:
    """Returns once no migration is recorded."""
    if (migration := vm.record.migration) is None:
        return
    vm.store.take_charge()
    try:
        seen = _await_rest(vm, migration, attempt)
    except Trouble as trouble:
        if trouble.reason in (VM_LOCKED, tasks.HOST_OFFLINE, "OwnershipUnproven"):
            vm.store.save(stalled(vm.record))
        raise
    if seen is None:
        vm.amend(migration=None)
    else:
        _conclude(vm, migration, attempt, seen.vm.host)
    attempt.forget()


def is_at_rest(session: Session, vmid: int, migration: Migration, seconds: float, settle_seconds: float) -> bool:
    """Returns whether a migration that was last followed `seconds` ago has ended. It only reads."""
    row = session.listing.guests.get(vmid)
    may_begin = row and row.host == migration.source and seconds < max(settle_seconds, _HA_SECONDS)
    is_moved_by_ha = row and row.ha_state in ("migrate", "relocate")
    return not (may_begin or is_moved_by_ha or _has_task(session, vmid, migration))


def under_way(vm: ManagedVm, migration: Migration) -> str:
    return f"VM {vm.record.vmid} is migrating from {migration.source} to {migration.target.host}"


def _await_rest(vm: ManagedVm, migration: Migration, attempt: Attempt) -> Seen | None:
    """Returns the VM once nothing is moving it or about to, or None if it is gone."""
    attempt.cause = tasks.take_failure(vm, Act.MIGRATE) or attempt.cause
    moving = Wait(MIGRATING, under_way(vm, migration), Again(min(_RECHECK_SECONDS, vm.context.settings.poll_seconds)))
    if vm.writes.running:
        pending = tasks.pending(vm)
        raise pending if isinstance(pending, Trouble) else Wait(moving.reason, moving.message)
    tasks.require_host_online(vm)
    # Both questions come before the look: a task that ends in between must not seem to have left its lock behind.
    settled, has_task = tasks.settle(vm), _has_task(vm.session, vm.record.vmid, migration)
    holder, seen = look(vm)
    if holder in (Holder.NOBODY, Holder.STRANGER, Holder.ANOTHER_MACHINE):
        return None
    if holder is not Holder.US or seen is None:
        raise not_ours(holder, seen, vm.record)
    power, is_locked = seen.vm.power(), seen.config.lock == "migrate"
    attempt.ha_has_begun |= power.is_moved_by_ha or has_task
    may_begin = seen.vm.host == migration.source and (not settled or _ha_may_begin(vm, attempt, power))
    if has_task or power.is_moved_by_ha or may_begin:
        raise moving
    if is_locked:
        raise _lock_left(vm, migration, seen, power)
    # From here on others judge the VM by its row: where to charge it, and whether its control plane is whole.
    row = vm.row if _row_agrees(vm, seen, power) else vm.session.inventory_cache.refresh().guests.get(vm.record.vmid)
    if row and not _row_agrees(vm, seen, power):
        raise moving
    return seen


def _row_agrees(vm: ManagedVm, seen: Seen, power: Power) -> bool:
    row = vm.row
    return row is not None and row.host == seen.vm.host and (power.state == "running" or row.status != "running")


def _has_task(session: Session, vmid: int, migration: Migration) -> bool:
    """Returns whether a migration of the VM is running, whoever began it. HA's runs as root."""
    row, listed = session.listing.guests.get(vmid), session.listing.hosts
    involved = {migration.source, row.host if row else migration.source}
    hosts = (host for name in sorted(involved) if (host := listed.get(name)) and host.state != "offline")
    running = (task for host in hosts for task in session.client.running_tasks(host.name))
    return any((task.type, task.subject) == ("qmigrate", str(vmid)) for task in running)


def _ha_may_begin(vm: ManagedVm, attempt: Attempt, power: Power) -> bool:
    if not power.is_ha_managed or attempt.sent_at is None or attempt.cause or attempt.ha_has_begun:
        return False
    return vm.context.clock.monotonic() < attempt.sent_at + max(vm.context.settings.settle_seconds, _HA_SECONDS)


def _lock_left(vm: ManagedVm, migration: Migration, seen: Seen, power: Power) -> Trouble:
    """Returns the advice to unlock, which only root can. The VM's row then changes, and that wakes the machine."""
    vmid, host = vm.record.vmid, seen.vm.host
    other = migration.source if host == migration.target.host else migration.target.host
    resume = f" && qm resume {vmid}" if power.state not in ("running", "stopped") else ""
    return Trouble(
        VM_LOCKED,
        f"the migration of VM {vmid} to {migration.target.host} broke off, and left it locked on {host}. Make sure "
        f"that {other} runs no QEMU process for it, then run `qm unlock {vmid}{resume}` as root on {host}",
        Again(vm.context.settings.max_backoff_seconds),
    )


def _conclude(vm: ManagedVm, migration: Migration, attempt: Attempt, host: str) -> None:
    record, source, target = vm.record, migration.source, migration.target.host
    if host == target:
        vm.amend(placement=migration.outcome(record.placement), migration=None, failed_migrations=None)
        vm.announce("Migrated", f"VM {record.vmid} has moved from {source} to {target}")
        if attempt.cause:
            advice = f"check that {source} has no QEMU process or disk of it left"
            vm.warn("MigrationUnclean", f"VM {record.vmid} has moved, but its task failed ({attempt.cause}); {advice}")
    elif host == source and attempt.sent_at is not None:
        cause = attempt.cause or f"the VM stayed on {source}; the task log there, or the HA manager's, may say why"
        before, is_asked = record.failed_migrations, names.MOVE_TO_ANNOTATION in annotations_of(vm.store.obj)
        failed = FailedMigrations(
            count=before.count + 1 if before else 1,
            by_annotation=(before.by_annotation if before else 0) + is_asked,
            targets=sorted({target, *(before.targets if before else ())}),
            last_at=timestamp(vm.context.clock.now()),
            cause=f"the migration to {target} failed: {cause}"[:1000],
        )
        vm.amend(migration=None, failed_migrations=failed)
        vm.warn(MIGRATION_FAILED, failed.cause)
    else:
        vm.amend(migration=None)
