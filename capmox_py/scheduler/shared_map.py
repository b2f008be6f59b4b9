"""A mapping that never changes. A changed copy shares all but one of its shards with the original."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_SHARDS = 64  # `put` copies the list of shards and one shard, which costs least at about 64² entries


@dataclass(frozen=True, slots=True)
class SharedMap(Generic[K, V]):
    shards: dict[int, dict[K, V]] = field(default_factory=dict)

    def get(self, key: K) -> V | None:
        shard = self.shards.get(hash(key) % _SHARDS)
        return shard.get(key) if shard else None

    def put(self, key: K, value: V | None) -> "SharedMap[K, V]":
        """Returns a copy with that value. None removes the key."""
        index = hash(key) % _SHARDS
        return SharedMap(replaced(self.shards, index, replaced(self.shards.get(index, {}), key, value) or None))

    def values(self) -> Iterator[V]:
        """Yields them in no fixed order."""
        return (value for shard in self.shards.values() for value in shard.values())


def replaced(mapping: dict[K, V], key: K, value: V | None) -> dict[K, V]:
    """Returns a copy with that value. None removes the key."""
    copy = mapping.copy()
    if value is None:
        copy.pop(key, None)
    else:
        copy[key] = value
    return copy
