"""Which ProxmoxQuota applies to a namespace, and what it makes of a machine's request."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.api.quota import EVERY_OTHER_NAMESPACE, ProxmoxQuota, ProxmoxQuotaSpec
from capmox_py.kube.objects import Object, dig
from capmox_py.scheduler.hosts import DEFAULT_CPU_ADJUSTMENT, DEFAULT_MEMORY_ADJUSTMENT, capped
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.shares import Share, Shares

CAPPED_BY_QUOTA = "CappedByQuota"
_REQUEST_PERCENTS = ("memory_request_to_limit_percent", "cpu_request_to_limit_percent")


class Quotas:
    """It never changes. Of two quotas that name one namespace the older applies. One that is not applied yet is new."""

    def __init__(self, quotas: Iterable[ProxmoxQuota] = ()) -> None:
        self.all = sorted(quotas, key=lambda each: (each.metadata.creation_timestamp or "new", each.metadata.name))
        self._by_namespace = {namespace: each for each in reversed(self.all) for namespace in each.spec.namespaces}

    def of(self, namespace: str) -> ProxmoxQuota | None:
        return self._by_namespace.get(namespace) or self._by_namespace.get(EVERY_OTHER_NAMESPACE)

    def used(self, quota: ProxmoxQuota, datacenters: Iterable[Shares]) -> Share:
        return sum((shares.total(lambda namespace: self.of(namespace) is quota) for shares in datacenters), Share())

    def overlap(self, quota: ProxmoxQuota) -> str | None:
        """Says which of the quota's namespaces are an older quota's."""
        others = ((namespace, self._by_namespace[namespace]) for namespace in quota.spec.namespaces)
        taken = [
            f"{namespace} has the older {other.metadata.name}" for namespace, other in others if other is not quota
        ]
        return f"only one ProxmoxQuota applies to a namespace: {', '.join(taken)}" if taken else None

    def standing(self, member: Member) -> Member:
        """Returns the machine with the priority that it really has, and whether it really is preemptible."""
        if (quota := self.of(member.namespace)) is None:
            return member
        priority = member.priority if quota.spec.max_priority is None else min(member.priority, quota.spec.max_priority)
        preemptible = member.preemptible or (quota.spec.preemptible and not member.is_control_plane)
        is_same = (priority, preemptible) == (member.priority, member.preemptible)
        return member if is_same else replace(member, priority=priority, preemptible=preemptible)

    def makes_preemptible(self, namespace: str) -> bool:
        return (quota := self.of(namespace)) is not None and quota.spec.preemptible

    def max_adjustments(self, namespace: str) -> tuple[int | None, int | None]:
        quota = self.of(namespace)
        return (quota.spec.max_memory_adjustment, quota.spec.max_cpu_adjustment) if quota else (None, None)

    def cap(self, request: Request) -> Request:
        """Returns the request within what its quota lets it ask for."""
        if (quota := self.of(request.member.namespace)) is None:
            return request
        cluster = request.cluster
        if cluster.resource_override and (raised := _raised_percents(cluster, quota.spec)):
            override = cluster.resource_override.model_copy(update=raised)
            cluster = cluster.model_copy(update={"resource_override": override})
        caps = self.max_adjustments(request.member.namespace)
        return replace(request, member=self.standing(request.member), cluster=cluster, max_adjustments=caps)

    def capped_values(self, namespace: str, cluster: ProxmoxClusterSpec, priorities: Iterable[int] = ()) -> str | None:
        """Says which of a cluster's values its quota changes. `priorities` are those that its machines ask for."""
        quota = self.of(namespace)
        if quota and (changes := list(_changes(cluster, priorities, quota.spec))):
            return f"the ProxmoxQuota {quota.metadata.name} changes {', '.join(changes)}"
        return None


def quota_from(obj: Object) -> ProxmoxQuota:
    """Reads a ProxmoxQuota. One that is invalid allows no new machine: ignoring it would lift its limits."""
    with suppress(ValidationError):
        return ProxmoxQuota.model_validate(obj | {"status": None})
    spec = ProxmoxQuotaSpec.model_construct(namespaces=dig(obj, "spec", "namespaces", default=[]), hard={"machines": 0})
    return ProxmoxQuota.model_validate({"metadata": obj["metadata"], "spec": spec})


def _raised_percents(cluster: ProxmoxClusterSpec, quota: ProxmoxQuotaSpec) -> dict[str, int]:
    """Returns the percentages that the quota raises. 0 requests the full size, so it is never raised."""
    least = quota.min_request_percent or 0
    return {name: least for name in _REQUEST_PERCENTS if 0 < getattr(cluster.resource_override, name, 0) < least}


def _changes(cluster: ProxmoxClusterSpec, priorities: Iterable[int], quota: ProxmoxQuotaSpec) -> Iterator[str]:
    hints = cluster.scheduler_hints or ClusterSchedulerHints()
    for field, stated, default, cap in (
        ("memoryAdjustment", hints.memory_adjustment, DEFAULT_MEMORY_ADJUSTMENT, quota.max_memory_adjustment),
        ("cpuAdjustment", hints.cpu_adjustment, DEFAULT_CPU_ADJUSTMENT, quota.max_cpu_adjustment),
    ):
        if capped(asked := default if stated is None else stated, cap) != asked:
            yield f"{field} from {asked} to {cap}"
    for name, percent in _raised_percents(cluster, quota).items():
        override = cluster.resource_override
        assert override
        yield f"{type(override).model_fields[name].alias} from {getattr(override, name)} to {percent}"
    highest = max([hints.priority or 0, *priorities])
    if quota.max_priority is not None and highest > quota.max_priority:
        yield f"priority from {highest} to {quota.max_priority}"
