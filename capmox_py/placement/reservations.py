"""Room that is promised, and that no record shows yet. Every decision counts it as taken."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from capmox_py.clock import Clock
from capmox_py.kube.objects import Key
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot

# own: for the owner's own VM or its migration, from the decision until the record.
# replacement: for the successor of a drained owner.
Purpose = Literal["own", "replacement"]

SUCCESSOR_SECONDS = 120  # if a machine has no successor this long after it has gone, its group was scaled down


@dataclass
class Reservation:
    owner: Key
    room: Sequence[PlacedMachine]  # on one host, or on one in each failure domain that a control plane may choose
    heir: Key | None = None  # the successor, while its own reservation stands in for this one
    lapses_at: float | None = None


class Reservations:
    """The room that is promised in one datacenter, by purpose and owner. Not thread-safe."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._held: dict[Purpose, dict[Key, Reservation]] = {"own": {}, "replacement": {}}

    def of(self, purpose: Purpose) -> list[Reservation]:
        return list(self._held[purpose].values())

    def state(self) -> object:
        """Returns a value that differs once a reservation does."""
        return [(each, each.heir) for held in self._held.values() for each in held.values()]

    def reserve(self, purpose: Purpose, owner: Key, room: Sequence[PlacedMachine]) -> Sequence[PlacedMachine]:
        """Makes this the owner's room, or releases its room if this is empty. Returns the room that it had."""
        old = self._held[purpose].pop(owner, None)
        if room:
            self._held[purpose][owner] = Reservation(owner, room)
        return old.room if old else ()

    def charge(self, snapshot: Snapshot, releasing: Container[Key] = ()) -> Snapshot:
        """Returns a fork in which the promised room is taken, except that for these owners' successors."""
        kept = (each for each in self.of("replacement") if each.owner not in releasing and each.heir is None)
        for reservation in (*self.of("own"), *kept):
            for machine in reservation.room:
                snapshot = snapshot.with_machine(machine)
        return snapshot

    def inheritance(self, member: Member, snapshot: Snapshot) -> Reservation | None:
        """Returns the room that is kept for this machine: that of a drained one of its group, once that is leaving."""
        if snapshot.machine(member.id):
            return None
        for reservation in self.of("replacement"):
            owner = snapshot.machine(reservation.owner)
            is_open = reservation.heir in (None, member.id) and (owner is None or owner.member.deleting)
            if is_open and reservation.room[0].member.group == member.group:
                return reservation
        return None

    def settle(self, key: Key, *, has_record: bool) -> PlacedMachine | None:
        """Ends a clone's reservation, since its record is written or never will be. Returns what was reserved."""
        for reservation in self.of("replacement"):
            if reservation.heir == key and has_record:
                self.reserve("replacement", reservation.owner, ())
            elif reservation.heir == key:
                reservation.heir = None
            elif reservation.owner == key and not has_record and reservation.lapses_at is None:
                reservation.lapses_at = self._clock.monotonic() + SUCCESSOR_SECONDS
        return next(iter(self.reserve("own", key, ())), None)

    def lapsed(self) -> list[Key]:
        """Returns the owners that have gone, and whose successor has not come in time."""
        now = self._clock.monotonic()
        return [each.owner for each in self.of("replacement") if each.lapses_at and each.lapses_at <= now]
