"""Addresses that two machines could both get, that cannot be reached, or that will run out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import combinations, islice
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from capmox_py.api import names
from capmox_py.api.base import Model
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.network import NetworkSpec, PoolRef
from capmox_py.api.network_checks import parse_address
from capmox_py.api.zones import ZonePool, endpoint_pool, takes_from_zone, zone_of, zone_pools
from capmox_py.findings.ranges import Ranges
from capmox_py.kube import capi
from capmox_py.kube.objects import Object, owner_of
from capmox_py.scheduler.decision import Warning

FindPool = Callable[[str, str], Object | None]  # takes the kind and the name
POOL_KINDS = (capi.IN_CLUSTER_IP_POOL.kind, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind)
_MOST_CONFLICTS = 5  # a range that was copied into a hundred clusters needs no hundred warnings on each


class Demand(NamedTuple):
    """A number of machines that take their addresses alike."""

    network: NetworkSpec
    failure_domain: str | None
    machines: int


class _PoolSpec(Model):
    """The fields of an InClusterIPPool's spec that say which addresses it has. An IPConfig has the first three."""

    addresses: list[str]
    prefix: Annotated[int, Field(ge=0)]
    gateway: str | None = None
    excluded_addresses: list[str] = Field(default_factory=list)
    allocate_reserved: bool = Field(default=False, alias="allocateReservedIPAddresses")


class Pool:
    def __init__(self, name: str, spec: Object, source: ZonePool | None = None) -> None:
        self._name, self.spec, self.source = name, _PoolSpec.model_validate(spec), source
        self.addresses = Ranges.parse(self.spec.addresses) - Ranges.parse(self.spec.excluded_addresses)

    def __str__(self) -> str:
        return self._name

    @property
    def subnet(self) -> IPv4Network | IPv6Network:
        first = self.addresses.first
        return ip_network((first, min(self.spec.prefix, first.max_prefixlen)), strict=False)

    @property
    def usable(self) -> int:
        """The addresses that IPAM hands out: not the gateway, the subnet's own address, or IPv4's broadcast."""
        ends = [self.subnet[0], self.subnet[-1]] if self.subnet.version == 4 else [self.subnet[0]]
        reserved = [self.spec.gateway or "", *([] if self.spec.allocate_reserved else map(str, ends))]
        return (self.addresses - Ranges.parse(reserved)).size


@dataclass(frozen=True, eq=False)
class Cluster:
    """A ProxmoxCluster, with its addresses parsed once."""

    name: str  # with its namespace
    spec: ProxmoxClusterSpec
    named_pools: Sequence[Pool] = ()  # by its machines' `ipPoolRef`

    @cached_property
    def pools(self) -> list[Pool]:
        own = (Pool(_field_of(each), each.config.dump(), each) for each in zone_pools("", self.spec))
        return [pool for pool in (*own, *self.named_pools) if pool.addresses]

    @cached_property
    def endpoint(self) -> tuple[str, int | None]:
        endpoint = self.spec.control_plane_endpoint
        host = (endpoint and endpoint.host) or ""
        return str(parse_address(host) or host.lower()), endpoint.port if endpoint else None

    @cached_property
    def endpoint_address(self) -> Ranges:
        return Ranges.parse([self.endpoint[0]])


def with_named_pools(cluster: Cluster, demands: Iterable[Demand], find: FindPool) -> Cluster:
    """Returns the cluster with the in-cluster IPAM provider's pools that its machines name, as far as they are found.

    A pool that was made from a ProxmoxCluster is left out, or it would seem to conflict with that cluster.
    """
    references = {(ref.kind, ref.name) for demand in demands for ref in _references(demand.network)}
    pools = []
    for kind, name in sorted(references):
        if (obj := find(kind, name)) and not owner_of(obj, names.GROUP, "ProxmoxCluster"):
            with suppress(ValidationError):  # its own provider refuses it
                pools.append(Pool(f"the {kind} {name}", obj.get("spec") or {}))
    return replace(cluster, named_pools=pools) if pools else cluster


def _references(network: NetworkSpec) -> list[PoolRef]:
    references = (ref for nic in network.network_devices for ref in nic.ip_pool_ref or ())
    return [ref for ref in references if ref.api_group == capi.IPAM_GROUP and ref.kind in POOL_KINDS]


def _field_of(pool: ZonePool) -> str:
    return f"ipv{pool.family}Config" + (f" of the zone {pool.zone}" if pool.zone != names.DEFAULT_ZONE else "")


def conflicts(cluster: Cluster, clusters: Iterable[Cluster]) -> list[Warning]:
    """Finds addresses that are in use twice. That can be meant, as on separate VLANs, so nothing is refused."""
    others = sorted((other for other in clusters if other.name != cluster.name), key=lambda other: other.name)
    between = (message for other in others for message in _between(cluster, other))
    messages = [*islice(_within(cluster), _MOST_CONFLICTS), *islice(between, _MOST_CONFLICTS)]
    return [Warning("AddressConflict", message) for message in messages]


def _within(cluster: Cluster) -> Iterator[str]:
    for pool in cluster.pools:
        if (shared := pool.addresses & cluster.endpoint_address) and not cluster.spec.control_plane_endpoint_from:
            yield f"controlPlaneEndpoint {shared} lies in {pool}, so a machine could be given it"
    for pool, other in combinations(cluster.pools, 2):
        if shared := pool.addresses & other.addresses:
            yield f"{pool} and {other} both have {shared}, so two machines could get one address"


def _between(cluster: Cluster, other: Cluster) -> Iterator[str]:
    theirs = f"the ProxmoxCluster {other.name}"
    if cluster.endpoint[0] and cluster.endpoint == other.endpoint:  # on other ports, a load balancer can serve both
        yield f"controlPlaneEndpoint {cluster.endpoint[0]} is also that of {theirs}"
    for pool in other.pools:
        if shared := pool.addresses & cluster.endpoint_address:
            yield f"controlPlaneEndpoint {shared} lies in {pool} of {theirs}, so one of its machines could be given it"
    for pool in cluster.pools:
        may_be_claimed = other.spec.control_plane_endpoint_from and not pool.source  # two clusters can name one pool
        if (shared := pool.addresses & other.endpoint_address) and not may_be_claimed:
            yield f"{pool} has {shared}, the controlPlaneEndpoint of {theirs}, so a machine could be given it"
        for other_pool in other.pools:
            if shared := pool.addresses & other_pool.addresses:
                yield f"{pool} shares {shared} with {theirs}, so two machines could get one address"


def stray_gateways(cluster: Cluster) -> Iterator[Warning]:
    for pool in cluster.pools:
        gateway = parse_address(pool.spec.gateway or "")
        # An IPv6 router is usually named by its link-local address, which is in no pool's subnet.
        if gateway and not gateway.is_link_local and gateway not in pool.subnet:
            message = f"the gateway {gateway} of {pool} is outside its subnet {pool.subnet}; check gateway and prefix"
            yield Warning("GatewayOutsideSubnet", message)


def shortages(cluster: Cluster, demands: Iterable[Demand]) -> Iterator[Warning]:
    for pool, usable, count in exhausted(cluster, demands):
        message = f"{pool} has addresses for {usable} of {count} machines; add some, or the rest will wait"
        yield Warning("TooFewAddresses", message)


def exhausted(cluster: Cluster, demands: Iterable[Demand]) -> Iterator[tuple[Pool, int, int]]:
    """Yields each pool that has too few addresses, with how many it has and how many are wanted."""
    wanted: Counter[object] = Counter()
    for network, failure_domain, machines in demands:
        zone, nics = zone_of(network, cluster.spec, failure_domain), network.network_devices
        for family in (4, 6):
            # Only its IPAM provider knows the family of a NIC's own pool, so that is taken to cover both.
            takers = (takes_from_zone(nic, nics, family, (4, 6) if nic.ip_pool_ref else ()) for nic in nics)
            wanted[zone, family] += machines * sum(takers)
        for ref in _references(network):
            wanted[f"the {ref.kind} {ref.name}"] += machines
    for pool in cluster.pools:
        usable = pool.usable - bool(pool.source and pool.source == endpoint_pool("", cluster.spec))
        if (count := wanted[(pool.source.zone, pool.source.family) if pool.source else str(pool)]) > usable:
            yield pool, usable, count
