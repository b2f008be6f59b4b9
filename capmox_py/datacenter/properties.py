"""Proxmox's property strings, such as `ceph:vm-100-disk-0,size=20G`. Compare them parsed: Proxmox reorders them."""

import re
from collections.abc import Iterable, Mapping

from capmox_py import limits

KIB = 2**10
MIB = 2**20
GIB = 2**30
_UNITS = {"": 1, "K": KIB, "M": MIB, "G": GIB, "T": 2**40}


def parse(text: str, default_key: str = "") -> dict[str, str]:
    """Returns the properties by key. A part without `=` is the value of `default_key`."""
    parts = (part.partition("=") for part in text.split(",") if part)
    return dict((key, value) if equals else (default_key, key) for key, equals, value in parts)


def render(properties: Mapping[str, object]) -> str:
    """Leaves out what is None. The format has no escapes, so a value that would spill into the next is refused."""
    present = {key: str(value) for key, value in properties.items() if value is not None}
    for key, value in present.items():
        if re.search(r"[,=\s]", value):
            raise ValueError(f"{key} {value!r} cannot contain a comma, an equals sign or white space")
    return ",".join(f"{key}={value}" for key, value in present.items())


def parse_size_bytes(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([KMGT]?)", text)
    return int(float(match[1]) * _UNITS[match[2]]) if match else 0


def parse_ranges(text: str) -> list[int]:
    """Reads `0-2;5` or `0-2,5` as [0, 1, 2, 5]. A list that no hardware could have counts as empty."""
    if re.search(r"\d{10}", text):
        return []
    ranges = [range(int(first), int(last or first) + 1) for first, last in re.findall(r"(\d+)(?:-(\d+))?", text)]
    return [number for each in ranges for number in each] if sum(map(len, ranges)) <= limits.RANGE_NUMBERS else []


def render_ranges(numbers: Iterable[int], separator: str) -> str:
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return separator.join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_tags(text: str) -> list[str]:
    return re.findall(r"[^;,\s]+", text)
