"""How long a machine may stay on a host with `NoExecute` taints. The controller keeps the clock."""

from collections.abc import Iterable, Sequence

from capmox_py.api.hints import Toleration
from capmox_py.api.host import Taint
from capmox_py.scheduler.rules.taints import first_match


def toleration_seconds(taints: Iterable[Taint], tolerations: Sequence[Toleration]) -> int | None:
    """None is for ever, and 0 is now. For each taint the first matching toleration counts, and the shortest wins."""
    matches = [first_match(taint, tolerations) for taint in taints if taint.effect == "NoExecute"]
    limits = [match.toleration_seconds if match else 0 for match in matches]
    return min((max(seconds, 0) for seconds in limits if seconds is not None), default=None)
