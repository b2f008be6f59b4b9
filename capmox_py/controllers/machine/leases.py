"""Picks, from the addresses that a guest reports, those that it got by DHCP. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

from capmox_py.api.network import NetworkDevice


def with_leases(
    nics: Sequence[NetworkDevice],
    reported: Mapping[str, Sequence[str]],
    static: Mapping[str, Sequence[str]],
    endpoints: Collection[str],
) -> dict[str, list[str]] | None:
    """Each NIC's static addresses and then its leases. None until it has one of each family that it asks for.

    The mappings are by NIC name. `endpoints` are the control plane's hosts, whose address moves between machines.
    """
    addresses = {}
    for nic in nics:
        own = static.get(nic.name, ())
        others = _normalized([*own, *endpoints])
        usable = [
            address
            for address in map(ip_interface, reported.get(nic.name, ()))
            if not (address.ip.is_link_local or address.ip.is_loopback or str(address.ip) in others)
        ]
        leases = [_leases(usable, family) for family, asked in ((4, nic.dhcp4), (6, nic.dhcp6)) if asked]
        if not all(leases):
            return None
        addresses[nic.name] = list(dict.fromkeys([*own, *(ip for family in leases for ip in family)]))
    return addresses


def _leases(usable: Sequence[IPv4Interface | IPv6Interface], family: int) -> list[str]:
    """A VIP whose endpoint is a DNS name shows only by being a /32 beside the lease. In IPv6 a lease is a /128 too."""
    found = [address for address in usable if address.version == family]
    in_subnets = [address for address in found if family == 6 or address.network.prefixlen < 32]
    return [str(address.ip) for address in in_subnets or found]


def _normalized(hosts: Iterable[str]) -> set[str]:
    found = set()
    for host in hosts:
        with suppress(ValueError):  # a DNS name
            found.add(str(ip_address(host)))
    return found
