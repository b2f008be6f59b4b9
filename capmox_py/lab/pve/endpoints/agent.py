"""The QEMU guest agent."""

import ipaddress
import time

from capmox_py.lab.pve import schema
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Boot, Guest
from capmox_py.lab.pve.programs import Ending, System
from capmox_py.lab.pve.properties import Value
from capmox_py.lab.pve.routing import VM, Request, route
from capmox_py.lab.pve.schema import Field
from capmox_py.lab.pve.spec import Timing
from capmox_py.lab.pve.statistics import Row
from capmox_py.lab.pve.timeline import Wait

_EXEC = {"command": Field("array", required=True), "input-data": Field(max_length=65536)}


def _may_ask(request: Request) -> None:
    is_new = request.datacenter.version >= 9
    request.require_on_vm("VM.GuestAgent.Audit|VM.GuestAgent.Unrestricted" if is_new else "VM.Monitor")


def _may_run(request: Request) -> None:
    request.require_on_vm("VM.GuestAgent.Unrestricted" if request.datacenter.version >= 9 else "VM.Monitor")


def _seconds_with_agent(boot: Boot, timing: Timing) -> float:
    """Returns how long the agent has run, which is negative during the boot. A shorter `timing` applies at once."""
    return time.monotonic() - boot.started_at - min(boot.agent_after_seconds, timing.boot)


def _reach(request: Request) -> tuple[Guest, Boot]:
    guest, timing = request.vm(), request.datacenter.timing
    if not guest.has_agent_configured:
        raise ApiError("No QEMU guest agent configured")
    if not guest.is_running or not guest.boot:
        raise ApiError(f"VM {guest.vmid} is not running")
    silent_seconds = -_seconds_with_agent(guest.boot, timing)
    if guest.behaviour.agent == "absent" or guest.status == "paused" or silent_seconds > timing.agent_ping:
        request.datacenter.timeline.block(Wait(timing.agent_ping))
        raise ApiError("QEMU guest agent is not running")
    # An agent that comes up during the ping answers it.
    request.datacenter.timeline.block(Wait(silent_seconds))
    return guest, guest.boot


@route("POST", f"{VM}/agent/ping", needs=_may_ask)
def ping(request: Request) -> object:
    _reach(request)
    return {"result": {}}


@route("GET", f"{VM}/agent/get-osinfo", needs=_may_ask, protected=True)
def os_info(request: Request) -> object:
    _reach(request)
    names = {"id": "linux", "name": "Linux", "pretty-name": "Simulated Linux", "version": "1", "version-id": "1"}
    return {"result": {**names, "kernel-release": "6.8.0", "kernel-version": "#1 SMP", "machine": "x86_64"}}


@route("GET", f"{VM}/agent/network-get-interfaces", needs=_may_ask, protected=True)
def interfaces(request: Request) -> object:
    """Lists the guest's NICs. If the agent refuses, Proxmox hands on its error as if it were the answer."""
    guest, boot = _reach(request)
    if guest.behaviour.agent == "noInterfaces":
        refusal = "Command guest-network-get-interfaces has been disabled"
        return {"result": {"error": {"class": "CommandNotFound", "desc": refusal}}}
    nics = (
        _interface(f"eth{index}", mac, [*addresses, _link_local(mac)])
        for index, (mac, addresses) in enumerate(boot.addresses.items())
    )
    return {"result": [_interface("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]), *nics]}


def _link_local(mac: str) -> str:
    digits = mac.replace(":", "")
    return f"fe80::{int(digits[:4], 16) ^ 0x200:x}:{digits[4:6]}ff:fe{digits[6:8]}:{digits[8:]}/64"


def _interface(name: str, mac: str, addresses: list[str]) -> Row:
    rows = [
        {"ip-address": str(address.ip), "ip-address-type": f"ipv{address.version}", "prefix": address.network.prefixlen}
        for address in map(ipaddress.ip_interface, addresses)
    ]
    return {"name": name, "hardware-address": mac.lower(), "ip-addresses": rows}


@route("POST", f"{VM}/agent/exec", _EXEC, needs=_may_run)
def execute(request: Request) -> object:
    """Starts a program. The agent uses no shell, so a single string is the name of one program."""
    guest, boot = _reach(request)
    if guest.behaviour.agent == "noExec":
        raise ApiError("Agent error: Command guest-exec has been disabled")
    command = request.params["command"] or [""]

    def system() -> System:
        timing = request.datacenter.timing
        is_through = _seconds_with_agent(boot, timing) >= min(boot.cloud_init_seconds, timing.cloud_init)
        return System(guest.behaviour, boot, is_through)

    def status() -> dict[str, Value]:
        return _exit_status(system().run(command))

    if not system().has(command[0]):
        raise ApiError(f"Agent error: Failed to execute child process '{command[0]}' (No such file or directory)")
    pid, first = max(boot.processes, default=1200) + 1, status()
    boot.processes[pid] = (lambda: first) if first["exited"] else status
    request.datacenter.note(guest, "exec", request.caller.id)
    return {"pid": pid}


def _exit_status(ending: Ending | None) -> dict[str, Value]:
    if ending is None:
        return {"exited": 0}
    status: dict[str, Value] = {"exited": 1, "exitcode": ending.code}
    for stream, text in (("out", ending.stdout), ("err", ending.stderr)):
        if text:
            status |= {f"{stream}-data": text, f"{stream}-truncated": 0}
    return status


@route("GET", f"{VM}/agent/exec-status", {"pid": schema.required(schema.integer())}, needs=_may_run, protected=True)
def exec_status(request: Request) -> object:
    """Reports on a process. The agent forgets it once it has reported its end."""
    (guest, boot), pid = _reach(request), request.params["pid"]
    if guest.behaviour.agent == "noExecStatus":
        raise ApiError("Agent error: Command guest-exec-status has been disabled")
    if pid not in boot.processes:
        raise ApiError(f"Agent error: PID {pid} does not exist")
    status = boot.processes[pid]()
    if status["exited"]:
        del boot.processes[pid]
    return status
