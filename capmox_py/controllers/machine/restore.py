"""Catches up with a VM that is further along than its record, as after a restore from backup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from capmox_py.api.record import DEFAULT_POOLS, Iso, Record, iso_volume, machine_in_notes, token_in_iso, token_in_notes
from capmox_py.controllers.connection import Session
from capmox_py.controllers.machine.authors import is_restored
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.proof import Seen
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import AgentSilent, NoSuchVm
from capmox_py.scheduler.templates import skips_agent

_ADDRESS_TAG = "ip_net0_"


def check_has_no_vm(scope: MachineScope) -> None:
    """Looks for a VM that the record does not name. The record follows one that bears its token."""
    name, record, session = scope.key.name, scope.recorded, scope.session
    doubts_nameless = record is not None and is_restored(scope.obj)
    for seen in read_guests(session, lambda row: row.name == name or (doubts_nameless and row.name is None)):
        if machine_in_notes(seen.config.description) != str(scope.key):
            continue
        token, provider_id = token_in_notes(seen.config.description), f"proxmox://{seen.config.uuid}"
        if record and token and (token == record.token or provider_id == dig(scope.obj, "spec", "providerID")):
            scope.save(_moved(record, seen, token))
            raise at_once()
        raise Trouble(
            "NotAdopted",
            f"VM {seen.vm.vmid} was made for a machine of this name. To take it up again, set spec.virtualMachineID "
            f"to {seen.vm.vmid} and spec.providerID to {provider_id}; for a new VM, remove or rename that one",
        )
    for row in session.listing.guests.values() if doubts_nameless else ():
        if not (row.name or row.is_container or _is_reachable(session, row)):
            message = f"this object was restored or moved, and VM {row.vmid} may be its own; {row.host} is down"
            raise Trouble("HostUnreachable", message)


def read_guests(session: Session, is_likely: Callable[[Guest], bool]) -> Iterator[Seen]:
    for row in session.listing.guests.values():
        if is_likely(row) and not row.is_container and (row.name or _is_reachable(session, row)):
            with suppress(NoSuchVm):
                vm = session.client.vm(row.host, row.vmid)
                yield Seen(vm, vm.config())


def where_it_is(record: Record, seen: Seen) -> Record:
    """Returns the record with the host and ISO that a configured VM really has."""
    volumes = (drive.volume for drive in seen.config.drives.values())
    attached = next((volume for volume in volumes if token_in_iso(volume) == record.token), None)
    return _on_host(record, seen.vm.host, attached) if attached else record


def has_lost_its_iso(record: Record, config: VmConfig) -> bool:
    """Returns whether a VM without its ISO once had it.

    The write that attaches the ISO also sets `onboot` and the address tag, and ejecting it leaves an empty drive.
    """
    has_empty_drive = any(drive.is_cdrom and drive.volume == "none" for drive in config.drives.values())
    recorded = (record.addresses or {}).get(DEFAULT_POOLS, [])
    return (has_empty_drive and "onboot" in config.options) or any(ip in recorded for ip in _tagged_addresses(config))


def was_configured(record: Record, seen: Seen) -> bool:
    return where_it_is(record, seen) is not record or has_lost_its_iso(record, seen.config)


def has_unclaimed_address(scope: MachineScope, config: VmConfig, claims: Sequence[Claim]) -> bool:
    """Returns whether the controller once gave this VM an address that none of the machine's claims holds now."""
    if token_in_notes(config.description) is None or dig(scope.machine, "status", "nodeRef"):
        return False
    if not claims:
        return not all(nic.dhcp4 or nic.dhcp6 for nic in scope.spec.network.network_devices)
    tagged = _tagged_addresses(config)
    return bool(tagged) and not any(dig(claim.address, "address") in tagged for claim in claims)


def check_guest_has(scope: MachineScope, seen: Seen, claimed: Mapping[str, list[str]]) -> None:
    """A guest that has booted keeps the addresses that it was given, whatever its claims say now."""
    if not was_configured(scope.record, seen) or not any(claimed.values()) or seen.vm.power().is_off:
        return
    if skips_agent(scope.spec):
        held = _tagged_addresses(seen.config)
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


def _moved(record: Record, seen: Seen, token: str) -> Record:
    assert record.iso
    source = record.placement.source
    is_on_its_way = source and source.route == "migrate" and source.host == seen.vm.host
    host = record.placement.host if is_on_its_way else seen.vm.host
    record = record.model_copy(update={"vmid": seen.vm.vmid, "token": token}).sealed()
    return _on_host(record, host, iso_volume(record.placement.iso_storage or "", record.vmid, token))


def _on_host(record: Record, host: str, volume: str) -> Record:
    placement = record.placement.model_copy(update={"host": host})
    return record.model_copy(update={"placement": placement, "iso": Iso(host=host, volume=volume)})


def _is_reachable(session: Session, row: Guest) -> bool:
    """On a host that is down, no row has a name."""
    host = session.listing.hosts.get(row.host)
    return host is not None and host.is_up


def _tagged_addresses(config: VmConfig) -> list[str]:
    return [tag.removeprefix(_ADDRESS_TAG) for tag in config.tags if tag.startswith(_ADDRESS_TAG)]
