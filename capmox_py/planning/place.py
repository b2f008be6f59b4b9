"""Places the manifests' machines one after another, each on a fork that has those before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from capmox_py.api import names
from capmox_py.api.placement import Size
from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.kube.objects import Object, annotations_of
from capmox_py.placement.answer import Answer
from capmox_py.placement.placer import Placer
from capmox_py.placement.requests import request_for, waits_for_room
from capmox_py.placement.vmids import NO_FREE_VMID, span_of
from capmox_py.planning.expand import Group, waiting_machines
from capmox_py.planning.messages import InputError, Track, counted
from capmox_py.planning.state import DatacenterState, ExistingMachine, cluster_of
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import TEMPLATE_AMBIGUOUS, TEMPLATE_NOT_FOUND, WAITING_FOR_HOST
from capmox_py.scheduler.domains import next_domains
from capmox_py.scheduler.needs import needs, template_needs, template_size
from capmox_py.scheduler.options import vm_options
from capmox_py.scheduler.request import Member, Request


@dataclass(frozen=True)
class PlannedMachine:
    group: Group
    member: Member
    failure_domain: str | None
    decision: Answer
    size: Changes  # as Proxmox's options, and as far as it is known
    inherited: VmConfig | None = None  # from the template

    def config(self) -> Changes:
        """Returns what would be written to Proxmox; only the size for a machine that would wait."""
        placement = self.decision.placement
        return vm_options(placement, self.group.spec, self.inherited) if placement and self.inherited else self.size

    @property
    def input_error(self) -> InputError | None:
        """The mistake in the files, if its template cannot be found. A live machine just waits for that."""
        is_unknown = self.decision.reason in (TEMPLATE_NOT_FOUND, TEMPLATE_AMBIGUOUS) and not self.group.origin.is_live
        return self.group.source.error(self.decision.message) if is_unknown else None


def place(groups: list[Group], state: DatacenterState, track: Track) -> list[PlannedMachine]:
    _line_up_live_machines(groups, state)
    singles = [group for group in groups if group.replicas is None]
    planned: list[PlannedMachine] = []
    for group in track(_by_tier(groups, state), "placing groups"):
        machines = _place_group(group, list(_objects(group, singles, state)), len(planned), state)
        planned += machines
        for problem in sorted({problem for each in machines for problem in _problems(each)}):
            state.catalog.notify("warning", problem)
        stated = request_of(group, state).member
        capped = state.placer.quotas.capped_values(stated.namespace, group.cluster, [stated.priority])
        if machines and capped:
            state.catalog.notify("warning", f"{group.source}: {capped}")
    if placed := sum(_has_host(group, state) for group in singles):
        note = f"left out for having a host already: {counted(placed, 'ProxmoxMachine')} of the files"
        state.catalog.notify("note", note)
    return planned


def _place_group(
    group: Group, objects: list[Object], first_number: int, state: DatacenterState
) -> list[PlannedMachine]:
    planned: list[PlannedMachine] = []
    offered = group.offered_domains(state.placer.snapshot) if group.replicas else []
    taken = [each.failure_domain for each in state.existing.values() if group.owns(each.member)] if offered else []
    asked: dict[str | None, Request] = {}  # siblings in one domain differ only in name, and need the same facts
    for index, obj in enumerate(objects):
        domains = [group.failure_domain] if group.failure_domain else next_domains(offered, taken)
        if len(objects) - index >= len(domains):
            del domains[1:]  # each of them will get a machine, so the order does not matter
        for domain in domains:
            if domain not in asked:
                asked[domain] = _gathered(request_of(group, state, domain, obj), state)
        member = replace(asked[domains[0]].member, name=obj["metadata"]["name"], supposed=first_number + index)
        request, decision = decide_among((replace(asked[domain], member=member) for domain in domains), state.placer)
        taken.append(request.failure_domain)
        if _concerns_those_behind(request, decision, planned[-1].decision if planned else None):
            state.placer.line_up(request, decision)
        planned.append(_commit(group, request, decision, state))
    return planned


def _line_up_live_machines(groups: list[Group], state: DatacenterState) -> None:
    """Gives the live machines that wait for room their places in line, unless the files plan them."""
    for live in _by_tier(waiting_machines(state.catalog, state.existing), state):
        is_planned = (
            each.origin.key == live.origin.key if each.replicas is None else each.owns(live.member) for each in groups
        )
        has_asked = live.is_control_plane or waits_for_room(live.origin.obj)
        if has_asked and cluster_of(live.member) not in state.clusters_elsewhere and not any(is_planned):
            request = _gathered(request_of(live, state, live.failure_domain), state)
            state.placer.line_up(request, state.placer.decide(request))


def _by_tier(groups: list[Group], state: DatacenterState) -> list[Group]:
    """Returns the groups by priority, then control planes first, and otherwise as they are."""
    return sorted(groups, key=lambda group: state.placer.quotas.standing(request_of(group, state).member).tier)


def request_of(group: Group, state: DatacenterState, domain: str | None = None, obj: Object | None = None) -> Request:
    """Returns the request of that ProxmoxMachine, or by default of one that is named like the group."""
    obj, machine = obj or _single_object(group), {"spec": {"failureDomain": domain}}
    request = request_for(obj, machine, group.spec, group.cluster, state.client.credentials)
    return replace(request, domain_is_open=group.failure_domain is None)


def _gathered(request: Request, state: DatacenterState) -> Request:
    """Returns the request, once the state has read what its decision needs."""
    state.gather(partial(needs, request))
    return request


def decide_among(alternatives: Iterable[Request], placer: Placer) -> tuple[Request, Answer]:
    """Returns the first alternative that would wait, since Cluster API may choose any of them. Else the first."""
    decided = [(request, placer.decide(request)) for request in alternatives]
    return min(decided, key=lambda each: each[1].placement is not None)


def _concerns_those_behind(request: Request, answer: Answer, siblings: Answer | None) -> bool:
    """Returns whether a machine must join the line. Of siblings that only wait, the first stands for all."""
    if answer.hold and answer.hold.placement:
        return True
    is_first = siblings is None or siblings.placement or (siblings.hold and siblings.hold.placement)
    return bool(is_first and answer.reason == WAITING_FOR_HOST and (answer.hold or request.member.priority))


def _commit(group: Group, request: Request, decision: Answer, state: DatacenterState) -> PlannedMachine:
    member, inventory, limits = request.member, state.placer.snapshot.inventory, group.spec.vm_id_range
    if (placement := decision.placement) is None:
        return PlannedMachine(group, member, request.failure_domain, decision, _size(group, state))
    vmid = state.placer.vmids.unused(member.id, span_of(limits), inventory.listing) if limits else None
    state.add(PlacedMachine(member, placement), vmid)
    assert placement.source
    inherited = inventory.source_config(placement.source.vmid, group.spec.snap_name)
    return PlannedMachine(group, member, placement.failure_domain, decision, _as_options(placement.size), inherited)


def _problems(planned: PlannedMachine) -> Iterator[str]:
    """Yields what is wrong with a machine although a host has room for it, under the object that is to blame."""
    group, decision, limits = planned.group, planned.decision, planned.group.spec.vm_id_range
    for remark in decision.remarks:  # on allowedNodes, of which a machine's own replace its cluster's
        yield f"{group.source if group.spec.allowed_nodes else group.proxmox_cluster}: {remark}"
    if limits and decision.reason == NO_FREE_VMID:
        yield f"{group.source}: vmIDRange {limits.start} to {limits.end} has too few free VMIDs"
    elif decision.rejected:
        yield f"{group.source}: {decision.message}"


def _size(group: Group, state: DatacenterState) -> Changes:
    snapshot = state.gather(partial(template_needs, group.spec))
    spec, unbounded = group.spec, group.cluster.model_copy(update={"limit_range": None})
    if size := template_size(spec, group.cluster, snapshot) or template_size(spec, unbounded, snapshot):
        return _as_options(size)
    return {"memory": spec.memory_mib or None, "sockets": spec.num_sockets, "cores": spec.num_cores}


def _as_options(size: Size) -> Changes:
    return {"memory": size.memory_mib, "sockets": size.sockets, "cores": size.cores}


def _objects(group: Group, singles: list[Group], state: DatacenterState) -> Iterator[Object]:
    """Yields the ProxmoxMachines that have no host yet. A replica that the files list by itself has its own turn."""
    if group.replicas is None:
        if not _has_host(group, state):
            yield _single_object(group)
        return
    existing = [each for each in state.existing.values() if group.owns(each.member)]
    listed = sum(group.owns(each.member) and not _has_host(each, state) for each in singles)
    if existing and not group.origin.is_live:
        note = f"{group.origin}: has {counted(len(existing), 'machine')} already; only further ones are planned"
        state.catalog.notify("note", note)
    current = (each for each in existing if template_of(each) in (None, group.source.key.name))
    revision = next((each.member.revision for each in current), group.source.key.name)
    for index in range(len(existing) + listed, group.replicas):
        yield replica(group, revision, str(index))


def replica(group: Group, revision: str, suffix: str) -> Object:
    """Returns a further ProxmoxMachine of the group, as far as the scheduler looks at it."""
    labels = {**({} if group.is_control_plane else {names.SET_NAME_LABEL: revision}), **group.labels}
    name, origin = f"{group.member.name}-{suffix}", {names.CLONED_FROM_ANNOTATION: revision}
    return {"metadata": {"namespace": group.member.namespace, "name": name, "labels": labels, "annotations": origin}}


def _single_object(single: Group) -> Object:
    return {"metadata": single.origin.obj["metadata"] | {"labels": single.labels}}


def _has_host(single: Group, state: DatacenterState) -> bool:
    return single.origin.kind == "ProxmoxMachine" and single.origin.key in state.existing


def template_of(machine: ExistingMachine) -> str | None:
    return annotations_of(machine.obj).get(names.CLONED_FROM_ANNOTATION)
