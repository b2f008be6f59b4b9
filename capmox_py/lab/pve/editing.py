"""Writing a VM's options: each goes to the pending section, and from there into effect when the VM allows it."""

import itertools
import re

from capmox_py.lab.pve import guests, options, properties
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.guests import Drive, Guest, Nic
from capmox_py.lab.pve.properties import GIB, MIB, Config, Value

_ALWAYS_LIVE = re.compile(
    r"name|description|tags|onboot|protection|startup|shares|lock|hookscript|vmstatestorage|cpulimit|cpuunits"
    r"|migrate_\w+|unused\d+|ipconfig\d+|ci(custom|password|type|upgrade|user)|sshkeys|nameserver|searchdomain"
)
_HOTPLUG_FEATURES = {
    "net": "network",
    "scsi": "disk",
    "virtio": "disk",
    "usb": "usb",
    "memory": "memory",
    "vcpus": "cpu",
}


def new_disk_gib(drive: Drive) -> float | None:
    """Returns the size that `storage:200` asks for."""
    size = drive.volid.partition(":")[2]
    return float(size) if re.fullmatch(r"\d+(\.\d+)?", size) else None


def hotplug_features(config: Config) -> list[str]:
    setting = str(config.get("hotplug", "1"))
    return properties.split_list("network,disk,usb" if setting == "1" else setting)


def update(datacenter: Datacenter, guest: Guest, changes: Config, deletions: list[str], force: bool = False) -> None:
    """Writes options in no fixed order. It is not atomic: an error leaves those that came before it pending."""
    for key in deletions:
        _delete(datacenter, guest, key, force)
    keys = sorted(changes)
    datacenter.random.shuffle(keys)
    for key in sorted(keys, key=lambda key: key == "boot"):
        _set(datacenter, guest, key, changes[key])
    apply_pending(datacenter, guest)
    if jammed := [key for key in changes if key in guest.pending and _is_jammed(guest, key)]:
        raise bad_parameters(dict.fromkeys(jammed, f"hotplug problem - VM {guest.vmid} qmp command 'eject' failed"))


def _is_jammed(guest: Guest, key: str) -> bool:
    return guest.is_running and guest.behaviour.eject_fails and key in guest.drives and guest.drives[key].is_cdrom


def apply_pending(datacenter: Datacenter, guest: Guest) -> None:
    for key, value in list(guest.pending.items()):
        old = guest.config.get(key)
        is_live = _takes_effect_live(guest.config, key, value) and not _is_jammed(guest, key)
        if guest.is_running and value != old and not is_live:
            continue
        del guest.pending[key]
        if value is None:
            guest.config.pop(key, None)
        else:
            guest.config[key] = value
        if key in options.DRIVES and old:
            _detach(datacenter, guest, Drive.parse(old))


def _takes_effect_live(config: Config, key: str, value: Value | None) -> bool:
    if key in options.DRIVES and value and key in config and Drive.parse(config[key]).settings.get("media") == "cdrom":
        return Drive.parse(value).settings.get("media") == "cdrom"
    if key == "balloon":  # the floor can move, but the device cannot come or go
        return (config.get(key) == 0) == (value == 0)
    return bool(_ALWAYS_LIVE.fullmatch(key)) or _HOTPLUG_FEATURES.get(options.kind_of(key)) in hotplug_features(config)


def _detach(datacenter: Datacenter, guest: Guest, drive: Drive) -> None:
    """Keeps a disk that has left its slot as `unusedN`, unless it is another VM's. A cloud-init drive is freed."""
    if not drive.belongs_to(guest.vmid) or any(drive.volid == other.volid for other in datacenter.disks_of(guest)):
        return
    if drive.is_cloud_init:
        datacenter.storages[drive.storage].free(guest.host, drive.volid)
    else:
        guest.config[next(key for n in itertools.count() if (key := f"unused{n}") not in guest.config)] = drive.volid


def _delete(datacenter: Datacenter, guest: Guest, key: str, force: bool) -> None:
    if key not in guest.next_config:
        return
    is_unused = options.kind_of(key) == "unused"
    if is_unused or key in options.DRIVES:
        drive = Drive.parse(guest.next_config[key])
        if guest.config.get("protection"):
            what = f"unused disk '{drive.volid}'" if is_unused else f"drive '{key}'"
            raise ApiError(f"can't remove {what} - protection mode enabled")
        if drive.is_image and (is_unused or (force and not guest.is_running)):
            if drive.belongs_to(guest.vmid):
                datacenter.storage(drive.storage, guest.host).free(guest.host, drive.volid)
            guest.config.pop(key, None)
    guest.pending[key] = None
    order = guests.boot_order(guest.next_config)
    if key in order:
        _set_boot_order(guest, [device for device in order if device != key])


def _set(datacenter: Datacenter, guest: Guest, key: str, value: Value) -> None:
    if key in options.DRIVES:
        _set_drive(datacenter, guest, key, Drive.parse(value))
    elif options.kind_of(key) == "net":
        guest.pending[key] = str(Nic.parse(value))
    elif key == "tags":
        guest.pending[key] = ";".join(sorted(set(properties.split_list(str(value).lower())))) or None
    elif key == "description":
        guest.pending[key] = str(value).rstrip() or None
    elif key == "boot" and (order := guests.boot_order({key: value})):
        for device in order:
            if device not in guest.next_config:
                raise ApiError(f"invalid bootorder: device '{device}' does not exist'")
        _set_boot_order(guest, order)
        guest.pending["bootdisk"] = None
    else:
        guest.pending[key] = value


def _set_boot_order(guest: Guest, order: list[str]) -> None:
    guest.pending["boot"] = f"order={';'.join(order)}" if order else " "


def _set_drive(datacenter: Datacenter, guest: Guest, key: str, drive: Drive) -> None:
    if drive.volid.endswith(":cloudinit"):
        for other, attached in guests.drives_in(guest.next_config).items():
            if attached.is_cloud_init:
                raise ApiError(f"{key} - cloud-init drive is already attached at '{other}'")
        drive = _allocate(datacenter, guest, drive.changed(drive.volid, media="cdrom"), 4 * MIB)
    elif (size_gib := new_disk_gib(drive)) is not None:
        drive = _allocate(datacenter, guest, drive, int(size_gib * GIB))
    elif drive.storage:
        size_bytes = datacenter.volume(drive, guest.host).size_bytes
        drive = drive.changed(drive.volid, size=properties.format_size(size_bytes))
        for unused, volid in guests.numbered(guest.config, "unused").items():
            if volid == drive.volid:
                del guest.config[unused]
    superseded, guest.pending[key] = guest.pending.get(key), str(drive)
    if superseded:
        _detach(datacenter, guest, Drive.parse(superseded))
    order = guests.boot_order(guest.next_config)
    if drive.is_cdrom and order and key not in order:
        _set_boot_order(guest, [*order, key])


def _allocate(datacenter: Datacenter, guest: Guest, drive: Drive, size_bytes: int) -> Drive:
    storage = datacenter.storage(drive.storage, guest.host)
    wanted = drive.settings.get("format", "raw")
    if storage.disk_format(wanted) != wanted:
        raise ApiError(f"unsupported format '{wanted}'")
    volid = storage.new_volid(guest.host, guest.vmid, wanted, cloud_init=drive.is_cloud_init)
    storage.allocate(guest.host, volid, size_bytes)
    return drive.changed(volid, size=properties.format_size(size_bytes))
