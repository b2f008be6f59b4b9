"""Adds a guest's hostname, variables and network to an Ignition config, of version 2 or 3.

Where the config already has a file or unit of the same name, it is the user's and stays; version 3 would refuse both.
"""

import json
import re
from typing import Any
from urllib.parse import quote

from capmox_py.bootstrap import systemd
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.guest_network import GuestNetwork
from capmox_py.bootstrap.identity import Identity

_Object = dict[str, Any]

_SUPPORTED_VERSION = re.compile(r"[23]\.\d+\.\d+(-experimental)?")
_LISTS_READ = (("storage", "files"), ("storage", "links"), ("systemd", "units"), ("networkd", "units"))
_RESOLVED = "systemd-resolved.service"


def parse(data: bytes) -> _Object:
    """Returns the config, checked as far as `extend` relies on it. Ignition judges the rest."""
    try:
        config = json.loads(data)
    except (ValueError, RecursionError):
        # Not chained: the decoder's errors hold the payload.
        raise BootstrapError("the bootstrap data has the format ignition, but is not JSON") from None
    match config:
        case {"ignition": {"version": str(version)}} if _SUPPORTED_VERSION.fullmatch(version):
            pass
        case _:
            raise BootstrapError("the Ignition config needs an ignition.version of 2.x.y or 3.x.y")
    for section, key in _LISTS_READ:
        _entries(config, section, key)
    return dict(config)


def extend(data: bytes, identity: Identity, network: GuestNetwork) -> bytes:
    config = parse(data)
    files = {"/etc/hostname": f"{identity.hostname}\n", "/etc/proxmox-env": systemd.environment_file(identity, network)}
    units = systemd.networkd_units(network)
    if config["ignition"]["version"].startswith("2."):
        _add_files(config, files, filesystem="root")
        _add_networkd_units(config, units)
    else:
        _add_files(config, files | {f"/etc/systemd/network/{name}": text for name, text in units.items()})
    _enable_resolved(config)
    return json.dumps(config).encode()


def _add_files(config: _Object, files: dict[str, str], **fields: str) -> None:
    taken = [entry.get("path") for key in ("files", "links") for entry in _entries(config, "storage", key)]
    added = [
        {**fields, "path": path, "mode": 0o644, "overwrite": True, "contents": {"source": f"data:,{quote(text)}"}}
        for path, text in files.items()
        if path not in taken
    ]
    _append(config, "storage", "files", added)


def _add_networkd_units(config: _Object, units: dict[str, str]) -> None:
    taken = _entries(config, "networkd", "units")
    for name, text in units.items():
        match [unit for unit in taken if unit.get("name") == name]:
            case []:
                _append(config, "networkd", "units", [{"name": name, "contents": text}])
            case [unit, *_] if not unit.get("contents"):
                unit["contents"] = text  # the user has only drop-ins for it


def _enable_resolved(config: _Object) -> None:
    """Enables systemd-resolved, to which networkd hands the name servers."""
    match [unit for unit in _entries(config, "systemd", "units") if unit.get("name") == _RESOLVED]:
        case []:
            _append(config, "systemd", "units", [{"name": _RESOLVED, "enabled": True}])
        case [unit, *_] if not unit.get("mask"):
            unit.setdefault("enabled", True)


def _entries(config: _Object, section: str, key: str) -> list[_Object]:
    parent = config.get(section) or {}
    entries = (parent.get(key) or []) if isinstance(parent, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise BootstrapError(f"{section}.{key} of the Ignition config is not a list of objects")
    return entries


def _append(config: _Object, section: str, key: str, entries: list[_Object]) -> None:
    config[section] = {**(config.get(section) or {}), key: _entries(config, section, key) + entries}
