"""From a disk image to a template: downloading the image, creating a VM from it, and converting that VM."""

import threading
import uuid
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import replace

from capmox_py.lab.pve import editing, guests, images, options, properties, schema
from capmox_py.lab.pve.endpoints import privileges, storage
from capmox_py.lab.pve.errors import ApiError, bad_parameters, forbidden
from capmox_py.lab.pve.guests import Drive, Guest
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.routing import HOST, VM, Request, on_vm, route
from capmox_py.lab.pve.schema import Field
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Timeline, Wait

_DOWNLOAD = storage.UPLOAD | {"url": Field(required=True, pattern="https?://.*"), "verify-certificates": schema.FLAG}
_SOURCE = "import-from"
_STEPS = 4  # in which a task reports its progress


def _may_download(request: Request) -> None:
    request.require(f"/storage/{request.params['storage']}", "Datastore.AllocateTemplate")
    is_admin = request.may("/", "Sys.Audit") and request.may("/", "Sys.Modify")
    if not (is_admin or request.may(f"/nodes/{request.host}", "Sys.AccessNetwork")):
        raise forbidden()


@route("POST", f"{HOST}/storage/{{storage}}/download-url", _DOWNLOAD, needs=_may_download)
def download(request: Request) -> object:
    """Downloads a file, which gets its name only when it is complete. An existing file is never replaced."""
    datacenter, kind, host = request.datacenter, request.params["content"], request.host
    target = datacenter.storage(request.params["storage"], host)
    if not target.holds_files:
        raise ApiError(f"can't upload to storage type '{target.spec.type}', not a file based storage!")
    if kind not in target.spec.content:
        raise ApiError(f"storage '{target.name}' is not configured for content-type '{kind}'")
    name = storage.file_name(request)
    volid = f"{target.name}:{kind}/{name}"
    target.check_active(host)

    def body(task: Task) -> Work:
        task.log.append(f"downloading {request.params['url']} to {volid}")
        if existing := target.find(host, volid):
            if "checksum" not in request.params:
                raise ApiError(f"refusing to override existing file '{volid}'")
            storage.check_checksum(request, existing.data)
            return
        data = yield from _fetched(datacenter.timeline, request.params["url"])
        yield from _progress(task, "{kib:>6}K ........ ........ ........ ........ {percent:>2}% 30.0M 1s", len(data))
        storage.check_checksum(request, data)
        images.disk_bytes(name, data)
        try:
            target.allocate(host, volid, len(data), kind, data)
        except ApiError as error:
            task.log.append(f"Cannot write to '{volid}' ({error.message}).")
            raise ApiError("download failed: exit code 3") from None

    return request.start_task("download", body, subject=name).upid


def _fetched(timeline: Timeline, url: str) -> Generator[Wait, None, bytes]:
    """Fetches on a thread, so that a slow server does not hold the datacenter's lock."""
    outcome: Future[bytes] = Future()

    def fetch() -> None:
        try:
            outcome.set_result(images.fetch(url))
        except ApiError as error:
            outcome.set_exception(error)
        with timeline.lock:
            timeline.settle()

    threading.Thread(target=fetch, name="pve-download", daemon=True).start()
    yield Wait(until=outcome.done)
    return outcome.result()


def _progress(task: Task, line: str, size_bytes: int) -> Work:
    """Does the task's work, and logs how far it is. Faults strike halfway."""
    for step in range(1, _STEPS + 1):
        if step == _STEPS // 2 + 1:
            yield from task.stage("work")
        yield Wait(task.seconds / _STEPS)
        done = size_bytes * step // _STEPS
        task.log.append(line.format(kib=done // 1024, total=size_bytes // 1024, percent=100 * step // _STEPS))


def _importable(drive: Field) -> Field:
    def check(text: str) -> None:
        assert drive.format
        drive.format(",".join(part for part in text.split(",") if not part.startswith(f"{_SOURCE}=")))

    return replace(drive, format=check)


_CREATE = {
    **options.OPTIONS,
    **{key: _importable(field) for key, field in options.DRIVES.items()},
    "vmid": schema.required(schema.VMID),
}


@route("POST", f"{HOST}/qemu", _CREATE)
def create(request: Request) -> object:
    """Creates a VM. The request takes the VMID, and the task writes the config at its end or removes it."""
    datacenter, vmid = request.datacenter, request.vmid
    config: Config = {key: value for key, value in request.params.items() if key in options.OPTIONS}
    request.require_on_vm("VM.Allocate")
    for key, value in config.items():
        privileges.check_option(request, key, value)
    for key, drive in guests.drives_in(config).items():
        privileges.check_volume(request, key, drive)
        _check_source(request, key, drive)
    datacenter.check_quorum(request.host)
    if taken := datacenter.guests.get(vmid):
        kind = "VM" if taken.type == "qemu" else "CT"
        raise ApiError(f"unable to create VM {vmid} - {kind} {vmid} already exists on node '{taken.host}'")
    guest = datacenter.guests[vmid] = Guest(vmid, request.host, {"lock": "create"})
    return request.start_task("qmcreate", lambda task: _create(request, task, guest, config)).upid


def _check_source(request: Request, key: str, drive: Drive) -> None:
    if (source := drive.settings.get(_SOURCE)) is None:
        return
    if editing.new_disk_gib(drive) != 0:
        syntax = "use <storage ID>:0,import-from=<source>"
        raise bad_parameters({key: f"'import-from' requires special syntax - {syntax}"})
    if not (name := properties.storage_of(source)):
        raise ApiError("Only root can pass arbitrary filesystem paths.")
    request.require(f"/storage/{name}", "Datastore.Allocate|Datastore.AllocateSpace|Datastore.Audit")
    if ":iso/" in source:
        raise bad_parameters({key: f"{source} has wrong type 'iso' - needs to be 'images' or 'import'"})


def _create(request: Request, task: Task, guest: Guest, config: Config) -> Work:
    datacenter = request.datacenter
    built = Guest(guest.vmid, guest.host, {"smbios1": f"uuid={uuid.uuid4()}", "vmgenid": str(uuid.uuid4())})
    try:
        yield from datacenter.lock_vm(task, guest.vmid)
        for key, drive in guests.drives_in(config).items():
            if _SOURCE in drive.settings:
                yield from _import_disk(request, task, built, key, drive)
        editing.update(datacenter, built, {key: config[key] for key in config if key not in built.drives}, [])
    except ApiError as error:
        for disk in datacenter.disks_of(built):
            datacenter.storages[disk.storage].free(guest.host, disk.volid)
        datacenter.remove_guest(guest)
        raise ApiError(f"unable to create VM {guest.vmid} - {error.message}") from None
    guest.config = built.config
    datacenter.note(guest, "create", task.caller)


def _import_disk(request: Request, task: Task, guest: Guest, key: str, drive: Drive) -> Work:
    datacenter, settings = request.datacenter, dict(drive.settings)
    source = settings.pop(_SOURCE)
    try:
        image = datacenter.volume(Drive.parse(source), guest.host)
        size_bytes = images.disk_bytes(source, image.data) if image.content == "import" else image.size_bytes
        target = datacenter.storage(drive.storage, guest.host)
        volid = target.new_volid(guest.host, guest.vmid, target.disk_format(settings.get("format")))
        target.allocate(guest.host, volid, size_bytes)
        guest.config[key] = str(Drive(volid, settings | {"size": properties.format_size(size_bytes)}))
        yield from _progress(task, "transferred {kib}.0 KiB of {total}.0 KiB ({percent}.00%)", size_bytes)
    except ApiError as error:
        raise ApiError(f"cannot import from '{source}' - {error.message}") from None


@route("POST", f"{VM}/template", {"disk": Field(enum=tuple(options.DRIVES))}, needs=on_vm("VM.Allocate"))
def convert(request: Request) -> object:
    """Marks a VM as a template, and then converts its disks. With `disk`, a second call finishes that."""
    _check_convertible(request)

    def body(task: Task) -> Work:
        datacenter = request.datacenter
        yield from datacenter.lock_vm(task, request.vmid)
        guest = _check_convertible(request)
        datacenter.check_quorum(request.host)
        guest.config["template"] = 1
        datacenter.note(guest, "template", task.caller)
        yield from task.work()
        for key, drive in guest.drives.items():
            if drive.is_image and not drive.is_cloud_init and request.params.get("disk", key) == key:
                volid = datacenter.storage(drive.storage, guest.host).make_base(datacenter.volume(drive, guest.host))
                guest.config[key] = str(drive.changed(volid))

    return request.start_task("qmtemplate", body).upid


def _check_convertible(request: Request) -> Guest:
    guest = request.vm()
    guest.check_unlocked()
    if guest.snapshots:
        raise ApiError("unable to create template, because VM contains snapshots")
    if guest.is_template and "disk" not in request.params:
        raise ApiError("you can't convert a template to a template")
    if guest.is_running:
        raise ApiError("you can't convert a VM to template if VM is running")
    return guest
