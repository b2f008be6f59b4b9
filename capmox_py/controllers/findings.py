"""Tells a ProxmoxCluster's findings, as Events. It asks nothing of Proxmox, and runs only when an object changes."""

import json
from contextlib import suppress
from functools import lru_cache, partial

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.controllers.context import Context
from capmox_py.findings.addresses import Cluster, with_named_pools
from capmox_py.findings.cluster import cluster_findings, demands_of
from capmox_py.kube import capi
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of


def reconcile_findings(context: Context, key: Key) -> None:
    cache = context.cache
    obj = cache.proxmox_clusters.get(key)
    if not obj or is_deleting(obj) or not context.is_selected(obj):
        return
    specs = {key_of(each): each.get("spec") for each in cache.proxmox_clusters.list()}
    clusters = {name: _parse(name, json.dumps(spec)) for name, spec in specs.items()}
    if (cluster := clusters.get(key)) is None:
        return  # it is invalid, and its condition says so
    snapshot = session.snapshot() if (session := context.usable_session(key)) else None
    machines = {
        key_of(each): (dig(each, "spec", "network"), dig(each, "status", "failureDomain"))
        for each in cache.proxmox_machines_of(cache.cluster_served_by(obj))
        if not is_deleting(each)
    }
    demands = demands_of(machines.values())
    placed = list(filter(None, map(snapshot.machine, machines))) if snapshot else []
    cluster = with_named_pools(cluster, demands, partial(_find_pool, context, key.namespace))
    for warning in cluster_findings(cluster, list(filter(None, clusters.values())), demands, placed, snapshot):
        context.events.warning(obj, warning.reason, warning.message)


def _find_pool(context: Context, namespace: str, kind: str, name: str) -> Object | None:
    if kind == capi.IN_CLUSTER_IP_POOL.kind:
        return context.cache.pools.get(Key(namespace, name))
    with suppress(Forbidden):
        return context.kube.find(capi.GLOBAL_IN_CLUSTER_IP_POOL, Key("", name))
    return None


@lru_cache(maxsize=1024)  # each cluster is held against all others
def _parse(key: Key, spec: str) -> Cluster | None:
    with suppress(ValidationError):
        return Cluster(str(key), ProxmoxClusterSpec.model_validate(json.loads(spec)))
    return None
