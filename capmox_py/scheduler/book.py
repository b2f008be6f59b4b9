"""The charges that follow from one listing and our machines. Each change touches only what it concerns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from capmox_py.api.placement import Placement
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Inventory, Storage
from capmox_py.scheduler.census import Census
from capmox_py.scheduler.charges import Tally, guest_charge, machine_charge
from capmox_py.scheduler.request import Member


@dataclass(frozen=True)
class Tenant:
    """One of our machines, from the moment that it is placed."""

    member: Member
    placement: Placement
    vmid: int | None = None  # the listing's row that is known to be this machine, and so is not charged as well
    arrived: bool = False  # it is wherever that row is, and its storage shows its disks


class Book:
    """It must not refer to the Listing itself: the ledger drops a book when its listing is no longer held."""

    def __init__(self, inventory: Inventory, tenants: Iterable[Tenant]) -> None:
        self._guests = inventory.listing.guests
        self._configs = inventory.configs
        self._claims: Counter[int] = Counter()
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.census = Census()
        self.templates = [guest for guest in self._guests.values() if guest.is_template and not guest.is_container]
        # Other people's VMs by host: those whose configs a decision may ask for.
        self.foreign_vms: defaultdict[str, set[int]] = defaultdict(set)
        self.unsized_vms: defaultdict[str, set[int]] = defaultdict(set)
        self.storages: defaultdict[str, dict[str, Storage]] = defaultdict(dict)
        for (host, name), storage in inventory.listing.storages.items():
            self.storages[host][name] = storage
        for tenant in tenants:
            self.add(tenant)
        for guest in self._guests.values():
            self._charge_guest(guest)

    def host_of(self, tenant: Tenant) -> str:
        row = self._guests.get(tenant.vmid) if tenant.arrived and tenant.vmid is not None else None
        return row.host if row else tenant.placement.host

    def add(self, tenant: Tenant) -> None:
        member, host = tenant.member, self.host_of(tenant)
        self.tallies[host].add(member.key, machine_charge(member.name, tenant.vmid, tenant.placement, tenant.arrived))
        self.census.add(member, host)
        self._claim(tenant.vmid, 1)

    def remove(self, tenant: Tenant) -> None:
        host = self.host_of(tenant)
        self.tallies[host].discard(tenant.member.key)
        self.census.remove(tenant.member, host)
        self._claim(tenant.vmid, -1)

    def read_configs(self, configs: Mapping[int, VmConfig]) -> None:
        before, self._configs = self._configs, configs
        if configs is not before:
            for vmid in before.keys() | configs.keys():
                if before.get(vmid) is not configs.get(vmid) and vmid in self._guests:
                    self._recharge_guest(self._guests[vmid])

    def _claim(self, vmid: int | None, change: int) -> None:
        if vmid is not None and vmid in self._guests:
            self._claims[vmid] += change
            self._recharge_guest(self._guests[vmid])

    def _recharge_guest(self, guest: Guest) -> None:
        self.tallies[guest.host].discard(guest.vmid)
        self.foreign_vms[guest.host].discard(guest.vmid)
        self.unsized_vms[guest.host].discard(guest.vmid)
        self._charge_guest(guest)

    def _charge_guest(self, guest: Guest) -> None:
        if self._claims.get(guest.vmid):
            return
        if charge := guest_charge(guest, self._configs.get(guest.vmid)):
            self.tallies[guest.host].add(guest.vmid, charge)
        if not (guest.is_container or guest.is_template):
            self.foreign_vms[guest.host].add(guest.vmid)
            if guest.memory_mib is None and guest.lock != "clone":  # until a clone is done, its config is a stub
                self.unsized_vms[guest.host].add(guest.vmid)
