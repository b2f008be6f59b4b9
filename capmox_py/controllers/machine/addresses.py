"""Which pools each NIC takes an address from, and what the guest is told of them."""

from collections.abc import Mapping, Sequence

from capmox_py.api import names
from capmox_py.api.network import NetworkDevice
from capmox_py.api.record import DEFAULT_POOLS, Record, token_in_notes
from capmox_py.api.zones import asks_zone, takes_from_zone, zone_pools
from capmox_py.bootstrap.network import Address
from capmox_py.controllers.claims import Claim, Claims, Pool, await_addresses, read_pool
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.vm import restore
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.datacenter.config import VmConfig
from capmox_py.kube import capi
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import annotations_of, dig, key_of
from capmox_py.proxmox.errors import AgentSilent
from capmox_py.scheduler.templates import skips_agent


def ensure_claims(scope: MachineScope, vm: ManagedVm) -> list[Claim]:
    """Makes the claims that are missing, and waits for none. Once the addresses are recorded, it only reads."""
    # The endpoint may then lie in the machines' pool, which hands it out if the cluster's claim is missing.
    barred = scope.endpoints if scope.proxmox_cluster.spec.control_plane_endpoint_from else ()
    claims = Claims(vm.context.cache, vm.store.obj, barred)
    if vm.record.addresses is not None:
        return claims.owned()
    nics = scope.spec.network.network_devices
    wanted = [claim for nic in nics for claim in _ensure_for(scope, vm.record, nic, claims)]
    if all(claim.address for claim in wanted):
        for spare in claims.spare():  # from before the machine was edited, or placed in another zone
            vm.context.kube.delete(capi.IP_ADDRESS_CLAIM, key_of(spare.obj), uid=spare.obj["metadata"]["uid"])
    return wanted


def by_nic(scope: MachineScope, record: Record | None, claims: Sequence[Claim]) -> dict[str, list[str]] | None:
    """Returns the addresses as the record keeps them, or None until every claim is filled."""
    if not all(claim.address for claim in claims):
        return None
    found: dict[str, list[str]] = {nic.name: [] for nic in scope.spec.network.network_devices}
    zone = _zone_pools(scope, record).values()
    for claim in sorted(claims, key=lambda claim: claim.family or 0):
        is_default = claim.pool in zone or annotations_of(claim.obj).get(names.DEFAULT_GATEWAY_ANNOTATION) == "true"
        for name in (claim.nic, DEFAULT_POOLS) if is_default else (claim.nic,):
            found.setdefault(name, []).append(dig(claim.address, "address"))
    return found


def await_guest_addresses(vm: ManagedVm, claims: Sequence[Claim]) -> dict[str, list[Address]]:
    """Returns the recorded addresses, each with what its pool says about routing."""
    await_addresses(vm.context, claims)
    held = {(claim.nic, claim.address["address"]): claim for claim in claims if claim.address}
    recorded = {nic: ips for nic, ips in (vm.record.addresses or {}).items() if nic != DEFAULT_POOLS}
    if lost := [ip for nic, ips in recorded.items() for ip in ips if (nic, ip) not in held]:
        raise Trouble("AddressLost", f"the claim for {lost[0]} is gone; delete the Machine to get a new one")
    return {nic: [_require_address(vm.context, held[nic, ip]) for ip in ips] for nic, ips in recorded.items()}


def has_unclaimed_address(scope: MachineScope, config: VmConfig, claims: Sequence[Claim]) -> bool:
    """Returns whether the controller once gave this VM an address that none of the machine's claims holds now."""
    if token_in_notes(config.description) is None or dig(scope.machine, "status", "nodeRef"):
        return False
    if not claims:
        return not all(nic.dhcp4 or nic.dhcp6 for nic in scope.spec.network.network_devices)
    tagged = restore.tagged_addresses(config)
    return bool(tagged) and not any(dig(claim.address, "address") in tagged for claim in claims)


def require_guest_has(scope: MachineScope, record: Record, seen: Seen, claimed: Mapping[str, list[str]]) -> None:
    """Compares the claims with a guest that has booted, which keeps the addresses that it was given."""
    if not restore.was_configured(record, seen) or not any(claimed.values()):
        return
    if skips_agent(scope.spec) or seen.vm.power().is_off:  # cloud-init sets up the network only at the first boot
        held = restore.tagged_addresses(seen.config)
        wanted = [ip for ip in claimed.get(DEFAULT_POOLS, []) if held and ":" not in ip][:1]
    else:
        try:
            held = [cidr.partition("/")[0] for cidrs in seen.vm.agent_addresses().values() for cidr in cidrs]
        except AgentSilent as error:
            raise Wait("WaitingForGuestAgent", "waiting for the guest to tell its addresses", Backoff()) from error
        wanted = [ip for ips in claimed.values() for ip in ips]
    if lost := next((ip for ip in wanted if ip not in held), None):
        raise Trouble(
            "AddressLost",
            f"VM {seen.vm.vmid} has booted with another address than {lost}, which its claim gives now. Restore the "
            "IPAddress that it had, or delete the Machine to get a new one",
        )


def _ensure_for(scope: MachineScope, record: Record, nic: NetworkDevice, claims: Claims) -> list[Claim]:
    name, zone, nics = scope.zone(record), _zone_pools(scope, record), scope.spec.network.network_devices
    asked = [claims.ensure(nic.name, pool, name) for family, pool in zone.items() if asks_zone(nic, family)]
    named = (Pool(ref.api_group or "", ref.kind, ref.name) for ref in nic.ip_pool_ref or [])
    own = [claims.ensure(nic.name, pool, None) for pool in named]
    # Another provider's pool shows its family only by the address that it gives, so the rest waits for that.
    if not all(claim.address for claim in own):
        return asked + own
    families = {claim.family for claim in own}
    rest = [pool for f, pool in zone.items() if not asks_zone(nic, f) and takes_from_zone(nic, nics, f, families)]
    return asked + [claims.ensure(nic.name, pool, name) for pool in rest] + own


def _zone_pools(scope: MachineScope, record: Record | None) -> dict[int, Pool]:
    cluster = scope.proxmox_cluster
    pools = (pool for pool in zone_pools(cluster.metadata.name, cluster.spec) if pool.zone == scope.zone(record))
    return {pool.family: Pool(capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind, pool.name) for pool in pools}


def _require_address(context: Context, claim: Claim) -> Address:
    assert claim.address
    annotations = annotations_of(read_pool(context, claim) or {})
    metric = annotations.get(names.GATEWAY_METRIC_ANNOTATION, annotations.get(names.OLD_GATEWAY_METRIC_ANNOTATION, ""))
    if metric.strip() and not metric.strip().isdecimal():
        raise Trouble("InvalidConfiguration", f"the gateway metric of {claim.pool} must be a number, not {metric!r}")
    gateway = claim.address.get("gateway") or None
    return Address(claim.address["address"], claim.address["prefix"], gateway, int(metric) if metric.strip() else None)
