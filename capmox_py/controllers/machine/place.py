"""Chooses a host and a VMID, and records them before anything is sent."""

import itertools
import secrets

from capmox_py.api.placement import Placement
from capmox_py.api.record import Iso, Record, iso_volume
from capmox_py.api.validation import check_machine
from capmox_py.api.zones import address_problem, zone_problem
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.seed import check_payload
from capmox_py.controllers.machine.adopt import check_has_no_vm
from capmox_py.controllers.machine.guest import check_agent_is_enabled
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.objects import dig
from capmox_py.proxmox.survey import DETAIL_SECONDS, TEMPLATE_SECONDS
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Decision

FRESH_SECONDS = 1  # a burst of machines shares one listing, and a host that has just died gets none of them
_MAX_VMID = 999_999_999


def check_ready(subject: Subject) -> None:
    """Whatever can be known to be missing or wrong before there is a VM to clean up."""
    if problems := check_machine(subject.spec):
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    if problem := zone_problem(subject.spec.network, subject.proxmox_cluster.spec):
        raise Trouble("InvalidConfiguration", problem, then=None)
    _ = subject.link  # a wrong token is told on the machine too, where people look first
    if subject.proxmox_cluster.metadata.deletion_timestamp:
        raise Wait("WaitingForClusterInfrastructureReady", "its ProxmoxCluster is being deleted")
    if not dig(subject.cluster, "status", "initialization", "infrastructureProvisioned"):
        raise Wait("WaitingForClusterInfrastructureReady", "the cluster's infrastructure is not provisioned yet")
    if not dig(subject.machine, "spec", "bootstrap", "dataSecretName"):
        raise Wait("WaitingForBootstrapData", "the Machine has no bootstrap data yet")


def place(subject: Subject) -> None:
    """Call it only while the machine has no VM and no open write."""
    fleet = subject.context.fleet
    booking = fleet.booking(subject.obj, subject.link.datacenter)
    decision = None
    try:
        if booking.record is None:
            decision = _book(subject)
            booking.record = _new_record(subject, decision.placement) if decision.placement else None
        changed = booking.record != subject.recorded
        subject.progress.start_afresh()
        subject.save(booking.record)
    except Exception as error:
        # A write whose reply is lost may yet land, so its room stays taken and the same record is sent again.
        if not (isinstance(error, Unavailable) and booking.record):
            fleet.cancel(subject.key)
        raise
    fleet.cancel(subject.key)
    if decision and not decision.placement:
        raise _refusal(subject, decision)
    subject.progress.placed_for = subject.inputs
    if changed:
        _announce(subject, decision)


def _book(subject: Subject) -> Decision:
    request, survey, datacenter = subject.request, subject.link.survey, subject.link.datacenter
    # Hundreds may be waiting. Those that still do not fit find that out without a call.
    if datacenter.is_waiting(subject.key):
        datacenter.gather(request, survey)
        if not (decision := datacenter.book(request, survey)).placement:
            return decision
    try:
        check_payload(subject.payload)
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error
    survey.refresh(FRESH_SECONDS)
    datacenter.gather(request, survey)
    return datacenter.book(request, survey)


def _new_record(subject: Subject, placement: Placement) -> Record:
    assert placement.source
    assert placement.iso_storage
    if problem := address_problem(subject.spec.network, subject.proxmox_cluster.spec, placement.failure_domain):
        raise Trouble("InvalidConfiguration", problem, then=None)
    check_agent_is_enabled(subject, placement.source.vmid)
    if subject.recorded is None:
        check_has_no_vm(subject)
    vmid = _reserve_vmid(subject)
    token = subject.recorded.token if subject.recorded else secrets.token_hex(12)
    return Record(
        datacenter=subject.link.datacenter.fingerprint,
        namespace=subject.key.namespace,
        name=subject.key.name,
        token=token,
        vmid=vmid,
        placement=placement,
        iso=Iso(host=placement.host, volume=iso_volume(placement.iso_storage, vmid, token)),
    )


def _reserve_vmid(subject: Subject) -> int:
    """The listing spares most questions, but only Proxmox knows of the guests that are hidden from us."""
    link, limits = subject.link, subject.spec.vm_id_range
    known_free = None if limits else link.client.next_vmid()
    first, last = (limits.start, limits.end) if limits else (known_free or 0, _MAX_VMID)
    candidates = itertools.takewhile(lambda vmid: vmid <= last, itertools.count(first))
    while vmid := link.datacenter.reserve_vmid(subject.key, candidates, link.survey.listing):
        if vmid == known_free or link.client.is_free(vmid):
            return vmid
    raise Trouble("NoFreeVMID", f"every VMID from {first} to {last} is taken; widen vmIDRange, or remove a guest")


def _refusal(subject: Subject, decision: Decision) -> Wait:
    """Most of what could help shows in the listing, which wakes the machine. An edited config does not."""
    subject.waits_for_room = True
    if decision.reason != WAITING_FOR_HOST:
        return Trouble(decision.reason, decision.message, Again(TEMPLATE_SECONDS))
    rests_on_configs = bool(decision.rules & {"template", "pci", "numa", "state"})
    return Trouble(decision.reason, decision.message, Again(DETAIL_SECONDS) if rests_on_configs else None)


def _announce(subject: Subject, decision: Decision | None) -> None:
    events, placement = subject.context.events, subject.record.placement
    nodes = ", ".join(map(str, placement.numa.nodes)) if placement.numa else ""
    where = f"{placement.host}, NUMA node {nodes}" if nodes else placement.host
    events.normal(subject.obj, "Placed", f"on {where}, as VM {subject.record.vmid}")
    for warning in decision.warnings if decision else ():
        events.warning(subject.obj, warning.reason, warning.message)
