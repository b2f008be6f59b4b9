"""Which toleration a taint meets, and how long a machine may stay under `NoExecute` taints."""

from collections.abc import Iterable, Sequence

from capmox_py.api.hints import Toleration
from capmox_py.api.host import Taint


def toleration_seconds(taints: Iterable[Taint], tolerations: Sequence[Toleration]) -> int | None:
    """Returns how long the machine may stay; None is for ever. Each taint's first matching toleration counts."""
    matches = [first_match(taint, tolerations) for taint in taints if taint.effect == "NoExecute"]
    limits = [match.toleration_seconds if match else 0 for match in matches]
    return min((max(seconds, 0) for seconds in limits if seconds is not None), default=None)


def first_match(taint: Taint, tolerations: Sequence[Toleration]) -> Toleration | None:
    return next((toleration for toleration in tolerations if _tolerates(toleration, taint)), None)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in (None, "", taint.effect)
        and toleration.key in (None, "", taint.key)
        and (toleration.operator == "Exists" or (toleration.value or "") == (taint.value or ""))
    )


def taint_text(taint: Taint) -> str:
    """Returns the taint as kubectl writes it."""
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else f"{taint.key}:{taint.effect}"
