"""Which Cluster an object belongs to, and which ProxmoxCluster serves it."""

from capmox_py.api import names
from capmox_py.kube.objects import Key, dig, labels_of, owners_of
from capmox_py.planning.manifests import core
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest


def cluster_name(manifest: Manifest, catalog: Catalog) -> str | None:
    """Returns the name of the object's Cluster. A machine template that was never applied has none."""
    obj = manifest.obj
    owners = (owner["name"] for owner in owners_of(obj) if owner["kind"] == "Cluster")
    users = (
        key.name
        for key, cluster in catalog.of("Cluster").items()
        for field in ("controlPlaneRef", "infrastructureRef")
        if key.namespace == manifest.key.namespace
        and dig(cluster.obj, "spec", field, "kind") == manifest.kind
        and dig(cluster.obj, "spec", field, "name") == manifest.key.name
    )
    stated: str | None = dig(obj, "spec", "clusterName") or labels_of(obj).get(names.CLUSTER_NAME_LABEL)
    return stated or next(owners, None) or next(users, None)


def served_cluster(proxmox_cluster: Manifest, catalog: Catalog) -> str:
    """Returns the name of a ProxmoxCluster's Cluster. Without one, its own name stands in."""
    return cluster_name(proxmox_cluster, catalog) or proxmox_cluster.key.name


def proxmox_cluster(manifest: Manifest, name: str | None, catalog: Catalog) -> Manifest | None:
    """Returns the ProxmoxCluster that the object's Cluster names, else the only candidate, else None."""
    namespace = manifest.key.namespace
    cluster = catalog.of("Cluster").get(Key(namespace, name or ""))
    if cluster and (reference := cluster.read(core.Cluster).spec.infrastructure_ref):
        if reference.kind != "ProxmoxCluster":
            raise cluster.error(f"spec.infrastructureRef.kind: must be ProxmoxCluster, not {reference.kind}")
        return catalog.follow(cluster, "spec.infrastructureRef", reference)

    neighbours = [each for key, each in catalog.of("ProxmoxCluster").items() if key.namespace == namespace]
    if named := [each for each in neighbours if served_cluster(each, catalog) == name]:
        return named[0]
    in_files = catalog.in_files("ProxmoxCluster")
    candidates = [each for each in in_files if each in neighbours] or in_files or neighbours
    if name and candidates and (len(candidates) > 1 or cluster_name(candidates[0], catalog)):
        known = ", ".join(served_cluster(each, catalog) for each in candidates)
        raise manifest.error(f"belongs to the cluster {name}, which is not among the known ones: {known}")
    if len(candidates) > 1:
        known = " or ".join(each.key.name for each in candidates)
        raise manifest.error(f"could belong to {known}; give it the label {names.CLUSTER_NAME_LABEL}")
    return next(iter(candidates), None)
