"""Tells a machine's story in its status, in Events and in the log. Nothing is ever read back from there."""

import time

import structlog

from capmox_py.api.placement import Size
from capmox_py.api.record import DEFAULT_POOLS, Record
from capmox_py.bootstrap.identity import hostname_of
from capmox_py.controllers.machine import addresses, guest, tasks
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.status import NOT_PAUSED, Condition, quantity, write_status
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Object, dig, is_deleting
from capmox_py.proxmox.errors import ProxmoxError

PROVISIONED = "Provisioned"

# These steps are often over at once, and then not worth a write.
_BRIEF_STEPS = (
    addresses.WAITING_FOR_ADDRESS,
    tasks.CONFIGURING,
    tasks.STARTING,
    guest.WAITING_FOR_AGENT,
    guest.WAITING_FOR_CLOUD_INIT,
)
_BRIEF_SECONDS = 1
# What we can find out about a node's VM. Any other trouble is ours, and no cause for a health check to replace it.
_FINDINGS = (PROVISIONED, "VMNotRunning", "VMNotFound", "HostOffline")

log = structlog.get_logger()


def report(scope: MachineScope, verdict: Wait) -> Outcome:
    """Returns when to look again."""
    progress, record = scope.progress, scope.recorded
    if record and record.provisioned and not (record.seal or dig(scope.obj, "status", "initialization", "provisioned")):
        record = None  # it may be a copy, whose Machine would take the original's Node, and drain it when deleted
    if progress.setback and progress.setback.step == verdict.reason:
        verdict = Trouble(progress.setback.trouble.reason, progress.setback.trouble.message, verdict.then)
    if progress.step[0] != verdict.reason:
        progress.step = verdict.reason, time.monotonic()
    if verdict.reason in _BRIEF_STEPS and (seconds := progress.step[1] + _BRIEF_SECONDS - time.monotonic()) > 0:
        return Again(seconds)
    before = find_condition(scope.obj, "Ready") or {}
    if verdict.reason == before.get("reason") == tasks.CONFIGURING:
        return verdict.then  # its several tasks get one report
    provisioned = bool(record and record.provisioned)
    if verdict.reason or provisioned:
        informer, conditions = scope.context.cache.proxmox_machines, _conditions(scope.obj, verdict, provisioned)
        write_status(informer, scope.obj, conditions, _fields(scope, record), without=["VMProvisioned"])
        if verdict.reason and before.get("reason") != verdict.reason:
            _announce(scope, verdict)
    return verdict.then


def _conditions(obj: Object, verdict: Wait, provisioned: bool) -> list[Condition]:
    is_ready: bool | str = verdict.reason == PROVISIONED
    was_node = dig(obj, "status", "initialization", "provisioned") and not is_deleting(obj)
    if was_node and verdict.reason not in _FINDINGS:
        is_ready = "Unknown"
    made = (True, PROVISIONED, "") if provisioned else (False, verdict.reason, verdict.message)
    ready = [Condition("Ready", is_ready, verdict.reason, verdict.message)] if verdict.reason else []
    return [*ready, Condition("VirtualMachineProvisioned", *made), NOT_PAUSED]


def _announce(scope: MachineScope, verdict: Wait) -> None:
    events, message = scope.context.events, verdict.message
    if verdict.reason == PROVISIONED:
        message = f"VM {scope.record.vmid} is running on {scope.progress.host or scope.record.placement.host}"
    if isinstance(verdict, Trouble):
        events.warning(scope.obj, verdict.reason, message)
        log.warning(message, reason=verdict.reason)
    else:
        events.normal(scope.obj, verdict.reason, message)
        log.info(message, reason=verdict.reason)


def _fields(scope: MachineScope, record: Record | None) -> Object:
    if record is None:
        # What CAPMOX wrote of a VM that we have not adopted is not ours to wipe.
        untouched = dig(scope.obj, "spec", "virtualMachineID")
        return {} if untouched else dict.fromkeys(("proxmoxNode", "failureDomain", "numaNodes", "size", "taskRef"))
    placement, running = record.placement, scope.progress.writes.running
    last_known = scope.progress.host or dig(scope.obj, "status", "proxmoxNode")
    host = (last_known if record.provisioned else None) or placement.host
    fields = {
        "proxmoxNode": host,
        "failureDomain": placement.failure_domain if host == placement.host else _domain_of(scope, host),
        "numaNodes": (placement.numa.nodes if placement.numa else None) or None,
        "size": _size(placement.size),
        "vmStatus": "ready" if record.provisioned else "pending",
        "bootstrapDataProvided": record.provisioned or Act.START in scope.progress.done or None,
        "taskRef": running[0].task.upid if running and not record.provisioned else None,
        "retryAfter": None,
        **_addresses(record),
    }
    return fields | ({"initialization": {"provisioned": True}} if record.provisioned else {})


def _domain_of(scope: MachineScope, host: str) -> str | None:
    """Returns the failure domain of a host that the VM has moved to. The record keeps the one that chose its pools."""
    try:
        key = scope.proxmox_cluster.spec.failure_domain_key
        view = scope.session.datacenter.snapshot(scope.session.inventory_cache).host(host) if key else None
    except (Wait, ProxmoxError):
        return str(dig(scope.obj, "status", "failureDomain", default="")) or None
    return (view.labels.get(key) or None) if view and key else None


def _size(size: Size) -> Object:
    return {
        "memoryMiB": size.memory_mib,
        "memoryRequestMiB": size.memory_request_mib,
        "sockets": size.sockets,
        "cores": size.cores,
        "cpuRequest": quantity(size.cpu_request_milli),
        "cpuLimit": quantity(size.cpu_limit_milli or 1000 * size.vcpus),
    }


def _addresses(record: Record) -> Object:
    if record.addresses is None:
        return {}
    ips = dict.fromkeys(ip for nic, ips in record.addresses.items() if nic != DEFAULT_POOLS for ip in ips)
    return {
        "addresses": [
            {"type": "Hostname", "address": hostname_of(record.name)},
            *({"type": "InternalIP", "address": a} for a in ips),
        ],
        "ipAddresses": [_by_family(nic, ips) for nic, ips in record.addresses.items() if ips] or None,
    }


def _by_family(nic: str, ips: list[str]) -> Object:
    families = {"ipv4": [ip for ip in ips if ":" not in ip], "ipv6": [ip for ip in ips if ":" in ip]}
    return {"net": nic} | {family: list(dict.fromkeys(ips)) for family, ips in families.items() if ips}
