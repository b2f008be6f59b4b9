"""Looks after a provisioned machine. It never repairs: it reports, and a MachineHealthCheck decides.

The shared listing is all that a healthy machine takes. Only when its row gives cause is the VM itself asked.
"""

import time

from capmox_py.controllers.machine import iso, tasks
from capmox_py.controllers.machine.prepare import write_config
from capmox_py.controllers.machine.proof import Holder, look, prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.wanted import changes_after_join, drive_holding
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import Busy, ProxmoxError

LAG_SECONDS = 30  # how long the listing may contradict what we have seen for ourselves


def check_health(scope: MachineScope) -> Outcome:
    """Raises Trouble unless the VM is ours and running."""
    progress, record, listing = scope.progress, scope.record, scope.session.listing
    row = listing.guests.get(record.vmid)
    if row and is_on_offline_host(scope):
        raise Trouble("HostOffline", f"VM {record.vmid} is on {row.host}, which is offline", then=None)
    if not (row and _looks_well(scope, row)) and not _may_lag(scope, row):
        _check_vm(scope, row)
    if not (row and _looks_well(scope, row)):
        return Again(LAG_SECONDS)
    progress.host, progress.uptime_seconds, progress.running_at = row.host, row.uptime_seconds, None
    return None


def is_on_offline_host(scope: MachineScope) -> bool:
    listing = scope.session.listing
    row = listing.guests.get(scope.record.vmid)
    return row is not None and row.host in listing.hosts and listing.hosts[row.host].state == "offline"


def remove_iso(scope: MachineScope) -> Outcome:
    """Removes the ISO once the node has joined. The write that ejects it also lowers the balloon's floor.

    Trouble with that is worth an Event, but says nothing about the node's health.
    """
    if scope.record.iso is None or not dig(scope.machine, "status", "nodeRef"):
        return None
    try:
        _eject_and_delete(scope)
    except Busy:
        return Again(1)
    except ProxmoxError as error:
        trouble = scope.set_back("RemovingISO", error.reason, str(error))
    except Trouble as found:
        trouble = found
    except Wait as wait:
        return wait.then
    else:
        return None
    scope.context.events.warning(scope.obj, "IsoNotRemoved", f"cannot remove the bootstrap ISO: {trouble.message}")
    return trouble.then


def _looks_well(scope: MachineScope, row: Guest) -> bool:
    """A VM that was restarted or renamed may be another one. One that was found unwell must show that it is not."""
    progress = scope.progress
    unchanged = row.name == (progress.vm_name or scope.record.name) and row.uptime_seconds >= progress.uptime_seconds
    return row.status == "running" and unchanged and not progress.is_unwell


def _may_lag(scope: MachineScope, row: Guest | None) -> bool:
    """A row's figures lag, but whether there is one does not."""
    running_at = scope.progress.running_at
    if running_at is None or (row is None and scope.session.inventory_cache.listed_at > running_at):
        return False
    return time.monotonic() - running_at < LAG_SECONDS


def _check_vm(scope: MachineScope, row: Guest | None) -> None:
    progress = scope.progress
    progress.is_unwell, progress.running_at, progress.uptime_seconds = True, None, 0
    seen = prove(scope)
    state = seen.vm.power().state
    if state != "running":
        # If its row still says otherwise, no change of row may ever tell that it runs again.
        then = Again(LAG_SECONDS) if row and row.status == "running" else None
        raise Trouble("VMNotRunning", f"VM {seen.vm.vmid} on {seen.vm.host} is {state}; we do not start it again", then)
    progress.is_unwell, progress.running_at, progress.vm_name = False, time.monotonic(), seen.config.name


def _eject_and_delete(scope: MachineScope) -> None:
    tasks.await_tasks(scope)
    tasks.report_failures(scope)
    if not tasks.settle(scope):
        tasks.await_settling(scope)
    assert scope.record.iso
    holder, seen = look(scope)
    if holder is not Holder.US or seen is None:
        return  # its health tells of that, and its deletion takes the ISO along
    config = seen.config
    if not drive_holding(scope.record.iso.volume, config) and Act.DELETE_ISO not in scope.progress.done:
        config = seen.vm.config(active=True)  # an eject that failed stays pending, and so looks done
    if changes := changes_after_join(scope.record, config):
        write_config(scope, seen, changes)
    iso.delete(scope)
    scope.amend(iso=None)
