"""Runs the controller's scheduler for one machine after another, charging each as the controller would."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from capmox_py.api import names
from capmox_py.datacenter.config import Changes
from capmox_py.kube.objects import annotations_of
from capmox_py.planning.expand import Group
from capmox_py.planning.messages import counted
from capmox_py.planning.snags import Snags
from capmox_py.planning.state import DatacenterState, ExistingMachine
from capmox_py.scheduler.decision import TEMPLATE_AMBIGUOUS, TEMPLATE_NOT_FOUND, Decision
from capmox_py.scheduler.domains import control_plane_domains
from capmox_py.scheduler.ledger import PlacedMachine
from capmox_py.scheduler.needs import needs, template_needs, template_size
from capmox_py.scheduler.options import vm_options
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.schedule import schedule


@dataclass(frozen=True)
class PlannedMachine:
    member: Member
    failure_domain: str | None
    decision: Decision
    config: Changes  # what would be written to Proxmox; only the size for a machine that would wait


def place(groups: list[Group], state: DatacenterState) -> list[PlannedMachine]:
    singles = [group for group in groups if group.replicas is None]
    outcomes: list[PlannedMachine] = []
    snags = Snags()
    for group in groups:
        domains = _control_plane_domains(group, state)
        problems: set[str] = set()
        for member in _members(group, singles, state):
            # Cluster API gives a new control-plane machine the domain that has the fewest.
            domain = group.failure_domain or min(domains, key=lambda name: (domains[name], name), default=None)
            if domain in domains:
                domains[domain] += 1
            outcomes.append(_decide(group, member, len(outcomes), domain, state))
            if placement := outcomes[-1].decision.placement:
                problems.update(snags.of(group, placement, state.ledger.inventory))
        for problem in sorted(problems):
            state.notify("warning", f"{group.source}: {problem}")
    if placed := sum(_has_host(group, state) for group in singles):
        state.notify("note", f"left out for having a host already: {counted(placed, 'ProxmoxMachine')} of the files")
    return outcomes


def _decide(group: Group, member: Member, number: int, domain: str | None, state: DatacenterState) -> PlannedMachine:
    # The ledger goes by names, and a real machine or another kind's replica may have this one.
    unique = replace(member, name=f"{member.name} {number}")
    request = Request(unique, group.spec, group.cluster, domain, state.client.credentials.is_root)
    state.gather(lambda ledger: needs(request, ledger))
    decision = schedule(request, state.ledger)
    if decision.reason in (TEMPLATE_NOT_FOUND, TEMPLATE_AMBIGUOUS):
        raise group.source.error(decision.message)
    if (placement := decision.placement) is None:
        return PlannedMachine(member, domain, decision, _size(group, state))
    assert placement.source
    state.ledger.assume(PlacedMachine(unique, placement))
    inherited = state.ledger.inventory.source_config(placement.source.vmid, group.spec.snap_name)
    assert inherited
    config = vm_options(placement, group.spec, inherited)
    return PlannedMachine(member, placement.failure_domain, decision, config)


def _size(group: Group, state: DatacenterState) -> Changes:
    state.gather(lambda ledger: template_needs(group.spec, ledger))
    spec, unbounded = group.spec, group.cluster.model_copy(update={"limit_range": None})
    if size := template_size(spec, group.cluster, state.ledger) or template_size(spec, unbounded, state.ledger):
        return {"memory": size.memory_mib, "sockets": size.sockets, "cores": size.cores}
    return {"memory": spec.memory_mib or None, "sockets": spec.num_sockets, "cores": spec.num_cores}


def _members(group: Group, singles: list[Group], state: DatacenterState) -> Iterator[Member]:
    """Those that have no host yet. A replica that the files list by itself is left to its own turn."""
    if group.replicas is None:
        if not _has_host(group, state):
            yield group.member
        return
    existing = [each for each in state.existing.values() if group.owns(each.member)]
    listed = sum(group.owns(each.member) and not _has_host(each, state) for each in singles)
    current = [each for each in existing if _template_of(each) in (None, group.source.key.name)]
    if existing:
        note = f"{group.origin}: has {counted(len(existing), 'machine')} already; only further ones are planned"
        state.notify("note", note + ", and not the rollout to its new template" * (current != existing))
    revision = next((each.member.revision for each in current), group.source.key.name)
    labels = {**({} if group.is_control_plane else {names.SET_NAME_LABEL: revision}), **group.labels}
    for index in range(len(existing) + listed, group.replicas):
        yield replace(group.member, name=f"{group.member.name}-{index}", labels=labels, revision=revision)


def _has_host(single: Group, state: DatacenterState) -> bool:
    return single.origin.kind == "ProxmoxMachine" and single.origin.key in state.existing


def _template_of(resident: ExistingMachine) -> str | None:
    return annotations_of(resident.obj).get(names.CLONED_FROM_ANNOTATION)


def _control_plane_domains(group: Group, state: DatacenterState) -> dict[str, int]:
    """How many of a control plane's machines each failure domain has. Empty for any other group."""
    key = group.cluster.failure_domain_key
    if not (key and group.is_control_plane and group.replicas):
        return {}
    labels = {host.name: host.labels for host in state.ledger.hosts()}
    hosts = (each.host for each in state.existing.values() if group.owns(each.member))
    counts = Counter(labels[host].get(key) for host in hosts if host in labels)
    return {domain: counts[domain] for domain in control_plane_domains(group.cluster, group.spec, state.ledger)}
