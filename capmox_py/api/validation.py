"""The rules that a schema cannot hold. The webhooks, the controller and `plan` all ask here.

A problem is one line, `<field's path>: <what is wrong>`. `at` is the path of the spec itself.
"""

import json
import re
from collections.abc import Iterator
from ipaddress import ip_address, ip_network

from pydantic import ValidationError

from capmox_py import limits
from capmox_py.api.base import Model
from capmox_py.api.cluster import IPConfig, ProxmoxClusterSpec
from capmox_py.api.machine import HAS_SOURCE, ID_OR_SELECTOR, NODE_OR_SELECTOR, Disks, ProxmoxMachineSpec
from capmox_py.api.network_checks import IP, check_addresses, check_network, parse_address
from capmox_py.api.zones import zone_pools

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_HOST_NAME = re.compile(rf"{_LABEL}|({_LABEL}\.)+[a-z]{{2,63}}", re.IGNORECASE | re.ASCII)


def check_cluster(spec: ProxmoxClusterSpec, at: str = "spec") -> list[str]:
    if problems := check_limits(spec, at):
        return problems
    pools = {f"{at}.ipv4Config": spec.ipv4_config, f"{at}.ipv6Config": spec.ipv6_config}
    problems = [*_check_endpoint(spec, pools, at), *check_addresses(spec.dns_servers, f"{at}.dnsServers")]
    for index, zone in enumerate(spec.zone_config or ()):
        zone_at = f"{at}.zoneConfig[{index}]"
        pools |= {f"{zone_at}.ipv4Config": zone.ipv4_config, f"{zone_at}.ipv6Config": zone.ipv6_config}
        problems += check_addresses(zone.dns_servers, f"{zone_at}.dnsServers")
    configs = {path: pool for path, pool in pools.items() if pool}
    first_paths: dict[str, str] = {}  # by the name of the InClusterIPPool
    for path, pool in zip(configs, zone_pools("CLUSTER", spec), strict=True):
        problems += _check_pool(pool.config, path)
        if (first := first_paths.setdefault(pool.name, path)) != path:
            problems.append(
                f"{path}: would overwrite {first}, since both make the InClusterIPPool {pool.name}. A zone can have "
                "one pool of each IP family, and zones' names must differ in more than case, '_' and '-'"
            )
    return problems


def check_machine(spec: ProxmoxMachineSpec, at: str = "spec") -> list[str]:
    if problems := check_limits(spec, at):
        return problems
    # A machine's schema has the rules on its source too, but a template's does not.
    broken = [rule for rule in (HAS_SOURCE, NODE_OR_SELECTOR, ID_OR_SELECTOR) if not rule.holds(spec)]
    return [
        *(f"{at}: {rule.message}" for rule in broken[:1]),
        *_check_disks(spec.disks or Disks(), f"{at}.disks"),
        *check_network(spec.network, f"{at}.network"),
    ]


def check_limits(spec: Model, at: str = "spec") -> list[str]:
    """Finds what is too large to work with.

    An object that was stored so must stay updatable, and the webhook lets only a known problem pass. So a problem gives
    no actual size, and the IDs that the controller adds do not count.
    """
    fields = {name: value for name, value in spec.dump().items() if name not in ("providerID", "virtualMachineID")}
    if problems := list(_long_lists(fields, at)):
        return problems
    too_large = len(json.dumps(fields, separators=(",", ":"))) > 1024 * limits.SPEC_KIB
    return [f"{at}: is over the limit of {limits.SPEC_KIB} KiB"] if too_large else []


def _long_lists(value: object, at: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            if (most := limits.LIST_ENTRIES.get(name)) and isinstance(member, list) and len(member) > most:
                yield f"{at}.{name}: is over the limit of {most} entries"
            else:
                yield from _long_lists(member, f"{at}.{name}")
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from _long_lists(member, f"{at}[{index}]")


def describe(error: ValidationError) -> list[str]:
    """Returns a model's errors as problems."""
    return [f"{_path(detail['loc'])}: {detail['msg']}" for detail in error.errors()]


def _path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def _check_endpoint(spec: ProxmoxClusterSpec, pools: dict[str, IPConfig | None], at: str) -> Iterator[str]:
    if spec.external_managed_control_plane:
        return
    field = f"{at}.controlPlaneEndpoint.host"
    host = spec.control_plane_endpoint.host if spec.control_plane_endpoint else None
    source = spec.control_plane_endpoint_from
    if source and not (source.pool_ref or spec.ipv4_config or spec.ipv6_config):
        yield f"{at}.controlPlaneEndpointFrom.poolRef: is required, since the cluster has no ipv4Config or ipv6Config"
    if not host:
        if not source:
            yield f"{field}: is required unless externalManagedControlPlane is true, or controlPlaneEndpointFrom is set"
    elif address := parse_address(host):
        for path, pool in pools.items() if not source else ():  # a claim keeps its address from the machines
            for entry in pool.addresses if pool else ():
                ends = ends_of(entry)
                if ends and ends[0].version == address.version and int(ends[0]) <= int(address) <= int(ends[1]):
                    yield f"{field}: {host} lies in {entry} of {path}.addresses, so a machine could be given it"
    elif not _HOST_NAME.fullmatch(host):
        yield f"{field}: {host!r} is neither an IP address nor a DNS name"


def _check_pool(pool: IPConfig, at: str) -> Iterator[str]:
    families = set()
    for index, entry in enumerate(pool.addresses):
        if ends := ends_of(entry):
            families.add(ends[0].version)
        else:
            yield f"{at}.addresses[{index}]: {entry!r} is not an IP address, an ascending range or a CIDR"
    gateway = parse_address(pool.gateway or "")
    if pool.gateway and not gateway:
        yield f"{at}.gateway: {pool.gateway!r} is not an IP address"
    if len(families) > 1:
        yield f"{at}.addresses: mixes IPv4 and IPv6"
    elif gateway and families - {gateway.version}:
        yield f"{at}.gateway: {pool.gateway} is not of the addresses' family"
    if families == {4} and pool.prefix > 32:
        yield f"{at}.prefix: must be at most 32 for IPv4"


def ends_of(entry: str) -> tuple[IP, IP] | None:
    """Returns the first and last address of a pool's entry, or None if it is not valid."""
    try:
        if "-" not in entry:
            network = ip_network(entry, strict=False)
            return network[0], network[-1]
        first, last = map(ip_address, entry.split("-"))
    except ValueError:
        return None
    return (first, last) if first.version == last.version and int(first) <= int(last) else None


def _check_disks(disks: Disks, at: str) -> Iterator[str]:
    for index, volume in enumerate(disks.additional_volumes or ()):
        if disks.boot_volume and volume.disk == disks.boot_volume.disk:
            yield f"{at}.additionalVolumes[{index}].disk: {volume.disk} is the boot volume"
