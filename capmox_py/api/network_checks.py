"""The mistakes in a machine's network that show before it has any address. See `validation` for a problem's form."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from capmox_py.api.network import VRF, NetworkDevice, NetworkSpec, Route, Routing

IP = IPv4Address | IPv6Address
Prefix = IPv4Network | IPv6Network

MAX_DEVICES = 32  # Proxmox has net0 to net31
MAX_QUEUES = 64
MIN_MTU = 1280  # the least that IPv6 works with
MAIN_TABLE = 254

WHOLE_FAMILY = ("default", "all")
_VRF_NAME = re.compile(r"(?!eth[0-9]+$)[-_.A-Za-z0-9]{1,15}")  # the guest calls its NICs eth<N>
_BRIDGE = re.compile(r"[-_.A-Za-z0-9]+")


def check_network(network: NetworkSpec, at: str) -> Iterator[str]:
    devices = {f"{at}.networkDevices[{index}]": device for index, device in enumerate(network.network_devices)}
    vrfs = {f"{at}.vrfs[{index}]": vrf for index, vrf in enumerate(network.vrfs or ())}
    yield from _check_device_list(network.network_devices, f"{at}.networkDevices")
    yield from _check_membership(vrfs, {device.name for device in devices.values()})

    tables = {name: vrf.table for vrf in vrfs.values() for name in vrf.interfaces or ()}
    seen: dict[object, str] = {}
    for path, device in devices.items():
        yield from _check_device(device, path)
        yield from _check_routes(device, tables.get(device.name, MAIN_TABLE), seen, path)
        yield from _check_rules(device, None, path)
    for path, vrf in vrfs.items():
        if not _VRF_NAME.fullmatch(vrf.name):
            yield f"{path}.name: must be up to 15 letters, digits, '-', '_' or '.', and not eth<N>"
        yield from _check_routes(vrf, vrf.table, seen, path)
        yield from _check_rules(vrf, vrf.table, path)


def check_addresses(addresses: list[str], at: str) -> Iterator[str]:
    for index, address in enumerate(addresses):
        if not parse_address(address):
            yield f"{at}[{index}]: {address!r} is not an IP address"


def unscoped(text: str) -> str:
    """Refuses an IPv6 address with a `%`. Python takes it, but netplan would refuse the whole network for it."""
    if "%" in text:
        raise ValueError(f"{text!r} has a zone")
    return text


def parse_address(text: str) -> IP | None:
    try:
        return ip_address(unscoped(text))
    except ValueError:
        return None


def _parse_network(text: str | None) -> Prefix | None:
    try:
        return ip_network(unscoped(text or ""), strict=False)
    except ValueError:
        return None


def _check_device_list(devices: list[NetworkDevice], at: str) -> Iterator[str]:
    names = {device.name for device in devices}
    if not 1 <= len(devices) <= MAX_DEVICES:
        yield f"{at}: needs from 1 to {MAX_DEVICES} NICs"
    if missing := [f"net{index}" for index in range(len(devices)) if f"net{index}" not in names]:
        yield f"{at}: names must run from net0 without gaps, and {missing[0]} is missing"
    for flag, flagged in (
        ("defaultIPv4", [device.name for device in devices if device.default_ipv4]),
        ("defaultIPv6", [device.name for device in devices if device.default_ipv6]),
    ):
        if len(flagged) > 1:
            yield f"{at}: only one NIC may have {flag}, but {' and '.join(flagged)} do"


def _check_device(device: NetworkDevice, at: str) -> Iterator[str]:
    if device.bridge and not _BRIDGE.fullmatch(device.bridge):
        yield f"{at}.bridge: {device.bridge!r} is not the name of a bridge"
    if device.mtu is not None and 1 < device.mtu < MIN_MTU:
        yield f"{at}.mtu: must be 1, for the bridge's, or at least {MIN_MTU}"
    if device.link_mtu is not None and device.link_mtu < MIN_MTU:
        yield f"{at}.linkMtu: must be at least {MIN_MTU}"
    if (device.queues or 0) > MAX_QUEUES:
        yield f"{at}.queues: Proxmox allows at most {MAX_QUEUES}"
    yield from check_addresses(device.dns_servers or [], f"{at}.dnsServers")


def _check_membership(vrfs: dict[str, VRF], device_names: set[str]) -> Iterator[str]:
    owners: dict[str, str] = {}
    for at, vrf in vrfs.items():
        for index, name in enumerate(vrf.interfaces or ()):
            if name not in device_names:
                yield f"{at}.interfaces[{index}]: there is no NIC {name}"
            elif owners.setdefault(name, vrf.name) != vrf.name:
                yield f"{at}.interfaces[{index}]: {name} is already in the VRF {owners[name]}"


def _check_routes(routing: Routing, table: int, seen: dict[object, str], at: str) -> Iterator[str]:
    """Checks routes, whose default is `table`. `seen` collects each one's path by what the kernel keys it on."""
    for index, route in enumerate(routing.routes or ()):
        path = f"{at}.routes[{index}]"
        problems = [*_check_route(route, path)]
        yield from problems
        if not problems:
            is6 = route.is6 or ":" in (route.via or "")
            destination = _parse_network(route.to) or ip_network("::/0" if is6 else "0.0.0.0/0")
            its_table = table if isinstance(routing, VRF) else route.table or table
            if (first := seen.setdefault((its_table, destination, route.metric or 0), path)) != path:
                yield f"{path}: has the same destination, table and metric as {first}"


def _check_route(route: Route, at: str) -> Iterator[str]:
    if not route.to:
        yield f"{at}.to: is required"
    elif route.via and not parse_address(route.via):
        yield f"{at}.via: {route.via!r} is not an IP address"
    else:
        yield from _check_ends({"to": route.to, "via": route.via}, route.is6, at)


def _check_rules(routing: Routing, vrf_table: int | None, at: str) -> Iterator[str]:
    for index, rule in enumerate(routing.routing_policy or ()):
        path = f"{at}.routingPolicy[{index}]"
        if not rule.to and not rule.from_:
            yield f"{path}: needs to or from"
        yield from _check_ends({"to": rule.to, "from": rule.from_}, rule.is6, path)
        if vrf_table is None and rule.table is None:
            yield f"{path}.table: is required outside a VRF"
        if vrf_table is not None and rule.table not in (None, vrf_table):
            yield f"{path}.table: must be the VRF's, {vrf_table}, or unset"


def _check_ends(ends: dict[str, str | None], is6: bool | None, at: str) -> Iterator[str]:
    """Checks that the two ends of a route or rule are valid, and of one known family."""
    families = set()
    for field, text in ends.items():
        if network := _parse_network(text):
            families.add(network.version)
        elif text and text not in WHOLE_FAMILY:
            yield f"{at}.{field}: {text!r} is not an IP address, a CIDR, default or all"
            return
    if any(text in WHOLE_FAMILY for text in ends.values()):
        if is6 is not None:
            families.add(6 if is6 else 4)
        if not families:
            yield f"{at}.is6: is required, since nothing else tells which family is meant"
    if len(families) > 1:
        yield f"{at}: mixes IPv4 and IPv6"
