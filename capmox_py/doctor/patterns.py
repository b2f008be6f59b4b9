"""The machine specs of a management cluster, each once."""

from collections.abc import Iterator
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
class Pattern:
    """A machine template, or a machine that was made from none."""

    manifest: Manifest
    spec: ProxmoxMachineSpec
    cluster: ProxmoxClusterSpec | None  # None if it cannot be told


def patterns_in(catalog: Catalog) -> Iterator[Pattern]:
    for manifest in catalog.in_cluster("ProxmoxMachineTemplate"):
        spec = manifest.read(ProxmoxMachineTemplate).spec.template.spec
        yield Pattern(manifest, spec, _cluster_of(manifest, catalog))
    for manifest in catalog.in_cluster("ProxmoxMachine"):
        if names.CLONED_FROM_ANNOTATION not in annotations_of(manifest.obj):
            yield Pattern(manifest, manifest.read(ProxmoxMachine).spec, _cluster_of(manifest, catalog))


def _cluster_of(manifest: Manifest, catalog: Catalog) -> ProxmoxClusterSpec | None:
    with suppress(InputError):
        if cluster := proxmox_cluster(manifest, cluster_name(manifest, catalog), catalog):
            return cluster.read(ProxmoxCluster).spec
    return None
