"""What the stand-in's controllers have in common."""

from abc import ABC, abstractmethod

from capmox_py.kube.controller import Controller, Outcome
from capmox_py.kube.objects import Key, Object, key_of
from capmox_py.lab.core.caches import Cache, Caches, Part, identity_of
from capmox_py.lab.core.contract import is_paused


class Reconciler(ABC):
    """Reconciles an object of `own` whenever that part `of` it changes, unless it or its Cluster is paused."""

    def __init__(self, caches: Caches, own: Cache, *, workers: int = 1, of: Part | None = None) -> None:
        self._caches, self._own = caches, own
        self.controller = Controller(f"core-{own.resource.kind.lower()}", self._reconcile_key, workers)
        own.on_change(lambda obj: self.controller.queue.add(key_of(obj)), of)

    @abstractmethod
    def _reconcile(self, obj: Object, cluster: Object | None, /) -> Outcome: ...

    def _reconcile_key(self, key: Key) -> Outcome:
        if (obj := self._own.get(key)) is None:
            return None
        cluster = obj if self._own is self._caches.clusters else self._caches.cluster_of(obj)
        return None if is_paused(obj, cluster) else self._reconcile(obj, cluster)

    def _wake(self, index: str, value: object) -> None:
        for key in self._own.keys_by_index(index, value):
            self.controller.queue.add(key)

    def _wake_users_of(self, referent: Object) -> None:
        self._wake("uses", identity_of(referent))

    def _wake_all_in(self, cluster: Object) -> None:
        self._wake("cluster", key_of(cluster))
