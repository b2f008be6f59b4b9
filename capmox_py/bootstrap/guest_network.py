"""A guest's network with every choice already made, so that the renderers only translate and cannot disagree."""

from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface

from capmox_py.api.network_checks import IP, Prefix


@dataclass(frozen=True)
class GuestRoute:
    to: Prefix
    via: IP | None  # without one, the destination is on the link
    metric: int | None
    table: int | None
    on_link: bool = False  # the gateway lies outside the interface's subnets, as it must with a /32


@dataclass(frozen=True)
class GuestRule:
    to: Prefix | None
    source: Prefix | None
    priority: int | None
    table: int | None


@dataclass(frozen=True)
class Interface:
    name: str  # eth<position>: a label only, since the guest finds the NIC by its MAC
    mac: str
    mtu: int | None
    dhcp4: bool
    dhcp6: bool
    addresses: tuple[IPv4Interface | IPv6Interface, ...]
    dns_servers: tuple[IP, ...]
    routes: tuple[GuestRoute, ...]
    rules: tuple[GuestRule, ...]
    vrf: str | None


@dataclass(frozen=True)
class GuestVRF:
    name: str
    table: int
    routes: tuple[GuestRoute, ...]
    rules: tuple[GuestRule, ...]


@dataclass(frozen=True)
class GuestNetwork:
    interfaces: tuple[Interface, ...]
    vrfs: tuple[GuestVRF, ...]
