"""Taints and tolerations, as in Kubernetes. A toleration permits a host and never draws a machine to it."""

from collections.abc import Sequence

from capmox_py.api.hints import Toleration
from capmox_py.api.host import Taint
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import MAX_SCORE, Rule, for_each
from capmox_py.scheduler.tolerations import first_match, taint_text, toleration_seconds


def _untolerated(host: HostView, tolerations: Sequence[Toleration]) -> list[Taint]:
    return [taint for taint in host.taints if not first_match(taint, tolerations)]


class Taints(Rule):
    name = "taints"
    cured_by = Cure.NOTHING_ELSE
    needs_vm = sees_charges = False
    weight = 3

    def filter(self, host: HostView) -> Refusal | None:
        untolerated = _untolerated(host, self.request.tolerations)
        taints = [taint_text(taint) for taint in untolerated if taint.effect != "PreferNoSchedule"]
        if self.cycle.move and not taints and toleration_seconds(host.taints, self.request.tolerations) is not None:
            return self.refuse("would evict the machine in turn, for its NoExecute taint")
        return self.refuse(f"needs a toleration for {', '.join(taints)}", len(taints)) if taints else None

    def measure(self, host: HostView) -> int:
        return len(_untolerated(host, self.request.tolerations))  # on a feasible host, all are PreferNoSchedule

    def score(self, measures: Sequence[int]) -> list[int]:
        highest = max(measures) or 1
        return for_each(measures, lambda count: MAX_SCORE - MAX_SCORE * count // highest)
