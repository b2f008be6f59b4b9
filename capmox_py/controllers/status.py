"""Writes an object's status: only the controller's own fields and conditions, and only when they differ."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import structlog

from capmox_py.controllers.context import Context
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.conditions import find_condition, set_condition
from capmox_py.kube.objects import Object, dig
from capmox_py.kube.patches import merge_patch

log = structlog.get_logger()


class Condition(NamedTuple):
    type: str
    status: bool | str
    reason: str
    message: str = ""


PAUSED = Condition("Paused", True, "Paused")
NOT_PAUSED = Condition("Paused", False, "NotPaused")


def write_status(
    context: Context,
    obj: Object,
    conditions: Sequence[Condition] = (),
    fields: Object | None = None,
    *,
    without: Collection[str] = (),
) -> Object:
    """Returns the object as written. Removes each field that is None, and each condition of `without` that is unset."""
    informer = next(each for each in context.cache if each.resource.kind == obj["kind"])
    old = dig(obj, "status", default={})
    dropped = set(without) - {condition.type for condition in conditions}
    merged = [condition for condition in old.get("conditions", []) if condition["type"] not in dropped]
    for condition in conditions:
        merged = set_condition(merged, *condition, obj["metadata"]["generation"], context.clock.now())
    patch = merge_patch({"status": old}, {"status": old | (fields or {}) | {"conditions": merged or None}})
    # The list of conditions is replaced whole, so it must be built on the current one.
    return informer.patch(obj, patch, precondition=True, subresource="status")


def announce(context: Context, obj: Object, wait: Wait, message: str) -> None:
    """Sends an Event and logs, unless the object's `Ready` had that reason already."""
    if wait.reason and wait.reason != dig(find_condition(obj, "Ready"), "reason"):
        is_trouble = isinstance(wait, Trouble)
        (context.events.warning if is_trouble else context.events.normal)(obj, wait.reason, message)
        (log.warning if is_trouble else log.info)(message, reason=wait.reason)
