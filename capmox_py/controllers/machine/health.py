"""Looks after a provisioned machine. It never repairs: it reports, and a MachineHealthCheck decides.

The shared listing is all that a healthy machine takes. Only when its row gives cause is the VM itself asked.
"""

import time

from capmox_py.controllers.machine import iso, tasks
from capmox_py.controllers.machine.prepare import write_config
from capmox_py.controllers.machine.proof import Holder, look, prove
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.wanted import drive_holding
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.datacenter.config import Changes
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import ProxmoxError

LAG_SECONDS = 30  # how long the listing may contradict what we have seen for ourselves
_CAPMOX_ISO_TAG = "go-proxmox+cloud-init"


def check_health(subject: Subject) -> Outcome:
    """Raises Trouble unless the VM is ours and running."""
    progress, record, listing = subject.progress, subject.record, subject.link.survey.listing
    row = listing.guests.get(record.vmid)
    if row and row.host in listing.hosts and listing.hosts[row.host].state == "offline":
        raise Trouble("HostOffline", f"VM {record.vmid} is on {row.host}, which is offline", then=None)
    if not (row and _looks_well(subject, row)) and not _may_lag(subject, row):
        _check_vm(subject, row)
    if not (row and _looks_well(subject, row)):
        return Again(LAG_SECONDS)
    progress.host, progress.uptime_seconds, progress.running_at = row.host, row.uptime_seconds, None
    return None


def remove_iso(subject: Subject) -> Outcome:
    """Once the node has joined. Trouble with that is worth an Event, but says nothing about the node's health."""
    if subject.record.iso is None or not dig(subject.machine, "status", "nodeRef"):
        return None
    try:
        _eject_and_delete(subject)
    except ProxmoxError as error:
        trouble = subject.set_back("RemovingISO", error.reason, str(error))
    except Trouble as found:
        trouble = found
    except Wait as wait:
        return wait.then
    else:
        return None
    subject.context.events.warning(subject.obj, "IsoNotRemoved", f"cannot remove the bootstrap ISO: {trouble.message}")
    return trouble.then


def _looks_well(subject: Subject, row: Guest) -> bool:
    """A VM that was restarted or renamed may be another one. One that was found unwell must show that it is not."""
    progress = subject.progress
    unchanged = row.name == (progress.vm_name or subject.record.name) and row.uptime_seconds >= progress.uptime_seconds
    return row.status == "running" and unchanged and not progress.is_unwell


def _may_lag(subject: Subject, row: Guest | None) -> bool:
    """A row's figures lag, but whether there is one does not."""
    running_at = subject.progress.running_at
    if running_at is None or (row is None and subject.link.survey.listed_at > running_at):
        return False
    return time.monotonic() - running_at < LAG_SECONDS


def _check_vm(subject: Subject, row: Guest | None) -> None:
    progress = subject.progress
    progress.is_unwell, progress.running_at, progress.uptime_seconds = True, None, 0
    seen = prove(subject)
    state = seen.vm.power().state
    if state != "running":
        # If its row still says otherwise, no change of row may ever tell that it runs again.
        then = Again(LAG_SECONDS) if row and row.status == "running" else None
        raise Trouble("VMNotRunning", f"VM {seen.vm.vmid} on {seen.vm.host} is {state}; we do not start it again", then)
    progress.is_unwell, progress.running_at, progress.vm_name = False, time.monotonic(), seen.config.name


def _eject_and_delete(subject: Subject) -> None:
    tasks.await_tasks(subject)
    tasks.report_failures(subject)
    if not tasks.settle(subject):
        tasks.await_settling(subject)
    assert subject.record.iso
    holder, seen = look(subject)
    if holder is not Holder.US or seen is None:
        return  # its health tells of that, and its deletion takes the ISO along
    if drive := drive_holding(subject.record.iso.volume, seen.config):
        changes: Changes = {drive: "none,media=cdrom"}
        if _CAPMOX_ISO_TAG in seen.config.tags:
            changes["tags"] = ";".join(tag for tag in seen.config.tags if tag != _CAPMOX_ISO_TAG) or None
        write_config(subject, seen, changes)
    iso.delete(subject)
    subject.amend(iso=None)
