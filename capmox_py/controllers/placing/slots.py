"""Limits how many of our clones run on one storage at a time. First come, first served."""

import threading
from collections.abc import Callable, Hashable

from capmox_py.kube.objects import Key


class CloneSlots:
    def __init__(self, per_storage: int, wake: Callable[[Key], None]) -> None:
        self._per_storage = per_storage
        self._wake = wake
        self._lines: dict[Hashable, list[Key]] = {}  # those at the front hold the slots
        self._storage_of: dict[Key, Hashable] = {}
        self._lock = threading.RLock()

    def take(self, key: Key, storage: Hashable) -> bool:
        """If none is free, the machine joins the line and is woken when its turn comes."""
        with self._lock:
            if self._storage_of.get(key) != storage:
                self.leave(key)
                self._storage_of[key] = storage
                self._lines.setdefault(storage, []).append(key)
            return key in self._lines[storage][: self._per_storage]

    def leave(self, key: Key) -> None:
        with self._lock:
            if key in self._storage_of:
                line = self._lines[self._storage_of.pop(key)]
                held = line.index(key) < self._per_storage
                line.remove(key)
                if held and len(line) >= self._per_storage:
                    self._wake(line[self._per_storage - 1])
