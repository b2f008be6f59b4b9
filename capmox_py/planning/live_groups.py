"""The control planes and MachineDeployments of a management cluster, with those that a ClusterClass has made."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from capmox_py.api import names
from capmox_py.kube.objects import Object, annotations_of, dig, is_deleting, labels_of
from capmox_py.placement.requests import member_of
from capmox_py.planning.expand import Group, replicated, single
from capmox_py.planning.grouping import grouped
from capmox_py.planning.manifests import core
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.messages import InputError
from capmox_py.planning.state import cluster_of, machine_of

_CONTROL_PLANE_NAME_LABEL = "cluster.x-k8s.io/control-plane-name"
_TOPOLOGY_NAME_LABEL = "topology.cluster.x-k8s.io/deployment-name"
_PATCH_INPUTS = ("class", "classRef", "variables", "version")


def live_groups(catalog: Catalog) -> list[Group]:
    """Returns the live groups. Where a group's own object cannot be read, its newest machine stands for it."""
    if catalog.live is None:
        return []
    groups: dict[Hashable, Group] = {}
    for manifest in catalog.live.groups():
        try:
            if not is_deleting(manifest.obj) and (group := replicated(manifest, catalog)):
                groups[group.member.group] = group
        except InputError as error:
            catalog.notify("warning", str(error))
    for key, machines in _machines_by_group(catalog).items():
        try:
            if key not in groups:
                groups[key] = _like_newest(machines, catalog)
        except InputError as error:
            catalog.notify("warning", f"{error}; its group is left out")
    return list(groups.values())


def topology_groups(catalog: Catalog) -> Iterator[Group]:
    """Yields the groups of the files' Clusters that use a ClusterClass, if the management cluster has made them.

    Only Cluster API can apply a class's patches. So the templates are the live ones, and the files give the replicas.
    """
    clusters = [each for each in catalog.in_files("Cluster") if dig(each.obj, "spec", "topology")]
    groups = live_groups(catalog) if clusters else []
    for cluster in clusters:
        if made := [each for each in groups if cluster_of(each.member) == cluster.key]:
            yield from _as_in_topology(cluster, made, catalog)


def _machines_by_group(catalog: Catalog) -> dict[Hashable, list[Manifest]]:
    members = ((member_of(each.obj, machine_of(each, catalog)), each) for each in catalog.in_cluster("ProxmoxMachine"))
    staying = ((member, each) for member, each in members if not member.deleting)
    return grouped((member.group, each) for member, each in staying if member.is_control_plane or member.deployment)


def _like_newest(machines: list[Manifest], catalog: Catalog) -> Group:
    newest = max(machines, key=lambda each: dig(each.obj, "metadata", "creationTimestamp", default=""))
    group = single(newest, catalog)
    member = group.member
    if member.is_control_plane:
        kind, name = "control plane", member.labels.get(_CONTROL_PLANE_NAME_LABEL, f"{member.cluster}-control-plane")
    else:
        kind, name = "MachineDeployment", member.deployment or ""
    template = annotations_of(newest.obj).get(names.CLONED_FROM_ANNOTATION, name)
    return replace(
        group,
        origin=_stand_in(newest, kind, name),
        source=_stand_in(newest, "ProxmoxMachineTemplate", template),
        failure_domain=None if member.is_control_plane else group.failure_domain,
        replicas=len(machines),
    )


def _stand_in(beside: Manifest, kind: str, name: str, **fields: Object) -> Manifest:
    metadata = {"namespace": beside.key.namespace, "name": name}
    return Manifest(beside.source, {"kind": kind, "metadata": metadata, **fields})


def _as_in_topology(cluster: Manifest, made: list[Group], catalog: Catalog) -> Iterator[Group]:
    wanted = cluster.read(core.Cluster).spec.topology or core.Topology()
    live = next((each for each in catalog.in_cluster("Cluster") if each.key == cluster.key), cluster)
    if changed := [key for key in _PATCH_INPUTS if not _is_within(*(_topology(each, key) for each in (cluster, live)))]:
        catalog.notify(
            "warning",
            f"{cluster}: changes {' and '.join(changed)} of its topology. Only Cluster API can apply the class's "
            "patches, so its machines are planned from the live templates",
        )
    workers = (group for group in made if not group.is_control_plane)
    by_name = {{**labels_of(it.origin.obj), **it.labels}.get(_TOPOLOGY_NAME_LABEL, ""): it for it in workers}
    yield from (_scaled(group, wanted.control_plane, cluster) for group in made if group.is_control_plane)
    before = live.read(core.Cluster).spec.topology or wanted
    classes = {each.name: each.class_ for each in before.workers.machine_deployments}
    for entry in wanted.workers.machine_deployments:
        alike = (group for name, group in by_name.items() if classes.get(name) == entry.class_)
        if group := by_name.get(entry.name):
            yield _scaled(group, entry, cluster)
        elif group := next(alike, None):
            catalog.notify("note", f"{cluster}: its new deployment {entry.name} is planned like {group.member.name}")
            yield _scaled(_new_like(group, f"{cluster.key.name}-{entry.name}"), entry, cluster)
        else:
            catalog.notify("warning", f"{cluster}: {entry.name} is left out, as no live deployment has its class")


def _scaled(group: Group, entry: core.TopologyEntry, cluster: Manifest) -> Group:
    """Returns the group as the files ask for it. Without `replicas`, something else scales it."""
    return replace(
        group,
        origin=Manifest(cluster.source, group.origin.obj),
        replicas=group.replicas if entry.replicas is None else entry.replicas,
        failure_domain=entry.failure_domain or group.failure_domain,
    )


def _new_like(group: Group, name: str) -> Group:
    labels = {key: value for key, value in group.labels.items() if key != names.SET_NAME_LABEL}
    origin = _stand_in(group.origin, group.origin.kind, name, spec=dig(group.origin.obj, "spec", default={}))
    return replace(
        group, origin=origin, labels=labels | {names.DEPLOYMENT_NAME_LABEL: name}, failure_domain=None, replicas=1
    )


def _topology(cluster: Manifest, key: str) -> object:
    value = dig(cluster.obj, "spec", "topology", key)
    return {dig(each, "name"): dig(each, "value") for each in value} if isinstance(value, list) else value


def _is_within(stated: object, live: object) -> bool:
    """Returns whether the live value has all that the file states. Cluster API adds defaults to it."""
    if isinstance(stated, dict) and isinstance(live, dict):
        return all(_is_within(value, live.get(key)) for key, value in stated.items())
    return stated is None or live is None or stated == live
