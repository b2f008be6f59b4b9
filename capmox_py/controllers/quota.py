"""Gives each ProxmoxQuota its status, and tells a ProxmoxCluster which of its values a quota has capped."""

from collections import defaultdict
from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.quota import ProxmoxQuota, as_quantity
from capmox_py.api.validation import describe
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.context import Context
from capmox_py.controllers.status import Condition, write_status
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.placement.quotas import CAPPED_BY_QUOTA, Quotas
from capmox_py.scheduler.shares import Share

_ALWAYS_SHOWN = ("memory", "cpu", "machines", "storage")


class QuotaReconciler:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._told: dict[Key, dict[Key, str | None]] = {}  # by quota and ProxmoxCluster: what is capped

    def __call__(self, key: Key) -> None:
        obj, quotas = self._context.cache.quotas.get(key), self._context.fleet.quotas
        quota = next((each for each in quotas.all if each.metadata.name == key.name), None)
        if obj is None or quota is None:
            self._told.pop(key, None)
            return
        used = self._context.fleet.used(quotas, quota)
        figures = {name: as_quantity(name, used[name]) for name in (*_ALWAYS_SHOWN, *quota.spec.limits, *used)}
        write_status(self._context, obj, [_readiness(obj, quotas, quota, used)], {"used": figures})
        self._tell_of_caps(key, quotas, quota)

    def _tell_of_caps(self, key: Key, quotas: Quotas, quota: ProxmoxQuota) -> None:
        context, before, told = self._context, self._told.get(key, {}), {}
        priorities = self._priorities() if quota.spec.max_priority is not None else {}
        for name in context.cache.proxmox_clusters.keys():  # noqa: SIM118
            obj = context.cache.proxmox_clusters.get(name) if quotas.of(name.namespace) is quota else None
            if obj and context.is_selected(obj):
                with suppress(ValidationError):  # the cluster's own condition tells of that
                    spec = ProxmoxClusterSpec.model_validate(obj["spec"])
                    asked = priorities.get(cluster_key(obj) or key_of(obj), ())
                    told[name] = capped = quotas.capped_values(name.namespace, spec, asked)
                    if capped and capped != before.get(name):
                        context.events.warning(obj, CAPPED_BY_QUOTA, capped)
        self._told[key] = told

    def _priorities(self) -> dict[Key, set[int]]:
        """Returns the priorities that each Cluster's machines ask for."""
        found = defaultdict(set)
        for datacenter in self._context.fleet.datacenters():
            for machine in datacenter.machines():
                found[Key(machine.member.namespace, machine.member.cluster)].add(machine.member.priority)
        return found


def _readiness(obj: Object, quotas: Quotas, quota: ProxmoxQuota, used: Share) -> Condition:
    try:
        ProxmoxQuota.model_validate({"spec": dig(obj, "spec")})
    except ValidationError as error:
        message = f"{'; '.join(describe(error))}. Until that is fixed, its namespaces get no new machines"
        return Condition("Ready", False, "InvalidConfiguration", message)
    if overlap := quotas.overlap(quota):
        return Condition("Ready", False, "Superseded", overlap)
    over = ", ".join(name for name, limit in sorted(quota.spec.limits.items()) if used[name] > limit)
    message = f"it is exceeded in {over}. It removes no machine, but new ones wait" if over else ""
    return Condition("Ready", True, "Enforced", message)
