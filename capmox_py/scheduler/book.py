"""The charges that follow from one listing and our machines. Each change touches only what it concerns."""

import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from capmox_py.api.placement import Placement
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Inventory, Listing, Storage
from capmox_py.scheduler.amounts import MILLI, NOTHING, Amount
from capmox_py.scheduler.charges import Tally, guest_charge, machine_charge
from capmox_py.scheduler.request import Key, Member
from capmox_py.scheduler.siblings import SiblingIndex


@dataclass(frozen=True)
class PlacedMachine:
    """One of our machines, from the moment that it is placed."""

    member: Member
    placement: Placement
    vmid: int | None = None  # the listing's row that is known to be this machine, and so is not charged as well
    arrived: bool = False  # it is wherever that row is, and its storage shows its disks

    def excess(self, guests: Mapping[int, Guest]) -> Amount:
        """Returns by how much its VM is larger than its placement says, as after an admin's resize."""
        row, size, source = guests.get(self.vmid or 0), self.placement.size, self.placement.source
        if row is None:
            return NOTHING
        if row.status != "running":  # the row may still date from before the clone was configured
            template = guests.get(source.vmid) if source else None
            if not self.arrived or (template and (template.memory_mib, template.vcpus) == (row.memory_mib, row.vcpus)):
                return NOTHING
        return Amount(max((row.memory_mib or 0) - size.memory_mib, 0), max((row.vcpus or 0) - size.vcpus, 0) * MILLI)


class Book:
    def __init__(self, tenants: Iterable[PlacedMachine]) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.census = SiblingIndex()
        self.templates: list[Guest] = []
        self.storages: defaultdict[str, dict[str, Storage]] = defaultdict(dict)
        # Other people's VMs by host: those whose configs a decision may ask for.
        self.foreign_vms: defaultdict[str, set[int]] = defaultdict(set)
        self.unsized_vms: defaultdict[str, set[int]] = defaultdict(set)
        self._listing: weakref.ref[Listing] | None = None
        self._guests: Mapping[int, Guest] = {}
        self._configs: Mapping[int, VmConfig] = {}
        self._claims: dict[int, dict[Key, PlacedMachine]] = {}  # by VMID; a copied object can name the same row
        for tenant in tenants:
            self.add(tenant)

    @property
    def listing(self) -> Listing | None:
        """None once nobody holds it any more, and so nobody can ask about it again."""
        return self._listing() if self._listing else None

    def read(self, inventory: Inventory) -> None:
        """Catches up by the differences, which from one poll to the next are few."""
        guests, configs = inventory.listing.guests, inventory.configs
        changed: set[int] = set()
        if configs is not self._configs:
            changed |= _differences(self._configs, configs, operator.is_not)
        if inventory.listing is not self.listing:
            changed |= _differences(self._guests, guests, operator.ne)
            self._index(inventory.listing)

        tenants = [tenant for vmid in changed for tenant in self._claims.get(vmid, {}).values()]
        for tenant in tenants:
            self._uncharge_machine(tenant)
        for vmid in changed:
            self._uncharge_guest(vmid)
        self._guests, self._configs = guests, configs
        for vmid in changed:
            self._charge_guest(vmid)
        for tenant in tenants:
            self._charge_machine(tenant)

    def add(self, tenant: PlacedMachine) -> None:
        self._charge_machine(tenant)
        if tenant.vmid is not None:
            self._claims.setdefault(tenant.vmid, {})[tenant.member.key] = tenant
            self._uncharge_guest(tenant.vmid)

    def remove(self, tenant: PlacedMachine) -> None:
        self._uncharge_machine(tenant)
        if tenant.vmid is not None:
            del self._claims[tenant.vmid][tenant.member.key]
            if not self._claims[tenant.vmid]:
                del self._claims[tenant.vmid]
                self._charge_guest(tenant.vmid)

    def host_of(self, tenant: PlacedMachine) -> str:
        row = self._guests.get(tenant.vmid) if tenant.arrived and tenant.vmid is not None else None
        return row.host if row else tenant.placement.host

    def _index(self, listing: Listing) -> None:
        self._listing = weakref.ref(listing)
        self.templates = [guest for guest in listing.guests.values() if guest.is_template and not guest.is_container]
        self.storages = defaultdict(dict)
        for (host, name), storage in listing.storages.items():
            self.storages[host][name] = storage

    def _charge_machine(self, tenant: PlacedMachine) -> None:
        member, host = tenant.member, self.host_of(tenant)
        charge = machine_charge(member.name, tenant.vmid, tenant.placement, tenant.arrived, tenant.excess(self._guests))
        self.tallies[host].add(member.key, charge)
        self.census.add(member, host)

    def _uncharge_machine(self, tenant: PlacedMachine) -> None:
        host = self.host_of(tenant)
        self.tallies[host].discard(tenant.member.key)
        self.census.remove(tenant.member, host)

    def _charge_guest(self, vmid: int) -> None:
        guest = self._guests.get(vmid)
        if guest is None or vmid in self._claims:
            return
        if charge := guest_charge(guest, self._configs.get(vmid)):
            self.tallies[guest.host].add(vmid, charge)
        if not (guest.is_container or guest.is_template):
            self.foreign_vms[guest.host].add(vmid)
            if guest.memory_mib is None and guest.lock != "clone":  # until a clone is done, its config is a stub
                self.unsized_vms[guest.host].add(vmid)

    def _uncharge_guest(self, vmid: int) -> None:
        if guest := self._guests.get(vmid):
            self.tallies[guest.host].discard(vmid)
            self.foreign_vms[guest.host].discard(vmid)
            self.unsized_vms[guest.host].discard(vmid)


def _differences(old: Mapping[int, object], new: Mapping[int, object], differ: Callable[[Any, Any], bool]) -> set[int]:
    return {vmid for vmid in old.keys() | new.keys() if differ(old.get(vmid), new.get(vmid))}
