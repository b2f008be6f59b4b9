"""What ties a VM to its host, as far as Proxmox looks before it migrates one."""

import re
from dataclasses import dataclass, field

from capmox_py.lab.pve import guests, options, properties
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Drive, Guest

_TIED_WHILE_RUNNING = ("amd-sev", "intel-tdx")
_MAPPING_KEYS = {"hostpci": ("host", "mapping"), "usb": ("host", "mapping"), "virtiofs": ("dirid", "dirid")}


@dataclass
class LocalVolume:
    drive: Drive
    is_attached: bool = False
    is_unused: bool = False
    snapshots: list[str] = field(default_factory=list)


def local_volumes(datacenter: Datacenter, guest: Guest) -> list[LocalVolume]:
    """Returns every volume, file and device that the config or a snapshot names, and that other hosts lack."""
    found: dict[str, LocalVolume] = {}
    for drive in guest.drives.values():
        found[drive.volid] = LocalVolume(drive, is_attached=True)
    for drive in map(Drive.parse, guests.numbered(guest.config, "unused").values()):
        found[drive.volid] = LocalVolume(drive, is_unused=True)
    for name, config in guest.snapshots.items():
        for drive in guests.drives_in(config).values():
            found.setdefault(drive.volid, LocalVolume(drive)).snapshots.append(name)
    return [volume for volume in found.values() if _is_local(datacenter, volume.drive)]


def _is_local(datacenter: Datacenter, drive: Drive) -> bool:
    if drive.storage:
        if drive.storage not in datacenter.storages:  # only an unused disk can name one that the lab lacks
            raise ApiError(f"storage '{drive.storage}' does not exist")
        return not datacenter.storages[drive.storage].spec.shared
    return drive.volid != "none" and not properties.is_on(drive.settings.get("shared"))


def mapped_resources(guest: Guest) -> dict[str, str]:
    """Returns the name of each mapping, by its option."""
    named = {
        key: properties.parse(text, default_key).get(mapping_key)
        for kind, (default_key, mapping_key) in _MAPPING_KEYS.items()
        for key, text in guests.numbered(guest.config, kind).items()
    }
    return {key: name for key, name in named.items() if name}


def local_resources(datacenter: Datacenter, guest: Guest) -> list[str]:
    """Returns the options that stand in a migration's way."""
    capable = {mapping.name for mapping in datacenter.spec.pci_mappings if mapping.live_migration_capable}
    mapped = mapped_resources(guest)

    def is_tied(key: str, value: str) -> bool:
        match options.kind_of(key):
            case "hostpci":
                return key not in mapped or (guest.is_running and mapped[key] not in capable)
            case "usb":
                return properties.parse(value, "host").get("host", "").lower() != "spice"
            case "serial":
                return value != "socket"
            case kind:
                return kind in ("ivshmem", "parallel", "virtiofs") or (guest.is_running and key in _TIED_WHILE_RUNNING)

    return sorted(key for key, value in guest.config.items() if is_tied(key, str(value)))


def missing_mappings(datacenter: Datacenter, guest: Guest, host: str) -> list[str]:
    """Returns the PCI options whose mapping has no device on that host."""
    present = {mapping.name for mapping in datacenter.spec.pci_mappings if host in mapping.devices}
    return [key for key, name in mapped_resources(guest).items() if key.startswith("hostpci") and name not in present]


def has_tied_clipboard(datacenter: Datacenter, guest: Guest) -> bool:
    """Returns whether a VNC clipboard blocks migration. It does below machine version 10.1, and so on Proxmox 8."""
    pinned = re.search(r"-(\d+)\.(\d+)", str(guest.config.get("machine", "")))
    is_old = datacenter.version < 9 or (pinned is not None and (int(pinned[1]), int(pinned[2])) < (10, 1))
    return guest.is_running and is_old and "clipboard=vnc" in str(guest.config.get("vga", ""))
