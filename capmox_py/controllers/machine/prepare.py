"""Takes a fresh clone to its first start: to its host, with its disk grown, its ISO uploaded and its config written."""

import time
from collections.abc import Sequence
from functools import partial

from capmox_py.api.placement import Binding
from capmox_py.controllers.machine import iso, restore, tasks
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.progress import Clone
from capmox_py.controllers.machine.proof import Seen, prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.wanted import allocates_disks, changes_for, drive_holding
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, at_once
from capmox_py.datacenter.config import Changes
from capmox_py.datacenter.properties import GIB
from capmox_py.proxmox.errors import is_already_running, missing_numa_node

_FRESH_CLONE_SECONDS = 3  # nobody starts a VM this soon after it appears, which spares us the question


def prepare_and_start(scope: MachineScope, seen: Seen, claims: Sequence[Claim]) -> None:
    """Returns once the VM has been started."""
    check_unlocked(seen)
    if _is_running(scope, seen):
        return
    _bring_to_host(scope, seen)
    unprotect(scope, seen)
    _grow_boot_disk(scope, seen)
    iso.upload(scope, seen, claims)
    tasks.await_tasks(scope)
    _configure(scope, seen)
    scope.progress.off_at = None
    scope.begin(Act.START, seen.vm.start)
    tasks.await_tasks(scope)


def recover_from_start(scope: MachineScope) -> None:
    """Deals with the failed starts that need no admin."""
    progress = scope.progress
    for failure in [failure for failure in progress.failures if failure[0] is Act.START]:
        if is_already_running(failure[2].exit_status) or _rebind(scope, missing_numa_node(failure[2].exit_status)):
            progress.failures.remove(failure)


def check_unlocked(seen: Seen) -> None:
    if lock := seen.config.lock:
        vmid, host = seen.vm.vmid, seen.vm.host
        advice = f"if no task is at work on it, run `qm unlock {vmid}` as root on {host}"
        advice = "it is hibernated, so resume it" if seen.config.is_hibernated else advice
        raise Trouble("VMLocked", f"VM {vmid} is locked ({lock}); {advice}")


def is_protected_by_admin(scope: MachineScope, seen: Seen) -> bool:
    """The template's protection is off by the time that our ISO is attached."""
    record = scope.record
    is_configured = record.provisioned or bool(record.iso and drive_holding(record.iso.volume, seen.config))
    return is_configured and seen.config.is_on("protection")


def unprotect(scope: MachineScope, seen: Seen) -> None:
    """Protection that came from the template would refuse every change of drives, and the VM's removal."""
    if seen.config.is_on("protection") and not is_protected_by_admin(scope, seen):
        write_config(scope, seen, {"protection": None})
        raise at_once()


def write_config(scope: MachineScope, seen: Seen, changes: Changes) -> None:
    """The digest ties the write to the very config that proved the VM ours."""
    scope.take_charge()
    with scope.progress.writes.sending():
        seen.vm.configure(changes, seen.config.digest)


def _is_running(scope: MachineScope, seen: Seen) -> bool:
    off_at = scope.progress.off_at
    if (off_at and time.monotonic() - off_at < _FRESH_CLONE_SECONDS) or seen.vm.power().is_off:
        return False
    scope.save(restore.where_it_is(scope.record, seen))
    volume = scope.record.iso.volume if scope.record.iso else None
    if volume and drive_holding(volume, seen.config):
        has_booted_with_it = bool(drive_holding(volume, seen.vm.config(active=True)))
    else:
        has_booted_with_it = scope.progress.clone is Clone.UNKNOWN and restore.has_lost_its_iso(
            scope.record, seen.config
        )
    if volume and not has_booted_with_it:
        message = f"VM {seen.vm.vmid} was started before it had its bootstrap data; stop it, and we go on"
        raise Trouble("StartedTooEarly", message)
    scope.progress.done.add(Act.START)
    return True


def _bring_to_host(scope: MachineScope, seen: Seen) -> None:
    placement = scope.record.placement
    source = placement.source
    if seen.vm.host == placement.host:
        return
    if source and source.route == "migrate" and seen.vm.host == source.host:
        scope.progress.host = placement.host
        scope.begin(Act.MIGRATE, partial(seen.vm.migrate, placement.host))
        tasks.await_tasks(scope)
    # Someone has migrated it. That is their right, so the record follows the VM.
    if not tasks.settle(scope):
        tasks.await_settling(scope)
    moved_iso = iso.follow(scope, seen.vm.host)
    scope.amend(placement=placement.model_copy(update={"host": seen.vm.host}), iso=moved_iso)
    raise at_once()


def _grow_boot_disk(scope: MachineScope, seen: Seen) -> None:
    volume = scope.spec.disks.boot_volume if scope.spec.disks else None
    if volume is None or Act.RESIZE in scope.progress.done:
        return
    drive = seen.config.drives.get(volume.disk)
    if drive is None or drive.size_bytes < volume.size_gb * GIB:
        scope.begin(Act.RESIZE, partial(seen.vm.resize, volume.disk, volume.size_gb, seen.config.digest))


def _configure(scope: MachineScope, seen: Seen) -> None:
    """One write for all of it. Its digest makes sure that a second try cannot make a data disk twice."""
    try:
        changes = changes_for(scope.record, scope.spec, seen.config)
    except ValueError as error:
        raise Trouble("InvalidConfiguration", str(error)) from error
    if allocates_disks(changes, scope.spec):
        scope.begin(Act.CONFIGURE, partial(seen.vm.configure_as_task, changes, seen.config.digest))
        tasks.await_tasks(scope)
    elif changes:
        write_config(scope, seen, changes)


def _rebind(scope: MachineScope, missing_node: int | None) -> bool:
    """Returns whether the VM got a binding that does without the NUMA node that its host lacks."""
    placement, hints = scope.record.placement, scope.request.numa
    if missing_node is None:
        return False
    # With hugepages and no binding, Proxmox puts each socket on the host's node of the same number.
    needs_binding = placement.size.sockets > missing_node > 0 and "hugepages" in prove(scope).config.options
    binding = Binding(nodes=list(range(missing_node)) if needs_binding else [])
    if placement.numa and placement.numa.nodes == binding.nodes:
        return False
    is_ours = bool(placement.numa and placement.numa.nodes)  # or the template named the missing node
    if is_ours:
        scope.session.inventory_cache.correct_numa_nodes(placement.host, max(missing_node, 1))
    # On a host with one NUMA node, an unbound VM is as aligned as any policy can ask.
    may_rebind = not is_ours or hints.policy in ("none", "best-effort") or missing_node <= 1
    outcome = f"and policy {hints.policy} lets no VM start unbound: delete the Machine"
    if may_rebind:
        scope.amend(placement=placement.model_copy(update={"numa": binding}))
        outcome = "so the VM takes its hugepages from the nodes below" if needs_binding else "so the VM starts unbound"
    message = (
        f"{placement.host} has no NUMA node {missing_node}, {outcome}; "
        "`capmox-py discover` prints the hosts' real topology"
    )
    scope.context.events.warning(scope.obj, "NumaNodeMissing", message)
    return may_rebind
