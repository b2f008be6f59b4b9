"""Tells a machine's story in its status, in Events and in the log. No step reads its progress from there."""

from dataclasses import dataclass

from capmox_py.api import names
from capmox_py.api.placement import Size
from capmox_py.api.quota import as_quantity
from capmox_py.api.record import DEFAULT_POOLS, Record
from capmox_py.bootstrap.identity import hostname_of
from capmox_py.controllers.claims import WAITING_FOR_ADDRESS
from capmox_py.controllers.context import Context
from capmox_py.controllers.drain import EVICTING
from capmox_py.controllers.machine import guest
from capmox_py.controllers.status import NOT_PAUSED, Condition, announce, write_status
from capmox_py.controllers.vm import tasks
from capmox_py.controllers.vm.memory import VmMemory
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Object, dig, is_deleting, key_of, labels_of

PROVISIONED = "Provisioned"

# These steps are often over at once, and then not worth a write.
_BRIEF_STEPS = (
    WAITING_FOR_ADDRESS,
    tasks.CONFIGURING,
    tasks.STARTING,
    guest.WAITING_FOR_AGENT,
    guest.WAITING_FOR_CLOUD_INIT,
)
_BRIEF_SECONDS = 1
# What can be found out about a node's VM. Other trouble is the controller's, and no cause to replace the node.
_FINDINGS = (PROVISIONED, "VMNotRunning", "VMNotFound", "HostOffline")


@dataclass(slots=True)
class StepTimer:
    reason: str = ""
    since: float = 0


def report(context: Context, store: RecordStore, wait: Wait, step: StepTimer) -> Outcome:
    """Writes what the machine waits for to its status, and returns when to look again."""
    obj, record, now = store.obj, store.record, context.clock.monotonic()
    if record and record.provisioned and not (record.seal or dig(obj, "status", "initialization", "provisioned")):
        record = None  # it may be a copy, whose Machine would take the original's Node, and drain it when deleted
    if (setback := store.memory.retries.setback) and setback.step == wait.reason:
        wait = Trouble(setback.reason, setback.message, wait.then)
    if step.reason != wait.reason:
        step.reason, step.since = wait.reason, now
    if wait.reason in _BRIEF_STEPS and (seconds := step.since + _BRIEF_SECONDS - now) > 0:
        return Again(seconds)
    if wait.reason == dig(find_condition(obj, "Ready"), "reason") == tasks.CONFIGURING:
        return wait.then  # its several tasks get one report
    provisioned = bool(record and record.provisioned)
    if wait.reason or provisioned:
        fields = _fields(context, obj, record, store.memory) if record else _no_fields(obj)
        conditions = _conditions(obj, wait, provisioned)
        write_status(context, obj, conditions, fields, without=["VMProvisioned"])
        if provisioned:
            _label_machine(context, obj, fields["proxmoxNode"])
        running = f"VM {record.vmid} is running on {fields['proxmoxNode']}" if record else ""
        announce(context, obj, wait, wait.message or running)
    return wait.then


def _label_machine(context: Context, obj: Object, host: str) -> None:
    machine = context.cache.machine_of(obj)
    if machine and not is_deleting(machine) and labels_of(machine).get(names.HOST_LABEL) != host:
        context.cache.machines.patch(machine, {"metadata": {"labels": {names.HOST_LABEL: host}}}, precondition=False)


def _conditions(obj: Object, wait: Wait, provisioned: bool) -> list[Condition]:
    is_ready: bool | str = wait.reason == PROVISIONED
    was_node = dig(obj, "status", "initialization", "provisioned") and not is_deleting(obj)
    if was_node and wait.reason not in _FINDINGS:
        is_ready = "Unknown"
    made = (True, PROVISIONED, "") if provisioned else (False, wait.reason, wait.message)
    # `kubectl get -o wide` shows this message, so a machine that runs but cannot leave its host says why there.
    message = wait.message or dig(find_condition(obj, EVICTING), "message", default="")
    ready = [Condition("Ready", is_ready, wait.reason, message)] if wait.reason else []
    return [*ready, Condition("VirtualMachineProvisioned", *made), NOT_PAUSED]


def _no_fields(obj: Object) -> Object:
    """Returns the fields to clear. What CAPMOX wrote of a VM that has not been adopted stays."""
    untouched = dig(obj, "spec", "virtualMachineID")
    return {} if untouched else dict.fromkeys(("proxmoxNode", "failureDomain", "numaNodes", "size", "taskRef"))


def _fields(context: Context, obj: Object, record: Record, memory: VmMemory) -> Object:
    placement, running = record.placement, memory.writes.running
    last_known = memory.host or dig(obj, "status", "proxmoxNode")
    host = (last_known if record.provisioned else None) or placement.host
    fields = {
        "proxmoxNode": host,
        "failureDomain": placement.failure_domain if host == placement.host else _domain_of(context, obj, host),
        "numaNodes": (placement.numa.nodes if placement.numa else None) or None,
        "size": _size(placement.size),
        "interruptible": context.standing_of(obj).preemptible or None,
        "vmStatus": "ready" if record.provisioned else "pending",
        "bootstrapDataProvided": record.provisioned or Act.START in memory.writes.succeeded or None,
        "taskRef": running[0].task.upid if running and not record.provisioned else None,
        "retryAfter": None,
        **_addresses(record),
    }
    return fields | ({"initialization": {"provisioned": True}} if record.provisioned else {})


def _domain_of(context: Context, obj: Object, host: str) -> str | None:
    """Returns the failure domain of a host that the VM has moved to. The record keeps the one that chose its pools."""
    cluster = context.cache.proxmox_cluster_of(obj)
    if cluster and (session := context.usable_session(key_of(cluster))):
        view = session.snapshot().host(host)
        return (view.labels.get(dig(cluster, "spec", "failureDomainKey")) or None) if view else None
    return str(dig(obj, "status", "failureDomain", default="")) or None


def _size(size: Size) -> Object:
    return {
        "memoryMiB": size.memory_mib,
        "memoryRequestMiB": size.memory_request_mib,
        "sockets": size.sockets,
        "cores": size.cores,
        "cpuRequest": as_quantity("cpu", size.cpu_request_milli),
        "cpuLimit": as_quantity("cpu", size.cpu_limit_milli or 1000 * size.vcpus),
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
