"""Picks, from the addresses that a guest reports, those that it got by DHCP. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

from capmox_py import limits
from capmox_py.api.network import NetworkDevice
from capmox_py.proxmox.errors import AgentRefused


def with_leases(
    nics: Sequence[NetworkDevice],
    reported: Mapping[str, Sequence[str]],
    static: Mapping[str, Sequence[str]],
    endpoints: Collection[str],
) -> dict[str, list[str]] | None:
    """Returns each NIC's static addresses and then its leases, or None while one lacks a family that it asks for.

    The mappings are by NIC name. `endpoints` are the control plane's hosts, whose address moves between machines.
    """
    addresses = {}
    for nic in nics:
        own = static.get(nic.name, ())
        usable = _usable(reported.get(nic.name, ()), [*own, *endpoints])
        leases = [_leases(usable, family) for family in _families(nic)]
        if not all(leases):
            return None
        if sum(map(len, leases)) > limits.LEASES_PER_NIC:
            raise AgentRefused(f"{nic.name} is over the limit of {limits.LEASES_PER_NIC} addresses by DHCP")
        addresses[nic.name] = list(dict.fromkeys([*own, *(ip for family in leases for ip in family)]))
    return addresses


def renewed(
    nics: Sequence[NetworkDevice],
    reported: Mapping[str, Sequence[str]],
    known: Mapping[str, Sequence[str]],
    endpoints: Collection[str],
) -> dict[str, list[str]]:
    """Returns the known addresses, with each lease that the guest has lost replaced by what it got in its place.

    An address that comes while none goes is no lease: a node also gains the addresses of Services. One that goes while
    none comes stays, since DHCP may be about to give it back.
    """
    addresses = {name: list(each) for name, each in known.items()}
    for nic in nics:
        usable = _usable(reported.get(nic.name, ()), endpoints)
        present = {str(address.ip) for address in usable}
        for family in _families(nic):
            own = addresses.get(nic.name, [])
            of_family = [ip for ip in own if ip_address(ip).version == family]
            lost = [ip for ip in of_family if ip not in present]
            gained = [ip for ip in _leases(usable, family) if ip not in own]
            if gained and (lost or not of_family):
                gained = gained[: len(lost) or 1]  # so that no guest can make its record grow
                place = own.index(lost[0]) if lost else len(own)
                addresses[nic.name] = [*own[:place], *gained, *(ip for ip in own[place:] if ip not in lost)]
    return addresses


def _families(nic: NetworkDevice) -> list[int]:
    return [family for family, asked in ((4, nic.dhcp4), (6, nic.dhcp6)) if asked]


def _usable(reported: Iterable[str], excluded: Iterable[str]) -> list[IPv4Interface | IPv6Interface]:
    others = _normalized(excluded)
    return [
        address
        for address in map(ip_interface, reported)
        if not (address.ip.is_link_local or address.ip.is_loopback or str(address.ip) in others)
    ]


def _leases(usable: Sequence[IPv4Interface | IPv6Interface], family: int) -> list[str]:
    """Returns the family's leases. An IPv4 /32 beside a lease is a VIP, whose endpoint may be only a DNS name."""
    found = [address for address in usable if address.version == family]
    in_subnets = [address for address in found if family == 6 or address.network.prefixlen < 32]
    return [str(address.ip) for address in in_subnets or found]


def _normalized(hosts: Iterable[str]) -> set[str]:
    found = set()
    for host in hosts:
        with suppress(ValueError):  # a DNS name
            found.add(str(ip_address(host)))
    return found
