"""Turns Kubernetes objects into what the scheduler takes. Every request for a real or planned machine is built here."""

from contextlib import suppress
from dataclasses import fields, replace

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.host import ProxmoxHost
from capmox_py.api.leftover import LEFTOVER, leftover_names
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.record import Record, UnreadableRecord, read_record
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owner_of
from capmox_py.proxmox.credentials import Credentials
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import WAITING_FOR_HOST
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.request import OVER_QUOTA, Member, Request
from capmox_py.scheduler.templates import at_version

NO_CLUSTER = ProxmoxClusterSpec.model_construct(dns_servers=[])  # for a machine that is planned without one


def own_record(proxmox_machine: Object) -> Record | None:
    """Returns a machine's or a leftover's record. None also for one that cannot be read, or that came with a copy."""
    try:
        record = read_record(annotations_of(proxmox_machine))
    except UnreadableRecord:
        return None
    namespace, name = key_of(proxmox_machine)
    if record and proxmox_machine.get("kind") == LEFTOVER and name in leftover_names(record):
        name = record.name
    return record if record and record.is_for(namespace, name) else None


def request_for(
    proxmox_machine: Object,
    machine: Object | None,
    spec: ProxmoxMachineSpec,
    cluster: ProxmoxClusterSpec,
    login: Credentials,
) -> Request:
    """Returns the question to put to the scheduler. The caller parses the specs, to report errors its own way."""
    hints = (each.scheduler_hints.dump() if each.scheduler_hints else None for each in (spec, cluster))
    member = _with_hints(member_of(proxmox_machine, machine), *hints)
    spec = at_version(spec, dig(machine, "spec", "version"))
    return Request(member, spec, cluster, failure_domain_of(machine), login.is_root)


def move_for(request: Request, record: Record, to: str | None = None) -> Move:
    """Returns the question of where the machine's VM can migrate to. `to` asks about that host alone."""
    asked = {each.name: getattr(request, each.name) for each in fields(Request)}
    avoid = frozenset(record.failed_migrations.targets if record.failed_migrations else ())
    return Move(**asked, vmid=record.vmid, placement=record.placement, to=to, avoid=avoid)


def waits_for_room(proxmox_machine: Object) -> bool:
    """Returns whether the machine was in line when its status was last written."""
    return dig(find_condition(proxmox_machine, "Ready"), "reason") in (WAITING_FOR_HOST, OVER_QUOTA)


def failure_domain_of(machine: Object | None) -> str | None:
    return dig(machine, "spec", "failureDomain") or None


def template_reference(group: Object) -> Object | None:
    """Returns a control plane's, MachineDeployment's or MachineSet's reference to its machine template."""
    machine = dig(group, "spec", "template") or dig(group, "spec", "machineTemplate")
    # Cluster API's v1beta2 has it in the first place, and older versions and Talos in the others.
    places = (dig(machine, "spec"), machine, dig(group, "spec"))
    found = (dig(place, field) for place in places for field in ("infrastructureRef", "infrastructureTemplate"))
    return next(filter(None, found), None)


def member_of(proxmox_machine: Object, machine: Object | None) -> Member:
    labels = labels_of(proxmox_machine) | (labels_of(machine) if machine else {})
    labels.pop(names.HOST_LABEL, None)  # or machines that are alike would differ by where they are
    namespace, name = key_of(proxmox_machine)
    return Member(
        namespace=namespace,
        name=name,
        cluster=labels.get(names.CLUSTER_NAME_LABEL, ""),
        labels=labels,
        created=dig(proxmox_machine, "metadata", "creationTimestamp", default=""),
        revision=labels.get(names.SET_NAME_LABEL)
        or annotations_of(proxmox_machine).get(names.CLONED_FROM_ANNOTATION, ""),
        outdated=dig(find_condition(machine or {}, "UpToDate"), "status") == "False",
        deleting=is_deleting(proxmox_machine) or is_deleting(machine or {}),
    )


def ranked_member(
    proxmox_machine: Object, machine: Object | None, proxmox_cluster: Object | None, cluster: Object | None
) -> Member:
    """Returns the machine with its priority. While any of these objects is unknown, nothing may preempt it."""
    hints = (dig(each, "spec", "schedulerHints") for each in (proxmox_machine, proxmox_cluster))
    member = _with_hints(member_of(proxmox_machine, machine), *hints)
    if not (machine and proxmox_cluster and cluster):
        return member
    has_set = any(owner_of(machine, capi.GROUP, kind) for kind in ("MachineSet", "MachineDeployment"))
    is_paused = any(capi.is_paused(each, cluster) for each in (proxmox_machine, machine, proxmox_cluster, cluster))
    return replace(member, removable=has_set and not is_paused)


def _with_hints(member: Member, own: Object | None, shared: Object | None) -> Member:
    hints = (shared or {}) | (own or {})
    preemptible = bool(hints.get("preemptible")) and not member.is_control_plane
    return replace(member, priority=hints.get("priority") or 0, preemptible=preemptible)


def leftover_member(key: Key) -> Member:
    """Returns a leftover as the scheduler sees it: on its way out, nobody's sibling, and in no quota."""
    return Member(*key, cluster="", labels={}, deleting=True, supposed=LEFTOVER, in_quota=False)


def placed_machine(member: Member, record: Record, owns_row: bool | None = None) -> PlacedMachine:
    """Returns the machine as its record has it. `owns_row` overrules that on whether the VMID's guest is its VM."""
    known = record.uuid is not None if owns_row is None else owns_row
    vmid = record.vmid if known else None
    return PlacedMachine(member, record.placement, vmid, known and record.provisioned, record.migration)


def host_from(obj: Object) -> ProxmoxHost:
    """Reads a ProxmoxHost. One that is invalid closes its host: ignoring it would drop its taints and limits."""
    with suppress(ValidationError):
        return ProxmoxHost.model_validate(obj | {"status": None})
    which = {field: dig(obj, "spec", field) for field in ("node", "datacenter")}
    return ProxmoxHost.model_validate({"metadata": obj["metadata"], "spec": which | {"unschedulable": True}})
