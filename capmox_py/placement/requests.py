"""A ProxmoxMachine as the scheduler sees it."""

from capmox_py.api import names
from capmox_py.api.record import Record, UnreadableRecord, read_record
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Object, annotations_of, dig, is_deleting, key_of, labels_of
from capmox_py.scheduler.ledger import PlacedMachine
from capmox_py.scheduler.request import Member


def own_record(proxmox_machine: Object) -> Record | None:
    """None also for a record that cannot be read, or that came along when another machine was copied."""
    try:
        record = read_record(annotations_of(proxmox_machine))
    except UnreadableRecord:
        return None
    return record if record and record.is_for(*key_of(proxmox_machine)) else None


def member_of(proxmox_machine: Object, machine: Object | None) -> Member:
    labels = labels_of(proxmox_machine) | (labels_of(machine) if machine else {})
    namespace, name = key_of(proxmox_machine)
    return Member(
        namespace=namespace,
        name=name,
        cluster=labels.get(names.CLUSTER_NAME_LABEL, ""),
        labels=labels,
        created=dig(proxmox_machine, "metadata", "creationTimestamp", default=""),
        revision=labels.get(names.SET_NAME_LABEL)
        or annotations_of(proxmox_machine).get(names.CLONED_FROM_ANNOTATION, ""),
        outdated=dig(find_condition(machine or {}, "UpToDate"), "status") == "False",
        deleting=is_deleting(proxmox_machine) or is_deleting(machine or {}),
    )


def placed_machine(member: Member, record: Record, owns_row: bool | None = None) -> PlacedMachine:
    """`owns_row` overrules the record on whether the guest with its VMID is this machine."""
    known = record.uuid is not None if owns_row is None else owns_row
    return PlacedMachine(member, record.placement, record.vmid if known else None, arrived=known and record.provisioned)
