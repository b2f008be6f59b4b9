"""A VM's config, read with Proxmox's own defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from capmox_py.datacenter import properties

# What to write to a config. None deletes the option.
Changes = dict[str, str | int | None]


@dataclass(frozen=True)
class Drive:
    key: str  # such as scsi0
    volume: str  # <storage>:<name>, `none`, `cdrom` or a device's path
    is_cdrom: bool
    size_bytes: int

    @property
    def storage(self) -> str | None:
        storage, colon, _ = self.volume.partition(":")
        return storage if colon and not storage.startswith("/") else None

    @property
    def owner(self) -> int | None:
        """The VMID in the volume's name. Proxmox removes a volume only with the VM of that VMID."""
        vmids = re.findall(r"(?:vm|base)-(\d+)-", self.volume)  # a linked clone's has its template's first
        return int(vmids[-1]) if vmids else None

    @property
    def is_cloud_init(self) -> bool:
        """Whether this is Proxmox's own cloud-init drive."""
        return re.search(r"[:/](vm-\d+-)?cloudinit(\.\w+)?$", self.volume) is not None


@dataclass(frozen=True)
class VmConfig:
    options: Mapping[str, str]  # as Proxmox names them, with numbers as text

    def numbered(self, prefix: str) -> dict[str, str]:
        """Returns the options `<prefix>0`, `<prefix>1` and so on."""
        return {key: value for key, value in self.options.items() if re.fullmatch(rf"{prefix}\d+", key)}

    def drive_holding(self, volume: str) -> str | None:
        return next((drive.key for drive in self.drives.values() if drive.volume == volume), None)

    def is_on(self, option: str) -> bool:
        """Reads a boolean, or a property string such as `agent` that starts with one."""
        value = properties.parse(self.options.get(option, ""), "enabled").get("enabled", "0")
        return value.lower() in ("1", "on", "yes", "true")

    @property
    def name(self) -> str | None:
        return self.options.get("name")

    @property
    def description(self) -> str:
        return self.options.get("description", "")

    @property
    def lock(self) -> str | None:
        return self.options.get("lock")

    @property
    def is_hibernated(self) -> bool:
        return self.lock == "suspended"

    @property
    def digest(self) -> str:
        return self.options["digest"]

    @property
    def uuid(self) -> str | None:
        return properties.parse(self.options.get("smbios1", "")).get("uuid", "").lower() or None

    @property
    def tags(self) -> list[str]:
        return properties.parse_tags(self.options.get("tags", ""))

    @property
    def is_arm(self) -> bool:
        """Whether the VM is for ARM. On an ARM host it may leave `arch` out, but only there is the machine `virt`."""
        machine = properties.parse(self.options.get("machine", ""), "type").get("type", "")
        return self.options.get("arch") == "aarch64" or machine.startswith("virt")

    @property
    def memory_mib(self) -> int:
        return int(properties.parse(self.options.get("memory", ""), "current").get("current", 512))

    @property
    def sockets(self) -> int:
        return int(self.options.get("sockets", 1))

    @property
    def cores(self) -> int:
        return int(self.options.get("cores", 1))

    @cached_property
    def drives(self) -> dict[str, Drive]:
        found = self.numbered("(ide|sata|scsi|virtio|efidisk|tpmstate)")
        return {key: _drive(key, properties.parse(value, "file")) for key, value in sorted(found.items())}

    @cached_property
    def macs(self) -> dict[str, str]:
        """Each NIC's MAC. Proxmox shows it as the value of the model: `virtio=BC:24:11:7D:F3:15`."""
        found = {
            key: re.search(r"(?i)(?:[0-9a-f]{2}:){5}[0-9a-f]{2}", nic) for key, nic in self.numbered("net").items()
        }
        return {key: mac[0].upper() for key, mac in found.items() if mac}

    @cached_property
    def pci_mappings(self) -> dict[str, str]:
        """The resource mapping of each `hostpciN` that names one."""
        devices = {key: properties.parse(value, "host") for key, value in self.numbered("hostpci").items()}
        return {key: device["mapping"] for key, device in devices.items() if "mapping" in device}

    @cached_property
    def mediated_types(self) -> dict[str, str]:
        """The `mdev` type of each PCI mapping of which the VM takes a share, and not a whole card."""
        devices = (properties.parse(self.options[key], "host") for key in self.pci_mappings)
        return {device["mapping"]: device["mdev"] for device in devices if "mdev" in device}

    @cached_property
    def raw_devices(self) -> dict[str, str]:
        """The host's devices that are passed through by address, and not by a mapping: `PCI` or `USB`, by key."""
        pci = [key for key in self.numbered("hostpci") if key not in self.pci_mappings]
        usb = {key: properties.parse(value, "host") for key, value in self.numbered("usb").items()}
        real = [key for key, device in usb.items() if device.get("host", "spice").lower() != "spice"]
        return dict.fromkeys(sorted(pci), "PCI") | dict.fromkeys(sorted(real), "USB")


def _drive(key: str, drive: Mapping[str, str]) -> Drive:
    volume = drive.get("file") or drive.get("volume", "none")
    is_cdrom = drive.get("media") == "cdrom" or volume == "cdrom"
    return Drive(key, volume, is_cdrom, properties.parse_size_bytes(drive.get("size", "")))
