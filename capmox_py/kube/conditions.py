"""The standard conditions of `status.conditions`."""

from collections.abc import Sequence
from datetime import datetime

from capmox_py.kube.objects import Object, dig, timestamp

# The API allows 32,768. Core copies our message into its own conditions, beside those of other machines.
MAX_MESSAGE_BYTES = 8192


def set_condition(
    conditions: Sequence[Object],
    type: str,
    status: bool | str,
    reason: str,
    message: str,
    generation: int,
    now: datetime,
) -> list[Object]:
    """Returns a new list with that condition set. If nothing has changed, it equals the old list."""
    old = _of_type(conditions, type) or {}
    since = old.get("lastTransitionTime") if old.get("status") == str(status) else None
    new = {
        "type": type,
        "status": str(status),
        "reason": reason,
        "message": shorten(message, MAX_MESSAGE_BYTES),
        "observedGeneration": generation,
        "lastTransitionTime": since or timestamp(now),
    }
    return [new if condition is old else condition for condition in conditions] if old else [*conditions, new]


def find_condition(obj: Object, type: str) -> Object | None:
    return _of_type(dig(obj, "status", "conditions", default=[]), type)


def shorten(message: str, max_bytes: int) -> str:
    encoded = message.encode()
    return message if len(encoded) <= max_bytes else encoded[: max_bytes - 3].decode(errors="ignore") + "..."


def _of_type(conditions: Sequence[Object], type: str) -> Object | None:
    return next((condition for condition in conditions if condition.get("type") == type), None)
