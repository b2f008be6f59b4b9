"""Reads from Proxmox what one decision needs, for the controller and for `plan` alike."""

from collections.abc import Callable

from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.proxmox.inventory_cache import InventoryCache


def gather(inventory_cache: InventoryCache, needs_given: Callable[[Inventory], Needs]) -> None:
    """It takes rounds, since one fact can call for more: a template's config may name a PCI mapping."""
    gathered = None
    while (needs := needs_given(inventory_cache.inventory)) != gathered:
        inventory_cache.gather(needs)
        gathered = needs
