"""The config that a clone must have before its first start, and how the one that it has differs. Pure."""

import hashlib
import re
from collections.abc import Mapping

from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.network import NetworkDevice
from capmox_py.api.record import DEFAULT_POOLS, Record
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import Changes, Drive, VmConfig
from capmox_py.scheduler.options import vm_options

# ide0 is where CAPMOX puts the ISO, and with ide2 all that every x86 machine type has.
_IDE_SLOTS = ("ide0", "ide2", "ide1", "ide3", *(f"sata{index}" for index in range(6)))
_SCSI_SLOTS = tuple(f"scsi{index}" for index in range(30, 0, -1))  # the Proxmox CSI plugin fills 1 to 29 from below
# Talos boots from an ISO named nocloud-amd64.iso, which is no seed.
_SEED_NAME = re.compile(r"cidata|cloud-?init|user-data|seed|nocloud(?!-a(md|rm)64)|capmox-py", re.IGNORECASE)
_CAPMOX_ISO_TAG = "go-proxmox+cloud-init"
_TOO_SMALL_TO_BOOT_BYTES, _TOO_LARGE_FOR_A_SEED_BYTES = 1 << 20, 32 << 20


def changes_for(record: Record, spec: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    """Returns the options that the VM still lacks. Raises ValueError for a spec that cannot be written."""
    size = record.placement.size
    wanted: Changes = {
        **vm_options(record.placement, spec, config),
        # A VM starts at its floor, and the kubelet registers what it finds. So the floor comes after the join.
        **({"balloon": size.memory_mib} if size.balloon_mib else {}),
        **{nic.name: _nic(nic, mac_of(nic.name, record, config), config) for nic in spec.network.network_devices},
        **_seed_drives(record, spec, config),
        **_new_disks(record, spec, config),
        **_tags(record, spec, config),
        "onboot": config.options.get("onboot", 1),
    }
    return {option: value for option, value in wanted.items() if not _same(config.options.get(option), value)}


def changes_after_join(record: Record, config: VmConfig) -> Changes:
    """Returns what ejects the ISO and lowers the balloon's floor. A floor that an admin has set meanwhile stays."""
    size, changes = record.placement.size, Changes()
    if record.iso and (drive := config.drive_holding(record.iso.volume)):
        changes[drive] = "none,media=cdrom"
        if _CAPMOX_ISO_TAG in config.tags:
            changes["tags"] = ";".join(tag for tag in config.tags if tag != _CAPMOX_ISO_TAG) or None
    if size.balloon_mib not in (None, size.memory_mib) and config.options.get("balloon") == str(size.memory_mib):
        changes["balloon"] = size.balloon_mib
    return changes


def allocates_disks(changes: Changes, spec: ProxmoxMachineSpec) -> bool:
    return any(volume.disk in changes for volume in (spec.disks and spec.disks.additional_volumes) or [])


def mac_of(nic: str, record: Record, config: VmConfig) -> str:
    """Returns the NIC's MAC. A new one is derived, so that the ISO can name it first; 02 marks it as locally made."""
    derived = b"\x02" + hashlib.sha256(f"{record.uuid}/{nic}".encode()).digest()[:5]
    return config.macs.get(nic) or derived.hex(":").upper()


def _nic(nic: NetworkDevice, mac: str, config: VmConfig) -> str:
    """Returns the template's NIC with what the spec sets. A link that is down would keep the node from joining."""
    inherited = properties.parse(config.options.get(nic.name, ""))
    kept = {
        key: value for key, value in inherited.items() if key not in ("", "model", "link_down") and value.upper() != mac
    }
    bridge = nic.bridge or inherited.get("bridge")
    if not bridge:
        raise ValueError(f"{nic.name} needs a bridge, since the template has no such NIC to take it from")
    if bridge != inherited.get("bridge"):  # on another bridge, these two may not exist or may fail the start
        kept = {key: value for key, value in kept.items() if key not in ("tag", "mtu")}
    asked = {"bridge": bridge, "mtu": nic.mtu, "tag": nic.vlan, "queues": nic.queues}
    return properties.render({nic.model: mac, **kept, **{key: value for key, value in asked.items() if value}})


def _seed_drives(record: Record, spec: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    """Attaches the ISO, and takes away every other source of cloud-init data."""
    assert record.iso
    drives = config.drives
    rivals = [drive.key for drive in drives.values() if drive.volume != record.iso.volume and _is_seed(drive)]
    changes: Changes = dict.fromkeys(rivals)
    if config.is_arm:  # it has no IDE bus, so even an empty drive there would fail the start
        changes |= {key: None for key, drive in drives.items() if key.startswith("ide") and drive.is_cdrom}
    if config.drive_holding(record.iso.volume) not in (None, *changes):
        return changes
    reserved = {volume.disk for volume in (spec.disks and spec.disks.additional_volumes) or []}
    free = (
        key for key in _iso_slots(config) if key not in reserved and (key not in drives or drives[key].volume == "none")
    )
    if key := next(free, None):
        return changes | {key: f"{record.iso.volume},media=cdrom"}
    raise ValueError("the template has no free slot for the ISO")


def _iso_slots(config: VmConfig) -> tuple[str, ...]:
    """Returns the slots for the ISO, SCSI first: a cloud image's kernel may lack AHCI, which q35's IDE is."""
    if config.is_arm:
        return _SCSI_SLOTS
    return _SCSI_SLOTS + _IDE_SLOTS if config.options.get("scsihw", "").startswith("virtio") else _IDE_SLOTS


def _is_seed(drive: Drive) -> bool:
    """Returns whether the drive may hold cloud-init data. The API shows no labels, so size and name must tell."""
    _, is_iso, name = drive.volume.partition(":iso/")
    if not is_iso or drive.size_bytes >= _TOO_LARGE_FOR_A_SEED_BYTES:
        return drive.is_cloud_init
    return 0 < drive.size_bytes < _TOO_SMALL_TO_BOOT_BYTES or bool(_SEED_NAME.search(name))


def _new_disks(record: Record, spec: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    """Returns the data disks to make. One that exists was made here: the template has none under that key."""
    source = record.placement.source
    own = next((drive.storage for drive in config.drives.values() if drive.storage and not drive.is_cdrom), None)
    default = (source.storage if source else None) or own
    volumes = (spec.disks and spec.disks.additional_volumes) or []
    return {v.disk: f"{v.storage or default}:{v.size_gb}" for v in volumes if v.disk not in config.drives}


def _tags(record: Record, spec: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    """Returns the tags to add: the spec's, and the one by which CAPMOX's users find a VM's address."""
    addresses: Mapping[str, list[str]] = record.addresses or {}
    ipv4 = [f"ip_net0_{ip}" for ip in addresses.get(DEFAULT_POOLS, []) if ":" not in ip][:1]
    present = {tag.lower() for tag in config.tags}
    missing = [tag for tag in [*(spec.tags or []), *ipv4] if tag.lower() not in present]
    return {"tags": ";".join(config.tags + missing)} if missing else {}


def _same(actual: str | None, wanted: str | int | None) -> bool:
    if actual is None or wanted is None:
        return actual is None and wanted is None
    return properties.parse(actual, "current") == properties.parse(str(wanted), "current")
