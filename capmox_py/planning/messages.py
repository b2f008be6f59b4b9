"""The errors, notes and progress that planning hands to its caller. It prints nothing itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")

Notify = Callable[[str, str], None]  # takes a level, `warning` or `note`, and the message


class Track(Protocol):
    """Yields the items of a long loop, and may show how far it has come."""

    def __call__(self, items: Sequence[T], doing: str, /) -> Iterable[T]: ...


class InputError(Exception):
    """Bad input, in one line that names the cause and the fix."""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
