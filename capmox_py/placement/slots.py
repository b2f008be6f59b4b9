"""Limits how many of the controller's clones run on one storage at a time.

A higher priority goes first, and then a control plane. Among equals clusters take turns, and each keeps its own order.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from capmox_py.kube.objects import Key

_Party = tuple[tuple[int, bool], Hashable]  # a tier and a cluster
_NO_TURN: _Party = (0, True), object()  # for a clone that took its slot out of turn


class CloneSlots:
    def __init__(self, per_storage: int, wake: Callable[[Key], None]) -> None:
        self._per_storage = per_storage
        self._wake = wake
        self._running: defaultdict[Hashable, set[Key]] = defaultdict(set)  # by storage
        # By storage, and then by party. The first party of the lowest tier has the next turn.
        self._waiting: defaultdict[Hashable, dict[_Party, list[Key]]] = defaultdict(dict)
        self._entries: dict[Key, tuple[Hashable, _Party]] = {}  # each machine's storage and party
        self._presumed: dict[Key, Collection[Hashable]] = {}
        self._lock = threading.RLock()

    def take(self, key: Key, storage: Hashable, cluster: Hashable, tier: tuple[int, bool] = (0, True)) -> bool:
        """Returns whether the machine may clone. If not, it is woken when its turn comes."""
        party = tier, cluster
        with self._lock:
            for other in [other for other, storages in self._presumed.items() if storage in storages]:
                self.occupy(other, storage)
            if self._entries.get(key) != (storage, party):  # one that only occupies a slot must wait its turn
                self.leave(key)
                self._entries[key] = storage, party
                if len(self._running[storage]) < self._per_storage:
                    self._running[storage].add(key)
                else:
                    self._waiting[storage].setdefault(party, []).append(key)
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
            storage, party = self._entries.pop(key)
            running, waiting = self._running[storage], self._waiting[storage]
            if key not in running:
                waiting[party].remove(key)
                if not waiting[party]:
                    del waiting[party]
                return
            running.remove(key)
            if party in waiting:
                waiting[party] = waiting.pop(party)  # it has just had a turn
            if waiting and len(running) < self._per_storage:
                successor, *rest = waiting.pop(party := min(waiting, key=lambda each: each[0]))
                if rest:
                    waiting[party] = rest
                running.add(successor)
                self._wake(successor)
