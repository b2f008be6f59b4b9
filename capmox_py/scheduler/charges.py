"""What one guest or machine costs its host, and a host's running sum of those costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.api.leftover import LEFTOVER
from capmox_py.api.placement import Migration, Placement
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.amounts import MILLI, NOTHING, Amount, added
from capmox_py.scheduler.guest_numa import numa_entries
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.shared_map import replaced

WARM_UP_SECONDS = 300  # until a guest has run this long, its host's real use does not show what it will take


@dataclass(frozen=True, slots=True)
class Charge:
    name: str
    vmid: int | None
    amount: Amount
    is_machine: bool = False
    is_stopped: bool = False
    bound: tuple[tuple[int, Amount], ...] = ()  # the parts of `amount` that are tied to a NUMA node, by its ID
    pci_mappings: tuple[str, ...] = ()
    pending_disk_bytes: tuple[tuple[str, int], ...] = ()  # by storage, which does not show them as used yet
    namespace: str | None = None  # a machine's

    def counted(self, count_stopped: bool) -> Amount:
        return self.amount if count_stopped or not self.is_stopped else NOTHING


@dataclass(frozen=True)
class PlacedMachine:
    """One of our machines, from the moment that it is placed."""

    member: Member
    placement: Placement
    vmid: int | None = None  # the listing's row that is known to be this machine, and so is not charged as well
    arrived: bool = False  # it is wherever that row is, and its storage shows its disks
    migration: Migration | None = None

    @property
    def arrival(self) -> "PlacedMachine | None":
        """What a VM that is migrating takes on its target, besides what it has on its source."""
        return PlacedMachine(self.member, self.migration.target) if self.migration else None

    def host(self, guests: Mapping[int, Guest]) -> str:
        if self.migration:  # the row changes hosts before the source lets go of the memory
            return self.migration.source
        row = guests.get(self.vmid or 0) if self.arrived else None
        return row.host if row else self.placement.host

    def charge(self, guests: Mapping[int, Guest]) -> Charge:
        placement = self.placement
        amount = Amount(placement.size.memory_request_mib, placement.size.cpu_request_milli) + self._excess(guests)
        nodes = placement.numa.nodes if placement.numa else []
        return Charge(
            self.member.name,
            self.vmid,
            amount,
            is_machine=self.member.supposed != LEFTOVER,
            bound=tuple(zip(nodes, amount.split(len(nodes)), strict=True)) if nodes else (),
            pci_mappings=tuple(placement.pci_mappings),
            pending_disk_bytes=() if self.arrived else tuple(placement.disk_bytes.items()),
            namespace=self.member.namespace,
        )

    def _excess(self, guests: Mapping[int, Guest]) -> Amount:
        """Returns by how much its VM is larger than its placement says, as after an admin's resize."""
        row, size, source = guests.get(self.vmid or 0), self.placement.size, self.placement.source
        if row is None:
            return NOTHING
        if row.status != "running":  # the row may still date from before the clone was configured
            template = guests.get(source.vmid) if source else None
            if not self.arrived or (template and (template.memory_mib, template.vcpus) == (row.memory_mib, row.vcpus)):
                return NOTHING
        return Amount(max((row.memory_mib or 0) - size.memory_mib, 0), max((row.vcpus or 0) - size.vcpus, 0) * MILLI)


def guest_charge(guest: Guest, config: VmConfig | None) -> Charge | None:
    """Returns what a guest that is none of our machines costs its host. A template costs nothing.

    Only a guest that is known to be stopped counts as such: a paused one keeps its memory. For its first seconds a
    guest's row has neither size nor template flag. Its config stands in if it has been read. Otherwise it costs
    nothing yet, since any guess would turn machines away for a figure that nobody configured.
    """
    if guest.is_template:
        return None
    amount = Amount(guest.memory_mib or 0, (guest.vcpus or 0) * MILLI)
    name, is_stopped = guest.name or str(guest.vmid), guest.status == "stopped"
    if config is None:
        return Charge(name, guest.vmid, amount, is_stopped=is_stopped)
    if guest.memory_mib is None:
        if config.is_on("template"):
            return None
        amount = Amount(config.memory_mib, config.sockets * config.cores * MILLI)
    mappings = tuple(config.pci_mappings.values())
    return Charge(name, guest.vmid, amount, is_stopped=is_stopped, bound=_bound(amount, config), pci_mappings=mappings)


def _bound(amount: Amount, config: VmConfig) -> tuple[tuple[int, Amount], ...]:
    """Returns the parts of the amount that are bound to each NUMA node.

    The entries only give proportions, so that the parts never exceed a row whose size lags behind the config.
    """
    entries = numa_entries(config)
    whole = sum((entry.amount for entry in entries), NOTHING)
    return tuple(
        part
        for entry in entries
        if (nodes := properties.parse_ranges(entry.host_nodes))
        for part in zip(nodes, amount.portion(entry.amount, whole).split(len(nodes)), strict=True)
    )


class _Sum(NamedTuple):
    total: Amount
    bound: Mapping[int, Amount]

    def plus(self, charge: Charge, sign: int) -> "_Sum":
        combine = Amount.__add__ if sign > 0 else Amount.__sub__
        bound = dict(self.bound)
        for node, part in charge.bound:
            bound[node] = combine(bound.get(node, NOTHING), part)
        return _Sum(combine(self.total, charge.amount), bound)


class HostCharges(NamedTuple):
    """The sums of one host's charges, so that reading them costs the same for any number of guests."""

    everything: _Sum
    active: _Sum  # without other people's stopped guests
    machines: int
    pci_mappings: Mapping[str, int]
    pending_disk_bytes: Mapping[str, int]
    each: dict[Charge, int]  # how often it is counted

    def sums(self, count_stopped: bool) -> _Sum:
        return self.everything if count_stopped else self.active

    def plus(self, charge: Charge, sign: int) -> "HostCharges":
        """Returns the sums with one charge added, or taken off if `sign` is -1."""
        return HostCharges(
            self.everything.plus(charge, sign),
            self.active if charge.is_stopped else self.active.plus(charge, sign),
            self.machines + sign * charge.is_machine,
            added(self.pci_mappings, [(mapping, 1) for mapping in charge.pci_mappings], sign),
            added(self.pending_disk_bytes, charge.pending_disk_bytes, sign),
            replaced(self.each, charge, self.each.get(charge, 0) + sign or None),
        )


NO_CHARGES = HostCharges(_Sum(NOTHING, {}), _Sum(NOTHING, {}), 0, {}, {}, {})
