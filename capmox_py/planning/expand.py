"""The machines that manifests ask for, as Cluster API would make them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxCluster, ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachine, ProxmoxMachineSpec
from capmox_py.api.templates import ProxmoxMachineTemplate
from capmox_py.api.validation import check_machine
from capmox_py.api.zones import zone_problem
from capmox_py.findings.machine import software_of
from capmox_py.kube.objects import Key, annotations_of, dig, is_deleting, labels_of, owners_of
from capmox_py.placement.requests import NO_CLUSTER, failure_domain_of, member_of, template_reference
from capmox_py.planning.manifests import core
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import cluster_name, proxmox_cluster, served_cluster
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.manifests.problems import did_you_mean, nearest
from capmox_py.planning.messages import InputError
from capmox_py.planning.state import cluster_of, machine_of, machines_by_infrastructure
from capmox_py.scheduler.domains import failure_domains
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import at_version

_TEMPLATE = "ProxmoxMachineTemplate"
_MIN_SIZE_ANNOTATION = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
_MAX_SIZE_ANNOTATION = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
_OWNER_LABELS = {"MachineDeployment": names.DEPLOYMENT_NAME_LABEL, "MachineSet": names.SET_NAME_LABEL}
_NO_TOPOLOGY = (
    "plan cannot expand a ClusterClass topology by itself, since only Cluster API can apply its patches. Pass "
    "--kubeconfig of a management cluster that has its machines. Or export a cluster of the same class with "
    "`kubectl get cluster,proxmoxcluster,kcp,md,proxmoxmachinetemplate -o yaml`, and plan that file"
)


@dataclass(frozen=True)
class Group:
    """Machines that are alike."""

    origin: Manifest  # what asks for them
    source: Manifest  # what holds their spec
    spec: ProxmoxMachineSpec
    cluster: ProxmoxClusterSpec
    labels: Mapping[str, str]
    failure_domain: str | None = None
    replicas: int | None = None  # None for one machine that bears the origin's own name
    proxmox_cluster: Manifest | None = None  # what holds `cluster`

    @cached_property
    def is_control_plane(self) -> bool:
        return self.member.is_control_plane

    @cached_property
    def member(self) -> Member:
        return Member(*self.origin.key, self.labels[names.CLUSTER_NAME_LABEL], self.labels)

    def offered_domains(self, snapshot: Snapshot) -> list[str]:
        """Returns the failure domains that Cluster API would choose among. Only a control plane has a choice."""
        if not self.is_control_plane or self.failure_domain:
            return []
        return [name for name, admits in failure_domains(self.cluster, self.spec, snapshot).items() if admits]

    def owns(self, other: Member) -> bool:
        if other.deleting or (other.namespace, other.cluster) != (self.member.namespace, self.member.cluster):
            return False
        if self.is_control_plane:
            return other.is_control_plane
        return other.labels.get(_OWNER_LABELS[self.origin.kind]) == self.member.name


def waiting_machines(catalog: Catalog, placed: Container[Key]) -> list[Group]:
    """Returns the live machines that have no host yet, the oldest first. An invalid one never asks for room."""
    found = []
    for manifest in catalog.in_cluster("ProxmoxMachine"):
        if manifest.key not in placed and not member_of(manifest.obj, machine_of(manifest, catalog)).deleting:
            with suppress(InputError):
                found.append(single(manifest, catalog))
    return sorted(found, key=lambda each: dig(each.origin.obj, "metadata", "creationTimestamp", default=""))


def expand(catalog: Catalog, topologies: Sequence[Group], *, required: bool) -> list[Group]:
    """Returns the files' machines: control planes first, then in file order.

    `topologies` are the groups that ClusterClasses have made. Those that the files do not list themselves are added.
    """
    referred_to = {key for manifest in catalog.files for key in _templates_named(manifest.obj.get("spec"), manifest)}
    groups = []
    for manifest in catalog.files:
        if manifest.kind == "ProxmoxMachine" and not is_deleting(manifest.obj):
            groups.append(single(manifest, catalog))
        elif manifest.kind == _TEMPLATE and manifest.key not in referred_to:
            spec, labels = _read_template(manifest)
            groups.append(_group(manifest, manifest, spec, labels, cluster_name(manifest, catalog), catalog))
        elif core.model_for(manifest.obj) is core.Replicated and (group := replicated(manifest, catalog)):
            groups.append(group)
        elif manifest.kind == "Machine":
            _check_infrastructure(manifest, catalog)
    listed = {group.member.group for group in groups if group.replicas is not None}
    groups += [group for group in topologies if group.member.group not in listed]
    _check_whole(groups, catalog, required=required)
    return sorted(groups, key=lambda group: not group.is_control_plane)


def single(manifest: Manifest, catalog: Catalog) -> Group:
    """Returns a ProxmoxMachine as a group of one."""
    machine = machines_by_infrastructure(catalog).get(manifest.key)
    labels = labels_of(manifest.obj) | (labels_of(machine.obj) if machine else {})
    cluster = (machine and cluster_name(machine, catalog)) or cluster_name(manifest, catalog)
    domain = failure_domain_of(machine.obj if machine else None)
    spec = at_version(manifest.read(ProxmoxMachine).spec, software_of(machine.obj).version if machine else None)
    return _group(manifest, manifest, spec, labels, cluster, catalog, domain)


def replicated(manifest: Manifest, catalog: Catalog) -> Group | None:
    """Returns the group's machines, unless they are another provider's or are counted with its MachineDeployment."""
    spec, name = manifest.read(core.Replicated).spec, manifest.key.name
    found, is_control_plane = template_reference(manifest.obj), core.is_control_plane(manifest.obj)
    reference = core.Reference.model_validate(found) if found else None  # a hosted control plane has none
    if reference is None and not is_control_plane:
        raise manifest.error("spec.template.spec.infrastructureRef: is required")
    if reference is None or any(owner["kind"] == "MachineDeployment" for owner in owners_of(manifest.obj)):
        return None
    if reference.kind != _TEMPLATE:
        if nearest(reference.kind, [_TEMPLATE, "ProxmoxMachine"], cutoff=0.85):
            raise manifest.error(f"infrastructureRef.kind: cannot be {reference.kind}{did_you_mean(_TEMPLATE)}")
        return None

    template = catalog.follow(manifest, "infrastructureRef", reference)
    machine_spec, labels = _read_template(template)
    machine_spec = at_version(machine_spec, software_of(manifest.obj).version)
    mark = {names.CONTROL_PLANE_LABEL: ""} if is_control_plane else {_OWNER_LABELS[manifest.kind]: name}
    labels = labels | spec.machine.metadata.labels | mark
    cluster, domain = cluster_name(manifest, catalog), spec.machine.spec.failure_domain
    group = _group(manifest, template, machine_spec, labels, cluster, catalog, domain)
    return replace(group, replicas=_replicas(manifest, spec))


def _replicas(manifest: Manifest, spec: core.ReplicatedSpec) -> int:
    if spec.replicas is not None:
        return spec.replicas
    annotations = annotations_of(manifest.obj)
    minimum = annotations.get(_MIN_SIZE_ANNOTATION, "")
    # Cluster API starts at the autoscaler's minimum only if the maximum is set too.
    return int(minimum[:9]) if minimum.isdecimal() and _MAX_SIZE_ANNOTATION in annotations else 1


def _read_template(manifest: Manifest) -> tuple[ProxmoxMachineSpec, dict[str, str]]:
    template = manifest.read(ProxmoxMachineTemplate).spec.template
    if problems := check_machine(template.spec, "spec.template.spec"):
        raise manifest.error(*problems)
    return template.spec, (template.metadata and template.metadata.labels) or {}


def _group(
    origin: Manifest,
    source: Manifest,
    spec: ProxmoxMachineSpec,
    labels: dict[str, str],
    cluster: str | None,
    catalog: Catalog,
    failure_domain: str | None = None,
) -> Group:
    infrastructure = proxmox_cluster(origin, cluster, catalog)
    if infrastructure is None:
        problem = "has no ProxmoxCluster, so it is planned without a cluster's hosts and hints"
        catalog.notify("warning", f"{origin}: {problem}")
    cluster_spec = infrastructure.read(ProxmoxCluster).spec if infrastructure else NO_CLUSTER
    if infrastructure and (misfit := zone_problem(spec.network, cluster_spec)):
        raise source.error(misfit)
    name = cluster or (served_cluster(infrastructure, catalog) if infrastructure else "")
    labels = labels | {names.CLUSTER_NAME_LABEL: name}
    return Group(origin, source, spec, cluster_spec, labels, failure_domain, proxmox_cluster=infrastructure)


def _templates_named(value: Any, manifest: Manifest) -> Iterator[Key]:
    """Yields the machine templates that are referred to, at any depth, as a ClusterClass needs."""
    if isinstance(value, dict) and value.get("kind") == _TEMPLATE and "name" in value:
        yield Key(str(value.get("namespace") or manifest.key.namespace), str(value["name"]))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _templates_named(item, manifest)


def _check_infrastructure(machine: Manifest, catalog: Catalog) -> None:
    reference = machine.read(core.Machine).spec.infrastructure_ref
    if reference and reference.kind == "ProxmoxMachine" and not owners_of(machine.obj):
        catalog.follow(machine, "spec.infrastructureRef", reference)


def _check_whole(groups: list[Group], catalog: Catalog, *, required: bool) -> None:
    expanded = {cluster_of(group.member) for group in groups if group.replicas is not None}
    topologies = [each for each in catalog.in_files("Cluster") if dig(each.obj, "spec", "topology")]
    for manifest in (each for each in topologies or catalog.in_files("ClusterClass") if each.key not in expanded):
        if required and not groups:
            raise manifest.error(_NO_TOPOLOGY)
        catalog.notify("warning", f"{manifest}: {_NO_TOPOLOGY}")
    if required and not groups:
        raise InputError(
            "the manifests ask for no machine: they have no ProxmoxMachine or ProxmoxMachineTemplate, "
            "and no control plane or MachineDeployment that names one"
        )
    if (total := sum(1 if group.replicas is None else group.replicas for group in groups)) > core.MAX_MACHINES:
        raise InputError(f"the manifests ask for {total} machines, and the limit is {core.MAX_MACHINES}")
