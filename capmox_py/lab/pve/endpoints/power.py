"""Starting and stopping a VM. Nearly every failure comes from the task, even that there is no such VM."""

from collections.abc import Generator

from capmox_py.lab.pve import editing, startup
from capmox_py.lab.pve.endpoints import ha
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.routing import VM, Request, on_vm, route
from capmox_py.lab.pve.schema import FLAG, HOST, integer
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Wait

_POWER = on_vm("VM.PowerMgmt")
_COMMON = {"skiplock": FLAG, "timeout": integer(0)}
_STOP = _COMMON | {"keepActive": FLAG, "migratedfrom": HOST, "overrule-shutdown": FLAG}
_SHUTDOWN = _COMMON | {"keepActive": FLAG, "forceStop": FLAG}


@route("POST", f"{VM}/status/start", _COMMON | {"migratedfrom": HOST}, needs=_POWER)
def start(request: Request) -> object:
    request.refuse_unless_root("skiplock", "migratedfrom")
    request.datacenter.check_quorum(request.host)
    if guest := ha.managed_vm(request):
        return ha.file_request(request, guest, "hastart", _start, "started")
    return _start(request)


def _start(request: Request) -> str:
    datacenter = request.datacenter

    def body(task: Task) -> Work:
        yield from datacenter.lock_vm(task, request.vmid)
        yield from task.work()
        guest = request.vm()
        if guest.is_template:
            raise ApiError("you can't start a vm if it's a template")
        guest.check_unlocked(request.skiplock or guest.is_hibernated)
        if guest.is_running:
            raise ApiError(f"VM {guest.vmid} already running")
        if not guest.is_hibernated:
            editing.apply_pending(datacenter, guest)
        startup.check(datacenter, guest, task.log)
        datacenter.power_on(guest)
        datacenter.note(guest, "start", task.caller)

    return request.start_task("qmstart", body).upid


@route("POST", f"{VM}/status/resume", {"skiplock": FLAG}, needs=_POWER)
def resume(request: Request) -> object:
    request.refuse_unless_root("skiplock")

    def body(task: Task) -> Work:
        yield from request.datacenter.lock_vm(task, request.vmid)
        yield from task.work()
        guest = request.vm()
        guest.check_unlocked(request.skiplock)
        if not guest.is_running:
            raise ApiError(f"VM {guest.vmid} not running")
        guest.status = "running"
        request.datacenter.note(guest, "resume", task.caller)

    return request.start_task("qmresume", body).upid


@route("POST", f"{VM}/status/stop", _STOP, needs=_POWER)
def stop(request: Request) -> object:
    request.refuse_unless_root("skiplock", "keepActive", "migratedfrom")
    if guest := ha.managed_vm(request):
        return ha.file_request(request, guest, "hastop", _stop, "stopped")
    if request.params.get("overrule-shutdown"):
        tasks = request.datacenter.tasks
        for task in [task for task in tasks.running if (task.type, task.id) == ("qmshutdown", str(request.vmid))]:
            if task.caller == request.caller.id or request.may(f"/nodes/{request.host}", "Sys.Modify"):
                tasks.interrupt(task)
    return _stop(request)


def _stop(request: Request) -> str:
    def body(task: Task) -> Work:
        if (yield from _lock_if_running(request, task)):
            yield from task.work()
            _power_off(request, "stop")

    return request.start_task("qmstop", body).upid


@route("POST", f"{VM}/status/shutdown", _SHUTDOWN, needs=_POWER)
def shutdown(request: Request) -> object:
    request.refuse_unless_root("skiplock", "keepActive")
    guest = request.datacenter.guests.get(request.vmid)
    if guest and guest.host == request.host and guest.status == "paused":
        if not request.params.get("forceStop"):
            raise ApiError("VM is paused - cannot shutdown")
        return stop(request)
    if guest := ha.managed_vm(request):
        # The manager stops a guest by force if it will not shut down.
        request.params["forceStop"] = 1
        return ha.file_request(request, guest, "hastop", _shut_down, "stopped")
    return _shut_down(request)


def _shut_down(request: Request) -> str:
    timeout_seconds = request.params.get("timeout", 60)

    def body(task: Task) -> Work:
        if not (yield from _lock_if_running(request, task)):
            return
        obeys = not request.vm().behaviour.ignores_shutdown and task.seconds <= timeout_seconds
        yield from task.stage("work", task.seconds if obeys else timeout_seconds)
        if not obeys and not request.params.get("forceStop"):
            raise ApiError("VM quit/powerdown failed - got timeout")
        _power_off(request, "shutdown" if obeys else "stop")

    return request.start_task("qmshutdown", body).upid


def _lock_if_running(request: Request, task: Task) -> Generator[Wait, None, bool]:
    """Takes the VM's lock, and returns whether it runs. Stopping a stopped VM succeeds, even if it is locked."""
    yield from request.datacenter.lock_vm(task, request.vmid)
    guest = request.datacenter.vm_process(request.host, request.vmid)
    if guest.is_running:
        guest.check_unlocked(request.skiplock)
    return guest.is_running


def _power_off(request: Request, action: str) -> None:
    guest = request.datacenter.vm_process(request.host, request.vmid)
    guest.status = "stopped"
    editing.apply_pending(request.datacenter, guest)
    request.datacenter.note(guest, action, request.caller.id)
