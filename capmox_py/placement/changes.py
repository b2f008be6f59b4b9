"""Tells which differences between two listings may help a waiting machine. Pure."""

from dataclasses import replace

from capmox_py.datacenter.inventory import Guest, Listing
from capmox_py.scheduler.charges import WARM_UP_SECONDS


def is_only_locked_or_unlocked(before: Guest, after: Guest) -> bool:
    """Tells a change that frees no room, as a nightly backup makes. Only a clone's end brings a new size along."""
    return before.lock not in (after.lock, "clone") and replace(before, lock=after.lock) == after


def use_has_fallen(old: Listing, new: Listing) -> bool:
    """Returns whether a host uses a whole percent less of its memory, or a guest has now warmed up."""
    before, after = (
        {name: 100 * (host.used_memory_mib or 0) // (host.memory_mib or 1) for name, host in listing.hosts.items()}
        for listing in (old, new)
    )
    return any(percent < before.get(name, 0) for name, percent in after.items()) or any(
        guest.uptime_seconds < WARM_UP_SECONDS <= new.guests[vmid].uptime_seconds
        for vmid, guest in old.guests.items()
        if vmid in new.guests
    )


def storage_levels(listing: Listing) -> dict[tuple[str, str], object]:
    """Returns each storage's state, in whole GiB, since one in use is never the same twice to the byte."""
    return {
        key: (storage.active, storage.content, storage.total_bytes >> 30, storage.used_bytes >> 30)
        for key, storage in listing.storages.items()
    }
