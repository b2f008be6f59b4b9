"""The changes in Kubernetes that concern a leftover, and those of a leftover that concern others."""

from dataclasses import dataclass

from capmox_py.api import names
from capmox_py.controllers.cache import Cache
from capmox_py.kube.objects import Object, annotations_of, finalizers_of, is_deleting, key_of, labels_of, owners_of
from capmox_py.kube.queue import WorkQueue
from capmox_py.placement.fleet import Fleet

_PAUSES = (names.PAUSED_ANNOTATION, names.DELETE_FOR_MOVE_ANNOTATION)


@dataclass(frozen=True)
class LeftoverWatches:
    cache: Cache
    fleet: Fleet
    leftovers: WorkQueue
    clusters: WorkQueue

    def subscribe(self) -> None:
        self.cache.leftovers.subscribe(self._leftover_changed)
        self.cache.proxmox_machines.subscribe(self._machine_changed)
        self.cache.claims.subscribe(self._claim_changed)

    def _leftover_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        self.fleet.track_leftover(key_of(obj), new)
        if not old or not new or _inputs(old) != _inputs(new):
            self.leftovers.add(key_of(obj))
        if not (old and new) and (cluster := self.cache.proxmox_cluster_of(obj)) and is_deleting(cluster):
            self.clusters.add(key_of(cluster))

    def _machine_changed(self, old: Object | None, new: Object | None) -> None:
        for key in self.cache.leftovers.keys_by_index("machine", key_of(new or old or {})):
            self.leftovers.add(key)

    def _claim_changed(self, old: Object | None, new: Object | None) -> None:
        if new and (not old or owners_of(old) != owners_of(new)):
            for key in self.cache.leftovers.keys_by_index("claim", key_of(new)):
                self.leftovers.add(key)


def _inputs(obj: Object) -> object:
    pauses = annotations_of(obj).keys() & _PAUSES
    return obj.get("spec"), labels_of(obj), pauses, owners_of(obj), finalizers_of(obj), is_deleting(obj)
