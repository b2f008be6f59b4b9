"""Proxmox's small text formats: property strings, lists, ranges and disk sizes."""

import re
from collections.abc import Mapping

from capmox_py.lab.pve.errors import ApiError

MIB = 1 << 20
GIB = 1 << 30
_UNITS = {"T": 1 << 40, "G": GIB, "M": MIB, "K": 1 << 10}
TRUE_WORDS = ("1", "on", "yes", "true")
FALSE_WORDS = ("0", "off", "no", "false")

Value = str | int | float
Config = dict[str, Value]


def parse(text: Value, default_key: str = "") -> dict[str, str]:
    """Splits `a,b=c` into its properties; the one without a key is filed under `default_key`."""
    parts = (part.partition("=") for part in str(text).split(",") if part.strip())
    return dict((key, value) if equals else (default_key, key) for key, equals, value in parts)


def render(properties: Mapping[str, str], first: str) -> str:
    """Writes properties as Proxmox stores them: `first`, then the rest by name, whatever order they came in."""
    return ",".join([first, *(f"{key}={value}" for key, value in sorted(properties.items()))])


def is_on(word: object) -> bool:
    return str(word).lower() in TRUE_WORDS


def split_list(text: Value) -> list[str]:
    return re.findall(r"[^;,\s]+", str(text))


def expand_ranges(text: str) -> list[int]:
    """Returns the ids in a list such as `0-3;8`."""
    ids: list[int] = []
    for part in split_list(text):
        low, _, high = part.partition("-")
        if int(high or low) < int(low):
            raise ApiError(f"invalid range: {part} ({high} < {low})")
        ids += range(int(low), int(high or low) + 1)
    return ids


def parse_size(text: str) -> int:
    return int(float(text.rstrip("KMGT")) * _UNITS.get(text[-1], 1))


def format_size(size_bytes: int) -> str:
    exact = (f"{size_bytes // factor}{unit}" for unit, factor in _UNITS.items() if size_bytes % factor == 0)
    return next(exact, str(size_bytes)) if size_bytes else "0"


def storage_of(volid: str) -> str:
    """Returns the storage that a volume is on. That is none for an empty CD drive or a host's device."""
    return volid.partition(":")[0] if ":" in volid and not volid.startswith("/") else ""


def owner_of(volid: str) -> int | None:
    """Returns the VMID in a disk's name. That VM owns the disk, whichever VM has it attached."""
    name = volid.partition(":")[2]
    owners = re.findall(r"(?:^|/)(\d+)/", name) or re.findall(r"(?:vm|base)-(\d+)-", name)
    return int(owners[-1]) if owners else None
