"""The HA manager: which guests it manages, what it thinks of the hosts, and how it acts on requests."""

from collections.abc import Callable
from dataclasses import replace

from capmox_py.lab.pve import schema
from capmox_py.lab.pve.access import ROOT
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.endpoints.listings import HA_STATES
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.routing import Request, route
from capmox_py.lab.pve.spec import TaskType
from capmox_py.lab.pve.statistics import Row
from capmox_py.lab.pve.tasks import Task, Work
from capmox_py.lab.pve.timeline import Wait

_READ = ("/", "Sys.Audit")
_WRITE = ("/", "Sys.Console")
_SID = {"sid": schema.required(schema.named(r"((vm|ct):)?\d+", "value does not look like a valid ha resource id"))}
_TYPE = {"type": schema.choice("ct vm")}
_SETTINGS = {
    "state": schema.choice("started stopped enabled disabled ignored"),
    "max_restart": schema.integer(0),
    "max_relocate": schema.integer(0),
    "comment": schema.Field(max_length=4096),
}


def managed_vm(request: Request) -> Guest | None:
    guest = request.datacenter.guests.get(request.vmid)
    return guest if guest and guest.ha_state not in (None, "ignored") else None


def file_request(
    request: Request, guest: Guest, task_type: TaskType, act: Callable[[Request], object], state: str | None = None
) -> str:
    """Starts a task that ends `OK` once the request is noted. The manager acts later, as root, wherever the VM is."""
    datacenter = request.datacenter

    def manage() -> None:
        if datacenter.guests.get(guest.vmid) is guest and guest.ha_state and datacenter.is_quorate_member(guest.host):
            params = request.params | {"node": guest.host}
            act(Request(datacenter, datacenter.access.callers[ROOT], params, guest.host))

    def body(task: Task) -> Work:
        yield from task.work()
        if guest.ha_state == "error":
            sid = _row(guest)["sid"]
            task.log.append(f"service '{sid}' in error state, must be disabled and fixed first")
            command = {"hastart": f"set {sid} --state started", "hastop": f"crm-command stop {sid} 0"}
            raise ApiError(f"command 'ha-manager {command.get(task_type, f'migrate {sid}')}' failed: exit code 255")
        guest.ha_state = guest.ha_state and (state or guest.ha_state)
        datacenter.note(guest, "ha", request.caller.id)
        datacenter.timeline.after(Wait(datacenter.timing.ha_delay), manage)

    return request.start_task(task_type, body).upid


def migrate(start: Callable[[Request], Task], request: Request) -> None:
    """Acts on a request to migrate, one step in each of the manager's rounds. It drops a bad one without a word."""
    datacenter, target = request.datacenter, request.params["target"]
    guest, timeline = datacenter.guests[request.vmid], datacenter.timeline
    is_open = datacenter.hosts[target].state in ("online", "hanging") and not blockers(datacenter, guest, target)
    if not is_open or guest.host == target or guest.ha_state not in ("started", "stopped"):
        return
    state, guest.ha_state = guest.ha_state, "migrate"

    def begin() -> None:
        if not datacenter.hosts[request.host].is_up:
            return end()
        params = {"node": request.host, "vmid": guest.vmid, "target": target}
        task = start(replace(request, params=params | dict.fromkeys(("online", "with-local-disks", "force"), 1)))
        timeline.after(Wait(until=lambda: task.exit_status is not None), lambda: next_round(end))
        return timeline.settle()

    def end() -> None:
        if guest.ha_state == "migrate":
            guest.ha_state = state

    def next_round(step: Callable[[], None]) -> None:
        timeline.after(Wait(datacenter.timing.ha_delay), step)

    next_round(begin)


def blockers(datacenter: Datacenter, guest: Guest, host: str) -> list[Row]:
    """Returns the HA resources on that host that a rule keeps apart from this one. Proxmox 8 has no such rules."""
    if datacenter.version < 9 or not guest.ha_state:
        return []
    others = (other for other in datacenter.guests_on(host) if other.ha_state and other.vmid in guest.kept_apart_from)
    return [{"sid": _row(other)["sid"], "cause": "resource-affinity"} for other in others]


def _row(guest: Guest) -> Row:
    kind = "vm" if guest.type == "qemu" else "ct"
    return {"sid": f"{kind}:{guest.vmid}", "type": kind, "state": guest.ha_state}


def _named(request: Request, *, managed: bool) -> Guest:
    sid = request.params["sid"]
    guest = request.datacenter.guests.get(int(sid.rpartition(":")[2]))
    if not guest or (managed and not guest.ha_state):
        raise ApiError(f"no such resource '{sid}'")
    if guest.ha_state and not managed:
        raise ApiError(f"create resource failed: resource ID '{_row(guest)['sid']}' already defined")
    return guest


@route("GET", "/cluster/ha/resources", _TYPE, needs=_READ)
def resources(request: Request) -> object:
    rows = (_row(guest) for guest in request.datacenter.guests.values() if guest.ha_state)
    return [row for row in rows if request.params.get("type") in (None, row["type"])]


@route("GET", "/cluster/ha/resources/{sid}", _SID, needs=_READ)
def resource(request: Request) -> object:
    return _row(_named(request, managed=True))


@route("POST", "/cluster/ha/resources", _SID | _TYPE | _SETTINGS, needs=_WRITE)
def add_resource(request: Request) -> None:
    guest = _named(request, managed=False)
    guest.ha_state = request.params.get("state", "started").replace("enabled", "started")
    request.datacenter.note(guest, "ha", request.caller.id)


@route("DELETE", "/cluster/ha/resources/{sid}", _SID | {"purge": schema.FLAG_SINCE_9}, needs=_WRITE)
def remove_resource(request: Request) -> None:
    guest = _named(request, managed=True)
    guest.ha_state = None
    request.datacenter.note(guest, "ha", request.caller.id)


@route("GET", "/cluster/ha/status/manager_status", needs=_READ)
def manager_status(request: Request) -> object:
    hosts, quorate = request.datacenter.hosts, request.datacenter.has_quorum_on(request.entry_host)
    return {
        "manager_status": {"node_status": {name: HA_STATES[host.state] for name, host in hosts.items()}},
        "lrm_status": {
            name: {"mode": "maintenance" if host.state == "maintenance" else "active"} for name, host in hosts.items()
        },
        "quorum": {
            "node": request.entry_host,
            "quorate": str(int(quorate)),
        },
    }
