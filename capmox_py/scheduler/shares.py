"""What machines count against a quota, in base units, and the running sums for each namespace."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce

from capmox_py.api.placement import Size
from capmox_py.datacenter.properties import MIB
from capmox_py.scheduler.amounts import MILLI, added
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.shared_map import SharedMap, replaced

Share = Counter[str]  # by a quota's resource
_Parts = dict[Hashable, Mapping[str, int]]  # by the machine's ID


def share_of(size: Size, disk_bytes: Mapping[str, int], pci_mappings: Iterable[str]) -> dict[str, int]:
    """Returns a VM's full size, whatever its host is charged."""
    sizes = {"memory": size.memory_mib * MIB, "cpu": size.vcpus * MILLI, "storage": sum(disk_bytes.values())}
    return added(sizes, [("machines", 1), *((f"pci/{mapping}", 1) for mapping in pci_mappings)])


@dataclass(frozen=True)
class Shares:
    """A machine and the room that is kept to replace it count once, as the larger of the two."""

    _parts: SharedMap[Hashable, _Parts] = field(default_factory=SharedMap)  # by whom they count as
    _sums: dict[str, dict[str, int]] = field(default_factory=dict)  # by namespace

    def put(self, machine: PlacedMachine, *, present: bool) -> "Shares":
        """Returns a copy in which the machine counts, or no longer does."""
        member, placement = machine.member, machine.placement
        if not member.in_quota:
            return self
        counts_as = member.replaces or member.id
        share = share_of(placement.size, placement.disk_bytes, placement.pci_mappings) if present else None
        old = self._parts.get(counts_as) or {}
        new = replaced(old, member.id, share)
        total = added(added(self._sums.get(member.namespace, {}), _largest(old).items(), -1), _largest(new).items())
        return Shares(self._parts.put(counts_as, new or None), {**self._sums, member.namespace: total})

    def of(self, member_id: Hashable) -> Share:
        return Counter(_largest(self._parts.get(member_id) or {}))

    def total(self, is_meant: Callable[[str], bool]) -> Share:
        """Returns the sum over these namespaces."""
        return sum((Counter(sums) for namespace, sums in self._sums.items() if is_meant(namespace)), Counter())


def _largest(parts: _Parts) -> Mapping[str, int]:
    return reduce(lambda one, other: Counter(one) | Counter(other), parts.values()) if parts else {}
