"""Reads from Proxmox what one question needs."""

from collections.abc import Callable

from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.snapshot import Snapshot


def gather(
    inventory_cache: InventoryCache, observe: Callable[[Inventory], Snapshot], needs_of: Callable[[Snapshot], Needs]
) -> Snapshot:
    """Returns a snapshot that has all it needs. That takes rounds: a template's config may name a PCI mapping."""
    gathered = None
    while (needs := needs_of(snapshot := observe(inventory_cache.inventory))) != gathered:
        inventory_cache.gather(needs)
        gathered = needs
    return snapshot
