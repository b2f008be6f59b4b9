"""Chooses a host and a VMID, and records them before anything is sent."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from capmox_py.api.validation import check_limits, check_machine
from capmox_py.api.zones import zone_problem
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.seed import check_payload
from capmox_py.controllers.groups import deletion_order
from capmox_py.controllers.machine.scope import WAITING_FOR_CLUSTER, MachineScope
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.restore import require_no_other_vm
from capmox_py.controllers.vm.writes import Clone
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.findings.machine import machine_findings, machine_needs, software_of
from capmox_py.kube.controller import Again, Backoff
from capmox_py.kube.objects import dig
from capmox_py.placement.vmids import NO_FREE_VMID, all_taken, span_of
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import DETAIL_SECONDS, FRESH_SECONDS, TEMPLATE_SECONDS
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Cure, Decision
from capmox_py.scheduler.request import OVER_QUOTA, Request
from capmox_py.scheduler.rollout import is_rolling

_ROLL_CALL_SECONDS = 0.5


class WaitingForRoom(Trouble):
    """The machine keeps its place in line."""


def require_valid(scope: MachineScope) -> None:
    """Refuses what is known to be wrong before there is a VM to clean up."""
    if problems := check_machine(scope.spec) or check_limits(scope.proxmox_cluster.spec, "its ProxmoxCluster's spec"):
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    if problem := zone_problem(scope.spec.network, scope.proxmox_cluster.spec):
        raise Trouble("InvalidConfiguration", problem, then=None)


def await_cluster_api(scope: MachineScope) -> None:
    if scope.proxmox_cluster.metadata.deletion_timestamp:
        raise Wait(WAITING_FOR_CLUSTER, "its ProxmoxCluster is being deleted")
    if not dig(scope.cluster, "status", "initialization", "infrastructureProvisioned"):
        raise Wait(WAITING_FOR_CLUSTER, "the cluster's infrastructure is not provisioned yet")
    scope.require_secret_name()


def ensure_placed(scope: MachineScope, vm: ManagedVm) -> None:
    """Records a host and a VMID. Call it only while the machine has no VM and no open write."""
    decision, was_waiting = None, vm.session.datacenter.is_waiting(vm.key)
    with vm.context.fleet.recording(vm.store.obj, vm.session.datacenter) as pending:
        if pending.record is None:
            decision = _require_decision(scope, vm)
            if vm.store.record is None and (decision.placement or decision.reason == NO_FREE_VMID or not was_waiting):
                require_no_other_vm(vm)  # it may be its own VM that has taken its room, or fills its range
            placement = decision.placement
            pending.record = vm.record_for_clone(placement, _require_vmid(scope, vm)) if placement else None
        changed = pending.record != vm.store.record
        vm.writes.start_afresh(Clone.NONE)
        vm.store.save(pending.record)
    if decision and not decision.placement:
        if not was_waiting:
            _warn_of_findings(scope, vm, [])
        raise _refusal(vm, decision)
    vm.writes.placed_for = vm.memory.retries.inputs
    if changed:
        _announce(vm, decision)
        _warn_of_findings(scope, vm, [vm.record.placement.host])


def _require_decision(scope: MachineScope, vm: ManagedVm) -> Decision:
    request, session = _request(scope, vm), vm.session
    _await_roll_call(vm, request)
    # Hundreds may be waiting. Those that still do not fit find that out without a call.
    if session.datacenter.is_waiting(vm.key):
        session.gather_for(request)
        if not (decision := session.datacenter.reserve(request, session.inventory_cache)).placement:
            return decision
    try:
        check_payload(scope.require_payload(vm.context.kube))
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error
    session.inventory_cache.refresh(FRESH_SECONDS)
    session.gather_for(request)
    return session.datacenter.reserve(request, session.inventory_cache)


def _await_roll_call(vm: ManagedVm, request: Request) -> None:
    """After a restart, waits until those ahead in line have asked again.

    Among equals, only one that would take room waits. Or hundreds would join the line one by one.
    """
    roll_call, member = vm.context.fleet.roll_call, vm.context.fleet.quotas.standing(request.member)
    if roll_call.awaits_higher_than(member) or (roll_call.awaits_older_than(member) and _would_take_room(vm, request)):
        raise Wait(then=Again(_ROLL_CALL_SECONDS))


def _would_take_room(vm: ManagedVm, request: Request) -> bool:
    vm.session.inventory_cache.refresh(FRESH_SECONDS)
    vm.session.gather_for(request)
    with vm.session.datacenter.placer(vm.session.inventory_cache) as placer:
        answer = placer.decide(request)
    return bool(answer.placement or answer.victims)


def _request(scope: MachineScope, vm: ManagedVm) -> Request:
    """Returns the machine's request. The order of deletion takes a call, so it is read only during a rollout."""
    request = scope.request(vm.session.client.credentials)
    siblings = vm.session.snapshot().siblings.of(request.member)
    if not (scope.machine and is_rolling(request.member, siblings)):
        return request
    return replace(request, member=replace(request.member, deletion_order=deletion_order(vm.context, scope.machine)))


def _require_vmid(scope: MachineScope, vm: ManagedVm) -> int:
    session, limits = vm.session, scope.spec.vm_id_range
    vmids = session.datacenter.vmids
    if vmid := vmids.reserve(vm.key, limits, session.listing, session.client):
        return vmid
    # Each retry asks about only a few of the hidden VMIDs, so a back-off would take hours to go round them.
    then = Again(vm.context.settings.poll_seconds) if vmids.hidden_in(span_of(limits)) else Backoff()
    raise Trouble(NO_FREE_VMID, all_taken(limits), then)


def _refusal(vm: ManagedVm, decision: Decision) -> Wait:
    """Returns why the machine waits, and when it tries again if nothing wakes it."""
    rests_on_configs = Cure.CONFIG_EDITED in decision.cures
    if decision.rejected:
        if rests_on_configs and decision.rejected.source:
            vm.session.inventory_cache.forget(decision.rejected.source.vmid)
        return Trouble(decision.reason, decision.message, Backoff() if decision.cures else None)
    if decision.reason not in (WAITING_FOR_HOST, OVER_QUOTA):
        return WaitingForRoom(decision.reason, decision.message, Again(TEMPLATE_SECONDS))
    return WaitingForRoom(decision.reason, decision.message, Again(DETAIL_SECONDS) if rests_on_configs else None)


def _announce(vm: ManagedVm, decision: Decision | None) -> None:
    placement = vm.record.placement
    nodes = ", ".join(map(str, placement.numa.nodes)) if placement.numa else ""
    where = f"{placement.host}, NUMA node {nodes}" if nodes else placement.host
    vm.announce("Placed", f"on {where}, as VM {vm.record.vmid}")
    for warning in decision.warnings if decision else ():
        vm.warn(warning.reason, warning.message)


def _warn_of_findings(scope: MachineScope, vm: ManagedVm, hosts: list[str]) -> None:
    request, software = scope.request(vm.session.client.credentials), software_of(scope.machine or {})
    with suppress(ProxmoxError):  # a warning is not worth holding up the machine
        vm.session.datacenter.gather(vm.session.inventory_cache, partial(machine_needs, request, hosts))
    for warning in machine_findings(request, software, hosts, vm.session.snapshot()):
        vm.warn(warning.reason, warning.message)
