"""Phrases that findings share."""

from collections.abc import Iterable, Sequence

_MOST_NAMES = 8


def some_of(names: Iterable[str]) -> str:
    return first_few(sorted(names), _MOST_NAMES)


def first_few(names: Sequence[str], shown: int) -> str:
    """Lists that many names, and counts the rest."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
