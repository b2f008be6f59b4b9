"""Destroying a VM. There is no guard: the task destroys whatever holds the VMID when it gets the lock."""

from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.routing import VM, Request, on_vm, route
from capmox_py.lab.pve.schema import FLAG
from capmox_py.lab.pve.tasks import Task, Work


@route(
    "DELETE", VM, dict.fromkeys(("purge", "destroy-unreferenced-disks", "skiplock"), FLAG), needs=on_vm("VM.Allocate")
)
def destroy(request: Request) -> object:
    request.refuse_unless_root("skiplock")
    _check(request)
    request.datacenter.check_quorum(request.host)

    def body(task: Task) -> Work:
        yield from request.datacenter.lock_vm(task, request.vmid)
        _check_lock(request, _check(request))
        yield from task.work()
        guest = _check(request)
        _check_lock(request, guest)
        _check_no_linked_clones(request, guest)
        request.datacenter.note(guest, "destroy", task.caller)
        _free_disks(request, task, guest)
        guest.config, guest.pending = {"lock": "destroyed"}, {}
        yield from task.stage("emptied")
        if request.datacenter.guests.get(guest.vmid) is guest:
            request.datacenter.remove_guest(guest)

    return request.start_task("qmdestroy", body).upid


def _check(request: Request) -> Guest:
    guest = request.vm()
    if guest.config.get("protection"):
        raise ApiError(f"can't remove VM {guest.vmid} - protection mode enabled")
    if guest.ha_state and not request.params.get("purge"):
        raise ApiError(f"unable to remove VM {guest.vmid} - used in HA resources and purge parameter not set.")
    if guest.is_running:
        raise ApiError(f"VM {guest.vmid} is running - destroy failed")
    return guest


def _check_lock(request: Request, guest: Guest) -> None:
    guest.check_unlocked(request.skiplock or guest.is_hibernated)


def _check_no_linked_clones(request: Request, guest: Guest) -> None:
    for disk in request.datacenter.disks_of(guest) if guest.is_template else []:
        if any(
            volume.base == disk.volid for volume in request.datacenter.storages[disk.storage].volumes_on(guest.host)
        ):
            raise ApiError(f"base volume '{disk.volid}' is still in use by linked cloned")


def _free_disks(request: Request, task: Task, guest: Guest) -> None:
    """Removes a VM's disks. One that cannot be removed stays behind without failing the task."""
    datacenter = request.datacenter
    for disk in datacenter.disks_of(guest):
        storage = datacenter.storages[disk.storage]
        if storage.is_active(guest.host):
            storage.free(guest.host, disk.volid)
        else:
            note = task.warn if datacenter.version >= 9 else task.log.append
            note(f"Could not remove disk '{disk.volid}', check manually: storage '{storage.name}' is not online")
    if request.params.get("destroy-unreferenced-disks"):
        for storage in datacenter.storages.values():
            for volume in storage.volumes_on(guest.host) if storage.is_active(guest.host) else []:
                if volume.vmid == guest.vmid:
                    storage.free(guest.host, volume.volid)
