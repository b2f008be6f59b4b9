"""Chooses a host and a VMID, and records them before anything is sent."""

import secrets
from functools import partial

from capmox_py.api.placement import Placement
from capmox_py.api.record import Iso, Record, iso_volume
from capmox_py.api.validation import check_limits, check_machine
from capmox_py.api.zones import zone_problem
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.seed import check_payload
from capmox_py.controllers.machine.restore import check_has_no_vm
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again, Backoff
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.objects import dig
from capmox_py.placement.vmids import NO_FREE_VMID, all_taken, span_of
from capmox_py.proxmox.inventory_cache import DETAIL_SECONDS, TEMPLATE_SECONDS
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Cure, Decision
from capmox_py.scheduler.needs import needs

FRESH_SECONDS = 1  # a burst of machines shares one listing, and a host that has just died gets none of them


def check_ready(scope: MachineScope) -> None:
    """Whatever can be known to be missing or wrong before there is a VM to clean up."""
    if problems := check_machine(scope.spec) or check_limits(scope.proxmox_cluster.spec, "its ProxmoxCluster's spec"):
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    if problem := zone_problem(scope.spec.network, scope.proxmox_cluster.spec):
        raise Trouble("InvalidConfiguration", problem, then=None)
    _ = scope.session  # a wrong token is told on the machine too, where people look first
    if scope.proxmox_cluster.metadata.deletion_timestamp:
        raise Wait("WaitingForClusterInfrastructureReady", "its ProxmoxCluster is being deleted")
    if not dig(scope.cluster, "status", "initialization", "infrastructureProvisioned"):
        raise Wait("WaitingForClusterInfrastructureReady", "the cluster's infrastructure is not provisioned yet")
    if not dig(scope.machine, "spec", "bootstrap", "dataSecretName"):
        raise Wait("WaitingForBootstrapData", "the Machine has no bootstrap data yet")


def place(scope: MachineScope) -> None:
    """Call it only while the machine has no VM and no open write."""
    fleet = scope.context.fleet
    booking = fleet.booking(scope.obj, scope.session.datacenter)
    decision = None
    try:
        if booking.record is None:
            was_waiting = scope.session.datacenter.is_waiting(scope.key)
            decision = _book(scope)
            if scope.recorded is None and (decision.placement or decision.reason == NO_FREE_VMID or not was_waiting):
                check_has_no_vm(scope)  # it may be its own VM that has taken its room, or fills its range
            booking.record = _new_record(scope, decision.placement) if decision.placement else None
        changed = booking.record != scope.recorded
        scope.progress.start_afresh()
        scope.save(booking.record)
    except Exception as error:
        # A write whose reply is lost may yet land, so its room stays taken and the same record is sent again.
        if not (isinstance(error, Unavailable) and booking.record):
            fleet.cancel(scope.key)
        raise
    fleet.cancel(scope.key)
    if decision and not decision.placement:
        raise _refusal(scope, decision)
    scope.progress.placed_for = scope.inputs
    if changed:
        _announce(scope, decision)


def _book(scope: MachineScope) -> Decision:
    request, inventory_cache, datacenter = scope.request, scope.session.inventory_cache, scope.session.datacenter
    # Hundreds may be waiting. Those that still do not fit find that out without a call.
    if datacenter.is_waiting(scope.key):
        datacenter.gather(inventory_cache, partial(needs, request))
        if not (decision := datacenter.book(request, inventory_cache)).placement:
            return decision
    try:
        check_payload(scope.payload)
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error
    inventory_cache.refresh(FRESH_SECONDS)
    datacenter.gather(inventory_cache, partial(needs, request))
    return datacenter.book(request, inventory_cache)


def _new_record(scope: MachineScope, placement: Placement) -> Record:
    assert placement.source
    assert placement.iso_storage
    vmid = _reserve_vmid(scope)
    token = scope.recorded.token if scope.recorded and scope.recorded.seal else secrets.token_hex(12)
    return Record(
        datacenter=scope.session.datacenter.fingerprint,
        namespace=scope.key.namespace,
        name=scope.key.name,
        token=token,
        vmid=vmid,
        placement=placement,
        iso=Iso(host=placement.host, volume=iso_volume(placement.iso_storage, vmid, token)),
    ).sealed()


def _reserve_vmid(scope: MachineScope) -> int:
    session, limits = scope.session, scope.spec.vm_id_range
    vmids = session.datacenter.vmids
    if vmid := vmids.reserve(scope.key, limits, session.listing, session.client):
        return vmid
    # Each retry asks about only a few of the hidden VMIDs, so a back-off would take hours to go round them.
    then = Again(scope.context.settings.poll_seconds) if vmids.hidden_in(span_of(limits)) else Backoff()
    raise Trouble(NO_FREE_VMID, all_taken(limits), then)


def _refusal(scope: MachineScope, decision: Decision) -> Wait:
    """Says why the machine waits, and when it tries again if nothing wakes it."""
    rests_on_configs = Cure.CONFIG_EDITED in decision.cures
    if decision.rejected:
        if rests_on_configs and decision.rejected.source:
            scope.session.inventory_cache.forget(decision.rejected.source.vmid)
        return Trouble(decision.reason, decision.message, Backoff() if decision.cures else None)
    scope.waits_for_room = True
    if decision.reason != WAITING_FOR_HOST:
        return Trouble(decision.reason, decision.message, Again(TEMPLATE_SECONDS))
    return Trouble(decision.reason, decision.message, Again(DETAIL_SECONDS) if rests_on_configs else None)


def _announce(scope: MachineScope, decision: Decision | None) -> None:
    events, placement = scope.context.events, scope.record.placement
    nodes = ", ".join(map(str, placement.numa.nodes)) if placement.numa else ""
    where = f"{placement.host}, NUMA node {nodes}" if nodes else placement.host
    events.normal(scope.obj, "Placed", f"on {where}, as VM {scope.record.vmid}")
    for warning in decision.warnings if decision else ():
        events.warning(scope.obj, warning.reason, warning.message)
