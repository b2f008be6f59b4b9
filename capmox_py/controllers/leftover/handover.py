"""Lets a machine go whose deletion needs a lost host, by handing what is left of it to a ProxmoxLeftover.

The leftover is created whole, with its finalizer, the record and the names of the claims. From that write on the
hand-over is finished whatever becomes of the host: the claims get their new owner, and then the machine's finalizer
goes. The leftover does nothing until it has, so one object at a time acts on the VM.
"""

from capmox_py.api.leftover import LEFTOVER_FINALIZER, OUT_OF_SERVICE_TAINT, ProxmoxLeftoverSpec, leftover_names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.claims import Claims
from capmox_py.controllers.lost_hosts import Loss, LostHosts
from capmox_py.controllers.owners import inherited_labels, own
from capmox_py.controllers.vm.iso import host_to_ask
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.controller import Again
from capmox_py.kube.errors import Conflict, KubeError, NotFound, Unavailable
from capmox_py.kube.objects import Key, Object, key_of, owner_reference
from capmox_py.placement.moves import stalled
from capmox_py.placement.requests import own_record


def ensure_handed_over_if_lost(vm: ManagedVm) -> bool:
    """Returns whether a leftover now has the VM, so that the machine's finalizer may go."""
    context, cache = vm.context, vm.context.cache
    proxmox_cluster = cache.proxmox_cluster_of(vm.store.obj)
    leftover = next((obj for obj in cache.leftovers.by_index("machine", vm.key) if _has_vm(obj, vm)), None)
    claims = [claim.obj for claim in Claims(cache, vm.store.obj).owned()] if vm.store.informer else []
    if leftover is None:
        lost = LostHosts(vm.session, context.fleet.host_objects, proxmox_cluster)
        loss = next(filter(None, map(lost.loss_of, hosts_needed(vm))), None)
        if loss is None or proxmox_cluster is None:
            return False
        vm.store.confirm()  # fails if another process has changed the record, or let the machine go
        leftover = _ensure_created(vm, _manifest(vm, proxmox_cluster, claims), loss)
    for claim in claims:
        own(cache.claims, claim, leftover)
    vm.writes.abandon()
    vm.writes.collect()
    context.handed_over[leftover["metadata"]["uid"]] = vm.writes
    return True


def hosts_needed(vm: ManagedVm) -> list[str]:
    """Returns the hosts without which the deletion cannot end: the VM's, its ISO's, and that of an unfinished clone."""
    source = vm.record.placement.source if vm.record.uuid is None else None
    cloning_host = source.host if source and source.host in vm.session.listing.hosts else None
    return [host for host in (vm.row and vm.row.host, host_to_ask(vm), cloning_host) if host]


def waiting_for_host(vm: ManagedVm, cause: str) -> Trouble:
    """Returns the Trouble of a deletion that waits for a host which is offline, and not lost."""
    advice = f"If the host is dead, give its ProxmoxHost the taint {OUT_OF_SERVICE_TAINT}; see docs/lost-hosts.md"
    then = Again(vm.context.settings.poll_seconds)  # to see the timeout pass. It costs no call
    return Trouble("HostUnreachable", f"{cause}, so it cannot be destroyed. {advice}", then)


def _has_vm(leftover: Object, vm: ManagedVm) -> bool:
    return (record := own_record(leftover)) is not None and record.token == vm.record.token


def _ensure_created(vm: ManagedVm, manifest: Object, loss: Loss) -> Object:
    try:
        leftover = vm.context.cache.leftovers.create(manifest)
    except (Conflict, Unavailable):
        raise
    except KubeError as error:
        install = "the kind ProxmoxLeftover is not installed; apply this release's CRDs"
        cause = install if isinstance(error, NotFound) else f"its ProxmoxLeftover was refused: {error.message}"
        raise Trouble("LeftoverRefused", f"{loss}, and nothing can take over VM {vm.record.vmid}: {cause}") from error
    name, vmid = key_of(leftover).name, vm.record.vmid
    vm.announce("HandedOver", f"{loss}, so the ProxmoxLeftover {name} takes over VM {vmid} and its addresses")
    return leftover


def _manifest(vm: ManagedVm, proxmox_cluster: Object, claims: list[Object]) -> Object:
    """Returns the leftover. Its name follows from the record, so a second try after a lost reply ends in a conflict."""
    record = stalled(vm.record)
    name, spare_name = leftover_names(record)
    holder = vm.context.cache.leftovers.get(Key(record.namespace, name))  # its own, if the watch has only now told
    spec = ProxmoxLeftoverSpec(
        provider_id=record.uuid and f"proxmox://{record.uuid}",
        virtual_machine_id=record.vmid,
        address_claims=sorted(key_of(claim).name for claim in claims) or None,
    )
    return {
        "metadata": {
            "namespace": record.namespace,
            "name": spare_name if holder and not _has_vm(holder, vm) else name,
            "labels": inherited_labels(vm.store.obj),
            "annotations": {RECORD_ANNOTATION: record.encode()},
            "finalizers": [LEFTOVER_FINALIZER],
            "ownerReferences": [owner_reference(proxmox_cluster, controller=True)],
        },
        "spec": spec.dump(),
    }
