"""Asking whether a VM can migrate, and starting its migration."""

from functools import partial

from capmox_py.lab.pve import mobility, properties, schema
from capmox_py.lab.pve.endpoints import ha
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.guests import Drive, Guest
from capmox_py.lab.pve.migration import Migration, Transfer
from capmox_py.lab.pve.routing import VM, Request, on_vm, route
from capmox_py.lab.pve.schema import FLAG, TEXT
from capmox_py.lab.pve.statistics import Row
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


@route("GET", f"{VM}/migrate", {"target": schema.HOST}, needs=on_vm("VM.Migrate"), protected=True)
def preconditions(request: Request) -> object:
    """Lists obstacles, whatever the `target`. A host that is off, full, or lacks a bridge or CPU flag is "allowed"."""
    datacenter = request.datacenter
    datacenter.check_quorum(request.host)
    guest = request.vm()
    guest.check_unlocked()
    lacks = {host: _lacks(request, guest, host) for host in datacenter.hosts if host != request.host}
    clipboard = ["clipboard=vnc"] if mobility.has_tied_clipboard(datacenter, guest) else []
    return {
        "running": int(guest.is_running),
        "allowed_nodes": [host for host, lack in lacks.items() if not lack],
        "not_allowed_nodes": lacks,
        "local_disks": [_disk_row(volume) for volume in mobility.local_volumes(datacenter, guest)],
        "local_resources": mobility.local_resources(datacenter, guest) + clipboard,
        "mapped-resources": sorted(mobility.mapped_resources(guest)),
    }


def _lacks(request: Request, guest: Guest, host: str) -> Row:
    datacenter = request.datacenter
    used = {drive.storage for drive in (*guest.drives.values(), *datacenter.disks_of(guest)) if drive.storage}
    storages = (datacenter.storages[name] for name in sorted(used))
    lacks: Row = {
        "unavailable_storages": [each.name for each in storages if not (each.enabled and each.is_on(host))],
        "unavailable-resources": mobility.missing_mappings(datacenter, guest, host),
        "blocking-ha-resources": ha.blockers(datacenter, guest, host),
    }
    return {key: names for key, names in lacks.items() if names}


def _disk_row(volume: mobility.LocalVolume) -> Row:
    drive = volume.drive
    row: Row = {
        "volid": drive.volid,
        "cdrom": int(drive.settings.get("media") == "cdrom"),
        "is_cloudinit": int(drive.is_cloud_init),
        "is_attached": int(volume.is_attached),
        "is_unused": int(volume.is_unused),
    }
    optional = {"size": drive.size_bytes, "referenced_in_snapshot": dict.fromkeys(volume.snapshots, 1)}
    return row | {key: value for key, value in optional.items() if value}


@route("GET", "/cluster/replication")
def replication_jobs(request: Request) -> object:
    return [
        {"id": f"{guest.vmid}-{number}", "type": "local", "guest": guest.vmid, "jobnum": number, "target": host}
        for guest in request.datacenter.guests.values()
        for number, host in enumerate(guest.replicated_to)
        if request.may(f"/vms/{guest.vmid}", "VM.Audit")
    ]


@route("POST", f"{VM}/migrate", _MIGRATE, needs=on_vm("VM.Migrate"))
def migrate(request: Request) -> object:
    datacenter, target = request.datacenter, request.params["target"]
    if target == request.host:
        raise bad_parameters({"target": "target is local node."})
    datacenter.check_quorum(request.host)
    if target not in datacenter.hosts:
        raise ApiError(f"no such cluster node '{target}'")
    request.refuse_unless_root("force", "migration_type", "migration_network")
    guest = request.vm()
    guest.check_unlocked()
    if guest.is_running and not request.params.get("online"):
        raise ApiError("can't migrate running VM without --online")
    if guest.is_running and target not in (guest.replicated_to or [target]) and not request.params.get("force"):
        raise ApiError(f"Cannot live-migrate replicated VM to node '{target}' - not a replication target.")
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
        return ha.file_request(request, guest, "hamigrate", partial(ha.migrate, _migrate))
    return _migrate(request).upid


def _storage_map(request: Request) -> dict[str, str]:
    """Returns the target storage for each source storage. The entry for "" serves all others."""
    pairs = (entry.rpartition(":") for entry in properties.split_list(request.params.get("targetstorage", "")))
    return {source: target for source, _, target in pairs if target != "1"}


def _destination(request: Request, disk: Drive) -> Storage:
    mapping = {} if request.datacenter.storages[disk.storage].spec.shared else _storage_map(request)
    return request.datacenter.storage(
        mapping.get(disk.storage, mapping.get("", disk.storage)), request.params["target"]
    )


def _migrate(request: Request) -> Task:
    params = request.params

    def body(task: Task) -> Work:
        yield from request.datacenter.lock_vm(task, request.vmid)
        guest = request.vm()
        guest.check_unlocked()
        transfer = Transfer(request.datacenter, guest, params["target"], partial(_destination, request))
        with_local_disks, force = bool(params.get("with-local-disks")), bool(params.get("force"))
        yield from Migration(transfer, task, with_local_disks=with_local_disks, force=force).run()

    return request.start_task("qmigrate", body)
