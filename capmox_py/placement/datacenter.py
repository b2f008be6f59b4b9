"""All that one controller keeps for one datacenter, whichever cluster, URL or token leads there.

Decisions are made one at a time, and each is charged before the next begins. That is what keeps ten machines that
arrive together within budget, however far Proxmox's listing lags. No I/O is done under the lock.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from capmox_py.api.host import ProxmoxHost
from capmox_py.clock import Clock
from capmox_py.datacenter.inventory import Guest, Inventory, Listing, Needs
from capmox_py.kube.objects import Key
from capmox_py.placement.facts import gather
from capmox_py.placement.slots import CloneSlots
from capmox_py.placement.vmids import Vmids
from capmox_py.proxmox.gate import Gate
from capmox_py.proxmox.inventory_cache import Change, InventoryCache
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.ledger import Ledger, PlacedMachine
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.schedule import schedule


@dataclass(frozen=True)
class _Waiter:
    request: Request
    rules: frozenset[str]  # those that refused it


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
        self._ledger = Ledger()
        self._listing = Listing({}, {}, {})  # the one that the last decision saw
        self._waiters: dict[Key, _Waiter] = {}

    @contextmanager
    def ledger(self, inventory: Inventory) -> Iterator[Ledger]:
        with self._lock:
            self._ledger.observe(inventory, self._host_objects())
            yield self._ledger

    def gather(self, request: Request, inventory_cache: InventoryCache) -> None:
        """Has the cache read what the decision will need. The lock is not held while it does."""

        def needs_given(inventory: Inventory) -> Needs:
            with self.ledger(inventory) as ledger:
                return needs(request, ledger)

        gather(inventory_cache, needs_given)

    def book(self, request: Request, inventory_cache: InventoryCache) -> Decision:
        """Charges the machine to the host that it gets. If it gets none, it is woken when that may have changed."""
        key = Key(*request.member.key)
        with self._lock:
            inventory = (
                inventory_cache.inventory
            )  # read under the lock, so that no change slips in before the machine waits
            self._listing = inventory.listing
            decision = self.try_out(request, inventory)
            if decision.placement:
                self._charge(key, PlacedMachine(request.member, decision.placement))
            else:
                self._waiters[key] = _Waiter(request, decision.rules)
            return decision

    def try_out(self, request: Request, inventory: Inventory, after: Sequence[Request] = ()) -> Decision:
        """Where the machine would go if it were not placed yet. Waiting control planes come before a worker."""
        with self.ledger(inventory) as ledger:
            ahead = [*([] if request.member.is_control_plane else self._waiting_control_planes()), *after]
            try:
                for other in ahead:
                    if placement := schedule(other, ledger).placement:
                        ledger.assume(PlacedMachine(other.member, placement))
                return schedule(request, ledger)
            finally:
                for other in ahead:
                    ledger.forget(other.member.key)

    def is_waiting(self, key: Key) -> bool:
        return key in self._waiters

    def stop_waiting(self, key: Key) -> None:
        with self._lock:
            waiter = self._waiters.pop(key, None)
            if waiter and waiter.request.member.is_control_plane:
                self.wake_waiters()  # room that was kept for it may be free again

    def refusing_rules(self) -> list[frozenset[str]]:
        """One entry for each waiting machine."""
        with self._lock:
            return [waiter.rules for waiter in self._waiters.values()]

    def holders(self, vmid: int) -> frozenset[Key]:
        return self.vmids.holders(vmid)

    def enter(self, key: Key, tenant: PlacedMachine | None, vmid: int | None) -> None:
        """Makes the ledger say what the machine's record says."""
        with self._lock:
            self.vmids.hold(key, vmid)
            self._charge(key, tenant)

    def listing_changed(self, change: Change) -> None:
        old, new = change.old, change.new
        self.vmids.reveal(change.vmids)
        hosts = {name for name in old.hosts.keys() | new.hosts.keys() if old.hosts.get(name) != new.hosts.get(name)}
        on_those_hosts = {guest.vmid for guest in new.guests.values() if guest.host in hosts} if hosts else set()
        with self._lock:
            for vmid in change.vmids | on_those_hosts:
                for key in self.holders(vmid):
                    self._wake(key, False)
            if hosts or any(self._shifts_charge(vmid, old, new) for vmid in change.vmids):
                self.wake_waiters()
            elif _storage_levels(old) != _storage_levels(new):
                self.wake_waiters("storage", "template")

    def host_is_back(self, host: str) -> None:
        with self._lock:
            for tenant in self._ledger.tenants():
                if tenant.placement.host == host and (not tenant.arrived or tenant.member.deleting):
                    self._wake(Key(*tenant.member.key), False)
            self.wake_waiters("state", "template")

    def wake_waiters(self, *rules: str) -> None:
        """All of them, or those that one of these rules refused. The oldest is the first to try."""
        with self._lock:
            waiters = (waiter for waiter in self._waiters.values() if not rules or waiter.rules.intersection(rules))
            for member in sorted((waiter.request.member for waiter in waiters), key=lambda member: member.created):
                self._wake(Key(*member.key), member.is_control_plane)

    def _waiting_control_planes(self) -> list[Request]:
        requests = (waiter.request for waiter in self._waiters.values() if waiter.request.member.is_control_plane)
        return [request for request in requests if not self._ledger.tenant(request.member.key)]

    def _charge(self, key: Key, new: PlacedMachine | None) -> None:
        old = self._ledger.tenant(key)
        if old == new:
            return
        if new:
            self._ledger.assume(new)
        else:
            self._ledger.forget(key)
        if old and (not new or new.placement != old.placement or self._was_counted_twice(old, new)):
            self.wake_waiters()
        else:
            self.wake_waiters("spread", "storage")

    def _was_counted_twice(self, old: PlacedMachine, new: PlacedMachine) -> bool:
        return old.vmid is None and new.vmid in self._listing.guests

    def _shifts_charge(self, vmid: int, old: Listing, new: Listing) -> bool:
        """Our own machines are charged by their records, so of their rows only a migration or a resize matters."""
        tenants = [self._ledger.tenant(key) for key in self.holders(vmid)]
        own = next((tenant for tenant in tenants if tenant and tenant.vmid == vmid), None)
        before, after = old.guests.get(vmid), new.guests.get(vmid)
        if own is None:
            return not (before and after and _is_only_locked_or_unlocked(before, after))
        has_moved = own.arrived and bool(before and after and before.host != after.host)
        return has_moved or own.excess(old.guests) != own.excess(new.guests)


def _is_only_locked_or_unlocked(before: Guest, after: Guest) -> bool:
    """A nightly backup does that to every guest in turn. Only the end of a clone brings a new size with it."""
    return before.lock not in (after.lock, "clone") and replace(before, lock=after.lock) == after


def _storage_levels(listing: Listing) -> dict[tuple[str, str], object]:
    """In whole GiB: a storage in use is never the same twice to the byte."""
    return {
        key: (storage.active, storage.content, storage.total_bytes >> 30, storage.used_bytes >> 30)
        for key, storage in listing.storages.items()
    }
