"""Finds what holds a record's VMID now, and whether that is our VM. Every write to a VM follows such a look."""

from dataclasses import dataclass
from enum import Enum, auto

from capmox_py.api.leftover import LEFTOVER
from capmox_py.api.record import RECORD_ANNOTATION, Record, machine_in_notes
from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.controllers.connection import Session
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.writes import Act, Clone, Writes
from capmox_py.controllers.wait import Trouble
from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.kube.objects import Object, is_deleting
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.errors import Forbidden, HostUnreachable, NoSuchVm, Refused
from capmox_py.proxmox.vm import Vm

HAND_OVER = "To hand the VM over on purpose, change the machine's name in its notes; see docs/backup.md"


@dataclass(frozen=True)
class Seen:
    vm: Vm
    config: VmConfig

    def configure(self, writes: Writes, changes: Changes) -> None:
        """Writes the changes. The digest ties them to the very config that proved the VM ours."""
        with writes.sending():
            self.vm.configure(changes, self.config.digest)


class Unseen(Enum):
    FREE = auto()
    HIDDEN = auto()  # taken, by something that the login may not see
    CONTAINER = auto()


class Holder(Enum):
    """Who has the VMID."""

    NOBODY = auto()
    US = auto()
    STRANGER = auto()
    ANOTHER_MACHINE = auto()  # the VM has the recorded UUID, but the record is a copy
    DISPUTED = auto()  # another record has its UUID too, and neither seals nor notes tell which is the copy
    CLONE = auto()  # one that is unfinished, and may be ours
    NAMESAKE = auto()  # has our name and not our token: ours with its notes edited, or a stranger
    REMAINS = auto()  # of a VM that is being destroyed, which may be ours
    HIDDEN = auto()


def locate(session: Session, vmid: int, likely_host: str) -> Seen | Unseen:
    """Returns the guest with this VMID, wherever it is. It may have migrated, so no single host proves it gone."""
    try:
        return _read(session, vmid, likely_host)
    except (Refused, HostUnreachable) as error:
        if session.client.is_free(vmid):
            return Unseen.FREE
        row = session.inventory_cache.refresh().guests.get(vmid)
        if row is None:
            return _unlisted(session, vmid)
        if row.is_container:
            return Unseen.CONTAINER
        if row.host == likely_host and not isinstance(error, NoSuchVm):
            raise
        return _read(session, vmid, row.host)


def _read(session: Session, vmid: int, host: str) -> Seen | Unseen:
    vm = session.client.vm(host, vmid)
    try:
        return Seen(vm, vm.config())
    except Forbidden:
        return _unlisted(session, vmid)


def _unlisted(session: Session, vmid: int) -> Unseen:
    return Unseen.FREE if session.client.is_free(vmid) else Unseen.HIDDEN


def names_another(config: VmConfig, namespace: str, name: str) -> bool:
    """Returns whether the VM's notes give it to another machine. They outrank any record."""
    return machine_in_notes(config.description) not in (None, f"{namespace}/{name}")


def judge(found: Seen | Unseen, record: Record, writes: Writes) -> Holder:
    nothing_of_ours = Act.DESTROY in writes.succeeded if record.uuid else writes.clone in (Clone.NONE, Clone.FAILED)
    if not isinstance(found, Seen):
        hidden = Holder.STRANGER if nothing_of_ours else Holder.HIDDEN
        return {Unseen.FREE: Holder.NOBODY, Unseen.CONTAINER: Holder.STRANGER, Unseen.HIDDEN: hidden}[found]
    config = found.config
    if record.uuid:
        if config.uuid is None and config.lock == "destroyed":  # all that is left of the config while it goes
            return Holder.REMAINS
        if config.uuid != record.uuid:
            return Holder.STRANGER
        return Holder.ANOTHER_MACHINE if names_another(config, record.namespace, record.name) else Holder.US
    if names_another(config, record.namespace, record.name):
        return Holder.STRANGER
    if record.token in config.description:
        return Holder.CLONE if config.lock == "clone" else Holder.US
    if nothing_of_ours:
        return Holder.STRANGER
    if config.lock == "clone" or config.description.strip() == "qmclone temporary file":
        return Holder.CLONE
    return Holder.NAMESAKE if config.name in vm_names_of(record.name) else Holder.STRANGER


def look(vm: ManagedVm) -> tuple[Holder, Seen | None]:
    """Returns who has the recorded VMID now, with the VM if it can be read. Also updates `vm.host` from that."""
    record = vm.record
    found = locate(vm.session, record.vmid, vm.memory.host or (vm.row.host if vm.row else record.placement.host))
    holder = judge(found, record, vm.writes)
    seen = found if isinstance(found, Seen) else None
    if holder is Holder.US and seen and not record.seal and not machine_in_notes(seen.config.description):
        seals = [twin.seal for obj in twins(vm) if (twin := own_record(obj))]
        holder = Holder.ANOTHER_MACHINE if any(seals) else Holder.DISPUTED if seals else holder
    vm.memory.host = seen.vm.host if seen else None
    if not vm.is_leftover:
        vm.context.fleet.note_row(vm.key, False if record.uuid and holder is Holder.STRANGER else None)
    return holder, seen


def twins(vm: ManagedVm) -> list[Object]:
    """Returns the other machines and leftovers whose records have this record's UUID."""
    informers = vm.context.cache.proxmox_machines, vm.context.cache.leftovers
    found = (obj for each in informers for obj in each.by_index("providerID", f"proxmox://{vm.record.uuid}"))
    return [obj for obj in found if vm.is_other(obj) and own_record(obj)]


def leaves_vm_to_another(vm: ManagedVm, holder: Holder) -> bool:
    """Returns whether the VM stays for another machine. Of two that are both being deleted, neither leaves it."""
    if holder is Holder.DISPUTED:
        return any(obj["kind"] != LEFTOVER and not is_deleting(obj) for obj in twins(vm))
    return holder is Holder.ANOTHER_MACHINE


def ensure_sealed(vm: ManagedVm) -> None:
    """Seals a record that release 0.1.0 wrote, once its VM has shown that it is no copy."""
    holder, seen = look(vm)
    if holder is Holder.US:
        vm.store.save(vm.record.sealed())
    elif holder in (Holder.ANOTHER_MACHINE, Holder.DISPUTED):
        raise not_ours(holder, seen, vm.record)


def require_proof(vm: ManagedVm) -> Seen:
    """Returns our VM, as it is now."""
    holder, seen = look(vm)
    if holder is Holder.US and seen:
        return seen
    raise not_ours(holder, seen, vm.record)


def belongs_to(vmid: int, owner: str | None) -> str:
    return f"VM {vmid} belongs to {owner or 'another machine'}, so this object has no say over it. {HAND_OVER}"


def not_ours(holder: Holder, seen: Seen | None, record: Record) -> Trouble:
    """Returns the Trouble that says what an admin can do."""
    vmid, host = record.vmid, seen.vm.host if seen else record.placement.host
    match holder:
        case Holder.CLONE | Holder.REMAINS:
            half = "cloned" if holder is Holder.CLONE else "removed"
            return Trouble(
                "CloneInterrupted" if holder is Holder.CLONE else "DeletionInterrupted",
                f"VM {vmid} on {host} is half {half}, and no API token can clear that up. Unless a task is still at "
                f"work on it, run `qm unlock {vmid} && qm destroy {vmid} --destroy-unreferenced-disks 1` as root on "
                f"{host}; that removes every disk that bears this VMID",
            )
        case Holder.ANOTHER_MACHINE:
            return Trouble(
                "CopiedRecord", belongs_to(vmid, machine_in_notes(seen.config.description) if seen else None)
            )
        case Holder.DISPUTED:
            return Trouble(
                "OwnershipUnproven",
                f"another ProxmoxMachine also claims VM {vmid}, and the VM's notes name neither. Delete the copy, or, "
                f"if the VM is this machine's, add this line to its notes: {record.mark}",
            )
        case Holder.NAMESAKE:
            return Trouble(
                "OwnershipUnproven",
                f"VM {vmid} on {host} has this machine's name but not its token. If it is this machine's, add "
                f"{record.token} to its notes; if not, rename it",
            )
        case Holder.HIDDEN:
            return Trouble(
                "OwnershipUnproven",
                f"VMID {vmid} is taken by a guest that the login cannot read. Grant VM.Audit on /vms/{vmid}, or, if "
                f"it is not this machine's, remove the annotation {RECORD_ANNOTATION} and the finalizer",
            )
    fate = "no longer exists" if holder is Holder.NOBODY else "is gone, and its VMID belongs to another guest"
    return Trouble("VMNotFound", f"VM {vmid} {fate}. It is not made again: delete the Machine to get a new one", None)
