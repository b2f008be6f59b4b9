"""Reads a guest's config as a person pastes it: what `qm config` or `pct config` prints, or the file in /etc/pve."""

import re
from urllib.parse import unquote

_SECTION = re.compile(r"\[(.*)\]")
_OPTION = re.compile(r"([a-z][\w.-]*):\s*(.*)")


def parse(text: str) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Returns the options in effect, and those of each snapshot by its name. Pending changes are left out."""
    config: dict[str, str] = {}
    snapshots: dict[str, dict[str, str]] = {}
    section = config
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if header := _SECTION.fullmatch(line):
            section = {}
            if header[1].upper() != "PENDING" and ":" not in header[1]:
                snapshots[header[1]] = section
        elif line.startswith("#"):
            section["description"] = section.get("description", "") + unquote(line[1:]) + "\n"
        elif option := _OPTION.fullmatch(line):
            section[option[1]] = unquote(option[2]) if option[1] == "description" else option[2]
        elif line:
            raise ValueError(f"line {number} of the config is not of the form `option: value`")
    return config, snapshots
