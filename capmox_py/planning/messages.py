"""How planning speaks to whoever asked. It prints nothing itself."""

from collections.abc import Callable

Notify = Callable[[str, str], None]  # takes a level, `warning` or `note`, and the message


class InputError(Exception):
    """Bad input, in one line that names the cause and the fix."""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
