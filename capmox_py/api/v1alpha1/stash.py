"""Keeps what a conversion would lose, and puts it back unless the user has since changed that part.

A stash is a pair: what the object held (`original`), and what converting it there and back would make of it (`lossy`).
Putting it back is a three-way merge, in which a value that no longer equals the lossy one is an edit, and wins.
"""

from typing import Any

from capmox_py.api.base import Json

# Fields that the other version holds in one field. An edit of that one replaces them all.
_COUPLED = ({"target", "allowedNodes"}, {"ipv4PoolRef", "ipv6PoolRef"})


def difference(lossy: Json, original: Json) -> tuple[Json, Json]:
    """Returns both sides, cut down to where they differ."""
    lossy_part, original_part = {}, {}
    for key in sorted(lossy.keys() | original.keys()):
        if all(lossy.get(other) == original.get(other) for other in _coupled_with(key)):
            continue
        left, right = lossy.get(key), original.get(key)
        if isinstance(left, dict) and isinstance(right, dict) and len(_coupled_with(key)) == 1:
            left, right = difference(left, right)
        lossy_part[key], original_part[key] = left, right
    return _present(lossy_part), _present(original_part)


def restore(lossy: Any, original: Any, current: Any) -> Any:
    """Returns `current` with the original put back wherever it still has the lossy value. None is an absent field."""
    if current == lossy:
        return original
    if isinstance(current, dict) and isinstance(original, dict) and isinstance(lossy, dict | None):
        return _restore_fields(lossy or {}, original, current)
    if all(isinstance(side, list) and all(isinstance(i, dict) for i in side) for side in (lossy, original, current)):
        return _restore_items(lossy, original, current)
    return current


def _restore_fields(lossy: Json, original: Json, current: Json) -> Json:
    merged = {}
    for key in (*current, *original):
        group = _coupled_with(key)
        if len(group) == 1:
            merged[key] = restore(lossy.get(key), original.get(key), current.get(key))
        else:
            edited = any(current.get(other) != lossy.get(other) for other in group)
            merged[key] = (current if edited else original).get(key)
    return _present(merged)


def _restore_items(lossy: list[Json], original: list[Json], current: list[Json]) -> list[Json]:
    """Items are matched by name. Those without one, such as routes, are put back only if they are unchanged."""
    lossy_by_name, original_by_name, current_by_name = map(_by_name, (lossy, original, current))
    if lossy_by_name is None or original_by_name is None or current_by_name is None:
        paired = len(lossy) == len(original)
        return [original[lossy.index(item)] if paired and item in lossy else item for item in current]
    same_order = list(current_by_name) == list(lossy_by_name)
    order = original_by_name | current_by_name if same_order else current_by_name | original_by_name
    merged = (restore(lossy_by_name.get(name), original_by_name.get(name), current_by_name.get(name)) for name in order)
    return [item for item in merged if item is not None]


def _by_name(items: list[Json]) -> dict[str, Json] | None:
    named = {str(item.get("name") or item.get("net") or item.get("type") or ""): item for item in items}
    return named if len(named) == len(items) and "" not in named else None


def _coupled_with(key: str) -> set[str]:
    return next((group for group in _COUPLED if key in group), {key})


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
