"""What one guest or machine costs its host, and a host's running sum of those costs."""

from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Self

from capmox_py.api.placement import Placement
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.amounts import MILLI, NOTHING, Amount
from capmox_py.scheduler.guest_numa import numa_entries
from capmox_py.scheduler.request import Key

Payer = int | Key  # a guest's VMID, or the key of one of our machines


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


def machine_charge(name: str, vmid: int | None, placement: Placement, arrived: bool, excess: Amount) -> Charge:
    amount = Amount(placement.size.memory_request_mib, placement.size.cpu_request_milli) + excess
    nodes = placement.numa.nodes if placement.numa else []
    return Charge(
        name,
        vmid,
        amount,
        is_machine=True,
        bound=tuple(zip(nodes, amount.split(len(nodes)), strict=True)) if nodes else (),
        pci_mappings=tuple(placement.pci_mappings),
        pending_disk_bytes=() if arrived else tuple(placement.disk_bytes.items()),
    )


def guest_charge(guest: Guest, config: VmConfig | None) -> Charge | None:
    """Templates are free. Only a guest that is known to be stopped counts as such: a paused one keeps its memory.

    For its first seconds a guest's row has neither size nor template flag. Its config stands in if it has been read.
    Otherwise it costs nothing yet, since any guess would turn machines away for a figure that nobody configured.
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
    """The entries only give proportions, so that the parts never exceed a row whose size lags behind the config."""
    entries = numa_entries(config)
    whole = sum((entry.amount for entry in entries), NOTHING)
    return tuple(
        part
        for entry in entries
        if (nodes := properties.parse_ranges(entry.host_nodes))
        for part in zip(nodes, amount.portion(entry.amount, whole).split(len(nodes)), strict=True)
    )


@dataclass
class _Sum:
    total: Amount = NOTHING
    bound: dict[int, Amount] = field(default_factory=dict)


@dataclass
class Tally:
    """One host's charges. The sums are kept as charges come and go, so reading them costs the same for any number."""

    charges: dict[Payer, Charge] = field(default_factory=dict)
    machines: int = 0
    pci_mappings: Counter[str] = field(default_factory=Counter)
    pending_disk_bytes: Counter[str] = field(default_factory=Counter)
    _active: _Sum = field(default_factory=_Sum)
    _stopped: _Sum = field(default_factory=_Sum)

    def total(self, count_stopped: bool) -> Amount:
        return self._active.total + self._stopped.total if count_stopped else self._active.total

    def bound(self, count_stopped: bool) -> Mapping[int, Amount]:
        active, stopped = self._active.bound, self._stopped.bound
        if not (count_stopped and stopped):
            return active
        return {node: active.get(node, NOTHING) + stopped.get(node, NOTHING) for node in active | stopped}

    def add(self, payer: Payer, charge: Charge) -> None:
        self.charges[payer] = charge
        self._count(charge, 1)

    def discard(self, payer: Payer) -> None:
        if charge := self.charges.pop(payer, None):
            self._count(charge, -1)

    def without(self, payer: Payer) -> Self:
        copy = deepcopy(self, {id(self.charges): dict(self.charges)})  # the charges themselves are immutable
        copy.discard(payer)
        return copy

    def _count(self, charge: Charge, sign: int) -> None:
        combine = Amount.__add__ if sign > 0 else Amount.__sub__
        sums = self._stopped if charge.is_stopped else self._active
        sums.total = combine(sums.total, charge.amount)
        for node, part in charge.bound:
            sums.bound[node] = combine(sums.bound.get(node, NOTHING), part)
        for mapping in charge.pci_mappings:
            self.pci_mappings[mapping] += sign
        for storage, size_bytes in charge.pending_disk_bytes:
            self.pending_disk_bytes[storage] += sign * size_bytes
        self.machines += sign * charge.is_machine
