"""The live placement of one datacenter, whichever cluster, URL or token leads there.

Decisions are made one at a time, and each reserves its room before the next begins. That is what keeps ten machines
that arrive together within budget, however far Proxmox's listing lags. No I/O is done under the lock.
"""

import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from capmox_py.api.host import ProxmoxHost
from capmox_py.clock import Clock
from capmox_py.datacenter.inventory import Guest, Listing, Needs
from capmox_py.kube.objects import Key
from capmox_py.placement.facts import gather
from capmox_py.placement.line import Line
from capmox_py.placement.placer import Placer
from capmox_py.placement.reservations import Reservations
from capmox_py.placement.slots import CloneSlots
from capmox_py.placement.vmids import Vmids
from capmox_py.proxmox.gate import Gate
from capmox_py.proxmox.inventory_cache import Change, InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import Cure, Decision
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.snapshot import Snapshot


class Datacenter:
    def __init__(
        self,
        fingerprint: str,
        clones_per_storage: int,
        host_objects: Callable[[], Sequence[ProxmoxHost]],
        wake: Callable[[Key, bool], None],  # a machine, and whether it goes first
        clock: Clock,
    ) -> None:
        self.fingerprint = fingerprint
        self.gate = Gate()
        self.slots = CloneSlots(clones_per_storage, lambda key: wake(key, True))
        self.vmids = Vmids(clock)
        self._host_objects = host_objects
        self._wake = wake
        self._lock = threading.RLock()
        self._line = Line(lambda member: wake(Key(member.namespace, member.name), member.is_control_plane))
        self._reservations = Reservations(clock)
        self._name: str | None = None  # not every login may see it
        self._records = Snapshot()  # our machines alone. Each login sees other guests, and so has a fork of its own
        self._snapshots: WeakKeyDictionary[InventoryCache, Snapshot] = WeakKeyDictionary()

    def snapshot(self, login: InventoryCache) -> Snapshot:
        """Returns what this login sees now, with our machines as their records have them."""
        with self._lock:
            inventory = login.inventory  # read under the lock, so that no change slips in before a machine waits
            self._name = inventory.datacenter or self._name
            last = self._snapshots.get(login, self._records)
            self._snapshots[login] = last.observe(inventory, self._host_objects(), self._name)
            return self._snapshots[login]

    def gather(self, login: InventoryCache, needs_of: Callable[[Snapshot], Needs]) -> Snapshot:
        return gather(login, lambda _: self.snapshot(login), needs_of)

    @contextmanager
    def placer(self, login: InventoryCache, but: Container[Key] = ()) -> Iterator[Placer]:
        """Holds off all other decisions. Promised room counts as taken, except that of these owners."""
        with self._lock:
            yield Placer(self._reservations.charge(self.snapshot(login), but), self._line, self.vmids)

    def book(self, request: Request, login: InventoryCache) -> Decision:
        """Reserves room for the machine. If no host fits, it joins the line until that may have changed."""
        key = Key(request.member.namespace, request.member.name)
        with self._lock:
            inherited = self._reservations.inheritance(request.member, self._records)
            with self.placer(login, but=[inherited.owner] if inherited else []) as placer:
                decision = placer.decide(request)
            if decision.placement:
                machine = PlacedMachine(request.member, decision.placement)
                self._reservations.reserve("clone", key, [machine])
                self._charge_changed(self._records.machine(key), machine)
                if inherited:
                    inherited.heir = key
                    self._line.wake()  # it may have gone to another host than was kept for it
            elif not decision.rejected:
                self._line.join(request, decision)
            return decision

    def enter(self, key: Key, machine: PlacedMachine | None, vmid: int | None) -> None:
        """Charges the machine as its record says, in place of its reservation. None is for one without a record."""
        with self._lock:
            self.vmids.hold(key, vmid)
            recorded = self._records.machine(key)
            reserved = self._reservations.settle(key, has_record=machine is not None)
            if machine != recorded:
                change = (
                    partial(Snapshot.with_machine, machine=machine)
                    if machine
                    else partial(Snapshot.forget, member_id=key)
                )
                self._records = change(self._records)
                self._snapshots.update({login: change(each) for login, each in self._snapshots.items()})
            self._charge_changed(reserved or recorded, machine)

    def keep_for_replacements(self, rooms: Mapping[Key, Sequence[PlacedMachine]]) -> set[Key]:
        """Reserves room for these machines' successors; none releases it. Returns the clusters that have such room."""
        with self._lock:
            for owner, room in {**rooms, **dict.fromkeys(self._reservations.lapsed(), ())}.items():
                before = self._reservations.reserve("replacement", owner, room)
                if before and [each.placement for each in before] != [each.placement for each in room]:
                    self._line.wake()
            members = (each.room[0].member for each in self._reservations.of("replacement"))
            return {Key(member.namespace, member.cluster) for member in members}

    def is_waiting(self, key: Key) -> bool:
        return key in self._line.waiters

    def stop_waiting(self, key: Key) -> None:
        with self._lock:
            self._line.leave(key)

    def refusing_rules(self) -> list[frozenset[str]]:
        """Returns one entry for each waiting machine."""
        with self._lock:
            return [waiter.rules for waiter in self._line.waiters.values()]

    def wake_waiters(self) -> None:
        with self._lock:
            self._line.wake()

    def listing_changed(self, change: Change) -> None:
        old, new = change.old, change.new
        self.vmids.reveal(change.vmids)
        hosts = {name for name in old.hosts.keys() | new.hosts.keys() if old.hosts.get(name) != new.hosts.get(name)}
        on_those_hosts = {guest.vmid for guest in new.guests.values() if guest.host in hosts} if hosts else set()
        with self._lock:
            for vmid in change.vmids | on_those_hosts:
                for key in self.vmids.holders(vmid):
                    self._wake(key, False)
            if hosts or any(self._shifts_charge(vmid, old.guests, new.guests) for vmid in change.vmids):
                self._line.wake()
            elif _storage_levels(old) != _storage_levels(new):
                self._line.wake(Cure.STORAGE_CHANGED)

    def host_is_back(self, host: str) -> None:
        with self._lock:
            for machine in self._records.machines():
                if machine.placement.host == host and (not machine.arrived or machine.member.deleting):
                    self._wake(Key(machine.member.namespace, machine.member.name), False)
            self._line.wake(Cure.HOST_ANSWERS)

    def _charge_changed(self, old: PlacedMachine | None, new: PlacedMachine | None) -> None:
        if old and (not new or new.placement != old.placement or self._was_counted_twice(old, new)):
            self._line.wake()
        elif old != new:
            self._line.wake(Cure.MACHINE_CHANGED)

    def _was_counted_twice(self, old: PlacedMachine, new: PlacedMachine) -> bool:
        return old.vmid is None and any(new.vmid in each.inventory.listing.guests for each in self._snapshots.values())

    def _shifts_charge(self, vmid: int, old: Mapping[int, Guest], new: Mapping[int, Guest]) -> bool:
        """Our own machines are charged by their records, so of their rows only a migration or a resize matters."""
        machines = map(self._records.machine, self.vmids.holders(vmid))
        if own := next((machine for machine in machines if machine and machine.vmid == vmid), None):
            return (own.host(old), own.charge(old)) != (own.host(new), own.charge(new))
        return not (vmid in old and vmid in new and _is_only_locked_or_unlocked(old[vmid], new[vmid]))


def _is_only_locked_or_unlocked(before: Guest, after: Guest) -> bool:
    """Tells a change that frees no room, as a nightly backup makes. Only a clone's end brings a new size along."""
    return before.lock not in (after.lock, "clone") and replace(before, lock=after.lock) == after


def _storage_levels(listing: Listing) -> dict[tuple[str, str], object]:
    """Returns each storage's state, in whole GiB, since one in use is never the same twice to the byte."""
    return {
        key: (storage.active, storage.content, storage.total_bytes >> 30, storage.used_bytes >> 30)
        for key, storage in listing.storages.items()
    }
