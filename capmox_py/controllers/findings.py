"""Tells a ProxmoxCluster's findings, as Events. It asks nothing of Proxmox, and runs only when an object changes."""

from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.controllers.context import Context
from capmox_py.findings.addresses import Cluster
from capmox_py.findings.cluster import cluster_findings, demands_of
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of


class FindingsReconciler:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._parsed: dict[Key, tuple[object, Cluster | None]] = {}  # each with the spec that it was parsed from

    def __call__(self, key: Key) -> None:
        cache = self._context.cache
        obj = cache.proxmox_clusters.get(key)
        if not obj or is_deleting(obj) or not self._context.is_selected(obj):
            return
        clusters, session = self._clusters(), self._context.usable_session(key)
        snapshot = session.snapshot() if session else None
        if key not in clusters:
            return  # it is invalid, and its condition says so
        machines = {
            key_of(each): (dig(each, "spec", "network"), dig(each, "status", "failureDomain"))
            for each in cache.proxmox_machines_of(cache.cluster_served_by(obj))
            if not is_deleting(each)
        }
        demands = demands_of(machines.values())
        placed = list(filter(None, map(snapshot.machine, machines))) if snapshot else []
        for warning in cluster_findings(clusters[key], clusters.values(), demands, placed, snapshot):
            self._context.events.warning(obj, warning.reason, warning.message)

    def _clusters(self) -> dict[Key, Cluster]:
        """Returns every valid cluster. Each is held against all others, so it is parsed only when its spec changes."""
        self._parsed = {key_of(obj): self._parse(obj) for obj in self._context.cache.proxmox_clusters.list()}
        return {key: cluster for key, (_, cluster) in self._parsed.items() if cluster}

    def _parse(self, obj: Object) -> tuple[object, Cluster | None]:
        spec = obj.get("spec")
        if (known := self._parsed.get(key_of(obj))) and known[0] == spec:
            return known
        with suppress(ValidationError):
            return spec, Cluster(str(key_of(obj)), ProxmoxClusterSpec.model_validate(spec))
        return spec, None
