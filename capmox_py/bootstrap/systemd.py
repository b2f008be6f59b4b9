"""The files that systemd reads in an Ignition guest: networkd's units and the environment file for users' units."""

import re
from collections.abc import Iterable, Iterator

from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.guest_network import GuestNetwork, GuestRoute, GuestRule, Interface
from capmox_py.bootstrap.identity import Identity

_Setting = tuple[str, object]

# Unit files have no quoting, so a value that could end or continue its line cannot be written at all.
_PLAIN_VALUE = re.compile(r"[\w.:/@+-]+", re.ASCII)
_DHCP = {(True, True): "yes", (True, False): "ipv4", (False, True): "ipv6", (False, False): None}


def environment_file(identity: Identity, network: GuestNetwork) -> str:
    """Returns the variables that CAPMOX's Flatcar templates expect. As there, an address has its prefix length."""
    addresses = [address for interface in network.interfaces for address in interface.addresses]
    return _lines(
        [
            ("COREOS_CUSTOM_HOSTNAME", identity.hostname),
            ("COREOS_CUSTOM_INSTANCE_ID", identity.instance_id),
            ("COREOS_CUSTOM_PROVIDER_ID", identity.provider_id),
            ("COREOS_CUSTOM_PRIVATE_IPV4", next((address for address in addresses if address.version == 4), None)),
            ("COREOS_CUSTOM_PRIVATE_IPV6", next((address for address in addresses if address.version == 6), None)),
            ("COREOS_CUSTOM_CONTROL_PLANE_HOST", identity.control_plane_host),
        ]
    )


def networkd_units(network: GuestNetwork) -> dict[str, str]:
    """Returns the units by file name. The names are CAPMOX's, since users' drop-ins refer to them."""
    units = {
        f"{position:02}-{interface.name}.network": _unit(*_interface(interface))
        for position, interface in enumerate(network.interfaces)
    }
    for number, vrf in enumerate(network.vrfs):
        position = len(network.interfaces) + number
        units[f"{number:02}-vrf{number}.netdev"] = _unit(
            _section("NetDev", ("Name", vrf.name), ("Kind", "vrf")), _section("VRF", ("Table", vrf.table))
        )
        units[f"{position:02}-vrf{position}.network"] = _unit(
            _section("Match", ("Name", vrf.name)), *map(_route, vrf.routes), *map(_rule, vrf.rules)
        )
    return units


def _interface(interface: Interface) -> Iterator[str]:
    yield _section("Match", ("MACAddress", interface.mac))
    yield _section("Link", ("MTUBytes", interface.mtu))
    yield _section(
        "Network",
        ("DHCP", _DHCP[interface.dhcp4, interface.dhcp6]),
        ("VRF", interface.vrf),
        *(("DNS", server) for server in interface.dns_servers),
    )
    if interface.dhcp4:
        yield _section("DHCPv4", ("ClientIdentifier", "mac"))
    yield from (_section("Address", ("Address", address)) for address in interface.addresses)
    yield from map(_route, interface.routes)
    yield from map(_rule, interface.rules)


def _route(route: GuestRoute) -> str:
    return _section(
        "Route",
        ("Destination", route.to),
        ("Gateway", route.via),
        ("GatewayOnLink", "yes" if route.on_link else None),
        ("Metric", route.metric),
        ("Table", route.table),
    )


def _rule(rule: GuestRule) -> str:
    return _section(
        "RoutingPolicyRule", ("To", rule.to), ("From", rule.source), ("Priority", rule.priority), ("Table", rule.table)
    )


def _unit(*sections: str) -> str:
    return "\n".join(filter(None, sections))


def _section(name: str, *settings: _Setting) -> str:
    lines = _lines(settings)
    return f"[{name}]\n{lines}" if lines else ""


def _lines(settings: Iterable[_Setting]) -> str:
    return "".join(_line(key, str(value)) for key, value in settings if value is not None)


def _line(key: str, value: str) -> str:
    if not _PLAIN_VALUE.fullmatch(value):
        raise BootstrapError(f"{value!r} cannot be written as systemd's {key}")
    return f"{key}={value}\n"
