"""Reads from Proxmox what one question needs."""

from collections.abc import Callable
from dataclasses import replace

from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.snapshot import Snapshot


def gather(
    inventory_cache: InventoryCache, observe: Callable[[Inventory], Snapshot], needs_of: Callable[[Snapshot], Needs]
) -> Snapshot:
    """Returns a snapshot that has all it needs. That takes rounds: a template's config may name a PCI mapping."""
    before, gathered = None, None
    while (snapshot := observe(inventory_cache.inventory)) is not before and (needs := needs_of(snapshot)) != gathered:
        inventory_cache.gather(needs)
        before, gathered = snapshot, needs
    return snapshot


def merged_inventory(own: Inventory, other: Inventory) -> Inventory:
    """Returns an inventory that also has what only another login has seen: templates, storages and further facts."""
    templates = {vmid: guest for vmid, guest in other.listing.guests.items() if guest.is_template}
    hidden = {name: host for name, host in other.listing.hosts.items() if name in own.listing.hosts and host.memory_mib}
    listing = replace(
        own.listing,
        hosts={name: host if host.memory_mib else hidden.get(name, host) for name, host in own.listing.hosts.items()},
        guests={**templates, **own.listing.guests},
        storages={**other.listing.storages, **own.listing.storages},
    )
    return replace(
        other,
        listing=listing,
        configs={**other.configs, **own.configs},
        sockets={**other.sockets, **own.sockets},
        platforms={**own.platforms, **other.platforms},
        pci_devices={**other.pci_devices, **own.pci_devices},
    )
