"""Memory and CPU as whole numbers, so that no result depends on how a float was rounded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

MILLI = 1000


@dataclass(frozen=True, slots=True)
class Amount:
    memory_mib: int = 0
    cpu_milli: int = 0

    def __add__(self, other: Self) -> "Amount":
        return Amount(self.memory_mib + other.memory_mib, self.cpu_milli + other.cpu_milli)

    def __sub__(self, other: Self) -> "Amount":
        return Amount(self.memory_mib - other.memory_mib, self.cpu_milli - other.cpu_milli)

    def portion(self, part: Self, whole: Self) -> "Amount":
        """Returns as much of this as `part` is of `whole`, for memory and CPU each."""
        return Amount(
            self.memory_mib * part.memory_mib // (whole.memory_mib or 1),
            self.cpu_milli * part.cpu_milli // (whole.cpu_milli or 1),
        )

    def split(self, ways: int) -> list["Amount"]:
        return list(map(Amount, split(self.memory_mib, ways), split(self.cpu_milli, ways)))


NOTHING = Amount()


def added(sums: Mapping[str, int], terms: Iterable[tuple[str, int]], sign: int = 1) -> dict[str, int]:
    """Returns a copy with each term added to the sum of its name, or taken off if `sign` is -1."""
    result = dict(sums)
    for name, term in terms:
        result[name] = result.get(name, 0) + sign * term
    return result


def split(total: int, ways: int) -> list[int]:
    """Returns even shares that add up exactly. The first ones take the remainder."""
    share, remainder = divmod(total, ways)
    return [share + (index < remainder) for index in range(ways)]


def divide_up(total: int, ways: int) -> int:
    return -(-total // ways)


def cores(cpu_milli: int) -> str:
    """Returns thousandths of a core as text: 1500 is `1.5`."""
    whole, fraction = divmod(cpu_milli, MILLI)
    return f"{whole}.{fraction:03}".rstrip("0").rstrip(".")
