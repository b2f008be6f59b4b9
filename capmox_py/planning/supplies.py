"""The VMIDs and addresses that further machines of a group would need. They are no room, and are easily widened."""

import math
from collections.abc import Iterator

from capmox_py.placement.vmids import span_of
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import Forecast
from capmox_py.planning.messages import counted
from capmox_py.planning.state import DatacenterState

_PLENTY = 100_000


def shortages(forecast: Forecast, group: Group, more: int | None) -> Iterator[str]:
    """Yields what would run out before that many more machines are made. None is any number."""
    wanted = _PLENTY if more is None else more
    if (limits := group.spec.vm_id_range) and (spare := spare_vmids(forecast.state, group)) < wanted:
        yield f"vmIDRange {limits.start} to {limits.end} has VMIDs for only {counted(int(spare), 'more machine')}"


def spare_vmids(state: DatacenterState, group: Group) -> float:
    span = span_of(group.spec.vm_id_range)
    if len(span) > _PLENTY:
        return math.inf
    return sum(bool(state.placer.vmids.unused(None, [vmid], state.placer.snapshot.inventory.listing)) for vmid in span)
