"""Limits how many of our clones run on one storage at a time. Clusters take turns, and each keeps its own order."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from capmox_py.kube.objects import Key

_NO_TURN = object()  # in place of the cluster, for a clone that took its slot out of turn


class CloneSlots:
    def __init__(self, per_storage: int, wake: Callable[[Key], None]) -> None:
        self._per_storage = per_storage
        self._wake = wake
        self._running: defaultdict[Hashable, set[Key]] = defaultdict(set)  # by storage
        # By storage, and then by cluster. The first cluster has the next turn.
        self._waiting: defaultdict[Hashable, dict[Hashable, list[Key]]] = defaultdict(dict)
        self._entries: dict[Key, tuple[Hashable, Hashable]] = {}  # each machine's storage and cluster
        self._presumed: dict[Key, Collection[Hashable]] = {}
        self._lock = threading.RLock()

    def take(self, key: Key, storage: Hashable, cluster: Hashable) -> bool:
        """Returns whether the machine may clone. If not, it is woken when its turn comes."""
        with self._lock:
            for other in [other for other, storages in self._presumed.items() if storage in storages]:
                self.occupy(other, storage)
            if self._entries.get(key) != (storage, cluster):  # one that only occupies a slot must wait its turn
                self.leave(key)
                self._entries[key] = storage, cluster
                if len(self._running[storage]) < self._per_storage:
                    self._running[storage].add(key)
                else:
                    self._waiting[storage].setdefault(cluster, []).append(key)
            return key in self._running[storage]

    def occupy(self, key: Key, storage: Hashable) -> None:
        """Counts a clone that is or may be running already, even beyond the limit."""
        with self._lock:
            if key not in self._running[storage]:
                self.leave(key)
                self._entries[key] = storage, _NO_TURN
                self._running[storage].add(key)

    def presume(self, key: Key, storages: Collection[Hashable]) -> None:
        """Like `occupy`, while no listing has told yet under which of these names the storage is counted."""
        with self._lock:
            self._presumed[key] = storages

    def leave(self, key: Key) -> None:
        """Gives up the machine's slot, or its place in line."""
        with self._lock:
            self._presumed.pop(key, None)
            if key not in self._entries:
                return
            storage, cluster = self._entries.pop(key)
            running, waiting = self._running[storage], self._waiting[storage]
            if key not in running:
                waiting[cluster].remove(key)
                if not waiting[cluster]:
                    del waiting[cluster]
                return
            running.remove(key)
            if cluster in waiting:
                waiting[cluster] = waiting.pop(cluster)  # it has just had a turn
            if waiting and len(running) < self._per_storage:
                successor, *rest = waiting.pop(cluster := next(iter(waiting)))
                if rest:
                    waiting[cluster] = rest
                running.add(successor)
                self._wake(successor)
