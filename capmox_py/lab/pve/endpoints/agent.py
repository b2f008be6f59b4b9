"""The QEMU guest agent, and the one program that a simulated guest has: `cloud-init status`."""

import ipaddress
import json
import time

from capmox_py.lab.pve import schema
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Boot, Guest
from capmox_py.lab.pve.properties import Value
from capmox_py.lab.pve.routing import VM, Request, route
from capmox_py.lab.pve.schema import Field
from capmox_py.lab.pve.spec import Timing
from capmox_py.lab.pve.statistics import Row
from capmox_py.lab.pve.timeline import Wait

_EXEC = {"command": Field("array", required=True), "input-data": Field(max_length=65536)}
_FAILURE = "('scripts_user', RuntimeError('Runparts: 1 failures (runcmd) in 1 attempted commands'))"
_WARNING = "cloud-config failed schema validation!"
_OUTCOMES = {
    "done": ("done", 0),
    "warnings": ("done", 2),
    "error": ("error", 1),
    "running": ("running", 0),
    "notStarted": ("not started", 0),
    "disabled": ("disabled", 0),
}


def _may_ask(request: Request) -> None:
    is_new = request.datacenter.version >= 9
    request.require_on_vm("VM.GuestAgent.Audit|VM.GuestAgent.Unrestricted" if is_new else "VM.Monitor")


def _may_run(request: Request) -> None:
    request.require_on_vm("VM.GuestAgent.Unrestricted" if request.datacenter.version >= 9 else "VM.Monitor")


def _seconds_with_agent(boot: Boot, timing: Timing) -> float:
    """Negative while it boots. Shortening the timing also hurries the guests that are already booting."""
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
    _, boot = _reach(request)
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
    """There is no shell: a single string is the name of one program."""
    guest, boot = _reach(request)
    if guest.behaviour.agent == "noExec":
        raise ApiError("Agent error: Command guest-exec has been disabled")
    program, *arguments = request.params["command"] or [""]
    if program.removeprefix("/usr/bin/") != "cloud-init" or guest.behaviour.cloud_init == "absent":
        raise ApiError(f"Agent error: Failed to execute child process '{program}' (No such file or directory)")

    def status() -> dict[str, Value]:
        timing = request.datacenter.timing
        is_through = _seconds_with_agent(boot, timing) >= min(boot.cloud_init_seconds, timing.cloud_init)
        return _cloud_init(arguments, guest.behaviour.cloud_init if is_through else "running")

    pid, first = max(boot.processes, default=1200) + 1, status()
    boot.processes[pid] = (lambda: first) if first["exited"] else status
    request.datacenter.note(guest, "exec", request.caller.id)
    return {"pid": pid}


@route("GET", f"{VM}/agent/exec-status", {"pid": schema.required(schema.integer())}, needs=_may_run, protected=True)
def exec_status(request: Request) -> object:
    """The agent forgets a process once it has reported its end."""
    (_, boot), pid = _reach(request), request.params["pid"]
    if pid not in boot.processes:
        raise ApiError(f"Agent error: PID {pid} does not exist")
    status = boot.processes[pid]()
    if status["exited"]:
        del boot.processes[pid]
    return status


def _cloud_init(arguments: list[str], outcome: str) -> dict[str, Value]:
    command, *flags = " ".join(arguments).replace("--format json", "--format=json").split() or [""]
    if command != "status" or set(flags) - {"--wait", "-w", "--long", "-l", "--format=json"}:
        return {"exited": 1, "exitcode": 2, "err-data": f"cloud-init: error: unrecognized arguments: {arguments}\n"}
    if outcome in ("running", "notStarted") and {"--wait", "-w"}.intersection(flags):
        return {"exited": 0}
    status, exit_code = _OUTCOMES[outcome]
    report = {
        "status": status,
        "extended_status": "degraded done" if outcome == "warnings" else status,
        "detail": "DataSourceNoCloud [seed=/dev/sr0]",
        "errors": [_FAILURE] if outcome == "error" else [],
        "recoverable_errors": {"WARNING": [_WARNING]} if outcome == "warnings" else {},
    }
    if "--format=json" in flags:
        output = json.dumps(report, indent=2, sort_keys=True)
    elif {"--long", "-l"}.intersection(flags):
        lines = [f"{key}: {report[key]}" for key in ("status", "extended_status", "detail")]
        lines.append(f"errors:\n\t- {_FAILURE}" if outcome == "error" else "errors: []")
        lines.append(
            f"recoverable_errors:\nWARNING:\n\t- {_WARNING}" if outcome == "warnings" else "recoverable_errors: {}"
        )
        output = "\n".join(lines)
    else:
        output = f"status: {status}"
    return {"exited": 1, "exitcode": exit_code, "out-data": f"{output}\n", "out-truncated": 0}
