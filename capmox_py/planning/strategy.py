"""How fast Cluster API may roll a group, read from any version of its spec."""

import re
from dataclasses import dataclass

from capmox_py.kube.objects import dig
from capmox_py.planning.expand import Group
from capmox_py.planning.manifests.documents import shown
from capmox_py.planning.manifests.problems import did_you_mean, nearest
from capmox_py.scheduler.amounts import divide_up
from capmox_py.scheduler.request import DEFAULT_DELETION_ORDER

_PLACES = (("rollout", "strategy"), ("strategy",), ("rolloutStrategy",))
_FIELDS = ("maxSurge", "maxUnavailable")


@dataclass(frozen=True)
class Strategy:
    surge: int
    unavailable: int
    order: str  # in which a MachineSet deletes: Random, Oldest or Newest
    on_delete: bool = False  # nothing happens until someone deletes a machine


def strategy_of(group: Group) -> Strategy:
    """Returns the strategy with Cluster API's defaults, and with percentages turned into machines."""
    spec = dig(group.origin.obj, "spec")
    place = next((path for path in _PLACES if dig(spec, *path)), _PLACES[0])
    stated, where = dig(spec, *place, "rollingUpdate", default={}), ".".join(("spec", *place, "rollingUpdate"))
    if not isinstance(stated, dict):
        raise group.origin.error(f"{where}: must be a mapping, not {shown(stated)}")
    for key in stated.keys() - set(_FIELDS):
        if guess := nearest(key, _FIELDS, cutoff=0.8):
            raise group.origin.error(f"{where}.{key}: unknown field{did_you_mean(guess)}")

    def machines(field: str, default: int) -> int:
        value, replicas = dig(stated, field, default=default), group.replicas or 0
        if type(value) is int and value >= 0:
            return value
        if not (isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}%", value)):
            raise group.origin.error(f"{where}.{field}: must be a whole number or a percentage, not {shown(value)}")
        hundredths = int(value[:-1]) * replicas
        return divide_up(hundredths, 100) if field == "maxSurge" else hundredths // 100

    surge, unavailable = machines("maxSurge", 1), machines("maxUnavailable", 0)
    order = str(dig(spec, "deletion", "order") or stated.get("deletePolicy") or DEFAULT_DELETION_ORDER)
    if group.is_control_plane:
        return Strategy(min(surge, 1), int(not surge), "Oldest")
    if dig(spec, *place, "type") == "OnDelete":
        return Strategy(0, 1, order, on_delete=True)
    return Strategy(surge, unavailable if surge or unavailable else 1, order)
