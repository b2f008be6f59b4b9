"""Addresses that two machines could both get, that cannot be reached, or that will run out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import combinations, islice
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.network import NetworkSpec
from capmox_py.api.network_checks import parse_address
from capmox_py.api.zones import ZonePool, endpoint_pool, takes_from_zone, zone_of, zone_pools
from capmox_py.findings.ranges import Ranges
from capmox_py.scheduler.decision import Warning

_MOST_CONFLICTS = 5  # a range that was copied into a hundred clusters needs no hundred warnings on each


class Demand(NamedTuple):
    """A number of machines that take their addresses alike."""

    network: NetworkSpec
    failure_domain: str | None
    machines: int


@dataclass(frozen=True)
class Pool:
    source: ZonePool
    addresses: Ranges

    def __str__(self) -> str:
        zone = self.source.zone
        return f"ipv{self.source.family}Config" + (f" of the zone {zone}" if zone != names.DEFAULT_ZONE else "")

    @property
    def subnet(self) -> IPv4Network | IPv6Network:
        first = self.addresses.first
        return ip_network((first, min(self.source.config.prefix, first.max_prefixlen)), strict=False)

    @property
    def usable(self) -> int:
        """The addresses that IPAM hands out: not the gateway, the subnet's own address, or IPv4's broadcast."""
        ends = [self.subnet[0], self.subnet[-1]] if self.subnet.version == 4 else [self.subnet[0]]
        reserved = Ranges.parse([self.source.config.gateway or "", *map(str, ends)])
        return self.addresses.size - (self.addresses & reserved).size


@dataclass(frozen=True, eq=False)
class Cluster:
    """A ProxmoxCluster, with its addresses parsed once."""

    name: str  # with its namespace
    spec: ProxmoxClusterSpec

    @cached_property
    def pools(self) -> list[Pool]:
        pools = (Pool(each, Ranges.parse(each.config.addresses)) for each in zone_pools("", self.spec))
        return [pool for pool in pools if pool.addresses]

    @cached_property
    def endpoint(self) -> tuple[str, int | None]:
        endpoint = self.spec.control_plane_endpoint
        host = (endpoint and endpoint.host) or ""
        return str(parse_address(host) or host.lower()), endpoint.port if endpoint else None

    @cached_property
    def endpoint_address(self) -> Ranges:
        return Ranges.parse([self.endpoint[0]])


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
        if shared := pool.addresses & other.endpoint_address:
            yield f"{pool} has {shared}, the controlPlaneEndpoint of {theirs}, so a machine could be given it"
        for other_pool in other.pools:
            if shared := pool.addresses & other_pool.addresses:
                yield f"{pool} shares {shared} with {theirs}, so two machines could get one address"


def stray_gateways(cluster: Cluster) -> Iterator[Warning]:
    for pool in cluster.pools:
        gateway = parse_address(pool.source.config.gateway or "")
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
    wanted: Counter[tuple[str, int]] = Counter()
    for network, failure_domain, machines in demands:
        zone, nics = zone_of(network, cluster.spec, failure_domain), network.network_devices
        for family in (4, 6):
            # Only its IPAM provider knows the family of a NIC's own pool, so that is taken to cover both.
            takers = (takes_from_zone(nic, nics, family, (4, 6) if nic.ip_pool_ref else ()) for nic in nics)
            wanted[zone, family] += machines * sum(takers)
    for pool in cluster.pools:
        usable = pool.usable - (pool.source == endpoint_pool("", cluster.spec))
        if (count := wanted[pool.source.zone, pool.source.family]) > usable:
            yield pool, usable, count
