"""Taints and tolerations, as in Kubernetes. A toleration permits a host and never draws a machine to it."""

from collections.abc import Sequence

from capmox_py.api.hints import Toleration
from capmox_py.api.host import Taint
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import MAX_SCORE, Rule


def first_match(taint: Taint, tolerations: Sequence[Toleration]) -> Toleration | None:
    return next((toleration for toleration in tolerations if _tolerates(toleration, taint)), None)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in (None, "", taint.effect)
        and toleration.key in (None, "", taint.key)
        and (toleration.operator == "Exists" or (toleration.value or "") == (taint.value or ""))
    )


class Taints(Rule):
    name = "taints"
    weight = 3

    def filter(self, host: HostView) -> Refusal | None:
        barring = [_text(taint) for taint in self._untolerated(host) if taint.effect != "PreferNoSchedule"]
        return self.refuse(f"needs a toleration for {', '.join(barring)}", len(barring)) if barring else None

    def score(self, hosts: list[HostView]) -> list[int]:
        counts = [len(self._untolerated(host)) for host in hosts]  # on a feasible host, all are PreferNoSchedule
        highest = max(counts) or 1
        return [MAX_SCORE - MAX_SCORE * count // highest for count in counts]

    def _untolerated(self, host: HostView) -> list[Taint]:
        return [taint for taint in host.taints if not first_match(taint, self.request.tolerations)]


def _text(taint: Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else f"{taint.key}:{taint.effect}"
