"""Reading and writing a VM's config, and growing its disks."""

from dataclasses import replace

from capmox_py.lab.pve import editing, guests, options, properties, schema
from capmox_py.lab.pve.endpoints import privileges
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.properties import Config, Value
from capmox_py.lab.pve.routing import HOST, VM, Request, on_vm, route
from capmox_py.lab.pve.schema import CONFIG_IDS, DIGEST, FLAG, Field
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Wait

_UPDATE = {
    **options.OPTIONS,
    "delete": CONFIG_IDS,
    "revert": CONFIG_IDS,
    "force": replace(FLAG, requires="delete"),
    "digest": DIGEST,
    "skiplock": FLAG,
}
_RESIZE = {
    "disk": Field(required=True, enum=tuple(options.DRIVES)),
    "size": Field(required=True, pattern=r"\+?\d+(\.\d+)?[KMGT]?"),
    "digest": DIGEST,
    "skiplock": FLAG,
}
_GROUPS = ("Disk", "CDROM", "CPU", "Memory", "Network", "HWType", "Options", "Cloudinit")
_ANY_CONFIG = on_vm("|".join(f"VM.Config.{group}" for group in _GROUPS))


@route("GET", f"{VM}/config", {"current": FLAG, "snapshot": schema.SNAPSHOT}, needs=on_vm("VM.Audit"))
def read(request: Request) -> object:
    guest, snapshot = request.vm(), request.params.get("snapshot")
    config = guest.config_at(snapshot) if snapshot or request.params.get("current") else guest.next_config
    return {key: _shown(key, value) for key, value in config.items()} | {"digest": guest.digest}


@route("GET", f"{HOST}/lxc/{{vmid}}/config", {"current": FLAG}, needs=on_vm("VM.Audit"))
def read_container(request: Request) -> object:
    guest = request.datacenter.guests.get(request.vmid)
    if not guest or guest.host != request.host or guest.type != "lxc":
        raise ApiError(f"Configuration file 'nodes/{request.host}/lxc/{request.vmid}.conf' does not exist")
    return guest.config | {"digest": guest.digest}


def _shown(key: str, value: Value) -> Value:
    """Returns an option as the API shows it. Only integers and booleans are converted, so `cpulimit` stays text."""
    if key == "cipassword":
        return "*" * 10
    if key == "description":
        return str(value).rstrip()
    return str(value) if options.STORED[key].type == "number" else value


@route("GET", f"{VM}/pending", needs=on_vm("VM.Audit"))
def pending(request: Request) -> object:
    guest = request.vm()
    rows = {key: {"key": key, "value": value} for key, value in {**guest.config, "digest": guest.digest}.items()}
    for key, value in guest.pending.items():
        rows.setdefault(key, {"key": key}).update({"delete": 1} if value is None else {"pending": value})
    return list(rows.values())


@route("PUT", f"{VM}/config", _UPDATE, needs=_ANY_CONFIG)
def update_at_once(request: Request) -> None:
    _check_request(request)
    request.datacenter.await_vm_lock(request.host, request.vmid)
    _write(request)


@route("POST", f"{VM}/config", _UPDATE | {"background_delay": schema.integer(1, 30)}, needs=_ANY_CONFIG)
def update_in_task(request: Request) -> object:
    datacenter = request.datacenter
    _check_request(request)
    if datacenter.version < 9:
        datacenter.await_vm_lock(request.host, request.vmid)
    _check_vm(request)

    def body(task: Task) -> Work:
        yield from datacenter.lock_vm(task, request.vmid)
        task.log.append(f"update VM {request.vmid}: " + " ".join(f"-{key}" for key in _changes(request)))
        yield from task.work()
        _write(request)

    task = request.start_task("qmconfig", body)
    return outcome_within(request, task, request.params.get("background_delay"))


def outcome_within(request: Request, task: Task, seconds: int | None) -> str | None:
    """Waits that long for a task. Returns None if it succeeds in time, raises its error, or else returns its UPID."""
    if seconds:
        request.datacenter.timeline.block(Wait(seconds, lambda: task.ended_at is not None))
        if task.has_succeeded:
            return None
        if task.exit_status:
            raise ApiError(task.exit_status)
    return task.upid


def _changes(request: Request) -> Config:
    return {key: value for key, value in request.params.items() if key in options.OPTIONS}


def _listed(request: Request, parameter: str) -> list[str]:
    return properties.split_list(request.params.get(parameter, ""))


def _check_request(request: Request) -> None:
    request.refuse_unless_root("skiplock")
    changes, removals = _changes(request), _listed(request, "delete") + _listed(request, "revert")
    if not changes and not removals:
        raise ApiError("no options specified")
    for parameter in ("delete", "revert"):
        for key in _listed(request, parameter):
            if key in changes:
                raise bad_parameters({parameter: f"you can't use '-{key}' and -{parameter} {key}' at the same time"})
            if key not in options.OPTIONS:
                raise bad_parameters({parameter: f"unknown option '{key}'"})
    for key in (*removals, *changes):
        privileges.check_option(request, key, changes.get(key))
    for key, drive in guests.drives_in(changes).items():
        if ":iso/" in drive.volid and not drive.is_cdrom:
            raise bad_parameters({key: "explicit 'media=cdrom' is required for iso images"})
        privileges.check_volume(request, key, drive)


def _check_digest(request: Request, guest: Guest) -> None:
    if request.params.get("digest") not in (None, "", guest.digest):
        raise ApiError("checksum mismatch (file change by other user?)")


def _check_vm(request: Request) -> Guest:
    guest, changes = request.vm(), _changes(request)
    _check_digest(request, guest)
    guest.check_unlocked(request.skiplock)
    before = guest.next_config
    after = before | changes
    if changes.keys() & {"memory", "balloon"} and int(after.get("balloon", 0)) > guests.memory_mib(after):
        raise ApiError("balloon value too large (must be smaller than assigned memory)")
    for key in (*_listed(request, "delete"), *changes):
        if key in before:
            privileges.check_option(request, key, before[key])
    return guest


def _write(request: Request) -> None:
    guest = _check_vm(request)
    request.datacenter.check_quorum(request.host)
    request.datacenter.note(guest, "config", request.caller.id)
    for key in _listed(request, "revert"):
        guest.pending.pop(key, None)
    force = bool(request.params.get("force"))
    editing.update(request.datacenter, guest, _changes(request), _listed(request, "delete"), force)


@route("PUT", f"{VM}/resize", _RESIZE, needs=on_vm("VM.Config.Disk"))
def resize(request: Request) -> object:
    """Grows a disk. Every error but a malformed parameter comes from the task."""
    request.refuse_unless_root("skiplock")

    def body(task: Task) -> Work:
        yield from request.datacenter.lock_vm(task, request.vmid)
        yield from task.work()
        _grow(request, request.params["disk"], request.params["size"])

    return request.start_task("resize", body).upid


def _grow(request: Request, key: str, size: str) -> None:
    datacenter, guest = request.datacenter, request.vm()
    _check_digest(request, guest)
    guest.check_unlocked(request.skiplock)
    drive = guest.drives.get(key)
    if drive is None:
        raise ApiError(f"disk '{key}' does not exist")
    if not drive.is_image or drive.is_cloud_init:
        raise ApiError("you can't resize a cdrom")
    request.require(f"/storage/{drive.storage}", "Datastore.AllocateSpace")
    volume = datacenter.volume(drive, guest.host)
    size_bytes = properties.parse_size(size) + (volume.size_bytes if size.startswith("+") else 0)
    if size_bytes < volume.size_bytes:
        raise ApiError("shrinking disks is not supported")
    if size_bytes > volume.size_bytes:
        datacenter.check_quorum(request.host)  # the new size goes into the config, which is read-only without it
        datacenter.storages[drive.storage].grow(volume, size_bytes)
        guest.config[key] = str(drive.changed(drive.volid, size=properties.format_size(size_bytes)))
        datacenter.note(guest, "resize", request.caller.id)
