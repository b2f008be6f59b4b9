"""Migrating a VM. A failed task says only "migration aborted"; the cause is in its log."""

from capmox_py.lab.pve import cloning, guests, properties, schema
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.endpoints import ha
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.guests import Drive, Guest
from capmox_py.lab.pve.routing import VM, Request, on_vm, route
from capmox_py.lab.pve.schema import FLAG, TEXT
from capmox_py.lab.pve.storages import Storage
from capmox_py.lab.pve.tasks import Task, Work

_MIGRATE = {
    "target": schema.required(schema.HOST),
    "targetstorage": schema.named(r"1|[a-z][\w.-]*(:[a-z][\w.-]*)?", "invalid storage pair '{}'", many=True),
    "bwlimit": schema.integer(0),
    "migration_type": schema.choice("secure insecure"),
    "migration_network": TEXT,
    **dict.fromkeys(("online", "with-local-disks", "force"), FLAG),
}
_EXPORTING_TYPES = ("dir", "btrfs", "zfspool", "lvmthin", "lvm")
_SCAN_FAILED = "Problem found while scanning volumes - can't migrate VM - check log"


@route("POST", f"{VM}/migrate", _MIGRATE, needs=on_vm("VM.Migrate"))
def migrate(request: Request) -> object:
    datacenter, target = request.datacenter, request.params["target"]
    if target == request.host:
        raise bad_parameters({"target": "target is local node."})
    datacenter.check_quorum()
    if target not in datacenter.hosts:
        raise ApiError(f"no such cluster node '{target}'")
    request.refuse_unless_root("force", "migration_type", "migration_network")
    guest = request.vm()
    guest.check_unlocked()
    if guest.is_running and not request.params.get("online"):
        raise ApiError("can't migrate running VM without --online")
    for name in _storage_map(request).values():
        request.require_on_vm("VM.Config.Disk")
        request.require(f"/storage/{name}", "Datastore.AllocateSpace")
        datacenter.image_storage(name, target, "targetstorage")
    for disk in datacenter.disks_of(guest):
        _destination(request, disk)
    for drive in guest.drives.values():
        if drive.is_cdrom and drive.storage:  # the target needs an ISO's storage too, though nothing is copied
            _destination(request, drive)
    if ha.managed_vm(request):
        return ha.file_request(request, guest, "hamigrate", _migrate)
    return _migrate(request)


def _storage_map(request: Request) -> dict[str, str]:
    """From source to target storage; the entry for "" serves all others."""
    pairs = (entry.rpartition(":") for entry in properties.split_list(request.params.get("targetstorage", "")))
    return {source: target for source, _, target in pairs if target != "1"}


def _destination(request: Request, disk: Drive) -> Storage:
    mapping = {} if request.datacenter.storages[disk.storage].spec.shared else _storage_map(request)
    return request.datacenter.storage(
        mapping.get(disk.storage, mapping.get("", disk.storage)), request.params["target"]
    )


def _migrate(request: Request) -> str:
    datacenter, target = request.datacenter, request.params["target"]

    def body(task: Task) -> Work:
        yield from datacenter.lock_vm(task, request.vmid)
        guest = request.vm()
        guest.check_unlocked()
        task.log.append(f"starting migration of VM {guest.vmid} to node '{target}'")
        guest.config["lock"] = "migrate"
        try:
            _check_movable(request, guest, task.log)
            yield from task.work()
            _check_movable(request, guest, task.log)
            move(
                datacenter,
                guest,
                target,
                {disk.volid: _destination(request, disk) for disk in datacenter.disks_of(guest)},
            )
        except ApiError as error:
            guest.config.pop("lock", None)
            task.log.append(f"ERROR: migration aborted (duration 00:00:00): {error.message}")
            raise ApiError("migration aborted") from None
        guest.config.pop("lock", None)
        datacenter.note(guest, "migrate", task.caller)

    return request.start_task("qmigrate", body).upid


def _check_movable(request: Request, guest: Guest, log: list[str]) -> None:
    datacenter = request.datacenter
    if not datacenter.hosts[request.params["target"]].is_up:
        raise ApiError("Can't connect to destination address using public key")
    devices = guests.numbered(guest.config, "hostpci") | guests.numbered(guest.config, "usb")
    local = [key for key, text in devices.items() if guest.is_running or "mapping" not in properties.parse(text)]
    if local and not request.params.get("force"):
        raise ApiError(f"can't migrate VM which uses local devices: {', '.join(local)}")
    drives = [d for d in guest.drives.values() if d.storage and not datacenter.storages[d.storage].spec.shared]
    _scan_volumes(request, guest, drives, log)
    for drive in drives:
        _check_storage_types(request, guest, drive)


def _scan_volumes(request: Request, guest: Guest, drives: list[Drive], log: list[str]) -> None:
    """What is wrong with a volume is told in a plain line. Those marked ERROR only point to it."""
    obstacles = {drive.volid: why for drive in drives if (why := _obstacle(request, guest, drive))}
    if obstacles:
        log += [f"can't migrate local disk '{volid}': {why}" for volid, why in obstacles.items()]
        log += [f"ERROR: {_SCAN_FAILED}", "aborting phase 1 - cleanup resources"]
        raise ApiError(_SCAN_FAILED)


def _obstacle(request: Request, guest: Guest, drive: Drive) -> str | None:
    if drive.is_cdrom:
        return "local cdrom image"
    if not drive.belongs_to(guest.vmid):
        return f"owned by other VM (owner = VM {properties.owner_of(drive.volid)})"
    if base := request.datacenter.volume(drive, guest.host).base:
        return f"can't migrate '{drive.volid}' as it's a clone of '{base.partition(':')[2]}'"
    if guest.is_running and not request.params.get("with-local-disks"):
        return "can't live migrate attached local disks without with-local-disks option"
    return None


def _check_storage_types(request: Request, guest: Guest, drive: Drive) -> None:
    source, target = request.datacenter.storages[drive.storage].spec.type, _destination(request, drive).spec.type
    if source not in _EXPORTING_TYPES:
        raise ApiError(f"can't migrate '{drive.volid}': storage type '{source}' not supported")
    if (source == "zfspool") != (target == "zfspool") and not guest.is_running:
        raise ApiError(f"cannot migrate from storage type '{source}' to '{target}'")


def move(datacenter: Datacenter, guest: Guest, target: str, destinations: dict[str, Storage]) -> None:
    """Move a guest and its local disks: all of them, each to the storage given for its volume id, or none."""
    local = [disk for disk in datacenter.disks_of(guest) if not datacenter.storages[disk.storage].spec.shared]
    copies: dict[str, Drive] = {}
    try:
        for disk in local:
            copies[disk.volid] = cloning.copy_disk(disk, destinations[disk.volid], target, guest.vmid)
    except ApiError:
        for copy in copies.values():
            datacenter.storages[copy.storage].free(target, copy.volid)
        raise
    for disk in local:
        datacenter.storages[disk.storage].free(guest.host, disk.volid)
    for key, value in guest.config.items():
        volid, comma, settings = str(value).partition(",")
        if volid in copies:
            guest.config[key] = copies[volid].volid + comma + settings
    guest.host = target
