"""How a clone's config and disks derive from its source's."""

import uuid
from dataclasses import replace

from capmox_py.lab.pve import guests, options, properties
from capmox_py.lab.pve.guests import Drive, Guest, Nic
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.storages import Storage, Volume


def inherited_config(source: Guest, config: Config) -> Config:
    """Returns all that a clone gets before its disks: nearly everything, with a new identity."""
    disks = {key for key, drive in guests.drives_in(config).items() if drive.is_image}
    inherited = {
        key: value
        for key, value in config.items()
        if key not in ("template", "lock", *options.SNAPSHOT_STATE, *disks) and options.kind_of(key) != "unused"
    }
    for key, text in guests.numbered(config, "net").items():
        inherited[key] = str(replace(Nic.parse(text), mac=guests.new_mac()))
    smbios = properties.parse(config.get("smbios1", "")) | {"uuid": str(uuid.uuid4())}
    inherited["smbios1"] = ",".join(f"{key}={value}" for key, value in sorted(smbios.items()))
    if "vmgenid" in config:
        inherited["vmgenid"] = str(uuid.uuid4())
    inherited["name"] = f"Copy-of-VM-{config.get('name', source.vmid)}"
    return inherited


def is_always_copied(key: str, drive: Drive) -> bool:
    return drive.is_cloud_init or key == "tpmstate0"


def can_link(storage: Storage, drive: Drive) -> bool:
    is_base = drive.volid.replace(":", "/").rpartition("/")[2].startswith("base-")
    return is_base and storage.spec.type not in ("lvm", "iscsi", "iscsidirect")


def copy_disk(
    drive: Drive, storage: Storage, host: str, vmid: int, *, linked: bool = False, disk_format: str | None = None
) -> Drive:
    """Allocates a disk like `drive`. A format that the storage lacks falls back to the storage's own."""
    original_format = Volume(drive.volid, None, 0).format
    disk_format = storage.disk_format("qcow2" if linked else disk_format or original_format)
    base = drive.volid if linked else ""
    volid = storage.new_volid(host, vmid, disk_format, base=base, cloud_init=drive.is_cloud_init)
    storage.allocate(host, volid, drive.size_bytes)
    return drive.changed(volid, size=properties.format_size(drive.size_bytes))
