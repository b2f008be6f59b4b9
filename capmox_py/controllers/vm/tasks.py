"""Waits for a VM's tasks and open writes, and tells of the tasks that failed."""

import re
from contextlib import suppress

from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again, Outcome
from capmox_py.proxmox.errors import ProxmoxError, ha_resource_in_error
from capmox_py.proxmox.tasks import Task, TaskEnd

CLONING, CONFIGURING, STARTING, DELETING, SETTLING = "Cloning", "Configuring", "Starting", "Deleting", "Settling"
HOST_OFFLINE = "HostOffline"
_MIGRATING = "Migrating"

_STEPS = {
    Act.CLONE: CLONING,
    Act.MIGRATE: _MIGRATING,
    Act.UPLOAD: CONFIGURING,
    Act.RESIZE: CONFIGURING,
    Act.CONFIGURE: CONFIGURING,
    Act.START: STARTING,
    Act.POWER_OFF: DELETING,
    Act.DESTROY: DELETING,
    Act.DELETE_ISO: DELETING,
    Act.EARLIER: SETTLING,  # such a task may be another's, so its result is never asked for
}
_FAILED = {
    CLONING: "CloningFailed",
    _MIGRATING: "MigrationFailed",
    CONFIGURING: "ConfigurationFailed",
    STARTING: "PoweringOnFailed",
    DELETING: "DeletionFailed",
}
_VM_TASKS = ("qmconfig", "resize", "qmigrate", "qmstart", "qmstop", "qmshutdown", "qmdestroy")
_HA_TASKS = ("hastart", "hastop", "hamigrate")
_VAGUE_EXITS = ("migration aborted", "migration problems", "QEMU exited with code", "command 'ha-manager")
# What bars a migration is in an unmarked line, and what went wrong on its target in one that names that host.
_ERROR_LINE = re.compile(r"(?:ERROR: |(?=can't migrate)|(?=\[[\w-]+\] ))(.+)")
_LOG_LINES = 4


def await_tasks(vm: ManagedVm, then: Outcome = None) -> None:
    if vm.writes.running:
        raise pending(vm, then)


def pending(vm: ManagedVm, then: Outcome = None) -> Wait:
    """Returns the Wait for the tasks that run."""
    running = vm.writes.running
    for each in running:
        if error := each.pending.error:
            host = vm.session.listing.hosts.get(each.task.host)
            if host is None or host.state == "offline":  # HA or an admin may bring the VM to another
                each.pending.cancel()
            return Trouble(error.reason, f"cannot follow {each.act.value}: {error}")
    acts = " and ".join(dict.fromkeys(each.act.value for each in running))
    message = f"waiting for {acts} (VM {vm.record.vmid}, task on {running[0].task.host})"
    return Wait(_STEPS[running[0].act], message, then)


def require_no_failure(vm: ManagedVm) -> None:
    """Raises the first failed task, and paces the next attempt."""
    failures, vm.writes.failures = vm.writes.failures, []
    if failures:
        act, task, end = failures[0]
        step = _STEPS[act]
        raise vm.memory.retries.set_back(step, _FAILED[step], f"{act.value} failed: {_cause(vm, task, end)}")
    vm.memory.retries.await_retry()


def take_failure(vm: ManagedVm, act: Act) -> str | None:
    """Returns why such a task has failed, for a step that paces its own retries."""
    failure = next((each for each in vm.writes.failures if each.act is act), None)
    vm.writes.failures = [each for each in vm.writes.failures if each.act is not act]
    return _cause(vm, failure.task, failure.end) if failure else None


def require_host_online(vm: ManagedVm) -> None:
    if (row := vm.row) and row.host in vm.session.listing.offline_hosts:
        raise Trouble(HOST_OFFLINE, f"VM {row.vmid} is on {row.host}, which is offline", then=None)


def settle(vm: ManagedVm) -> bool:
    """Returns whether no write of ours is open. Ask before looking at the VM, or the look may be out of date."""
    writes = vm.writes
    if not writes.is_settled:
        seconds = vm.context.settings.settle_seconds
        writes.settle(vm.session, seconds, _hosts_with_our_tasks(vm), lambda task: _could_be_ours(vm, task))
    return writes.is_settled


def await_settled(vm: ManagedVm) -> None:
    if not settle(vm):
        raise settling(vm)


def await_idle(vm: ManagedVm) -> None:
    """Takes charge of the VM, and returns once no write to it is open and no failure is left to tell."""
    vm.store.take_charge()
    await_tasks(vm)
    require_no_failure(vm)
    await_settled(vm)


def settling(vm: ManagedVm) -> Wait:
    """Returns the Wait for a write that is still open."""
    if vm.writes.running:
        return pending(vm)
    seconds = vm.context.settings.settle_seconds
    message = (
        "an earlier request to Proxmox may still be under way (after a lost reply, a restart or a move); "
        f"giving it {seconds:g} s to arrive"
    )
    return Wait(SETTLING, message, Again(vm.writes.seconds_left(seconds)))


def _hosts_with_our_tasks(vm: ManagedVm) -> list[str]:
    """Returns the hosts to ask: the template's or the VM's, and for an upload any host that is up."""
    record, inventory = vm.record, vm.session.inventory
    hosts, source = inventory.listing.hosts, record.placement.source
    row = inventory.listing.guests.get(record.vmid)
    if record.uuid is None:
        asked = {source.host} if source else set()
    else:
        asked = {row.host} if row else set()
        if record.iso and record.addresses is not None:
            asked |= {host.name for host in hosts.values() if host.is_up}
    return sorted(asked & hosts.keys())


def _could_be_ours(vm: ManagedVm, task: Task) -> bool:
    """Returns whether the task may be for this VM. A clone's names only the template, and an upload's nothing."""
    record, source = vm.record, vm.record.placement.source
    if record.uuid is None:
        return task.type == "qmclone" and source is not None and task.subject == str(source.vmid)
    if task.type == "imgcopy":
        return record.iso is not None
    return task.type in _VM_TASKS + _HA_TASKS and task.subject == str(record.vmid)


def _cause(vm: ManagedVm, task: Task, end: TaskEnd) -> str:
    if end.was_killed:
        return f"its worker on {task.host} died"
    if any(vague in end.exit_status for vague in _VAGUE_EXITS):
        with suppress(ProxmoxError):
            lines = [line for line in vm.session.client.task_log(task) if not line.startswith("TASK ")]
            if resource := ha_resource_in_error(lines):
                return f"HA has {resource} in its error state; run `ha-manager set {resource} --state disabled` as root"
            errors = [found[1] for line in lines if "duration" not in line and (found := _ERROR_LINE.search(line))]
            return "; ".join([end.exit_status, *(errors or lines)[-_LOG_LINES:]])
    return end.exit_status
