"""Who is charged what on which host of one datacenter, at one moment.

Proxmox's listing lags by seconds, so our own machines are charged from their placements and not from their rows.
That is why ten machines placed in one instant cannot overfill a host.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from capmox_py.api.host import ProxmoxHost
from capmox_py.datacenter.inventory import Guest, Inventory, Listing
from capmox_py.scheduler.charges import NO_CHARGES, Charge, HostCharges, PlacedMachine, guest_charge
from capmox_py.scheduler.hosts import HostView, host_views
from capmox_py.scheduler.shared_map import SharedMap, replaced
from capmox_py.scheduler.shares import Shares
from capmox_py.scheduler.siblings import SiblingIndex

_MOST_MEMOS = 64  # each takes a few hundred bytes for a host


class _Entry(NamedTuple):
    machine: PlacedMachine
    host: str
    charge: Charge

    def parts(self) -> list[tuple[str, Charge]]:
        """Returns its charge by host. The last is where the machine is, or is going."""
        arrival = self.machine.arrival
        return [(self.host, self.charge), *([(arrival.placement.host, arrival.charge({}))] if arrival else [])]


class Snapshot:
    """It never changes. Each change returns a fork, which shares with it all that the change did not touch."""

    def __init__(self) -> None:
        self.inventory = Inventory(Listing({}, {}, {}))
        self.templates: list[Guest] = []
        self.siblings = SiblingIndex()
        self.shares = Shares()
        self._host_objects: tuple[ProxmoxHost, ...] = ()
        self._datacenter: str | None = None
        self._views: dict[str, HostView] = {}  # sorted by name
        self._entries: SharedMap[Hashable, _Entry] = SharedMap()
        self._machines_by_host: dict[str, dict[Hashable, PlacedMachine]] = {}  # by host, then by ID
        self._claims: SharedMap[int, frozenset[Hashable]] = SharedMap()  # the machines that a row stands for
        self._by_host: dict[str, HostCharges] = {}
        self._foreign_vms: dict[str, frozenset[int]] = {}
        self._unsized: frozenset[int] = frozenset()
        self._memos: dict[Hashable, dict[Hashable, Any]] = {}  # by signature

    def memo(self, signature: Hashable) -> dict[Hashable, Any]:
        """Returns a cache for the requests with this signature. Forks share it for as long as the inventory stands."""
        if signature not in self._memos and len(self._memos) >= _MOST_MEMOS:
            self._memos.clear()
        return self._memos.setdefault(signature, {})

    def hosts(self) -> list[HostView]:
        """Returns the hosts, sorted by name. A host that a fork did not touch keeps its view."""
        return list(self._views.values())

    def host(self, name: str | None) -> HostView | None:
        return self._views.get(name or "")

    def machine(self, member_id: Hashable) -> PlacedMachine | None:
        return entry.machine if (entry := self._entries.get(member_id)) else None

    def machines(self) -> list[PlacedMachine]:
        return [entry.machine for entry in self._entries.values()]

    def machines_on(self, host: str) -> Iterable[PlacedMachine]:
        """Returns the host's machines, with those that are migrating from it or to it."""
        return self._machines_by_host.get(host, {}).values()

    def foreign_vms(self, hosts: Iterable[HostView], *, only_unsized: bool = False) -> frozenset[int]:
        """Returns other people's VMs on these hosts, or only those too new for the listing to show their size."""
        if only_unsized and not self._unsized:
            return frozenset()
        found = (self._foreign_vms.get(host.name, frozenset()) for host in hosts)
        return frozenset().union(*(vmids & self._unsized if only_unsized else vmids for vmids in found))

    def charges(self) -> Mapping[str, list[Charge]]:
        """Returns each host's charges, the most memory first. Unlike a decision, this visits every guest."""
        found = [part for entry in self._entries.values() for part in entry.parts()]
        for guest in self._unclaimed(self.inventory.listing.guests):
            if charge := guest_charge(guest, self.inventory.configs.get(guest.vmid)):
                found.append((guest.host, charge))
        by_host = defaultdict(list)
        for host, charge in sorted(
            found, key=lambda each: (-each[1].amount.memory_mib, each[1].name, each[1].vmid or 0)
        ):
            by_host[host].append(charge)
        return by_host

    def observe(
        self, inventory: Inventory, host_objects: Sequence[ProxmoxHost] = (), datacenter: str | None = None
    ) -> "Snapshot":
        """Returns a fork for another inventory. Only the differences are charged, and between two polls they are few.

        `datacenter` is the Proxmox cluster's name, for a login that may not see it.
        """
        old, guests = self.inventory, inventory.listing.guests
        settings = tuple(host_objects), inventory.datacenter or datacenter or self._datacenter
        if inventory is old and settings == (self._host_objects, self._datacenter):
            return self
        changed = _differences(old.listing.guests, guests, operator.ne)
        changed |= _differences(old.configs, inventory.configs, operator.is_not)
        fork = self._fork()
        fork._count_guests(changed, -1)
        fork.inventory, (fork._host_objects, fork._datacenter) = inventory, settings
        fork._count_guests(changed, 1)
        for member_id in (member_id for vmid in changed for member_id in self._claims.get(vmid) or ()):
            fork._charge(member_id, self.machine(member_id))
        if guests is not old.listing.guests:
            fork.templates = [guest for guest in guests.values() if guest.is_template and not guest.is_container]
        # Until a clone is done, its config is a stub.
        rows = (guests[vmid] for vmid in changed if vmid in guests and guests[vmid].lock != "clone")
        fork._unsized = (self._unsized - changed).union(row.vmid for row in rows if row.memory_mib is None)
        views = host_views(inventory, *settings)
        fork._views = {view.name: view.with_charges(fork._by_host.get(view.name, NO_CHARGES)) for view in views}
        fork._memos = {}
        return fork

    def with_inventory(self, inventory: Inventory) -> "Snapshot":
        return self.observe(inventory, self._host_objects)

    def with_machine(self, machine: PlacedMachine) -> "Snapshot":
        """Returns a fork that charges the machine, in place of what it was charged before."""
        member_id, vmid = machine.member.id, machine.vmid
        fork = self.forget(member_id)._fork()
        if vmid is not None:
            fork._count_guests([vmid], -1)
            fork._claims = fork._claims.put(vmid, (fork._claims.get(vmid) or frozenset()) | {member_id})
        fork._charge(member_id, machine)
        return fork

    def without_machine(self, member_id: Hashable) -> "Snapshot":
        """Returns a fork in which the machine and its VM are gone."""
        if (machine := self.machine(member_id)) is None:
            return self
        fork = self._fork()
        fork._charge(member_id, None)
        if machine.vmid is not None:  # an empty claim still keeps the row from being charged
            fork._claims = self._claims.put(machine.vmid, (self._claims.get(machine.vmid) or frozenset()) - {member_id})
        return fork

    def forget(self, member_id: Hashable) -> "Snapshot":
        """Returns a fork in which the machine is gone. If its VM is still listed, that is charged as a stranger's."""
        machine, fork = self.machine(member_id), self.without_machine(member_id)
        if machine and machine.vmid is not None and not fork._claims.get(machine.vmid):
            fork._claims = fork._claims.put(machine.vmid, None)
            fork._count_guests([machine.vmid], 1)
        return fork

    def without_host(self, name: str) -> "Snapshot":
        """Returns a fork in which the host is gone. Its guests then count for nothing, and serve as no template."""
        hosts = {other: row for other, row in self.inventory.listing.hosts.items() if other != name}
        listing = replace(self.inventory.listing, hosts=hosts)
        return self.observe(replace(self.inventory, listing=listing), self._host_objects)

    def with_host(self, name: str, like: HostView) -> "Snapshot":
        """Returns a fork with one more host. It is empty, and has another's size, settings, storages and devices."""
        old, host_objects = self.inventory, list(self._host_objects)
        storages = {
            (name, each.name): replace(each, host=name, used_bytes=each.used_bytes if each.shared else 0)
            for each in like.storages.values()
        }
        hosts = {**old.listing.hosts, name: replace(like.row, name=name, state="online", used_memory_mib=0)}
        inventory = replace(
            old,
            listing=replace(old.listing, hosts=hosts, storages={**old.listing.storages, **storages}),
            sockets={**old.sockets, name: like.sockets} if like.sockets else old.sockets,
            pci_devices={key: {**counts, name: counts.get(like.name, 0)} for key, counts in old.pci_devices.items()},
        )
        if like.proxmox_host:
            spec = like.settings.model_copy(update={"node": name})
            host_objects.append(like.proxmox_host.model_copy(update={"spec": spec}))
        return self.observe(inventory, host_objects)

    def _fork(self) -> "Snapshot":
        """Returns a copy that the private methods below may change, until it is handed out."""
        fork = Snapshot.__new__(Snapshot)
        vars(fork).update(vars(self), _by_host=self._by_host.copy(), _views=self._views.copy())
        return fork

    def _charge(self, member_id: Hashable, machine: PlacedMachine | None) -> None:
        guests, old = self.inventory.listing.guests, self._entries.get(member_id)
        new = _Entry(machine, machine.host(guests), machine.charge(guests)) if machine else None
        if new == old:
            return
        for entry, sign in ((old, -1), (new, 1)):
            if entry:
                for host, charge in entry.parts():
                    self._count(host, charge, sign)
                    on_host = replaced(
                        self._machines_by_host.get(host, {}), member_id, entry.machine if sign > 0 else None
                    )
                    self._machines_by_host = {**self._machines_by_host, host: on_host}
                self.siblings = self.siblings.put(entry.machine.member, host, present=sign > 0)
                self.shares = self.shares.put(entry.machine, present=sign > 0)
        self._entries = self._entries.put(member_id, new)

    def _count_guests(self, vmids: Iterable[int], sign: int) -> None:
        vms = defaultdict(set)
        for guest in self._unclaimed(vmids):
            if charge := guest_charge(guest, self.inventory.configs.get(guest.vmid)):
                self._count(guest.host, charge, sign)
            if not (guest.is_container or guest.is_template):
                vms[guest.host].add(guest.vmid)
        for host, found in vms.items():
            before = self._foreign_vms.get(host, frozenset())
            self._foreign_vms = {**self._foreign_vms, host: before | found if sign > 0 else before - found}

    def _count(self, host: str, charge: Charge, sign: int) -> None:
        self._by_host[host] = charges = self._by_host.get(host, NO_CHARGES).plus(charge, sign)
        if view := self._views.get(host):
            self._views[host] = view.with_charges(charges)

    def _unclaimed(self, vmids: Iterable[int]) -> Iterable[Guest]:
        guests = self.inventory.listing.guests
        return (guests[vmid] for vmid in vmids if vmid in guests and self._claims.get(vmid) is None)


def _differences(old: Mapping[int, object], new: Mapping[int, object], differ: Callable[[Any, Any], bool]) -> set[int]:
    return set() if old is new else {vmid for vmid in old.keys() | new.keys() if differ(old.get(vmid), new.get(vmid))}
