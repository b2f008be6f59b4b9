"""What a snapshot keeps of a VM's config. Only what is listed here gets through, so a new option never leaks."""

import re

from capmox_py.api.record import token_in_iso
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig

_NUMBERS = ("sockets", "cores", "vcpus", "balloon", "shares", "cpulimit", "cpuunits", "numa", "template", "onboot")
_WORDS = ("name", "tags", "arch", "bios", "bootdisk", "hotplug", "hugepages", "ostype", "scsihw", "affinity")
_NIC_MODEL = re.compile(r"virtio|e1000[\w-]*|i825\w+|ne2k_\w+|pcnet|rtl8139|vmxnet3")
_INTEGER = re.compile(r"0|[1-9][0-9]{0,9}")
_ANY_DEVICE = "/dev/null"  # a real path often holds a disk's serial number

# For each kind of option that is a property string: the key that its first value stands for, and the keys to keep.
_PROPERTIES = {
    "memory": ("current", ("current",)),
    "agent": ("enabled", ("enabled",)),
    "boot": ("legacy", ("legacy", "order")),
    "cpu": (
        "cputype",
        ("cputype", "flags", "guest-phys-bits", "hidden", "hv-vendor-id", "phys-bits", "reported-model"),
    ),
    "machine": ("type", ("type",)),
    "smbios1": ("", ("uuid",)),
    r"numa\d+": ("", ("cpus", "hostnodes", "memory", "policy")),
    r"net\d+": ("model", ("model", "bridge", "tag", "mtu", "queues", "firewall", "rate")),
    r"hostpci\d+": ("host", ("host", "mapping", "mdev", "pcie")),
    r"usb\d+": ("host", ("host", "mapping")),
    r"(ide|sata|scsi|virtio|efidisk|tpmstate)\d+": ("file", ("file", "media", "size")),
}


def redacted(config: VmConfig) -> dict[str, str | int]:
    """Returns the options that placement looks at: no notes, cloud-init settings, arguments, addresses or MACs."""
    kept = {key: _kept(key, value) for key, value in sorted(config.options.items())}
    return {key: int(it) if key != "name" and _INTEGER.fullmatch(it) else it for key, it in kept.items() if it}


def _kept(key: str, value: str) -> str | None:
    if key in _NUMBERS or key in _WORDS:
        return value
    for pattern, (first, keys) in _PROPERTIES.items():
        if re.fullmatch(pattern, key):
            parts = properties.parse(value, first)
            if model := next(filter(_NIC_MODEL.fullmatch, parts), None):  # it is the key of the MAC
                parts["model"] = model
            if first == "file":
                parts["file"] = _volume(parts.get("file") or parts.get("volume", "none"))
            return ",".join(parts[each] if each == first else f"{each}={parts[each]}" for each in keys if each in parts)
    return None


def _volume(name: str) -> str:
    if token := token_in_iso(name):
        return name.replace(f"-{token}.iso", "-0.iso")
    return _ANY_DEVICE if name.startswith("/") else name
