"""An informer's cache, which moves forward only.

Copies of an object reach it by three roads that overtake each other: lists, the watch, and the answers to our own
writes. Within one kind, resource versions are increasing integers, so the higher one wins. Deleted objects leave
nothing to compare with, and two rules keep them from coming back:

- A write's answer is dropped if lists and the watch have got past its version, since they have told the rest too.
- When our own write deletes an object, a tombstone stands for it until they report the deletion.
"""

import builtins
import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import structlog

from capmox_py.kube.objects import Key, Object, dig, finalizers_of, is_deleting, key_of

Handler = Callable[[Object | None, Object | None], None]
Index = Callable[[Object], Iterable[Hashable]]
Trim = Callable[[Object], Object]

log = structlog.get_logger()


class _Entry(NamedTuple):
    uid: str
    version: int
    encoded: bytes  # compressed JSON: a tenth of the size of the dicts, and no reader can change it
    terms: tuple[tuple[str, Hashable], ...]  # (index, value)


class _Tombstone(NamedTuple):
    uid: str
    version: int  # the last that we know of


class Store:
    def __init__(self, indexes: Mapping[str, Index], trim: Trim | None) -> None:
        self._indexes = indexes
        self._trim = trim
        self._handlers: list[Handler] = []
        self._entries: dict[Key, _Entry] = {}
        self._keys_by_term: dict[str, defaultdict[Hashable, set[Key]]] = {name: defaultdict(set) for name in indexes}
        self._tombstones: dict[Key, _Tombstone] = {}
        self.position = 0  # lists and the watch have reported every change up to this version
        # Handlers run under the first lock, which keeps them in order. Readers take only the second, so that a
        # handler can read any cache.
        self._changing = threading.RLock()
        self._reading = threading.Lock()

    def get(self, key: Key) -> Object | None:
        return _decode(self._entries.get(key))

    def keys(self) -> list[Key]:
        with self._reading:
            return sorted(self._entries)

    def keys_by_index(self, name: str, value: Hashable) -> list[Key]:
        with self._reading:
            return sorted(self._keys_by_term[name].get(value, ()))

    def values_by_key(self, name: str, key: Key) -> tuple[Hashable, ...]:
        """Returns what that index files the object under, without the cost of a copy."""
        entry = self._entries.get(key)
        return tuple(value for index, value in entry.terms if index == name) if entry else ()

    def count_by_index(self, name: str, value: Hashable) -> int:
        return len(self._keys_by_term[name].get(value, ()))

    def list(self) -> list[Object]:
        return list(self.scan(self.keys()))

    def by_index(self, name: str, value: Hashable) -> builtins.list[Object]:
        return list(self.scan(self.keys_by_index(name, value)))

    def scan(self, keys: Iterable[Key]) -> Iterator[Object]:
        """Yields those of the objects that are cached, one at a time. Thousands of copies at once take tens of MB."""
        return filter(None, map(self.get, keys))

    def subscribe(self, handler: Handler, *, replay: bool = True) -> None:
        """Calls `handler(old, new)` for each change, in order. With `replay`, it first hears of all that is cached.

        `old` is None for a new object and `new` for a deleted one. Handlers share both, and must not change them.
        A handler runs on the informer's thread or on the one that wrote. So it must be quick, and no thread may write
        through the informer while it holds a lock that a handler takes.
        """
        with self._changing:
            self._handlers.append(handler)
            for key in self.keys() if replay else ():
                _notify([handler], key, None, self._entries[key])

    def fold_list(self, pages: Iterable[tuple[Iterable[Object], str]]) -> None:
        """Takes in a snapshot. `pages` must be lazy: the snapshot has to be younger than this call."""
        with self._changing:
            newest = max([self.position, *(entry.version for entry in self._entries.values())])
        listed: set[Key] = set()
        for objects, resource_version in pages:
            version = int(resource_version)
            if version < newest:
                self._forget_versions()
                newest = 0
            for obj in objects:
                listed.add(key_of(obj))
                self._put(obj)
        with self._changing:
            for key in (self._entries.keys() | self._tombstones.keys()) - listed:
                self._remove(key, version)
            self.position = version

    def fold_event(self, kind: str, obj: Object) -> None:
        version = _version_of(obj)
        with self._changing:
            if kind == "DELETED":
                self._remove(key_of(obj), version)
            elif kind != "BOOKMARK":
                self._put(obj)
            self.position = version

    def fold_write(self, obj: Object) -> None:
        with self._changing:
            if _is_finalized(obj):
                self.fold_deletion(obj)
            elif _version_of(obj) > self.position:
                self._put(obj)

    def fold_deletion(self, obj: Object) -> None:
        key, tombstone = key_of(obj), _Tombstone(obj["metadata"]["uid"], _version_of(obj))
        with self._changing:
            entry = self._entries.get(key)
            if entry and (entry.uid == tombstone.uid or entry.version <= tombstone.version):
                self._tombstones[key] = tombstone
                self._replace(key, None)
            elif not entry and tombstone.version > self.position and not self._is_buried(obj):
                self._tombstones[key] = tombstone

    def _forget_versions(self) -> None:
        """Believes the server again after its versions have gone back, as they do when etcd is restored."""
        with self._changing, self._reading:
            self._entries = {key: entry._replace(version=0) for key, entry in self._entries.items()}
            self._tombstones.clear()
            self.position = 0

    def _put(self, obj: Object) -> None:
        key, version = key_of(obj), _version_of(obj)
        with self._changing:
            old = self._entries.get(key)
            if (old and version <= old.version) or self._is_buried(obj):
                return
            self._tombstones.pop(key, None)
            new = self._entry_for(key, version, obj)
            if old and old.uid != new.uid:
                self._replace(key, None)  # another object under the same name: handlers hear that the first one went
            self._replace(key, new)

    def _is_buried(self, obj: Object) -> bool:
        tombstone = self._tombstones.get(key_of(obj))
        return tombstone is not None and (
            tombstone.uid == obj["metadata"]["uid"] or _version_of(obj) <= tombstone.version
        )

    def _remove(self, key: Key, version: int) -> None:
        """Notes that the object was gone at `version`. One that we have written since then stays."""
        if key in self._tombstones and self._tombstones[key].version <= version:
            del self._tombstones[key]
        if key in self._entries and self._entries[key].version <= version:
            self._replace(key, None)

    def _replace(self, key: Key, new: _Entry | None) -> None:
        with self._reading:
            old = self._entries.get(key)
            for name, value in old.terms if old else ():
                self._keys_by_term[name][value].discard(key)
                if not self._keys_by_term[name][value]:
                    del self._keys_by_term[name][value]
            if new is None:
                del self._entries[key]
            else:
                self._entries[key] = new
                for name, value in new.terms:
                    self._keys_by_term[name][value].add(key)
        if self._handlers:
            _notify(self._handlers, key, old, new)

    def _entry_for(self, key: Key, version: int, obj: Object) -> _Entry:
        obj["metadata"].pop("managedFields", None)
        if self._trim:
            try:
                obj = self._trim(obj)
            except Exception:
                log.exception("cannot trim an object; caching all of it", object=str(key))
        terms: set[tuple[str, Hashable]] = set()
        for name, index in self._indexes.items():
            try:
                terms |= {(name, value) for value in index(obj)}
            except Exception:
                log.exception("cannot index an object", index=name, object=str(key))
        return _Entry(obj["metadata"]["uid"], version, _encode(obj), tuple(terms))


def _notify(handlers: Iterable[Handler], key: Key, old: _Entry | None, new: _Entry | None) -> None:
    change = _decode(old), _decode(new)
    for handler in handlers:
        try:
            handler(*change)
        except Exception:
            log.exception("a handler failed", object=str(key))


def _is_finalized(obj: Object) -> bool:
    """Returns whether the write that got this answer took the last finalizer, and so deleted the object."""
    return is_deleting(obj) and not finalizers_of(obj) and not dig(obj, "metadata", "deletionGracePeriodSeconds")


def _version_of(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _encode(obj: Object) -> bytes:
    return zlib.compress(json.dumps(obj, separators=(",", ":")).encode(), level=1)


def _decode(entry: _Entry | None) -> Object | None:
    return json.loads(zlib.decompress(entry.encoded)) if entry else None
