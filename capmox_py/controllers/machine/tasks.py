"""Waits for a machine's tasks and open writes, and tells of the tasks that failed."""

import re
from contextlib import suppress
from typing import NoReturn

from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again, Outcome
from capmox_py.proxmox.errors import ProxmoxError, ha_resource_in_error
from capmox_py.proxmox.tasks import Task, TaskEnd

CLONING, CONFIGURING, STARTING, DELETING, SETTLING = "Cloning", "Configuring", "Starting", "Deleting", "Settling"

# The step that a task is part of, and the reason when it fails.
_STEPS = {
    Act.CLONE: (CLONING, "CloningFailed"),
    Act.MIGRATE: ("Migrating", "MigrationFailed"),
    Act.UPLOAD: (CONFIGURING, "ConfigurationFailed"),
    Act.RESIZE: (CONFIGURING, "ConfigurationFailed"),
    Act.CONFIGURE: (CONFIGURING, "ConfigurationFailed"),
    Act.START: (STARTING, "PoweringOnFailed"),
    Act.POWER_OFF: (DELETING, "DeletionFailed"),
    Act.DESTROY: (DELETING, "DeletionFailed"),
    Act.DELETE_ISO: (DELETING, "DeletionFailed"),
    Act.EARLIER: (SETTLING, "TaskFailed"),
}
_VM_TASKS = ("qmconfig", "resize", "qmigrate", "qmstart", "qmstop", "qmshutdown", "qmdestroy")
_HA_TASKS = ("hastart", "hastop", "hamigrate")
_VAGUE_EXITS = ("migration aborted", "migration problems", "QEMU exited with code", "command 'ha-manager")
_ERROR_LINE = re.compile(r"(?:ERROR: |(?=can't migrate))(.+)")  # what bars a migration is in an unmarked line
_LOG_LINES = 4


def await_tasks(scope: MachineScope, then: Outcome = None) -> None:
    running = scope.progress.writes.running
    for each in running:
        if error := each.pending.error:
            if _is_offline(scope, each.task.host):  # HA or an admin may bring the VM to another
                each.pending.cancel()
            raise Trouble(error.reason, f"cannot follow {each.act.value}: {error}")
    if running:
        acts = " and ".join(dict.fromkeys(each.act.value for each in running))
        message = f"waiting for {acts} (VM {scope.record.vmid}, task on {running[0].task.host})"
        raise Wait(_STEPS[running[0].act][0], message, then)


def report_failures(scope: MachineScope) -> None:
    """Raises the first, and paces the next attempt."""
    failures, scope.progress.failures = scope.progress.failures, []
    if failures:
        act, task, end = failures[0]
        step, reason = _STEPS[act]
        if act is Act.CLONE:
            scope.context.fleet.note_row(scope.key, None)  # it may have failed on a stranger, who is to be charged
        raise scope.set_back(step, reason, f"{act.value} failed: {_cause(scope, task, end)}")
    scope.progress.check_retry_is_due(scope.inputs)


def settle(scope: MachineScope) -> bool:
    """Whether no write of ours is open. Ask before looking at the VM, or the look may be out of date."""
    writes = scope.progress.writes
    if not writes.is_settled:
        seconds = scope.context.settings.settle_seconds
        writes.settle(scope.session, seconds, _hosts_with_our_tasks(scope), lambda task: _could_be_ours(scope, task))
    return writes.is_settled


def await_settling(scope: MachineScope) -> NoReturn:
    """For a step that `settle` has not let through."""
    await_tasks(scope)
    seconds = scope.context.settings.settle_seconds
    message = (
        "an earlier request to Proxmox may still be under way (after a lost reply, a restart or a move); "
        f"giving it {seconds:g} s to arrive"
    )
    raise Wait(SETTLING, message, Again(scope.progress.writes.seconds_left(seconds)))


def _is_offline(scope: MachineScope, name: str) -> bool:
    host = scope.session.listing.hosts.get(name)
    return host is None or host.state == "offline"


def _hosts_with_our_tasks(scope: MachineScope) -> list[str]:
    """The template's host and the VM's must answer. An upload may be on any host that is up."""
    record, inventory = scope.record, scope.session.inventory
    hosts, source = inventory.listing.hosts, record.placement.source
    row = inventory.listing.guests.get(record.vmid)
    if record.uuid is None:
        asked = {source.host} if source else set()
    else:
        asked = {row.host} if row else set()
        if record.iso and record.addresses is not None:
            asked |= {host.name for host in hosts.values() if host.is_up}
    return sorted(asked & hosts.keys())


def _could_be_ours(scope: MachineScope, task: Task) -> bool:
    """A clone's task names only the template, and an upload's nothing at all."""
    record, source = scope.record, scope.record.placement.source
    if record.uuid is None:
        return task.type == "qmclone" and source is not None and task.subject == str(source.vmid)
    if task.type == "imgcopy":
        return record.iso is not None
    return task.type in _VM_TASKS + _HA_TASKS and task.subject == str(record.vmid)


def _cause(scope: MachineScope, task: Task, end: TaskEnd) -> str:
    if end.was_killed:
        return f"its worker on {task.host} died"
    if any(vague in end.exit_status for vague in _VAGUE_EXITS):
        with suppress(ProxmoxError):
            lines = [line for line in scope.session.client.task_log(task) if not line.startswith("TASK ")]
            if resource := ha_resource_in_error(lines):
                return f"HA has {resource} in its error state; run `ha-manager set {resource} --state disabled` as root"
            errors = [found[1] for line in lines if "duration" not in line and (found := _ERROR_LINE.search(line))]
            return "; ".join([end.exit_status, *(errors or lines)[-_LOG_LINES:]])
    return end.exit_status
