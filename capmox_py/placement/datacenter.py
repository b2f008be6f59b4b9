"""The live placement of one datacenter, whichever cluster, URL or token leads there.

Decisions are made one at a time, and each reserves its room before the next begins. That is what keeps ten machines
that arrive together within budget, however far Proxmox's listing lags. No I/O is done under the lock.
"""

from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Migration
from capmox_py.clock import Clock
from capmox_py.datacenter.inventory import Guest, Needs
from capmox_py.kube.objects import Key
from capmox_py.placement.answer import Answer
from capmox_py.placement.changes import is_only_locked_or_unlocked, storage_levels, use_has_fallen
from capmox_py.placement.facts import gather
from capmox_py.placement.holds import Hold
from capmox_py.placement.line import Line, Waiter
from capmox_py.placement.moves import Moves, is_refused, source_of
from capmox_py.placement.placer import Placer
from capmox_py.placement.records import Records
from capmox_py.placement.reservations import SUCCESSOR_SECONDS, Reservations
from capmox_py.placement.shared_state import SharedState
from capmox_py.placement.slots import CloneSlots
from capmox_py.placement.vmids import Vmids
from capmox_py.proxmox.gate import Gate
from capmox_py.proxmox.inventory_cache import Change, InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import Cure
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.shares import Shares
from capmox_py.scheduler.snapshot import Snapshot


class Datacenter:
    def __init__(
        self,
        fingerprint: str,
        clones_per_storage: int,
        host_objects: Callable[[], Sequence[ProxmoxHost]],
        wake: Callable[[Key, bool], None],  # a machine, and whether it goes first
        clock: Clock,
        shared: SharedState | None = None,
        peers: Sequence["Datacenter"] = (),  # every datacenter, as they come
    ) -> None:
        self.fingerprint = fingerprint
        self.gate = Gate()
        self.slots = CloneSlots(clones_per_storage, lambda key: wake(key, True))
        self.vmids = Vmids(clock)
        self._host_objects = host_objects
        self._wake = wake
        self._clock = clock
        self._shared = shared or SharedState()
        self._peers = peers
        self._has_new_room = False
        self._lock = self._shared.lock
        self._line = Line(self._wake_waiter)
        self._reservations = Reservations(clock)
        self._moves = Moves(lambda key: wake(key, True))
        self._records = Records(clock)
        self._placers: dict[InventoryCache, tuple[tuple[object, ...], Placer]] = {}  # each with what it was made from

    def snapshot(self, login: InventoryCache) -> Snapshot:
        """Returns what this login sees now, with the machines as their records have them."""
        with self._lock:  # the inventory is read under it, so that no change slips in before a machine waits
            return self._records.seen_by(login, self._host_objects())

    def gather(self, login: InventoryCache, needs_of: Callable[[Snapshot], Needs]) -> Snapshot:
        return gather(login, lambda _: self.snapshot(login), needs_of)

    @contextmanager
    def placer(self, login: InventoryCache, releasing: Container[Key] = ()) -> Iterator[Placer]:
        """Holds off all other decisions. Promised room counts as taken, except that for these owners' successors."""
        with self._lock:
            yield self._new_placer(login, releasing) if releasing else self._usual_placer(login)

    def reserve(self, request: Request, login: InventoryCache) -> Answer:
        """Reserves room for the machine. If no host fits, it joins the line until that may have changed."""
        key = Key(request.member.namespace, request.member.name)
        with self._lock:
            inherited = self._reservations.inheritance(request.member, self._records.machines_only)
            self._line.lapse(self._clock.monotonic())
            self._line.inherit_place(self._shared.quotas.cap(request))
            with self.placer(login, releasing=[inherited.owner] if inherited else []) as placer:
                # A drained machine's successor has had its turn, when its room was reserved.
                decision = (replace(placer, line=Line()) if inherited else placer).decide(request)
            if decision.placement:
                machine = PlacedMachine(request.member, decision.placement)
                self._reservations.reserve("own", key, [machine])
                self._charge_changed(self._records.machines_only.machine(key), machine)
                if inherited:
                    inherited.heir = key
                    self._line.wake()  # it may have gone to another host than was kept for it
            elif not decision.rejected:
                self._line_up(placer, request, decision)
                if not inherited:
                    self._call_those_who_fit(placer)
            return decision

    def reserve_move(
        self, move: Move, login: InventoryCache, *, dry_run: bool = False
    ) -> tuple[Answer, Migration | None]:
        """Reserves the target and the turn of both hosts for a migration. If it cannot begin, it joins the line."""
        key = Key(move.member.namespace, move.member.name)
        with self.placer(login) as placer:
            answer = placer.decide_in_turn(move)
            target, machine = answer.placement, self._records.machines_only.machine(key)
            if not (target or is_refused(move, answer)):
                self._line_up(placer, move, answer)
            source = source_of(move, placer.snapshot)
            if dry_run or not (target and machine and (move.to or self.must_leave(key, source))):
                return answer, None
            migration = Migration(source=source, target=target)
            self._reservations.reserve("own", key, [replace(machine, migration=migration)])
            return answer, migration

    def line_up_move(self, move: Move, login: InventoryCache) -> None:
        """Keeps a migration that cannot begin yet in line, so that those behind it leave it its room."""
        with self.placer(login) as placer:
            self._line_up(placer, move, placer.decide(move))

    def order_moves(self, wanted: Mapping[Key, str | None]) -> None:
        """Tells each of these machines which host a drain wants its VM to leave, if any."""
        with self._lock:
            self._moves.order(wanted)

    def must_leave(self, key: Key, host: str) -> bool:
        with self._lock:
            return self._moves.ordered.get(key) == host

    def waits_to_move(self, key: Key) -> bool:
        return (waiter := self._line.waiters.get(key)) is not None and isinstance(waiter.request, Move)

    def line_up_drain(self, cluster: Key, waiting: Sequence[tuple[Placer, Request, Answer]]) -> None:
        """Makes these the replacements of one cluster that wait in line."""
        with self._lock:
            staying = {request.member.id for _, request, _ in waiting}
            for waiter in list(self._line.in_order()):
                member = waiter.request.member
                if member.replaces and (member.namespace, member.cluster) == cluster and member.id not in staying:
                    self._line.leave(member.id)
            for placer, request, answer in waiting:
                self._line_up(placer, request, answer)

    def next_preemption(self) -> tuple[Member, Hold] | None:
        """Returns the first waiting machine that has victims now. Those behind it may count on their room."""
        with self._lock:
            if self.logins_with_victims():
                for waiter in (each for each in self._line.in_order() if each.may_preempt):
                    placer = self._usual_placer(waiter.login) if waiter.login else None
                    answer = placer.decide(waiter.request) if placer and not placer.has_room(waiter) else None
                    if answer and answer.hold and answer.victims:
                        return self._shared.quotas.standing(waiter.request.member), answer.hold
            return None

    def logins_with_victims(self) -> set[InventoryCache]:
        """Returns the logins of the machines that had victims when they last asked."""
        with self._lock:
            return {each.login for each in self._line.in_order() if each.login and each.answer.victims}

    def shares(self, *, with_promises: bool = False) -> Shares:
        """Returns what the machines here count against quotas."""
        with self._lock:
            ours = self._records.machines_only
            return (self._reservations.charge(ours) if with_promises else ours).shares

    def machines(self) -> list[PlacedMachine]:
        return self._records.machines_only.machines()

    def charge(self, key: Key, machine: PlacedMachine | None, vmid: int | None) -> None:
        """Charges the machine as its record says, in place of its reservation. None is for one without a record."""
        with self._lock:
            recorded = self._record(key, machine, vmid)
            reserved = self._reservations.settle(key, has_record=machine is not None)
            if not machine:
                self._moves.ordered.pop(key, None)
            elif recorded and recorded.migration and not machine.migration:
                self._moves.ended_at[key] = self._clock.monotonic()
            was_deleted = recorded and recorded.member.deleting and not machine
            if recorded and was_deleted and not self.vmids.is_held(recorded.vmid or 0):  # or a leftover has the VM
                self._records.keep_until_unlisted(recorded)
            if recorded and machine and _standing(recorded.member) != _standing(machine.member):
                self._line.wake()
            self._charge_changed(reserved or recorded, machine)

    def charge_leftover(self, member_id: Hashable, leftover: PlacedMachine | None, vmid: int | None) -> None:
        """Charges a leftover as its record says. None is for one that is gone."""
        with self._lock:
            self._charge_changed(self._record(member_id, leftover, vmid), leftover)

    def keep_for_replacements(self, rooms: Mapping[Key, Sequence[PlacedMachine]]) -> set[Key]:
        """Reserves room for these machines' successors; none releases it. Returns the clusters that have such room."""
        with self._lock:
            for owner, room in {**rooms, **dict.fromkeys(self._reservations.lapsed(), ())}.items():
                before = self._reservations.reserve("replacement", owner, room)
                if before and [each.placement for each in before] != [each.placement for each in room]:
                    self._room_freed()
            members = (each.room[0].member for each in self._reservations.of("replacement"))
            return {Key(member.namespace, member.cluster) for member in members}

    def is_waiting(self, key: Key) -> bool:
        return key in self._line.waiters

    def waiting_member(self, key: Key) -> Member | None:
        return waiter.request.member if (waiter := self._line.waiters.get(key)) else None

    def stop_waiting(self, key: Key) -> None:
        with self._lock:
            self._line.leave(key)

    def keep_place(self, key: Key) -> None:
        """Keeps a waiting machine's place through an error, for two minutes at most."""
        with self._lock:
            self._line.keep_place(key, self._clock.monotonic() + SUCCESSOR_SECONDS)

    def pass_on_place(self, key: Key) -> None:
        """Keeps the place of a waiting machine that is being deleted, for its successor."""
        with self._lock:
            self._line.vacate(key, self._clock.monotonic() + SUCCESSOR_SECONDS)

    def waiters(self) -> list[Waiter]:
        """Returns those who wait, in their order."""
        with self._lock:
            return [waiter for waiter in self._line.in_order() if not waiter.is_vacant]

    def wake_waiters(self) -> None:
        with self._lock:
            self._offer_again()

    def listing_changed(self, change: Change) -> None:
        old, new = change.old, change.new
        self.vmids.reveal(change.vmids)
        hosts = {name for name in old.hosts.keys() | new.hosts.keys() if old.hosts.get(name) != new.hosts.get(name)}
        on_those_hosts = {guest.vmid for guest in new.guests.values() if guest.host in hosts} if hosts else set()
        with self._lock:
            self._line.lapse(self._clock.monotonic())
            self._placers.clear()  # they are out of date, and would keep a whole old snapshot in memory
            self._records.forget_departed()
            self._moves.forget_ends(login.listed_at for login in self._records.logins())
            for vmid in change.vmids | on_those_hosts:
                for key in self.vmids.holders(vmid):
                    self._wake(key, False)
            if hosts or any(self._shifts_charge(vmid, old.guests, new.guests) for vmid in change.vmids):
                self._offer_again()
            elif self._line.waiters:
                if storage_levels(old) != storage_levels(new):
                    self._line.wake(Cure.STORAGE_CHANGED)
                if use_has_fallen(old, new):
                    self._line.wake(Cure.USE_CHANGED)

    def host_is_back(self, host: str) -> None:
        with self._lock:
            for machine in self._records.machines_only.machines():
                if machine.placement.host == host and (not machine.arrived or machine.member.deleting):
                    self._wake(Key(machine.member.namespace, machine.member.name), False)
            self._line.wake(Cure.HOST_ANSWERS)

    def _record(self, member_id: Hashable, machine: PlacedMachine | None, vmid: int | None) -> PlacedMachine | None:
        """Puts it into every snapshot, or takes it out. Returns what was there before."""
        self.vmids.hold(member_id, vmid)
        return self._records.put(member_id, machine)

    def _usual_placer(self, login: InventoryCache) -> Placer:
        """Returns the same Placer for as long as nothing has changed, so that what it has worked out is used again."""
        inputs: tuple[object, ...] = (
            self.snapshot(login),
            self._shared.quotas,
            self._shared.preemptions,
            *((each._records.machines_only, each._reservations.state()) for each in self._peers or [self]),
        )
        if login not in self._placers or self._placers[login][0] != inputs:
            self._placers = {login: (inputs, self._new_placer(login))} | {
                other: known
                for other, known in self._placers.items()
                if other is not login and known[0][1:] == inputs[1:]
            }
        return self._placers[login][1]

    def _new_placer(self, login: InventoryCache, releasing: Container[Key] = ()) -> Placer:
        snapshot, shared = self._moves.corrected(self.snapshot(login), login), self._shared
        snapshot = self._reservations.charge(snapshot, releasing)
        elsewhere = [each.shares(with_promises=True) for each in self._peers if each is not self and shared.quotas.all]
        return Placer(snapshot, self._line, self.vmids, shared.quotas, elsewhere, shared.preemptions, login)

    def _call_those_who_fit(self, placer: Placer) -> None:
        """Wakes those who fit before the hundreds that were woken only to find that they still do not fit."""
        if self._has_new_room:
            self._has_new_room = False
            for member in placer.those_who_fit():
                self._wake_waiter(member, fits=True)

    def _line_up(self, placer: Placer, request: Request, answer: Answer) -> None:
        placer.line_up(request, answer)
        if answer.victims:
            self._shared.wake_preemption()

    def _wake_waiter(self, member: Member, *, fits: bool = False) -> None:
        if member.replaces:
            self._shared.wake_drain(Key(member.namespace, member.cluster))
        else:
            self._wake(Key(member.namespace, member.name), fits or member.is_control_plane)

    def _offer_again(self) -> None:
        self._has_new_room = bool(self._line.waiters)
        self._line.wake()

    def _room_freed(self) -> None:
        self._offer_again()
        for peer in self._peers:
            if peer is not self:
                peer._line.wake_if(lambda waiter: self._shared.quotas.of(waiter.request.member.namespace) is not None)

    def _charge_changed(self, old: PlacedMachine | None, new: PlacedMachine | None) -> None:
        if old and (not new or _room(new) != _room(old) or (old.vmid is None and self._records.is_listed(new))):
            self._room_freed()
        elif old != new:
            self._line.wake(Cure.MACHINE_CHANGED)

    def _shifts_charge(self, vmid: int, old: Mapping[int, Guest], new: Mapping[int, Guest]) -> bool:
        """Returns whether a row's change alters a charge. Of a machine's row only a migration or a resize does."""
        machines = map(self._records.machines_only.machine, self.vmids.holders(vmid))
        if own := next((machine for machine in machines if machine and machine.vmid == vmid), None):
            return (own.host(old), own.charge(old)) != (own.host(new), own.charge(new))
        return not (vmid in old and vmid in new and is_only_locked_or_unlocked(old[vmid], new[vmid]))


def _room(machine: PlacedMachine) -> object:
    return machine.placement, machine.migration


def _standing(member: Member) -> object:
    return member.priority, member.preemptible, member.removable
