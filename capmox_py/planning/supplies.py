"""The VMIDs and addresses that further machines of a group would need. They are no room, and are easily widened."""

import math
from collections.abc import Iterator, Mapping

from capmox_py.findings import addresses
from capmox_py.placement.vmids import span_of
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import Forecast
from capmox_py.planning.messages import counted
from capmox_py.planning.state import DatacenterState

_PLENTY = 100_000


def shortages(forecast: Forecast, group: Group, more: Mapping[str | None, int] | None) -> Iterator[str]:
    """Yields what would run out before these further machines, by failure domain, are made. None is any number."""
    if (limits := group.spec.vm_id_range) and (spare := spare_vmids(forecast.state, group)) < (
        math.inf if more is None else sum(more.values())
    ):
        yield f"vmIDRange {limits.start} to {limits.end} has VMIDs for only {counted(int(spare), 'more machine')}"
    successors = ((each, forecast.successor_of(each)) for each in forecast.residents_beside(group))
    demands = [addresses.Demand(like.spec.network, each.failure_domain, 1) for each, like in successors if like]
    further = {group.failure_domain: _PLENTY} if more is None else more
    demands += [addresses.Demand(group.spec.network, domain, count) for domain, count in further.items()]
    for pool, usable, wanted in addresses.exhausted(addresses.Cluster("", group.cluster), demands):
        total = "" if more is None else f" of the {wanted} that its cluster would have"
        yield f"{pool} has addresses for only {counted(usable, 'machine')}{total}"


def spare_vmids(state: DatacenterState, group: Group) -> float:
    span = span_of(group.spec.vm_id_range)
    if len(span) > _PLENTY:
        return math.inf
    return sum(bool(state.placer.vmids.unused(None, [vmid], state.placer.snapshot.inventory.listing)) for vmid in span)
