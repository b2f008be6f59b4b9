"""One datacenter's machines as their records have them, alone and among the guests that each login sees."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from capmox_py.api.host import ProxmoxHost
from capmox_py.clock import Clock
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.snapshot import Snapshot

_LISTING_LAG_SECONDS = 60  # by then every login has read a listing without a VM that was destroyed


class Records:
    """The machines of one datacenter as their records have them, in a snapshot for each login. Not thread-safe."""

    def __init__(self, clock: Clock) -> None:
        self.machines_only = Snapshot()  # each login sees other guests, and so has a fork of its own
        self._clock = clock
        self._name: str | None = None  # the datacenter's, which not every login may see
        self._snapshots: WeakKeyDictionary[InventoryCache, Snapshot] = WeakKeyDictionary()
        self._departed: dict[Hashable, tuple[int, float]] = {}  # see `keep_until_unlisted`

    def seen_by(self, login: InventoryCache, host_objects: Sequence[ProxmoxHost]) -> Snapshot:
        inventory = login.inventory
        self._name = inventory.datacenter or self._name
        last = self._snapshots.get(login, self.machines_only)
        for member_id, (vmid, _) in self._departed.items():
            last = last if vmid in inventory.listing.guests else last.forget(member_id)
        self._snapshots[login] = last.observe(inventory, host_objects, self._name)
        return self._snapshots[login]

    def logins(self) -> list[InventoryCache]:
        return list(self._snapshots)

    def is_listed(self, machine: PlacedMachine) -> bool:
        return any(machine.vmid in each.inventory.listing.guests for each in self._snapshots.values())

    def put(self, member_id: Hashable, machine: PlacedMachine | None) -> PlacedMachine | None:
        """Puts the machine into every snapshot, or takes it out. Returns what was there before."""

        def change(snapshot: Snapshot) -> Snapshot:
            return snapshot.with_machine(machine) if machine else snapshot.forget(member_id)

        if machine:  # its VM was not destroyed after all: the object was moved, or restored
            self._forget_departed(lambda vmid, _: vmid == machine.vmid)
        if machine != (recorded := self.machines_only.machine(member_id)):
            self.machines_only = change(self.machines_only)
            self._change_forks(change)
        return recorded

    def keep_until_unlisted(self, gone: PlacedMachine) -> None:
        """Counts a destroyed VM as being deleted, for a login whose listing still has it.

        As a stranger's it would seem to stay, which would end the hold on its host just as the room comes free.
        """
        if gone.vmid and self.is_listed(gone):
            departed = replace(gone, member=replace(gone.member, supposed="departed", in_quota=False))
            self._departed[departed.member.id] = gone.vmid, self._clock.monotonic() + _LISTING_LAG_SECONDS
            self._change_forks(lambda it: it.with_machine(departed) if gone.vmid in it.inventory.listing.guests else it)

    def forget_departed(self) -> None:
        self._forget_departed(lambda _, until: until <= self._clock.monotonic())

    def _forget_departed(self, is_over: Callable[[int, float], bool]) -> None:
        for member_id, (vmid, until) in list(self._departed.items()):
            if is_over(vmid, until):
                del self._departed[member_id]
                self._snapshots.update({login: each.forget(member_id) for login, each in self._snapshots.items()})

    def _change_forks(self, change: Callable[[Snapshot], Snapshot]) -> None:
        self._snapshots.update({login: change(each) for login, each in self._snapshots.items()})
