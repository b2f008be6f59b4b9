"""Takes over a machine that has no record but has been worked on: by CAPMOX, or here before the record was removed."""

import secrets
from collections import Counter
from collections.abc import Callable

from capmox_py.api import names
from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.api.record import Iso, Record, iso_volume, machine_in_notes, token_in_iso, token_in_notes
from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.controllers.claims import Claims, await_addresses
from capmox_py.controllers.machine import addresses
from capmox_py.controllers.machine.scope import MachineScope, require_scope
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen, Unseen, belongs_to, locate, names_another
from capmox_py.controllers.vm.restore import read_guests
from capmox_py.controllers.wait import Trouble
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.objects import Object, dig, finalizers_of, is_deleting, key_of
from capmox_py.placement.requests import own_record
from capmox_py.scheduler.guest_numa import numa_entries


class NothingOfOurs(Trouble):
    """No VM is this machine's, so nothing stands in the way of its deletion."""


def ensure_adopted(obj: Object, require_vm: Callable[[], ManagedVm]) -> None:
    """Returns with a record, or without one if the machine is new."""
    vmid, provider_id = dig(obj, "spec", "virtualMachineID"), dig(obj, "spec", "providerID")
    if vmid and provider_id:
        _ensure_recorded(require_vm(), vmid, provider_id.lower())
    elif vmid:
        raise _left_alone(require_vm(), vmid)
    elif provider_id:
        raise NothingOfOurs("NotAdopted", "spec.providerID is set without spec.virtualMachineID; unset it", then=None)
    elif names.MACHINE_FINALIZER in finalizers_of(obj):
        _require_no_clone_of_capmox(require_vm())


def _require_no_clone_of_capmox(vm: ManagedVm) -> None:
    """Raises if CAPMOX may have sent a clone and then failed to write its VMID down. A young clone has no name yet."""
    name, session = vm.key.name, vm.session

    def is_likely(row: Guest) -> bool:
        return (row.name in (name, None) or row.lock == "clone") and not session.datacenter.vmids.holders(row.vmid)

    for seen in read_guests(session, is_likely):
        if seen.config.name == name and not machine_in_notes(seen.config.description):
            raise _left_alone(vm, seen.vm.vmid)
        if seen.config.name is None and seen.config.lock == "clone":
            message = f"VM {seen.vm.vmid} is being cloned, perhaps for this machine; waiting for its name"
            raise Trouble("NotAdopted", message)


def _left_alone(vm: ManagedVm, vmid: int) -> Trouble:
    if not 100 <= vmid <= 999_999_999 or vm.session.client.is_free(vmid):
        message = f"spec.virtualMachineID names VM {vmid}, which does not exist; delete the Machine to get a new one"
        return NothingOfOurs("NotAdopted", message, then=None)
    return Trouble(
        "NotAdopted",
        f"VM {vmid} may be this machine's, but without a providerID nothing proves that, so it is left alone. If it "
        "is, remove it in Proxmox and delete the Machine; if not, remove this object's finalizer",
    )


def _ensure_recorded(vm: ManagedVm, vmid: int, provider_id: str) -> None:
    if leftovers := vm.context.cache.leftovers.keys_by_index("providerID", provider_id):
        advice = "for a VM of its own, remove spec.providerID and spec.virtualMachineID"
        raise NothingOfOurs("NotAdopted", f"VM {vmid} belongs to the ProxmoxLeftover {leftovers[0].name}; {advice}")
    session = vm.session
    row = session.listing.guests.get(vmid)
    seen = locate(session, vmid, row.host if row else next(iter(session.listing.hosts)))
    if seen is Unseen.HIDDEN:
        login = session.client.credentials.login
        raise Trouble("NotAdopted", f"VM {vmid} cannot be read; grant {login} VM.Audit on it")
    if not isinstance(seen, Seen) or f"proxmox://{seen.config.uuid}" != provider_id:
        fate = "does not exist" if seen is Unseen.FREE else "does not have this machine's providerID as its UUID"
        raise NothingOfOurs("VMNotFound", f"VM {vmid} {fate}; delete the Machine to get a new one")
    owner = machine_in_notes(seen.config.description)
    if names_another(seen.config, *vm.key):
        raise NothingOfOurs("NotAdopted", belongs_to(vmid, owner))
    if owner is None:
        _require_sole_claimant(vm, provider_id)
    if seen.config.name not in vm_names_of(vm.key.name):
        message = f"VM {vmid} has this machine's UUID but is named {seen.config.name}; if it is this machine's, name it"
        raise Trouble("NotAdopted", f"{message} {vm.key.name}")
    scope = None if is_deleting(vm.store.obj) else require_scope(vm.context.cache, vm.store.obj)
    record = _require_record(scope, vm, seen)
    vm.writes.inherit()  # whoever had it before may have left a write open
    vm.memory.host = seen.vm.host
    vm.store.save(record, {names.ZONE_LABEL: scope.zone(record)} if scope and record.provisioned else None)
    vm.announce("Adopted", f"VM {vmid} on {seen.vm.host}")


def _require_sole_claimant(vm: ManagedVm, provider_id: str) -> None:
    machines = vm.context.cache.proxmox_machines.by_index("providerID", provider_id)
    for other in (other for other in machines if key_of(other) != vm.key):
        # Of two that are both being deleted, neither may leave the VM to the other.
        kind = NothingOfOurs if own_record(other) or not is_deleting(other) else Trouble
        raise kind("NotAdopted", f"the ProxmoxMachine {key_of(other)} has the same providerID; delete the copy")


def _require_record(scope: MachineScope | None, vm: ManagedVm, seen: Seen) -> Record:
    """Returns the record that the VM would have. A machine that is being deleted has no scope."""
    vmid, config = seen.vm.vmid, seen.config
    capmox_name = f":iso/user-data-{vmid}.iso"
    volumes = (drive.volume for drive in config.drives.values())
    attached = next((volume for volume in volumes if volume.endswith(capmox_name) or token_in_iso(volume)), None)
    finished = _is_finished(vm, seen)
    token = (token_in_iso(attached) if attached else token_in_notes(config.description)) or secrets.token_hex(12)
    found: dict[str, list[str]] | None = None
    if scope is None:
        found = {}
    elif attached or finished:  # the guest has been told its addresses, so it needs no new claims
        claims = Claims(vm.context.cache, vm.store.obj).owned()
        await_addresses(vm.context, claims)
        if addresses.has_unclaimed_address(scope, config, claims):
            finished = False  # provisioning makes the claims, and compares them with what the guest has
        else:
            found = addresses.by_nic(scope, None, claims)
    volume = attached or _uploaded_iso(vm, seen, capmox_name, finished=finished)
    if scope and not (volume or finished):
        volume = iso_volume(_require_iso_storage(scope, vm, seen), vmid, token)
    return Record(
        datacenter=vm.session.datacenter.fingerprint,
        namespace=vm.key.namespace,
        name=vm.key.name,
        token=token,
        vmid=vmid,
        placement=_placement(vm, seen, finished=finished),
        iso=Iso(host=seen.vm.host, volume=volume) if volume else None,
        uuid=config.uuid,
        addresses=found,
        provisioned=finished,
    ).sealed()


def _is_finished(vm: ManagedVm, seen: Seen) -> bool:
    """Returns whether the VM has bootstrapped. CAPMOX can report one as provisioned that it never started."""
    if dig(vm.context.cache.machine_of(vm.store.obj), "status", "nodeRef"):
        return True
    options = seen.config.options
    if options.get("ide0", "").startswith("none") and options.get("boot", "").endswith(";ide0"):
        return True  # CAPMOX ejects the ISO only after the node has joined
    reported = dig(vm.store.obj, "status", "initialization", "provisioned")
    return bool(reported) and not seen.vm.power().is_off


def _uploaded_iso(vm: ManagedVm, seen: Seen, capmox_name: str, *, finished: bool) -> str | None:
    """Returns the VM's ISO if it is in no drive, so that it is not left behind with its secrets.

    CAPMOX names an ISO by VMID alone. Beside a VM that it did not make, or has finished, that file may be another's.
    """
    token = token_in_notes(seen.config.description)
    for storage in _iso_storages(vm, seen) if token or not finished else ():
        volume = iso_volume(storage, seen.vm.vmid, token) if token else storage + capmox_name
        if volume in vm.session.client.isos(seen.vm.host, storage):
            return volume
    return None


def _require_iso_storage(scope: MachineScope, vm: ManagedVm, seen: Seen) -> str:
    if name := scope.spec.iso_storage or next(iter(_iso_storages(vm, seen)), None):
        return name
    message = f"{seen.vm.host} has no storage for ISOs that the login can see; name one in isoStorage"
    raise Trouble("InvalidConfiguration", message)


def _iso_storages(vm: ManagedVm, seen: Seen) -> list[str]:
    storages = vm.session.listing.storages.values()
    return [each.name for each in storages if each.host == seen.vm.host and each.active and "iso" in each.content]


def _placement(vm: ManagedVm, seen: Seen, *, finished: bool) -> Placement:
    config, spec = seen.config, {} if finished else vm.store.obj["spec"]
    memory_mib = spec.get("memoryMiB") or config.memory_mib
    sockets, cores = spec.get("numSockets") or config.sockets, spec.get("numCores") or config.cores
    disk_bytes: Counter[str] = Counter()
    for drive in config.drives.values():
        if drive.storage and not (drive.is_cdrom or drive.is_cloud_init):
            disk_bytes[drive.storage] += drive.size_bytes
    return Placement(
        host=seen.vm.host,
        size=Size(
            memory_mib=memory_mib,
            sockets=sockets,
            cores=cores,
            memory_request_mib=memory_mib,
            cpu_request_milli=1000 * sockets * cores,
        ),
        numa=_binding(config) if finished else None,
        disk_bytes=dict(disk_bytes),
        pci_mappings=list(config.pci_mappings.values()),
    )


def _binding(config: VmConfig) -> Binding | None:
    nodes = {node for entry in numa_entries(config) for node in properties.parse_ranges(entry.host_nodes)}
    return Binding(nodes=sorted(nodes)) if nodes else None
