"""Plays core's MachineHealthCheck controller. There are no Nodes, so it judges by what the Machines themselves say."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.edits import add_labels, add_owner, editing, report
from capmox_py.lab.core.reconciler import Reconciler
from capmox_py.lab.core.rollout import share_of

NODE_STARTUP_SECONDS = 600  # core's default
GATHER_SECONDS = 0.05  # a pass reads all of the cluster's Machines


@dataclass(frozen=True, order=True)
class Failure:
    """The time from which a Machine is unhealthy, unless something changes first."""

    due: datetime
    reason: str


class HealthChecks(Reconciler):
    def __init__(self, caches: Caches) -> None:
        super().__init__(caches, caches.health_checks)
        caches.machines.on_change(lambda machine: self._wake_soon(contract.cluster_key_of(machine)))
        caches.clusters.on_change(lambda cluster: self._wake_soon(key_of(cluster)))

    def _wake_soon(self, cluster: Key | None) -> None:
        for key in self._own.keys_by_index("cluster", cluster):
            self.controller.queue.add_after(key, GATHER_SECONDS)

    def _reconcile(self, check: Object, cluster: Object | None) -> Outcome:
        if cluster is None:
            return None
        with editing(self._caches, check):
            add_labels(check, {contract.CLUSTER_NAME: key_of(cluster).name})
            add_owner(check, cluster, controller=False)
        now, targets = datetime.now(UTC), self._targets(check, cluster)
        failures = [first_failure(check["spec"], cluster, machine) for machine in targets]
        healthy = sum(
            contract.has_node(machine) and not is_deleting(machine) and failure is None
            for machine, failure in zip(targets, failures, strict=True)
        )
        # With a template, core asks another controller to remediate, and the lab has none.
        is_external = dig(check, "spec", "remediation", "templateRef") or dig(check, "spec", "remediationTemplate")
        remediates = not is_external and allows_remediation(check["spec"], len(targets) - healthy, len(targets))
        for machine, failure in zip(targets, failures, strict=True):
            if is_deleting(machine):
                continue
            if failure and failure.due <= now:
                self._mark_unhealthy(machine, failure.reason, remediates=remediates)
            elif failure is None and contract.has_node(machine) and not self._fails_another(check, cluster, machine):
                self._mark_healthy(machine)
        waits = [(failure.due - now).total_seconds() for failure in failures if failure and failure.due > now]
        return Again(min(waits)) if waits else None

    def _targets(self, check: Object, cluster: Object) -> list[Object]:
        return [each for each in self._caches.machines.by_index("cluster", key_of(cluster)) if _covers(check, each)]

    def _fails_another(self, check: Object, cluster: Object, machine: Object) -> bool:
        """Returns whether another check has marked the Machine as unhealthy."""
        if not contract.has_condition(machine, "HealthCheckSucceeded", "False"):
            return False
        checks = self._caches.health_checks.by_index("cluster", key_of(cluster))
        others = (each for each in checks if key_of(each) != key_of(check) and _covers(each, machine))
        return any(first_failure(each["spec"], cluster, machine) for each in others)

    def _mark_unhealthy(self, machine: Object, reason: str, *, remediates: bool) -> None:
        with editing(self._caches, machine):
            report(machine, "HealthCheckSucceeded", False, reason)
            if remediates:
                report(machine, "OwnerRemediated", False, "WaitingForRemediation")

    def _mark_healthy(self, machine: Object) -> None:
        if not contract.has_condition(machine, "HealthCheckSucceeded", "True"):
            with editing(self._caches, machine):
                report(machine, "HealthCheckSucceeded", True, "Succeeded")
                conditions = machine["status"]["conditions"]
                machine["status"]["conditions"] = [each for each in conditions if each["type"] != "OwnerRemediated"]


def first_failure(check: Object, cluster: Object, machine: Object) -> Failure | None:
    """Returns the earliest of the failures that a Machine has or is heading for, under a check's spec."""
    if contract.REMEDIATE in annotations_of(machine):
        return Failure(contract.created_at(machine), "HasRemediateAnnotation")
    can_join = contract.is_control_plane(machine) or contract.has_condition(cluster, "ControlPlaneInitialized", "True")
    if not (can_join and contract.has_condition(cluster, "InfrastructureReady", "True")):
        return None
    failures = [
        Failure(since + timedelta(seconds=rule.get("timeoutSeconds", 0)), "UnhealthyMachine")
        for rule in dig(check, "checks", "unhealthyMachineConditions", default=[])
        if (since := _since(machine, rule["type"], rule["status"]))
    ]
    if (seconds := _startup_seconds(check)) and not contract.has_node(machine):
        milestones = [(cluster, "ControlPlaneInitialized"), (cluster, "InfrastructureReady")]
        starts = [_since(obj, type, "True") for obj, type in [*milestones, (machine, "InfrastructureReady")]]
        start = max([contract.created_at(machine), *filter(None, starts)])
        failures.append(Failure(start + timedelta(seconds=seconds), "NodeStartupTimeout"))
    return min(failures, default=None)


def allows_remediation(check: Object, unhealthy: int, total: int) -> bool:
    """Returns whether a check's threshold lets it act. A Machine that is deleting or has no node is unhealthy."""
    trigger = dig(check, "remediation", "triggerIf", default={})
    if bounds := trigger.get("unhealthyInRange") or check.get("unhealthyRange"):
        lowest, highest = map(int, bounds.strip("[]").split("-"))
        return lowest <= unhealthy <= highest
    return unhealthy <= share_of(trigger.get("unhealthyLessThanOrEqualTo", check.get("maxUnhealthy", "100%")), total)


def _startup_seconds(check: Object) -> float:
    if duration := check.get("nodeStartupTimeout"):  # v1beta1 writes it as Go does: 1h30m
        parts = re.findall(r"([\d.]+)([hms])", str(duration))
        return sum(float(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in parts)
    return float(dig(check, "checks", "nodeStartupTimeoutSeconds", default=NODE_STARTUP_SECONDS))


def _covers(check: Object, machine: Object) -> bool:
    is_exempt = annotations_of(machine).keys() & {contract.PAUSED, contract.SKIP_REMEDIATION}
    return not is_exempt and contract.selects(dig(check, "spec", "selector"), machine)


def _since(obj: Object, type: str, status: str) -> datetime | None:
    condition = find_condition(obj, type)
    if condition is None or condition["status"] != status:
        return None
    return datetime.fromisoformat(condition["lastTransitionTime"])
