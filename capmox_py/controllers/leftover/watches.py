"""The changes in Kubernetes that concern a leftover, and those of a leftover that concern others."""

from capmox_py.controllers.cache import Cache
from capmox_py.kube.capi import is_paused
from capmox_py.kube.objects import Object, finalizers_of, is_deleting, key_of, labels_of, owners_of
from capmox_py.kube.queue import WorkQueue
from capmox_py.placement.fleet import Fleet


def watch_leftovers(cache: Cache, fleet: Fleet, leftovers: WorkQueue, clusters: WorkQueue) -> None:
    def leftover_changed(old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        fleet.track_leftover(key_of(obj), new)
        if not old or not new or _inputs(old) != _inputs(new):
            leftovers.add(key_of(obj))
        if not (old and new) and (cluster := cache.proxmox_cluster_of(obj)) and is_deleting(cluster):
            clusters.add(key_of(cluster))

    def wake(index: str, obj: Object | None) -> None:
        for key in cache.leftovers.keys_by_index(index, key_of(obj)) if obj else ():
            leftovers.add(key)

    def claim_changed(old: Object | None, new: Object | None) -> None:
        if new and (not old or owners_of(old) != owners_of(new)):
            wake("claim", new)

    cache.leftovers.subscribe(leftover_changed)
    cache.proxmox_machines.subscribe(lambda old, new: wake("machine", new or old))
    cache.claims.subscribe(claim_changed)


def _inputs(obj: Object) -> object:
    return obj.get("spec"), labels_of(obj), is_paused(obj, None), owners_of(obj), finalizers_of(obj), is_deleting(obj)
