"""Reads the specs of machines and clusters. Someone else's invalid live object is left out, and stops no command."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxCluster, ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachine, ProxmoxMachineSpec
from capmox_py.api.templates import ProxmoxMachineTemplate
from capmox_py.kube.objects import annotations_of
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import cluster_name, proxmox_cluster
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.messages import InputError


@dataclass(frozen=True)
class MachineSpec:
    """A machine template, or a machine that was made from none."""

    manifest: Manifest
    spec: ProxmoxMachineSpec
    cluster: ProxmoxClusterSpec | None  # None if it cannot be told


def machine_spec_in(manifest: Manifest) -> ProxmoxMachineSpec:
    """Returns the spec of a ProxmoxMachine, or that of a machine template's machines."""
    if manifest.kind == "ProxmoxMachine":
        return manifest.read(ProxmoxMachine).spec
    return manifest.read(ProxmoxMachineTemplate).spec.template.spec


def spec_holders(catalog: Catalog) -> list[Manifest]:
    """Returns the live machine templates, and the live machines that were made from none."""
    machines = catalog.in_cluster("ProxmoxMachine")
    own = (each for each in machines if names.CLONED_FROM_ANNOTATION not in annotations_of(each.obj))
    return [*catalog.in_cluster("ProxmoxMachineTemplate"), *own]


def live_specs(catalog: Catalog) -> Iterator[MachineSpec]:
    for manifest in spec_holders(catalog):
        with suppress(InputError):
            yield MachineSpec(manifest, machine_spec_in(manifest), _cluster_of(manifest, catalog))


def cluster_specs(proxmox_clusters: Iterable[Manifest]) -> dict[Manifest, ProxmoxClusterSpec]:
    found = {}
    for manifest in proxmox_clusters:
        with suppress(InputError):
            found[manifest] = manifest.read(ProxmoxCluster).spec
    return found


def clusters_in_question(catalog: Catalog) -> dict[Manifest, ProxmoxClusterSpec]:
    """Returns the files' ProxmoxClusters, or else the live ones."""
    return cluster_specs(catalog.in_files("ProxmoxCluster") or catalog.in_cluster("ProxmoxCluster"))


def _cluster_of(manifest: Manifest, catalog: Catalog) -> ProxmoxClusterSpec | None:
    with suppress(InputError):
        if cluster := proxmox_cluster(manifest, cluster_name(manifest, catalog), catalog):
            return cluster.read(ProxmoxCluster).spec
    return None
