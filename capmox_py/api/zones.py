"""A cluster's zones: their address pools, which zone a machine is in, and which of its NICs take from those pools."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.api.cluster import IPConfig, ProxmoxClusterSpec
from capmox_py.api.network import NetworkDevice, NetworkSpec


class ZonePool(NamedTuple):
    name: str
    zone: str
    family: int  # 4 or 6
    config: IPConfig


def zone_pools(name: str, spec: ProxmoxClusterSpec) -> list[ZonePool]:
    """Returns the pools of the cluster of this name, under the names that CAPMOX gives them."""
    zones = [(names.DEFAULT_ZONE, name, spec.ipv4_config, spec.ipv6_config)]
    for zone in spec.zone_config or []:
        # A zone's name may have capitals and underscores, and an object's may not.
        zones.append((zone.zone, f"{name}-{zone.zone.lower().replace('_', '-')}", zone.ipv4_config, zone.ipv6_config))
    return [
        ZonePool(f"{stem}-v{family}-icip", zone, family, config)
        for zone, stem, *configs in zones
        for config in filter(None, configs)
        for family in [6 if ":" in config.addresses[0] else 4]
    ]


def endpoint_pool(cluster: str, spec: ProxmoxClusterSpec) -> ZonePool | None:
    """Returns the cluster's own pool that `controlPlaneEndpointFrom` takes from, if any. IPv4 comes before IPv6."""
    source = spec.control_plane_endpoint_from
    pools = [pool for pool in zone_pools(cluster, spec) if pool.zone == names.DEFAULT_ZONE]
    return min(pools, key=lambda pool: pool.family) if pools and source and not source.pool_ref else None


def zone_of(network: NetworkSpec, cluster: ProxmoxClusterSpec, failure_domain: str | None) -> str:
    zones = (zone.zone for zone in cluster.zone_config or [] if zone.zone == failure_domain)
    return network.zone or next(zones, names.DEFAULT_ZONE)


def asks_zone(nic: NetworkDevice, family: int) -> bool | None:
    return nic.default_ipv4 if family == 4 else nic.default_ipv6


def takes_from_zone(nic: NetworkDevice, nics: Sequence[NetworkDevice], family: int, own: Container[int | None]) -> bool:
    """Returns whether a NIC takes from the zone's pool. `own` holds the families that its own pools give it."""
    if (asked := asks_zone(nic, family)) is not None:
        return asked
    has_other = (nic.dhcp4 if family == 4 else nic.dhcp6) or family in own
    return nic is nics[0] and not has_other and not any(asks_zone(other, family) for other in nics)


def zone_problem(network: NetworkSpec, cluster: ProxmoxClusterSpec) -> str | None:
    zones = [names.DEFAULT_ZONE, *(zone.zone for zone in cluster.zone_config or [])]
    if network.zone and network.zone not in zones:
        return f"network.zone is {network.zone}, but the ProxmoxCluster's zones are {', '.join(zones)}"
    return None


def address_problem(network: NetworkSpec, cluster: ProxmoxClusterSpec, failure_domain: str | None) -> str | None:
    zone, nics = zone_of(network, cluster, failure_domain), network.network_devices
    families = [pool.family for pool in zone_pools("", cluster) if pool.zone == zone]
    for nic in nics:
        if nic.ip_pool_ref or nic.dhcp4 or nic.dhcp6 or any(takes_from_zone(nic, nics, f, ()) for f in families):
            return None
    return (
        f"no NIC would get an address: give the ProxmoxCluster's zone {zone} an ipv4Config or ipv6Config for a NIC to "
        "take from, or give a NIC an ipPoolRef, dhcp4 or dhcp6"
    )
