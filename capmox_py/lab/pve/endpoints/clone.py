"""Cloning, stage by stage: the new VM is first absent, then nameless, then locked, then briefly on the wrong host."""

from collections.abc import Generator

from capmox_py.lab.pve import cloning, guests, schema
from capmox_py.lab.pve.calls import Write
from capmox_py.lab.pve.endpoints import privileges
from capmox_py.lab.pve.errors import ApiError, forbidden
from capmox_py.lab.pve.guests import Drive, Guest
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.routing import VM, Request, route
from capmox_py.lab.pve.storages import Storage
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Wait

_CLONE = {
    "newid": schema.required(schema.VMID),
    "name": schema.DNS_NAME,
    "description": schema.TEXT,
    "pool": schema.POOL,
    "target": schema.HOST,
    "full": schema.FLAG,
    "storage": schema.STORAGE,
    "format": schema.choice("raw qcow2 vmdk"),
    "snapname": schema.SNAPSHOT,
    "bwlimit": schema.integer(0),
}
_MOMENT_SHARE = 0.05
_MAX_MOMENT_SECONDS = 0.2


def _may_clone(request: Request) -> None:
    request.require_on_vm("VM.Clone")
    pool = request.params.get("pool")
    on_vm = request.may(f"/vms/{request.params.get('newid')}", "VM.Allocate")
    if not (on_vm or (pool and request.may(f"/pool/{pool}", "VM.Allocate"))):
        raise forbidden()


@route("POST", f"{VM}/clone", _CLONE, needs=_may_clone)
def clone(request: Request) -> object:
    """Starts a clone. The task's id is the source's VMID, not the new one."""
    job = _Clone(request)
    job.check()
    return request.start_task("qmclone", job.run).upid


class _Clone:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.datacenter = request.datacenter
        self.params = request.params
        self.vmid: int = request.params["newid"]
        self.host = request.host
        self.target: str = request.params.get("target", request.host)
        self.disks: list[Drive] = []

    def check(self) -> tuple[Guest, Config]:
        """Returns the source and its config, or refuses. Proxmox does not ask whether the target is up or has room."""
        datacenter, params = self.datacenter, self.params
        if "pool" in params and params["pool"] not in datacenter.spec.pools:
            raise forbidden(f"pool '{params['pool']}' does not exist")
        if self.target not in datacenter.hosts:
            raise ApiError(f"no such cluster node '{self.target}'")
        datacenter.check_quorum(self.host)
        source = datacenter.vm_process(self.host, self.request.vmid)
        source.check_unlocked()
        config = source.config_at(params.get("snapname"))
        self._check_parameters(source)
        for key, value in config.items():
            privileges.check_device(self.request, key, value)
        for key, drive in guests.drives_in(config).items():
            if drive.volid == "cdrom":
                self.request.require("/", "Sys.Console")
            elif drive.storage:
                self._check_drive(source, key, drive)
        taken = datacenter.guests.get(self.vmid)
        if taken and taken.host == self.host and taken.type == "qemu":
            raise ApiError(f"unable to create VM {self.vmid}: config file already exists")
        return source, config

    def _is_full(self, source: Guest) -> bool:
        return bool(self.params.get("full", not source.is_template))

    def _check_parameters(self, source: Guest) -> None:
        for name in ("storage", "format"):
            if name in self.params and not self._is_full(source):
                raise ApiError(f"parameter '{name}' not allowed for linked clones")
        if name := self.params.get("storage", ""):
            storage = self.datacenter.image_storage(name, self.host)
            self.datacenter.storage(name, self.target)
            if self.target != self.host and not storage.spec.shared:
                raise ApiError(f"can't clone to non-shared storage '{name}'")

    def _check_drive(self, source: Guest, key: str, drive: Drive) -> None:
        storage = self.datacenter.storage(drive.storage, self.host)
        if drive.is_image:
            self.request.require(f"/storage/{self.params.get('storage', drive.storage)}", "Datastore.AllocateSpace")
        if self.target != self.host and not storage.spec.shared:
            raise ApiError(f"can't clone VM to node '{self.target}' (VM uses local storage)")
        if drive.is_image and self._is_linked(source, key, drive) and not cloning.can_link(storage, drive):
            raise ApiError(f"Linked clone feature is not supported for '{drive.volid}' ({key})")

    def _is_linked(self, source: Guest, key: str, drive: Drive) -> bool:
        return not self._is_full(source) and not cloning.is_always_copied(key, drive)

    def run(self, task: Task) -> Work:
        datacenter = self.datacenter
        moment = min(task.seconds * _MOMENT_SHARE, _MAX_MOMENT_SECONDS)
        yield Wait(moment)
        is_stopped = not datacenter.vm_process(self.host, self.request.vmid).is_running
        yield from datacenter.lock_vm(task, self.request.vmid, shared=is_stopped, patience=0.1)
        yield from datacenter.lock_vm(task, self.vmid, patience=0.1)
        source, config = self.check()  # as before the answer
        if datacenter.version >= 9:
            task.log.append(f"creating a clone of VM {source.vmid} with ID {self.vmid}")
        if self.vmid in datacenter.guests:
            path = f"/etc/pve/nodes/{self.host}/qemu-server/{self.vmid}.conf"
            raise ApiError(f"close (rename) atomic file '{path}' failed: File exists")
        placeholder: Config = {"lock": "clone", "description": " qmclone temporary file"}
        guest = datacenter.guests[self.vmid] = Guest(self.vmid, self.host, placeholder, behaviour=source.behaviour)
        final = cloning.inherited_config(source, config)
        final |= {key: self.params[key].rstrip() for key in ("name", "description") if self.params.get(key)}
        uuid = Guest(self.vmid, self.host, final).uuid
        datacenter.calls.note(Write(self.vmid, uuid, "clone", task.caller))
        try:
            yield from self._copy(task, source, config, guest, final, task.seconds - 3 * moment)
            yield from task.stage("named", moment)
            guest.config.pop("lock", None)
            yield from task.stage("unlocked", moment)
            guest.host = self.target
            yield from task.stage("moved")
            guest.pool = self.params.get("pool")
        except ApiError as error:
            self._undo(guest)
            datacenter.calls.note(Write(self.vmid, uuid, "undo-clone", task.caller))
            raise ApiError(f"clone failed: {error.message}") from None

    def _copy(self, task: Task, source: Guest, config: Config, guest: Guest, final: Config, seconds: float) -> Work:
        """Copies the drives. The config is rewritten after each, so the name and notes show once the first is done."""
        drives = {key: drive for key, drive in guests.drives_in(config).items() if drive.is_image}
        if not drives:
            yield from task.stage("work", seconds)
            guest.config = final | {"lock": "clone"}
        for index, (key, drive) in enumerate(drives.items()):
            linked = self._is_linked(source, key, drive)
            task.log.append(f"create {'linked' if linked else 'full'} clone of drive {key} ({drive.volid})")
            self.datacenter.volume(drive, self.host)
            storage = self.datacenter.storage(self.params.get("storage", drive.storage), self.host)
            lock = yield from self._lock_storage(task, storage)
            disk_format = self.params.get("format")
            copy = cloning.copy_disk(drive, storage, self.host, self.vmid, linked=linked, disk_format=disk_format)
            self.disks.append(copy)
            if storage.name not in self.datacenter.faults.narrow_storages:
                del task.locks[lock]
            if index:
                yield Wait(seconds / len(drives))
            else:
                yield from task.stage("work", seconds / len(drives))
            task.locks.pop(lock, None)
            final[key] = str(copy)
            guest.config = final | {"lock": "clone"}

    def _lock_storage(self, task: Task, storage: Storage) -> Generator[Wait, None, str]:
        lock = f"storage/{storage.place(self.host)}/{storage.name}"
        if storage.spec.shared:
            complaint = f"cfs-lock 'storage-{storage.name}' error: got lock request timeout"
        else:
            complaint = f"can't lock file '/var/lock/pve-manager/pve-storage-{storage.name}' - got timeout"
        yield from self.datacenter.tasks.acquire(task, lock, self.datacenter.timing.lock_wait, complaint)
        return lock

    def _undo(self, guest: Guest) -> None:
        """Removes the clone. A config that has already moved to the target stays there, without its disks."""
        for disk in self.disks:
            self.datacenter.storages[disk.storage].free(self.host, disk.volid)
        if self.datacenter.guests.get(self.vmid) is guest and guest.host == self.host:
            del self.datacenter.guests[self.vmid]
