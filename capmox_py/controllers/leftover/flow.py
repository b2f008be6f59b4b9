"""A leftover's one flow: it waits until its VM can be reached, wherever that is, destroys it, and deletes itself."""

import structlog

from capmox_py.api.record import RECORD_ANNOTATION, Record
from capmox_py.controllers.cache import Cache
from capmox_py.controllers.context import Context
from capmox_py.controllers.leftover.handover import hosts_needed
from capmox_py.controllers.owners import own
from capmox_py.controllers.vm import migration, tasks
from capmox_py.controllers.vm.delete import ensure_deleted
from capmox_py.controllers.vm.iso import ensure_iso_deleted
from capmox_py.controllers.vm.managed import ManagedVm, require_vm
from capmox_py.controllers.vm.store import RecordStore, await_rival
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.datacenter.inventory import Guest, Membership
from capmox_py.kube.controller import Again
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of, owners_of
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.errors import HostUnreachable, no_quorum

_LEFT_BY_HA = (None, "ignored", "disabled", "error")  # in any other state, HA brings the VM to another host

log = structlog.get_logger()


def await_machine(cache: Cache, leftover: Object) -> None:
    """Waits for as long as a machine has the leftover's VM."""
    if (machine := _machine_of(cache, leftover)) is None:
        return
    name = key_of(machine).name
    if is_deleting(machine):
        raise Wait("HandingOver", f"waiting for the ProxmoxMachine {name} to let go of the VM")
    if not dig(leftover, "spec", "abandon"):
        message = f"the ProxmoxMachine {name} has the same VM. To have the VM destroyed, delete that Machine"
        raise Trouble("OwnershipUnproven", message, then=None)


def ensure_ended(context: Context, store: RecordStore) -> None:
    """Returns once the leftover has been deleted. Its claims go with it."""
    store.memory.writes.collect()
    if dig(store.obj, "spec", "abandon"):
        _give_up(context, store)
    elif _ensure_record_loaded(store):
        await_rival(store, 2 * context.settings.settle_seconds)
        keep_claims(context.cache, store.obj, store.obj)
        _ensure_vm_gone(_require_vm(context, store))
    leftovers = context.cache.leftovers
    if not is_deleting(store.obj):  # first, so that no crash leaves a leftover without its record
        leftovers.delete(store.obj)
    if obj := leftovers.get(key_of(store.obj)):
        store.obj = obj
        store.save(None)


def keep_claims(cache: Cache, leftover: Object, owner: Object) -> None:
    """Makes `owner` the owner of the claims that the leftover names, unless a name has passed to another's claim."""
    namespace, uid = key_of(leftover).namespace, leftover["metadata"]["uid"]
    for name in dig(leftover, "spec", "addressClaims", default=[]):
        if claim := cache.claims.get(Key(namespace, name)):
            holders = (each for each in owners_of(claim) if each.get("controller") and each["uid"] != uid)
            if all(_is_gone(cache, namespace, holder) for holder in holders):
                own(cache.claims, claim, owner)


def _is_gone(cache: Cache, namespace: str, reference: Object) -> bool:
    informers = (each for each in (cache.proxmox_machines, cache.leftovers) if each.resource.kind == reference["kind"])
    found = (each.get(Key(namespace, reference["name"])) for each in informers)
    return any(dig(obj, "metadata", "uid") != reference["uid"] for obj in found)


def _ensure_record_loaded(store: RecordStore) -> bool:
    """Fills `store.record`. Returns False for an object that has no VM and is being deleted."""
    stored = store.require_readable()
    if stored is None and store.memory.record:  # a `kubectl replace` or a GitOps tool has taken it away
        store.save(Record.model_validate_json(store.memory.record))
    elif stored is None:
        raise Trouble("UnreadableRecord", f"the annotation {RECORD_ANNOTATION} is missing; restore it", then=None)
    elif own_record(store.obj):
        store.record = stored
        store.memory.keep_record(store.obj)
        store.save(stored)  # puts back a finalizer that was stripped
    elif not is_deleting(store.obj):
        raise Trouble("CopiedRecord", f"this object is a copy, and has no say over VM {stored.vmid}; delete it", None)
    return store.record is not None


def _require_vm(context: Context, store: RecordStore) -> ManagedVm:
    if (proxmox_cluster := context.cache.proxmox_cluster_of(store.obj)) is None:
        raise Trouble("ClusterNotFound", "its ProxmoxCluster, which has the credentials, is missing", then=None)
    store.obj = own(context.cache.leftovers, store.obj, proxmox_cluster)
    return require_vm(context, store, proxmox_cluster)


def _ensure_vm_gone(vm: ManagedVm) -> None:
    row, listing = vm.row, vm.session.listing
    vm.memory.host = row.host if row else vm.memory.host
    if row and row.host in listing.hosts and row.host in listing.offline_hosts:
        message = f"VM {row.vmid} is on {row.host}, which is offline. It is destroyed as soon as it can be reached"
        raise Wait(tasks.HOST_OFFLINE, message)
    if not (membership := vm.session.client.membership()).has_quorum:
        error = no_quorum("the host that answers")
        raise Trouble(error.reason, str(error), Again(vm.context.settings.poll_seconds))
    if row and row.host not in listing.hosts:
        _ensure_written_off(vm, row, membership)
        return
    try:
        migration.await_end(vm, migration.Attempt())
        ensure_deleted(vm)
    except HostUnreachable as error:
        if host := next((each for each in hosts_needed(vm) if each in vm.session.listing.offline_hosts), None):
            message = f"{host}, which is offline, may still have the ISO or a part of VM {vm.record.vmid}"
            raise Wait(tasks.HOST_OFFLINE, message) from error
        raise
    vm.announce("Destroyed", f"nothing is left of VM {vm.record.vmid}, and its addresses are released")


def _ensure_written_off(vm: ManagedVm, row: Guest, membership: Membership) -> None:
    """Ends the wait for a VM whose host was removed. Proxmox lists it until that host's folder is removed too."""
    if row.ha_state not in _LEFT_BY_HA:
        message = f"{row.host} was removed from Proxmox, but HA is going to bring VM {row.vmid} to another host"
        raise Wait(tasks.HOST_OFFLINE, message, Again(vm.context.settings.poll_seconds))
    tasks.await_idle(vm)
    ensure_iso_deleted(vm)
    listing = vm.session.inventory_cache.refresh()
    if listing.guests.get(row.vmid) != row or row.host in listing.hosts:
        raise at_once()
    if row.host in membership.hosts:
        raise Wait(then=Again(vm.context.settings.poll_seconds))
    vm.warn(
        "HostRemoved",
        f"{row.host} was removed from Proxmox, so the addresses of VM {row.vmid} are released. Do not start it again; "
        f"remove /etc/pve/nodes/{row.host}/qemu-server/{row.vmid}.conf, and its disks on shared storage",
    )


def _give_up(context: Context, store: RecordStore) -> None:
    if (record := own_record(store.obj)) is None:
        return
    if machine := _machine_of(context.cache, store.obj):
        keep_claims(context.cache, store.obj, machine)
        message = f"VM {record.vmid} and its addresses are left to the ProxmoxMachine {record.name}"
    else:
        keep_claims(context.cache, store.obj, store.obj)
        iso = f", and the ISO {record.iso.volume}, which holds secrets" if record.iso else ""
        message = (
            f"VM {record.vmid} is given up, and its addresses can go to other machines. Before its host comes back "
            f"on the network, remove that VM by hand{iso}"
        )
    context.events.warning(store.obj, "Abandoned", message)
    log.warning(message)


def _machine_of(cache: Cache, leftover: Object) -> Object | None:
    """Returns the machine of the leftover's name that has its very VM. Adoption may have given that a new token."""
    record = own_record(leftover)
    machine = cache.proxmox_machines.get(Key(record.namespace, record.name)) if record else None
    twin = own_record(machine) if machine else None
    if record is None or twin is None:
        return None
    return machine if twin.token == record.token or (twin.uuid and twin.uuid == record.uuid) else None
