"""Asks for the findings on manifests and live objects, for `plan` and `doctor`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import or_

from capmox_py.datacenter.inventory import Needs
from capmox_py.findings.addresses import Cluster, Demand, with_named_pools
from capmox_py.findings.cluster import cluster_findings, demands_of
from capmox_py.findings.machine import Software, machine_findings, machine_needs, software_of
from capmox_py.kube import capi
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.placement.requests import request_for
from capmox_py.planning.grouping import grouped
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import served_cluster
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.place import PlannedMachine
from capmox_py.planning.specs import cluster_specs
from capmox_py.planning.state import DatacenterState, cluster_of, machines_by_infrastructure
from capmox_py.scheduler.decision import Warning
from capmox_py.scheduler.request import Member

Found = tuple[Manifest, Warning]


def warn_of_findings(planned: Sequence[PlannedMachine], state: DatacenterState) -> None:
    """Warns of the plan's clusters and machines."""
    demands = live_demands((each.member, each.obj) for each in state.existing.values())
    for each in planned:
        demands[cluster_of(each.member)].append(Demand(each.group.spec.network, each.failure_domain, 1))
    found = [*of_clusters(state, demands, {cluster_of(each.member) for each in planned}), *_of_groups(planned, state)]
    for subject, warning in found:
        state.catalog.notify("warning", f"{subject}: {warning.message}")


def live_demands(machines: Iterable[tuple[Member, Object]]) -> defaultdict[Key, list[Demand]]:
    """Returns what these ProxmoxMachines take from their pools, by Cluster."""
    staying = ((cluster_of(member), obj) for member, obj in machines if not member.deleting)
    networks = grouped((key, (dig(it, "spec", "network"), dig(it, "status", "failureDomain"))) for key, it in staying)
    return defaultdict(list, {cluster: demands_of(found) for cluster, found in networks.items()})


def of_clusters(
    state: DatacenterState, demands: Mapping[Key, list[Demand]], live: Collection[Key] | None = None
) -> Iterator[Found]:
    """Yields the findings on the files' ProxmoxClusters, and on the live ones of the Clusters in `live`, or of all."""
    catalog, snapshot = state.catalog, state.placer.snapshot
    specs = cluster_specs(catalog.of("ProxmoxCluster").values())
    clusters = {each: Cluster(str(each.key), state.what_if.edited(spec)) for each, spec in specs.items()}
    placed = grouped((cluster_of(machine.member), machine) for machine in snapshot.machines())
    for manifest, cluster in clusters.items():
        key = Key(manifest.key.namespace, served_cluster(manifest, catalog))
        if live is None or key in live or manifest in catalog.files:
            wanted = demands.get(key, ())
            whole = with_named_pools(cluster, wanted, partial(find_pool, catalog, key.namespace))
            found = cluster_findings(whole, clusters.values(), wanted, placed[key], snapshot)
            yield from ((manifest, warning) for warning in found)


def find_pool(catalog: Catalog, namespace: str, kind: str, name: str) -> Object | None:
    """Returns an address pool of the files or of the management cluster. Not every user may list the live ones."""
    pools = catalog.in_files(kind)
    with suppress(Forbidden):
        pools = [*pools, *catalog.in_cluster(kind)]
    is_global = kind == capi.GLOBAL_IN_CLUSTER_IP_POOL.kind
    return next((it.obj for it in pools if it.key.name == name and (is_global or it.key.namespace == namespace)), None)


def _of_groups(plan: Sequence[PlannedMachine], state: DatacenterState) -> Iterator[Found]:
    machines, asked = machines_by_infrastructure(state.catalog), []
    for origin, planned in grouped((each.group.origin, each) for each in plan).items():
        group, owner = planned[0].group, machines.get(origin.key) if origin.kind == "ProxmoxMachine" else origin
        request = request_for(origin.obj, None, group.spec, group.cluster, state.client.credentials)
        hosts = {each.decision.placement.host for each in planned if each.decision.placement}
        asked.append((group.source, request, software_of(owner.obj) if owner else Software(), hosts))
    # One read for all, because each new inventory costs a pass over the hosts.
    wanted = (machine_needs(request, hosts, state.placer.snapshot) for _, request, _, hosts in asked)
    needs = reduce(or_, set(wanted), Needs())
    snapshot = state.gather(lambda _: needs)
    for source, request, software, hosts in asked:
        yield from ((source, warning) for warning in machine_findings(request, software, hosts, snapshot))
