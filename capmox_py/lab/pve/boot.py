"""What a guest makes of its NoCloud ISO: the files on it, and the addresses that they give its NICs."""

import base64
import io
import ipaddress
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pycdlib
import yaml

from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.spec import Behaviour

_DHCP4 = ipaddress.ip_network("198.18.0.0/15")
_DHCP6 = ipaddress.ip_network("2001:db8:d::/64")

_Settings = tuple[str, list[str]]
"""A NIC's MAC, and its addresses, among which `dhcp4` and `dhcp6` ask for leases."""


def read_cidata(image: bytes) -> dict[str, bytes] | None:
    """Returns the files in the root of an ISO, or None unless it is labelled `cidata`."""
    label = image[0x8028:0x8048]
    if label.strip(b" \0").lower() != b"cidata":
        return None
    iso = pycdlib.PyCdlib()
    try:
        iso.open_fp(io.BytesIO(image))
    except pycdlib.pycdlibexception.PyCdlibException:
        return None
    naming = "rr_path" if iso.has_rock_ridge() else "joliet_path" if iso.has_joliet() else "iso_path"
    files = {}
    for name in next(iso.walk(**{naming: "/"}))[2]:
        content = io.BytesIO()
        iso.get_file_from_iso_fp(content, **{naming: f"/{name}"})
        files[name] = content.getvalue()
    iso.close()
    return files


def sees(guest: Guest, drive_key: str) -> bool:
    """Returns whether the guest's kernel has a driver for that drive. On q35, IDE drives sit on AHCI too."""
    is_q35 = "q35" in str(guest.config.get("machine"))
    return not (guest.behaviour.lacks_ahci and drive_key.startswith(("sata", "ide") if is_q35 else "sata"))


def files_used(sources: list[dict[str, bytes]], earlier: dict[str, bytes], behaviour: Behaviour) -> dict[str, bytes]:
    """Returns the NoCloud data that holds for a boot, given the seeds in reach and the data of the boot before."""
    if re.search(rb"instance/manual-clean|manual_cache_clean: true", b"".join(earlier.values())):
        return earlier  # cloud-init was told to trust its cache
    if sources:
        return sources[-1]  # cloud-init takes the last device and ignores the others
    # With a longer list cloud-init stays off, and what it wrote stays. With NoCloud alone it runs, and starts afresh.
    return {} if behaviour.only_no_cloud else earlier


def addresses(files: dict[str, bytes], leases: dict[str, int]) -> dict[str, list[str]]:
    """Returns a guest's addresses by MAC. Without a usable network config, it uses DHCP on its first NIC."""
    try:
        found = [*_from_network_config(files.get("network-config", b"")), *_from_ignition(files.get("user-data", b""))]
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError):
        found = []
    wanted = {mac.upper(): entries for mac, entries in found} or {mac: ["dhcp4"] for mac in list(leases)[:1]}
    return {mac: [_resolve(entry, lease) for entry in wanted.get(mac, [])] for mac, lease in leases.items()}


def _resolve(entry: str, lease: int) -> str:
    network = {"dhcp4": _DHCP4, "dhcp6": _DHCP6}.get(entry)
    return f"{network[lease % network.num_addresses]}/{network.prefixlen}" if network else entry


def _static(address: str) -> str:
    return str(ipaddress.ip_interface(address))


def _from_network_config(text: bytes) -> Iterator[_Settings]:
    document: Any = (text and yaml.load(text, yaml.CSafeLoader)) or {}
    for nic in document.get("network", document).get("ethernets", {}).values():
        leased = [family for family in ("dhcp4", "dhcp6") if nic.get(family)]
        yield nic["match"]["macaddress"], [*map(_static, nic.get("addresses", [])), *leased]


def _from_ignition(user_data: bytes) -> Iterator[_Settings]:
    if not user_data.lstrip().startswith(b"{"):
        return
    for unit in _networkd_units(json.loads(user_data)):
        if mac := re.search(r"^MACAddress\s*=\s*(\S+)", unit, re.MULTILINE):
            static = re.findall(r"^Address\s*=\s*(\S+)", unit, re.MULTILINE)
            leased = [f"dhcp{n}" for n in "46" if re.search(rf"^DHCP\s*=\s*(yes|true|ipv{n})", unit, re.MULTILINE)]
            yield mac[1], [*map(_static, static), *leased]


def _networkd_units(ignition: dict[str, Any]) -> Iterator[str]:
    """Yields the units. Ignition 2 has a section for them; in 3 they are files with data URLs."""
    for unit in ignition.get("networkd", {}).get("units", []):
        yield unit.get("contents", "")
    for file in ignition.get("storage", {}).get("files", []):
        if file["path"].endswith(".network"):
            header, _, data = file["contents"]["source"].partition(",")
            yield base64.b64decode(data).decode() if header.endswith(";base64") else unquote(data)
