"""Writes an object's status: only our own fields and conditions, and only when they differ."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from capmox_py.clock import Clock
from capmox_py.kube.conditions import set_condition
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Object, dig
from capmox_py.kube.patches import merge_patch


class Condition(NamedTuple):
    type: str
    status: bool | str
    reason: str
    message: str = ""


PAUSED = Condition("Paused", True, "Paused")
NOT_PAUSED = Condition("Paused", False, "NotPaused")


def write_status(
    clock: Clock,
    informer: Informer,
    obj: Object,
    conditions: Sequence[Condition] = (),
    fields: Object | None = None,
    *,
    without: Collection[str] = (),
) -> Object:
    """A field that is None is removed, and so are the conditions named in `without`."""
    old = dig(obj, "status", default={})
    merged = [condition for condition in old.get("conditions", []) if condition["type"] not in without]
    for condition in conditions:
        merged = set_condition(merged, *condition, obj["metadata"]["generation"], clock.now())
    patch = merge_patch({"status": old}, {"status": old | (fields or {}) | {"conditions": merged or None}})
    # The list of conditions is replaced whole, so it must be built on the current one.
    return informer.patch(obj, patch, precondition=True, subresource="status")


def quantity(milli: int) -> str:
    """CPU, as Kubernetes writes it."""
    return f"{milli}m" if milli % 1000 else str(milli // 1000)
