"""Sets of IP addresses as ranges, since an IPv6 pool is too large to list."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from capmox_py.api.network_checks import IP
from capmox_py.api.validation import ends_of

_IPV6_START = 2**33  # both families lie on one line, with a gap between them
_END = _IPV6_START + 2**128
_SHOWN_RANGES = 3


@dataclass(frozen=True)
class Ranges:
    spans: tuple[tuple[int, int], ...]  # first and last; sorted, and apart from each other

    @classmethod
    def parse(cls, entries: Iterable[str]) -> "Ranges":
        """Reads addresses, ranges and CIDRs. What is none of these is validation's to report, and is left out."""
        spans: list[tuple[int, int]] = []
        for first, last in sorted((_number(ends[0]), _number(ends[1])) for ends in map(ends_of, entries) if ends):
            if spans and first <= spans[-1][1] + 1:
                spans[-1] = spans[-1][0], max(last, spans[-1][1])
            else:
                spans.append((first, last))
        return cls(tuple(spans))

    @property
    def size(self) -> int:
        return sum(last - first + 1 for first, last in self.spans)

    @property
    def first(self) -> IP:
        return _address(self.spans[0][0])

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __and__(self, other: "Ranges") -> "Ranges":
        shared, mine, theirs = [], 0, 0
        while mine < len(self.spans) and theirs < len(other.spans):
            (first, last), (other_first, other_last) = self.spans[mine], other.spans[theirs]
            if max(first, other_first) <= min(last, other_last):
                shared.append((max(first, other_first), min(last, other_last)))
            mine, theirs = (mine + 1, theirs) if last < other_last else (mine, theirs + 1)
        return Ranges(tuple(shared))

    def __sub__(self, other: "Ranges") -> "Ranges":
        firsts, lasts = [0, *(last + 1 for _, last in other.spans)], [*(first - 1 for first, _ in other.spans), _END]
        return self & Ranges(tuple(zip(firsts, lasts, strict=True)))

    def __str__(self) -> str:
        shown = ("-".join(str(_address(end)) for end in sorted(set(span))) for span in self.spans[:_SHOWN_RANGES])
        return ", ".join(shown) + " and more" * (len(self.spans) > _SHOWN_RANGES)


def _number(address: IP) -> int:
    return int(address) + (_IPV6_START if address.version == 6 else 0)


def _address(number: int) -> IP:
    return IPv4Address(number) if number < _IPV6_START else IPv6Address(number - _IPV6_START)
