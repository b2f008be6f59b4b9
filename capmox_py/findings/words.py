"""Lists of names, as messages show them."""

from collections.abc import Iterable, Sequence

_MOST_NAMES = 8


def listed(names: Iterable[str]) -> str:
    return ", ".join(names)


def first_few(names: Sequence[str], shown: int = 3) -> str:
    """Lists that many names, and counts the rest."""
    return listed(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def some_of(names: Iterable[str]) -> str:
    return first_few(sorted(names), _MOST_NAMES)
