"""Keeps `status.nodeLocations`, CAPMOX's list of each machine's host. The controller never reads it."""

from capmox_py.api import names
from capmox_py.controllers.cache import cluster_key, locations_digest
from capmox_py.controllers.context import Context
from capmox_py.kube.objects import Key, Object, annotations_of, dig, finalizers_of, key_of, labels_of


def reconcile_locations(context: Context, key: Key) -> None:
    cache = context.cache
    obj = cache.proxmox_clusters.get(key)
    if not obj or not context.is_selected(obj) or names.CLUSTER_FINALIZER not in finalizers_of(obj):
        return
    if context.is_paused(obj) or names.MANAGED_BY_ANNOTATION in annotations_of(obj):
        return
    locations: dict[str, list[Object]] = {}
    for machine in cache.proxmox_machines_of(cluster_key(obj)):
        if host := dig(machine, "status", "proxmoxNode"):
            role = "controlPlane" if names.CONTROL_PLANE_LABEL in labels_of(machine) else "workers"
            locations.setdefault(role, []).append({"machine": {"name": key_of(machine).name}, "node": host})
    if locations_digest(locations) != dig(obj, "status", "nodeLocations"):
        whole = {"controlPlane": None, "workers": None} | locations if locations else None
        patch = {"status": {"nodeLocations": whole}}
        cache.proxmox_clusters.patch(obj, patch, precondition=True, subresource="status")
