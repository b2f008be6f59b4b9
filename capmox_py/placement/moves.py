"""The migrations of one datacenter: which machines a drain wants moved, and whose turn it is."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace

from capmox_py.api.record import Record
from capmox_py.kube.objects import Key
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, WAITING_FOR_HOST, Decision
from capmox_py.scheduler.move import CANNOT_MIGRATE, Move
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot

MIGRATING, MIGRATION_FAILED = "Migrating", "MigrationFailed"
WAITING_FOR_TURN, NO_ROOM = "WaitingForTurn", "NoRoomForMigration"
NOT_JOINED = "it migrates once its node has joined and its bootstrap ISO is removed"


@dataclass
class Moves:
    """The migrations of one datacenter that a drain has ordered, or that have just ended. Not thread-safe."""

    wake: Callable[[Key], None]
    ordered: dict[Key, str] = field(default_factory=dict)  # the host that a drain wants each machine to leave
    ended_at: dict[Key, float] = field(default_factory=dict)  # of each migration that a listing may not show yet

    def order(self, wanted: Mapping[Key, str | None]) -> None:
        for key, host in wanted.items():
            if host != self.ordered.pop(key, None):
                self.wake(key)
            self.ordered |= {key: host} if host else {}

    def corrected(self, snapshot: Snapshot, login: InventoryCache) -> Snapshot:
        """Returns a fork that charges a VM on its target, if the listing may date from before its migration ended."""
        for key, ended_at in self.ended_at.items():
            machine = snapshot.machine(key)
            if machine and not machine.migration and login.listed_at <= ended_at:
                row = snapshot.inventory.listing.guests.get(machine.vmid or 0)
                if row and row.host != machine.placement.host:
                    snapshot = snapshot.with_machine(replace(machine, arrived=False))
        return snapshot

    def forget_ends(self, listed_at: Iterable[float]) -> None:
        """Forgets the migrations that every login's listing shows."""
        if self.ended_at:
            oldest = min(listed_at, default=float("inf"))
            self.ended_at = {key: at for key, at in self.ended_at.items() if at >= oldest}


def is_ready_to_move(record: Record) -> bool:
    """Returns whether the VM can migrate. Until its bootstrap ISO is removed, that ties it to its host."""
    return record.provisioned and record.iso is None


def stalled(record: Record) -> Record:
    """Returns the record whose migration, if any, no longer has its hosts' turn. Both hosts stay charged."""
    migration = record.migration and record.migration.model_copy(update={"stalled": True})
    return record.model_copy(update={"migration": migration})


def reason_to_wait(decision: Decision) -> str:
    """Returns the reason for a condition, for a move that has no target."""
    return NO_ROOM if decision.reason == WAITING_FOR_HOST else decision.reason


def is_refused(move: Move, decision: Decision) -> bool:
    """Returns whether a move to a named host is to be given up. A drain's move waits instead."""
    return move.to is not None and decision.reason in (WAITING_FOR_HOST, CANNOT_MIGRATE, INVALID_CONFIGURATION)


def source_of(move: Move, snapshot: Snapshot) -> str:
    row = snapshot.inventory.listing.guests.get(move.vmid)
    return row.host if row else move.placement.host


def in_the_way(member: Member, hosts: Container[str | None], snapshot: Snapshot) -> str | None:
    """Says what a migration of this machine between these hosts must wait for."""
    others = [each for each in snapshot.machines() if each.member.id != member.id and each.member.supposed is None]
    own = snapshot.machine(member.id)
    if member.is_control_plane:
        peers = (each for each in others if each.member.group == member.group)
        if risk := min(filter(None, (_risk_to_quorum(own, each, snapshot) for each in peers)), default=None):
            return risk
    running = (each.migration for each in others if each.migration and not each.migration.stalled)
    busy = sorted(host for each in running for host in (each.source, each.target.host) if host in hosts)
    return f"{busy[0]} takes part in another migration" if busy else None


def _risk_to_quorum(own: PlacedMachine | None, peer: PlacedMachine, snapshot: Snapshot) -> str | None:
    """Says why this peer holds the migration up. One that fails can leave the VM paused, so all must run."""
    name = f"{peer.member.name}, of the same control plane,"
    if peer.migration:
        return f"{name} is migrating"
    if peer.member.deleting or not peer.arrived:
        return f"{name} is being made or deleted"
    return f"{name} is not running" if _runs(own, snapshot) and not _runs(peer, snapshot) else None


def _runs(machine: PlacedMachine | None, snapshot: Snapshot) -> bool:
    listing = snapshot.inventory.listing
    row = listing.guests.get(machine.vmid or 0) if machine else None
    host = listing.hosts.get(row.host) if row else None
    return bool(row and host and row.status == "running" and host.state != "offline")
