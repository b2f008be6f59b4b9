"""Storages over the API: their status and content, and uploading and deleting files."""

import hashlib
import re
from typing import get_args

from capmox_py.lab.pve import images, properties, schema
from capmox_py.lab.pve.endpoints.config import outcome_within
from capmox_py.lab.pve.errors import ApiError, bad_parameters, timed_out
from capmox_py.lab.pve.routing import HOST, Request, route
from capmox_py.lab.pve.schema import FLAG, Field
from capmox_py.lab.pve.spec import StorageType
from capmox_py.lab.pve.statistics import Row
from capmox_py.lab.pve.storages import Storage, Volume
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Wait

_STORAGE = f"{HOST}/storage/{{storage}}"
_READERS = "Datastore.Audit|Datastore.AllocateSpace"
_READ = ("/storage/{storage}", _READERS)
_CONTENT = schema.named("images|rootdir|iso|vztmpl|import|backup|snippets|none", "invalid content type '{}'", many=True)
_INDEX = {"content": _CONTENT, "enabled": FLAG, "storage": schema.STORAGE, "target": schema.HOST}
_TYPE = Field(enum=get_args(StorageType), only_in_8=("glusterfs",))
_REDEFINITION = {"content": _CONTENT, "digest": Field(max_length=64)}
UPLOAD = {
    "content": schema.required(schema.choice("iso vztmpl import")),
    "filename": Field(required=True, max_length=255),
    "checksum": Field(requires="checksum-algorithm"),
    "checksum-algorithm": Field(enum=("md5", "sha1", "sha224", "sha256", "sha384", "sha512"), requires="checksum"),
}
_EXTENSIONS = {"iso": r"\.(iso|img)$", "vztmpl": r"\.tar\.(gz|xz|zst|bz2)$", "import": r"\.(ova|qcow2|raw|vmdk)$"}


def _status(storage: Storage, host: str) -> Row:
    """Returns a storage's status. One that cannot be reached is no error: it is inactive, with zeros."""
    is_active = storage.is_active(host)
    total, used = (storage.size_bytes(host), storage.used_bytes[storage.place(host)]) if is_active else (0, 0)
    return {
        "type": storage.spec.type,
        "content": ",".join(storage.spec.content),
        "shared": int(storage.spec.shared),
        "enabled": int(storage.enabled and storage.is_on(host)),
        "active": int(is_active),
        "total": total,
        "used": used,
        "avail": max(0, total - used),
    }


@route("GET", "/storage", {"type": _TYPE})
def definitions(request: Request) -> object:
    """Lists the entries of storage.cfg, in which an option that is off is left out."""
    rows, digest = [], _digest(request)
    for name, storage in request.datacenter.storages.items():
        spec = storage.spec
        if request.may(f"/storage/{name}", _READERS) and request.params.get("type", spec.type) == spec.type:
            row: Row = {"storage": name, "type": spec.type, "content": ",".join(spec.content), "digest": digest}
            flags = {"shared": spec.shared, "sparse": spec.sparse, "disable": not storage.enabled}
            row |= {flag: 1 for flag, is_on in flags.items() if is_on}
            rows.append(row | ({"nodes": ",".join(spec.hosts)} if spec.hosts else {}))
    return rows


def _digest(request: Request) -> str:
    """Returns the digest of all of storage.cfg."""
    entries = [(storage.spec, storage.enabled) for storage in request.datacenter.storages.values()]
    return hashlib.sha1(repr(entries).encode()).hexdigest()


@route("PUT", "/storage/{storage}", _REDEFINITION, needs=("/storage", "Datastore.Allocate"))
def redefine(request: Request) -> object:
    """Changes a storage's definition. `content` replaces the list."""
    storage = request.datacenter.storages.get(request.params["storage"])
    kinds = properties.split_list(request.params.get("content", ""))
    request.datacenter.check_quorum(request.entry_host)
    if request.params.get("digest") not in (None, _digest(request)):
        cause = "detected modified configuration - file changed by other user? Try again."
        raise ApiError(f"update storage failed: {cause}")
    if storage is None:
        raise ApiError(f"update storage failed: storage '{request.params['storage']}' does not exist")
    if unfit := [kind for kind in kinds if kind not in ("images", "rootdir", "none") and not storage.holds_files]:
        raise ApiError(f"update storage failed: storage does not support content type '{unfit[0]}'")
    storage.spec = storage.spec.model_copy(update={"content": kinds or storage.spec.content})
    return {"storage": storage.name, "type": storage.spec.type}


@route("GET", f"{HOST}/storage", _INDEX, protected=True)
def index(request: Request) -> object:
    params, rows = request.params, []
    contents = set(properties.split_list(params.get("content", "")))
    target = params.get("target", request.host)
    for name, storage in request.datacenter.storages.items():
        row: Row = _status(storage, request.host) | {"storage": name}
        if row["total"]:
            row["used_fraction"] = row["used"] / row["total"]
        if (
            request.may(f"/storage/{name}", _READERS)
            and params.get("storage", name) == name
            and (not contents or contents.intersection(storage.spec.content))
            and (row["enabled"] or not params.get("enabled"))
            and (target == request.host or (storage.spec.shared and storage.is_on(target)))
        ):
            rows.append(row)
    return rows


@route("GET", f"{_STORAGE}/status", needs=_READ, protected=True)
def status(request: Request) -> object:
    storage = request.datacenter.storages.get(request.params["storage"])
    if storage is None:
        raise bad_parameters({"storage": "No such storage."})
    return _status(storage, request.host)


def _active_storage(request: Request) -> Storage:
    storage = request.datacenter.storage(request.params["storage"], request.host)
    storage.check_active(request.host)
    return storage


def _may_access(request: Request, volume: Volume) -> bool:
    path = f"/storage/{request.params['storage']}"
    if volume.content != "images":
        return request.may(path, f"Datastore.Allocate|{_READERS}")
    return request.may(path, "Datastore.Allocate") or request.may(f"/vms/{volume.vmid}", "VM.Config.Disk")


@route("GET", f"{_STORAGE}/content", {"content": _CONTENT, "vmid": schema.VMID}, needs=_READ, protected=True)
def content(request: Request) -> object:
    return [
        {"volid": volume.volid, "content": volume.content, "format": volume.format, "size": volume.size_bytes}
        | {"ctime": volume.created_at}
        | ({"vmid": volume.vmid} if volume.vmid else {})
        for volume in _active_storage(request).volumes_on(request.host)
        if request.params.get("content") in (None, volume.content)
        and request.params.get("vmid") in (None, volume.vmid)
        and _may_access(request, volume)
    ]


def _volid(request: Request) -> str:
    storage, volume = request.params["storage"], request.params["volume"]
    named, colon, name = volume.partition(":")
    if colon and named != storage:
        raise bad_parameters({"storage": f"storage ID mismatch ({named} != {storage})"})
    return f"{storage}:{name if colon else volume}"


@route("GET", f"{_STORAGE}/content/{{volume}}", {"storage": schema.STORAGE}, protected=True)
def attributes(request: Request) -> object:
    volid = _volid(request)
    request.require(f"/storage/{request.params['storage']}", f"Datastore.Allocate|{_READERS}")
    volume = _active_storage(request).find(request.host, volid)
    if volume is None:
        raise ApiError(f"volume_size_info on '{volid}' failed - no format")
    path = f"/mnt/pve/{volid.replace(':', '/')}"
    return {"path": path, "format": volume.format, "size": volume.size_bytes, "used": volume.size_bytes}


@route("DELETE", f"{_STORAGE}/content/{{volume}}", {"storage": schema.STORAGE, "delay": schema.integer(1, 30)})
def delete(request: Request) -> object:
    """Deletes a volume. That succeeds if the file is missing, and also if a VM still has it attached."""
    volid = _volid(request)
    request.require(f"/storage/{request.params['storage']}", "Datastore.Allocate")
    storage = _active_storage(request)

    def body(task: Task) -> Work:
        yield from task.work()
        storage.free(request.host, volid)
        task.log.append(f"Removed volume '{volid}'")

    task = request.start_task("imgdel", body, subject=storage.name)
    return outcome_within(request, task, request.params.get("delay"))


@route("POST", f"{_STORAGE}/upload", UPLOAD, needs=("/storage/{storage}", "Datastore.AllocateTemplate"))
def upload(request: Request) -> object:
    """Takes a file. The task runs on the host that took the request, and copies the file to the one in the path."""
    datacenter, kind = request.datacenter, request.params["content"]
    storage = datacenter.storage(request.params["storage"], request.host)
    if not storage.holds_files:
        raise ApiError(f"can't upload to storage type '{storage.spec.type}'")
    name = file_name(request)
    if kind not in storage.spec.content:
        raise ApiError(f"storage '{storage.name}' does not support '{kind}' content")
    if request.host not in datacenter.hosts:
        raise ApiError(f"hostname lookup '{request.host}' failed - failed to get address info for: {request.host}")
    _activate_over_ssh(request)

    def body(task: Task) -> Work:
        task.log.append(f"target node: {request.host}")
        check_checksum(request, request.file)
        images.disk_bytes(name, request.file)
        yield from task.work()
        try:
            if not datacenter.hosts[request.host].is_up:
                raise ApiError(f"ssh: connect to host {request.host} port 22: No route to host")
            storage.allocate(request.host, f"{storage.name}:{kind}/{name}", len(request.file), kind, request.file)
        except ApiError as error:
            raise ApiError(f"import failed: {error.message}") from None

    return request.start_task("imgcopy", body, subject="", host=request.entry_host).upid


def file_name(request: Request) -> str:
    """Returns the name that an uploaded or downloaded file gets. Disk images are taken from release 8.4 on."""
    kind = request.params["content"]
    name = re.sub(r"[^a-zA-Z0-9_.-]", "_", re.split(r"[/\\]", request.params["filename"])[-1])
    host = request.datacenter.hosts[request.entry_host]
    is_too_new = kind == "import" and not name.endswith(".ova") and host.release < (8, 4)
    if is_too_new or not re.search(_EXTENSIONS[kind], name, re.IGNORECASE):
        complaint = "invalid filename or wrong extension" if kind == "import" else "wrong file extension"
        raise bad_parameters({"filename": complaint})
    return name


def _activate_over_ssh(request: Request) -> None:
    """Waits for the target inside the request, so one that hangs holds a worker of the host that took the upload."""
    datacenter, target = request.datacenter, request.datacenter.hosts[request.host]
    datacenter.timeline.block(Wait(datacenter.timing.proxy_timeout, lambda: target.state != "hanging"))
    if target.state == "hanging":
        raise timed_out()
    if not target.is_up:
        cause = "command '/usr/bin/ssh' failed: exit code 255"
        raise ApiError(f"can't activate storage '{request.params['storage']}' on node '{target.name}': {cause}")


def check_checksum(request: Request, data: bytes) -> None:
    if expected := request.params.get("checksum"):
        actual = hashlib.new(request.params["checksum-algorithm"], data).hexdigest()
        if actual != expected.lower():
            raise ApiError(f"checksum mismatch: got '{actual}' != expect '{expected}'")
