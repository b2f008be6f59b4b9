"""Removes the ISO that carries the bootstrap data. It holds tokens and keys, so it lives no longer than it must."""

from functools import partial

from capmox_py.api.record import Iso
from capmox_py.controllers.vm import tasks
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.writes import Act, Clone
from capmox_py.datacenter.inventory import Listing
from capmox_py.proxmox.errors import NoSuchStorage, Refused


def ensure_iso_deleted(vm: ManagedVm) -> None:
    """Deletes the ISO. Call it only when no write is open, or a late upload could bring the file back."""
    if iso := _iso_left(vm):
        if host := host_to_ask(vm):
            _begin_deletion(vm, iso, host)
            tasks.await_tasks(vm)
        vm.writes.succeeded.add(Act.DELETE_ISO)


def host_to_ask(vm: ManagedVm) -> str | None:
    """Returns the host through which the ISO is still to be removed, if there is one."""
    iso = _iso_left(vm)
    return _host_with(iso, vm.session.inventory.listing) if iso else None


def is_shared(iso: Iso, listing: Listing) -> bool:
    return any(storage.shared for storage in listing.storages.values() if storage.name == iso.storage)


def _iso_left(vm: ManagedVm) -> Iso | None:
    # No upload is sent before the addresses are recorded, but a record from a backup may be older than that.
    may_exist = vm.record.addresses is not None or vm.writes.clone is Clone.UNKNOWN
    return vm.record.iso if may_exist and Act.DELETE_ISO not in vm.writes.succeeded else None


def _begin_deletion(vm: ManagedVm, iso: Iso, host: str) -> None:
    try:
        vm.begin(Act.DELETE_ISO, partial(vm.session.client.delete_iso, host, iso.volume))
    except NoSuchStorage:
        message = f"the storage {iso.storage} is gone from Proxmox; if its files still exist, remove {iso.volume}"
        vm.warn("IsoNotRemoved", message)
    except Refused as error:
        advice = f"it holds secrets, so the storage {iso.storage} must be enabled and online on {host}"
        raise Refused(f"cannot remove {iso.volume}: {error}; {advice}") from error


def _host_with(iso: Iso, listing: Listing) -> str | None:
    """Returns a host that has the file, or None if the only one has been taken out of the datacenter."""
    hosts = [iso.host] if iso.host in listing.hosts else []
    if is_shared(iso, listing):
        hosts += [host for (host, name), storage in listing.storages.items() if name == iso.storage and storage.active]
    return next((host for host in hosts if listing.hosts[host].is_up), next(iter(hosts), None))
