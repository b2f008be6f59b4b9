"""Which sets of a host's NUMA nodes can hold a VM. Such a set is a mask, and its width is how many nodes it has.

Kubernetes lists every mask for each resource and intersects them, which can yield one that is too small. Here CPU and
memory must offer the very same mask. A VM is split evenly, so whether a node can be in a mask depends on the width
alone, and the masks of one width are all the ways to pick from one list of nodes. None has to be listed to find it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from capmox_py.scheduler.amounts import MILLI, Amount, divide_up
from capmox_py.scheduler.guest_numa import MAX_ENTRIES, page_mib
from capmox_py.scheduler.hosts import NumaNodeView
from capmox_py.scheduler.vm_plan import VmPlan

Distances = Mapping[int, Mapping[int, int]]


@dataclass(frozen=True)
class Share:
    """The most that one node takes when a VM is split `width` ways."""

    width: int
    request: Amount
    limit: Amount


@dataclass(frozen=True)
class Offer:
    """Any `width` of these nodes hold the VM, and no fewer do."""

    width: int
    nodes: Sequence[NumaNodeView]


@dataclass(frozen=True)
class Hints:
    offer: Offer | None
    ideal: Share | None  # the narrowest split that the host could take with nothing charged

    @property
    def is_preferred(self) -> bool:
        return self.offer is not None and self.ideal is not None and self.offer.width == self.ideal.width


def shares(vm: VmPlan) -> list[Share]:
    """Returns each way to split the VM, the narrowest first. Each node needs at least one vCPU and one page."""
    unit_mib = page_mib(vm.config)
    units = vm.size.memory_mib // unit_mib
    return [
        Share(
            width,
            Amount(divide_up(vm.charge.memory_mib, width), divide_up(vm.charge.cpu_milli, width)),
            Amount(divide_up(units, width) * unit_mib, divide_up(vm.size.vcpus, width) * MILLI),
        )
        for width in range(1, min(vm.size.vcpus, units, MAX_ENTRIES) + 1)
    ]


def hints(splits: Sequence[Share], nodes: Sequence[NumaNodeView]) -> Hints:
    if len(nodes) > MAX_ENTRIES:
        return Hints(None, None)
    ideal = None
    for share in splits[: len(nodes)]:
        if_empty = [node for node in nodes if _is_large_enough(node, share) and node.budget.covers(share.request)]
        if len(if_empty) < share.width:
            continue
        ideal = ideal or share
        roomy = [node for node in if_empty if node.budget.covers(node.charged + share.request)]
        if len(roomy) >= share.width:
            return Hints(Offer(share.width, roomy), ideal)
    return Hints(None, ideal)


def best_mask(offer: Offer, distances: Distances) -> list[int]:
    """Returns the closest mask, then the least loaded, then the lowest. There are at most 70 to compare."""
    loads = {node.id: _load(node) for node in offer.nodes}

    def rank(mask: tuple[int, ...]) -> tuple[int, Fraction | int, tuple[int, ...]]:
        distance = sum(distances[one][other] for one in mask for other in mask) if distances else 0
        return distance, sum(loads[node] for node in mask), mask[::-1]

    return list(min(combinations(loads, offer.width), key=rank))


def _is_large_enough(node: NumaNodeView, share: Share) -> bool:
    """Returns whether the node could hold that share.

    Overcommit applies to the sum of a node's guests. Each one's own share must fit for real.
    """
    return share.limit.memory_mib <= node.capacity.memory_mib and share.limit.cpu_milli <= node.capacity.cpu_milli


def _load(node: NumaNodeView) -> Fraction:
    memory = Fraction(node.charged.memory_mib, node.capacity.memory_mib)
    return memory + Fraction(node.charged.cpu_milli, node.capacity.cpu_milli)
