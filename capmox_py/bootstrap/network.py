"""Joins a machine's network spec with what is known only later: its MACs and the addresses from IPAM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_interface, ip_network
from typing import NamedTuple

from capmox_py.api.network import VRF, NetworkDevice, NetworkSpec, Route, RoutingRule
from capmox_py.api.network_checks import IP, MAIN_TABLE, WHOLE_FAMILY, Prefix, unscoped
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.guest_network import GuestNetwork, GuestRoute, GuestRule, GuestVRF, Interface


@dataclass(frozen=True)
class Address:
    """What an IPAddress says, with the metric that its pool gives to the default route."""

    ip: str
    prefix: int
    gateway: str | None
    metric: int | None


def plan_network(
    spec: NetworkSpec,
    macs: Mapping[str, str],
    addresses: Mapping[str, Sequence[Address]],
    dns_servers: Sequence[str],
) -> GuestNetwork:
    """Returns the guest's network. `macs` and `addresses` are by NIC; `dns_servers` serve a NIC that names none."""
    vrf_of = {device: vrf for vrf in spec.vrfs or () for device in vrf.interfaces or ()}
    tables = _RoutingTables()
    interfaces = []
    try:
        for position, device in enumerate(spec.network_devices):
            if device.name not in macs:
                raise BootstrapError(f"the VM has no MAC address for {device.name}")
            vrf = vrf_of.get(device.name)
            nic = _interface(position, device, macs[device.name], addresses.get(device.name, ()), dns_servers, vrf)
            interfaces.append(replace(nic, routes=tables.add(device.name, nic.routes, vrf)))
        vrfs = tuple(_vrf(vrf, tables) for vrf in spec.vrfs or ())
    except ValueError as error:  # from ipaddress, which quotes the text that it could not read
        raise BootstrapError(f"the network has a malformed address: {error}") from error
    if not tables.has_default_route() and not any(nic.dhcp4 or nic.dhcp6 for nic in interfaces):
        raise BootstrapError(
            "the guest would have no default route: give a pool a gateway, add a route to default, or use DHCP"
        )
    return GuestNetwork(tuple(interfaces), vrfs)


class _Slot(NamedTuple):
    """The kernel holds one route for each of these."""

    table: int
    to: Prefix
    metric: int


class _RoutingTables:
    def __init__(self) -> None:
        self._taken: dict[_Slot, tuple[str, GuestRoute]] = {}

    def add(self, owner: str, routes: Iterable[GuestRoute], vrf: VRF | None) -> tuple[GuestRoute, ...]:
        """Returns the routes that are new. A repeat is dropped; another way to fill a taken slot is an error."""
        added = []
        for route in routes:
            slot = _Slot(route.table or (vrf.table if vrf else MAIN_TABLE), route.to, route.metric or 0)
            if slot not in self._taken:
                self._taken[slot] = owner, route
                added.append(route)
                continue
            first_owner, first = self._taken[slot]
            # No gateway, or a link-local one, means another place on every link.
            same_everywhere = route.via is not None and not route.via.is_link_local
            if route.via != first.via or (owner != first_owner and not same_everywhere):
                raise BootstrapError(
                    f"two routes to {slot.to} in table {slot.table} have the metric {slot.metric}: "
                    f"{_describe(first_owner, first)} and {_describe(owner, route)}. Give one another metric; "
                    "a pool's is in its annotation ipam.capmox.cluster.x-k8s.io/gateway-metric"
                )
        return tuple(added)

    def has_default_route(self) -> bool:
        return any(slot.to.prefixlen == 0 for slot in self._taken)


def _describe(owner: str, route: GuestRoute) -> str:
    return f"via {route.via} on {owner}" if route.via else f"directly on {owner}"


def _interface(
    position: int,
    device: NetworkDevice,
    mac: str,
    addresses: Sequence[Address],
    dns_servers: Sequence[str],
    vrf: VRF | None,
) -> Interface:
    own = tuple(ip_interface(f"{_ip(address.ip)}/{address.prefix}") for address in addresses)
    subnets = [address.network for address in own]
    default_routes = [_default_route(address, address.gateway, subnets) for address in addresses if address.gateway]
    return Interface(
        name=f"eth{position}",
        mac=mac,
        mtu=device.link_mtu,
        dhcp4=bool(device.dhcp4),
        dhcp6=bool(device.dhcp6),
        addresses=own,
        dns_servers=tuple(map(_ip, device.dns_servers or dns_servers)),
        routes=(*default_routes, *(_route(route, route.table) for route in device.routes or ())),
        rules=tuple(_rule(rule, rule.table) for rule in device.routing_policy or ()),
        vrf=vrf.name if vrf else None,
    )


def _vrf(vrf: VRF, tables: _RoutingTables) -> GuestVRF:
    """Returns a VRF whose routes and rules all use its table, since netplan accepts no other."""
    routes = tables.add(vrf.name, (_route(route, vrf.table) for route in vrf.routes or ()), vrf)
    return GuestVRF(vrf.name, vrf.table, routes, tuple(_rule(rule, vrf.table) for rule in vrf.routing_policy or ()))


def _default_route(address: Address, gateway: str, subnets: Sequence[Prefix]) -> GuestRoute:
    via = _ip(gateway)
    if via.version != _ip(address.ip).version:
        raise BootstrapError(f"the address {address.ip} has a gateway of the other family, {via}")
    reachable = (via.version == 6 and via.is_link_local) or any(via in subnet for subnet in subnets)
    return GuestRoute(_prefix("default", via.version == 6), via, address.metric, table=None, on_link=not reachable)


def _route(route: Route, table: int | None) -> GuestRoute:
    via = _ip(route.via) if route.via else None
    is6 = route.is6 if route.is6 is not None else via is not None and via.version == 6
    return GuestRoute(_prefix(route.to or "", is6), via, route.metric, table or None)


def _rule(rule: RoutingRule, table: int | None) -> GuestRule:
    is6 = rule.is6 if rule.is6 is not None else any(":" in end for end in (rule.to, rule.from_) if end)
    to, source = (_prefix(end, is6) if end else None for end in (rule.to, rule.from_))
    return GuestRule(to, source, rule.priority, table or None)


def _prefix(text: str, is6: bool) -> Prefix:
    if text in WHOLE_FAMILY:
        return ip_network("::/0" if is6 else "0.0.0.0/0")
    return ip_network(unscoped(text), strict=False)  # the kernel refuses a destination with host bits


def _ip(text: str) -> IP:
    return ip_address(unscoped(text))
