"""Which pools each NIC takes an address from, and what the guest is told of them."""

from collections.abc import Sequence
from functools import partial

from capmox_py.api import names
from capmox_py.api.network import NetworkDevice
from capmox_py.api.record import DEFAULT_POOLS
from capmox_py.api.zones import asks_zone, takes_from_zone, zone_pools
from capmox_py.bootstrap.network import Address
from capmox_py.controllers.machine.claims import Claim, Pool, Stock, is_being_filled, owned_claims, read_pool
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import annotations_of, dig

WAITING_FOR_ADDRESS = "WaitingForStaticIPAllocation"
_READABLE_POOLS = (capi.IN_CLUSTER_IP_POOL.kind, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind)


def claim_addresses(scope: MachineScope) -> list[Claim]:
    """Makes the claims that are missing, and waits for none. Once the addresses are recorded, it only reads."""
    if scope.record.addresses is not None:
        return owned_claims(scope)
    stock = Stock(scope)
    claims = [claim for nic in scope.spec.network.network_devices for claim in _claim_for(scope, nic, stock)]
    if all(claim.address for claim in claims):
        stock.delete_spare()  # from before the machine was edited, or placed in another zone
    return claims


def await_addresses(scope: MachineScope, claims: Sequence[Claim]) -> None:
    claim = next((claim for claim in claims if claim.address is None), None)
    if claim is None:
        return
    pool = read_pool(scope, claim.pool)
    verdict = dig(find_condition(claim.obj, "Ready"), "reason")
    is_empty = verdict == "PoolExhausted" or dig(pool, "status", "ipAddresses", "free") == 0
    if is_empty and not is_being_filled(scope, claim):
        raise Trouble("AddressPoolExhausted", f"{claim.pool} has no free address for {claim.nic}; add some to it")
    if pool is None and claim.pool.group == capi.IPAM_GROUP and claim.pool.kind in _READABLE_POOLS:
        raise Trouble("AddressPoolNotFound", f"{claim.pool}, which {claim.nic} takes an address from, does not exist")
    message = (
        f"waiting for an address for {claim.nic} from {claim.pool}; is its IPAM provider running, and is one free?"
    )
    raise Wait(WAITING_FOR_ADDRESS, message, Backoff())


def by_nic(scope: MachineScope, claims: Sequence[Claim]) -> dict[str, list[str]] | None:
    """For the record: the first NIC's first. None until every claim is filled."""
    if not all(claim.address for claim in claims):
        return None
    found: dict[str, list[str]] = {nic.name: [] for nic in scope.spec.network.network_devices}
    zone = _zone_pools(scope).values()
    for claim in sorted(claims, key=lambda claim: claim.family or 0):
        for name in (claim.nic, DEFAULT_POOLS) if claim.is_from_zone or claim.pool in zone else (claim.nic,):
            found.setdefault(name, []).append(dig(claim.address, "address"))
    return found


def for_guest(scope: MachineScope, claims: Sequence[Claim]) -> dict[str, list[Address]]:
    """The recorded addresses, each with what its pool says about routing."""
    await_addresses(scope, claims)
    held = {(claim.nic, claim.address["address"]): claim for claim in claims if claim.address}
    recorded = {nic: ips for nic, ips in (scope.record.addresses or {}).items() if nic != DEFAULT_POOLS}
    if lost := [ip for nic, ips in recorded.items() for ip in ips if (nic, ip) not in held]:
        raise Trouble("AddressLost", f"the claim for {lost[0]} is gone; delete the Machine to get a new one")
    return {nic: [_address(scope, held[nic, ip]) for ip in ips] for nic, ips in recorded.items()}


def _claim_for(scope: MachineScope, nic: NetworkDevice, stock: Stock) -> list[Claim]:
    claim = partial(stock.take, nic.name)
    zone, nics = _zone_pools(scope), scope.spec.network.network_devices
    asked = [claim(pool, is_from_zone=True) for family, pool in zone.items() if asks_zone(nic, family)]
    own = [claim(Pool(ref.api_group or "", ref.kind, ref.name), is_from_zone=False) for ref in nic.ip_pool_ref or []]
    # Another provider's pool shows its family only by the address that it gives, so the rest waits for that.
    if not all(claim.address for claim in own):
        return asked + own
    families = {claim.family for claim in own}
    rest = [pool for f, pool in zone.items() if not asks_zone(nic, f) and takes_from_zone(nic, nics, f, families)]
    return asked + [claim(pool, is_from_zone=True) for pool in rest] + own


def _zone_pools(scope: MachineScope) -> dict[int, Pool]:
    cluster = scope.proxmox_cluster
    pools = (pool for pool in zone_pools(cluster.metadata.name, cluster.spec) if pool.zone == scope.zone)
    return {pool.family: Pool(capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind, pool.name) for pool in pools}


def _address(scope: MachineScope, claim: Claim) -> Address:
    assert claim.address
    annotations = annotations_of(read_pool(scope, claim.pool) or {})
    metric = annotations.get(names.GATEWAY_METRIC_ANNOTATION, annotations.get(names.OLD_GATEWAY_METRIC_ANNOTATION, ""))
    if metric.strip() and not metric.strip().isdecimal():
        raise Trouble("InvalidConfiguration", f"the gateway metric of {claim.pool} must be a number, not {metric!r}")
    gateway = claim.address.get("gateway") or None
    return Address(claim.address["address"], claim.address["prefix"], gateway, int(metric) if metric.strip() else None)
