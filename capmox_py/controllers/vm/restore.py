"""Finds the VM of a record that has no UUID yet. After a restore, the VM may be further along than its record."""

from collections.abc import Callable, Iterator

from capmox_py.api.record import DEFAULT_POOLS, Iso, Record, iso_volume, machine_in_notes, token_in_iso, token_in_notes
from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.controllers.connection import Session
from capmox_py.controllers.vm import tasks
from capmox_py.controllers.vm.authors import is_restored
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Holder, Seen, locate, look, not_ours
from capmox_py.controllers.vm.writes import Clone
from capmox_py.controllers.wait import Trouble, at_once
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.objects import Key, dig
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.inventory_cache import FRESH_SECONDS

_ADDRESS_TAG = "ip_net0_"


def await_clone(vm: ManagedVm) -> Seen | None:
    """Returns the finished clone. None proves that there is none, nor will be."""
    if vm.writes.has_made_nothing:
        return None
    settled = tasks.settle(vm)
    holder, seen = look(vm)
    # A clone is unlocked a moment before it is moved to its host, so only there does it show that it is done.
    if holder is Holder.US and seen and (settled or seen.vm.host == vm.record.placement.landing_host):
        return seen
    if not settled:
        raise tasks.settling(vm)
    if vm.writes.clone is Clone.UNKNOWN and holder is not Holder.CLONE:  # the search would find our own half clone
        vm.session.inventory_cache.refresh(FRESH_SECONDS)
        require_no_other_vm(vm)
    if holder not in (Holder.NOBODY, Holder.STRANGER):
        raise not_ours(holder, seen, vm.record)
    vm.writes.clone = Clone.NONE
    return None


def ensure_uuid_recorded(vm: ManagedVm, seen: Seen, addresses: dict[str, list[str]] | None = None) -> None:
    if not seen.config.uuid:
        raise Trouble("OwnershipUnproven", f"VM {seen.vm.vmid} has lost its SMBIOS UUID; set one in its options")
    vm.store.save(where_it_is(vm.record, seen).model_copy(update={"uuid": seen.config.uuid, "addresses": addresses}))


def require_no_other_vm(vm: ManagedVm) -> None:
    """Looks for a VM that the record does not name. The record follows one that bears its token."""
    record, session = vm.store.record, vm.session
    machine = Key(record.namespace, record.name) if record else vm.key  # a leftover's own name can differ
    doubts_nameless = record is not None and is_restored(vm.store.obj)
    namesakes = _namesakes(vm, machine)

    def is_likely(row: Guest) -> bool:
        has_the_name = row.name in vm_names_of(machine.name) or (doubts_nameless and row.name is None)
        return has_the_name and all(row.vmid != each.vmid for each in namesakes)

    for seen in read_guests(session, is_likely):
        token, provider_id = token_in_notes(seen.config.description), f"proxmox://{seen.config.uuid}"
        is_a_namesakes = any(token == each.token for each in namesakes)
        if machine_in_notes(seen.config.description) != str(machine) or is_a_namesakes:
            continue
        if record and token and (token == record.token or provider_id == dig(vm.store.obj, "spec", "providerID")):
            vm.store.save(_moved(record, seen, token))
            raise at_once()
        raise Trouble(
            "NotAdopted",
            f"VM {seen.vm.vmid} was made for a machine of this name. To take it up again, set spec.virtualMachineID "
            f"to {seen.vm.vmid} and spec.providerID to {provider_id}; for a new VM, remove or rename that one",
        )
    for row in filter(is_likely, session.listing.guests.values()) if doubts_nameless else ():
        if not (row.name or row.is_container or _is_reachable(session, row)):
            message = f"this object was restored or moved, and VM {row.vmid} may be its own; {row.host} is down"
            raise Trouble("HostUnreachable", message)


def _namesakes(vm: ManagedVm, key: Key) -> list[Record]:
    """Returns the records of other VMs for a machine of this name: those of leftovers, and that of their successor."""
    if vm.store.informer is None:
        return []
    cache, token = vm.context.cache, vm.store.record and vm.store.record.token
    found = filter(None, [*cache.leftovers.by_index("machine", key), cache.proxmox_machines.get(key)])
    return [record for obj in found if vm.is_other(obj) and (record := own_record(obj)) and record.token != token]


def read_guests(session: Session, is_likely: Callable[[Guest], bool]) -> Iterator[Seen]:
    """Yields the likely VMs with their configs. On a host that is down no row has a name, and those are skipped."""
    for row in session.listing.guests.values():
        if is_likely(row) and not row.is_container and (row.name or _is_reachable(session, row)):
            found = locate(session, row.vmid, row.host)  # it may have migrated since it was listed
            if isinstance(found, Seen):
                yield found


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
    return (has_empty_drive and "onboot" in config.options) or any(ip in recorded for ip in tagged_addresses(config))


def was_configured(record: Record, seen: Seen) -> bool:
    return where_it_is(record, seen) is not record or has_lost_its_iso(record, seen.config)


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
    host = session.listing.hosts.get(row.host)
    return host is not None and host.is_up


def tagged_addresses(config: VmConfig) -> list[str]:
    return [tag.removeprefix(_ADDRESS_TAG) for tag in config.tags if tag.startswith(_ADDRESS_TAG)]
