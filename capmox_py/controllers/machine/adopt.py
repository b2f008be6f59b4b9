"""Takes over a machine that has no record but has been worked on: by CAPMOX, or by us before the record was removed."""

import secrets

from capmox_py.api import names
from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.api.record import Iso, Record, iso_volume, machine_in_notes, token_in_iso, token_in_notes
from capmox_py.controllers.machine import addresses
from capmox_py.controllers.machine.claims import owned_claims
from capmox_py.controllers.machine.progress import Clone
from capmox_py.controllers.machine.proof import HAND_OVER, Seen, Unseen, locate, names_another
from capmox_py.controllers.machine.restore import has_unclaimed_address, read_guests
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.wait import Trouble
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.objects import dig, finalizers_of, is_deleting, key_of
from capmox_py.placement.requests import own_record


class NothingOfOurs(Trouble):
    """No VM is this machine's, so nothing stands in the way of its deletion."""


def take_over(scope: MachineScope) -> None:
    """Returns with a record, or without one if the machine is new."""
    vmid, provider_id = dig(scope.obj, "spec", "virtualMachineID"), dig(scope.obj, "spec", "providerID")
    if vmid and provider_id:
        _adopt(scope, vmid, provider_id.lower())
    elif vmid:
        _leave_alone(scope, vmid)
    elif provider_id:
        raise NothingOfOurs("NotAdopted", "spec.providerID is set without spec.virtualMachineID; unset it", then=None)
    elif names.MACHINE_FINALIZER in finalizers_of(scope.obj):
        _check_capmox_left_no_clone(scope)


def _check_capmox_left_no_clone(scope: MachineScope) -> None:
    """CAPMOX may have sent a clone and then failed to write its VMID down. A young clone has no name yet."""
    name, session = scope.key.name, scope.session

    def is_likely(row: Guest) -> bool:
        return (row.name in (name, None) or row.lock == "clone") and not session.datacenter.vmids.holders(row.vmid)

    for seen in read_guests(session, is_likely):
        if seen.config.name == name and not machine_in_notes(seen.config.description):
            _leave_alone(scope, seen.vm.vmid)
        if seen.config.name is None and seen.config.lock == "clone":
            message = f"VM {seen.vm.vmid} is being cloned, perhaps for this machine; waiting for its name"
            raise Trouble("NotAdopted", message)


def _leave_alone(scope: MachineScope, vmid: int) -> None:
    if not 100 <= vmid <= 999_999_999 or scope.session.client.is_free(vmid):
        message = f"spec.virtualMachineID names VM {vmid}, which does not exist; delete the Machine to get a new one"
        raise NothingOfOurs("NotAdopted", message, then=None)
    raise Trouble(
        "NotAdopted",
        f"VM {vmid} may be this machine's, but without a providerID nothing proves that, so it is left alone. If it "
        "is, remove it in Proxmox and delete the Machine; if not, remove this object's finalizer",
    )


def _adopt(scope: MachineScope, vmid: int, provider_id: str) -> None:
    session = scope.session
    row = session.listing.guests.get(vmid)
    seen = locate(session, vmid, row.host if row else next(iter(session.listing.hosts)))
    if seen is Unseen.HIDDEN:
        raise Trouble(
            "NotAdopted", f"VM {vmid} cannot be read; grant {session.client.credentials.login} VM.Audit on it"
        )
    if not isinstance(seen, Seen) or f"proxmox://{seen.config.uuid}" != provider_id:
        fate = "does not exist" if seen is Unseen.FREE else "does not have this machine's providerID as its UUID"
        raise NothingOfOurs("VMNotFound", f"VM {vmid} {fate}; delete the Machine to get a new one")
    owner = machine_in_notes(seen.config.description)
    if names_another(seen.config, *scope.key):
        raise NothingOfOurs(
            "NotAdopted", f"VM {vmid} belongs to {owner}, so this object has no say over it. {HAND_OVER}"
        )
    if owner is None:
        _check_sole_claimant(scope, provider_id)
    if seen.config.name != scope.key.name:
        message = f"VM {vmid} has this machine's UUID but is named {seen.config.name}; if it is this machine's, name it"
        raise Trouble("NotAdopted", f"{message} {scope.key.name}")
    record = _record_for(scope, seen)
    scope.progress.writes.lose_track()  # whoever had it before may have left a write open
    scope.progress.host, scope.progress.clone = seen.vm.host, Clone.UNKNOWN
    scope.save(record)
    scope.context.events.normal(scope.obj, "Adopted", f"VM {vmid} on {seen.vm.host}")


def _check_sole_claimant(scope: MachineScope, provider_id: str) -> None:
    machines = scope.context.cache.proxmox_machines.by_index("providerID", provider_id)
    for other in (other for other in machines if key_of(other) != scope.key):
        # Of two that are both being deleted, neither may leave the VM to the other.
        kind = NothingOfOurs if own_record(other) or not is_deleting(other) else Trouble
        raise kind("NotAdopted", f"the ProxmoxMachine {key_of(other)} has the same providerID; delete the copy")


def _record_for(scope: MachineScope, seen: Seen) -> Record:
    vmid, config = seen.vm.vmid, seen.config
    capmox_name = f":iso/user-data-{vmid}.iso"
    volumes = (drive.volume for drive in config.drives.values())
    attached = next((volume for volume in volumes if volume.endswith(capmox_name) or token_in_iso(volume)), None)
    finished = _is_finished(scope, seen)
    token = (token_in_iso(attached) if attached else token_in_notes(config.description)) or secrets.token_hex(12)
    found: dict[str, list[str]] | None = None
    if is_deleting(scope.obj):
        found = {}
    elif attached or finished:  # the guest has been told its addresses, so it needs no new claims
        claims = owned_claims(scope)
        addresses.await_addresses(scope, claims)
        if has_unclaimed_address(scope, config, claims):
            finished = False  # provisioning makes the claims, and compares them with what the guest has
        else:
            found = addresses.by_nic(scope, claims)
    volume = attached or (None if finished else _unattached_iso(scope, seen, capmox_name, token))
    return Record(
        datacenter=scope.session.datacenter.fingerprint,
        namespace=scope.key.namespace,
        name=scope.key.name,
        token=token,
        vmid=vmid,
        placement=_placement(scope, seen, finished=finished),
        iso=Iso(host=seen.vm.host, volume=volume) if volume else None,
        uuid=config.uuid,
        addresses=found,
        provisioned=finished,
    ).sealed()


def _is_finished(scope: MachineScope, seen: Seen) -> bool:
    """CAPMOX's own word is not enough: it can report a VM as provisioned that it never started."""
    if dig(scope.machine, "status", "nodeRef"):
        return True
    options = seen.config.options
    if options.get("ide0", "").startswith("none") and options.get("boot", "").endswith(";ide0"):
        return True  # CAPMOX ejects the ISO only after the node has joined
    reported = dig(scope.obj, "status", "initialization", "provisioned")
    return bool(reported) and not seen.vm.power().is_off


def _unattached_iso(scope: MachineScope, seen: Seen, capmox_name: str, token: str) -> str | None:
    """One that CAPMOX uploaded is overwritten and removed in time, and so is not left behind with its secrets."""
    session, host = scope.session, seen.vm.host
    here = [s for s in session.listing.storages.values() if s.host == host and s.active and "iso" in s.content]
    for storage in here:
        if storage.name + capmox_name in session.client.isos(host, storage.name):
            return storage.name + capmox_name
    if is_deleting(scope.obj):
        return None
    if name := scope.spec.iso_storage or next((storage.name for storage in here), None):
        return iso_volume(name, seen.vm.vmid, token)
    raise Trouble("InvalidConfiguration", f"{host} has no storage for ISOs that we can see; name one in isoStorage")


def _placement(scope: MachineScope, seen: Seen, *, finished: bool) -> Placement:
    config, spec = seen.config, {} if finished else scope.obj["spec"]
    memory_mib = spec.get("memoryMiB") or config.memory_mib
    sockets, cores = spec.get("numSockets") or config.sockets, spec.get("numCores") or config.cores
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
        pci_mappings=list(config.pci_mappings.values()),
    )


def _binding(config: VmConfig) -> Binding | None:
    entries = config.numbered("numa").values() if config.is_on("numa") else []
    nodes = {
        node for entry in entries for node in properties.parse_ranges(properties.parse(entry).get("hostnodes", ""))
    }
    return Binding(nodes=sorted(nodes)) if nodes else None
