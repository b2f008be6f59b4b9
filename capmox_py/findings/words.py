"""Phrases that findings share."""

from collections.abc import Iterable

_MOST_NAMES = 8


def some_of(names: Iterable[str]) -> str:
    """Lists names in order, and only counts those beyond the first few."""
    found = sorted(names)
    rest = len(found) - _MOST_NAMES
    return ", ".join(found[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
