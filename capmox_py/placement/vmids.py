"""Chooses VMIDs. Proxmox reserves none, so this at least keeps our own machines from choosing the same one."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from capmox_py.api.machine import VmIdRange
from capmox_py.clock import Clock
from capmox_py.datacenter.inventory import Listing
from capmox_py.kube.objects import Key
from capmox_py.proxmox.client import Client

NO_FREE_VMID = "NoFreeVMID"
_ALL = range(100, 1_000_000_000)
# The Proxmox CSI plugin names its volumes after this VMID, and Proxmox deletes the volumes that are named after a VM.
_CSI_VMID = 9999
_RECHECKS_PER_SECOND = 10


def span_of(limits: VmIdRange | None) -> range:
    return range(limits.start, limits.end + 1) if limits else _ALL


def all_taken(limits: VmIdRange | None) -> str:
    span = span_of(limits)
    return f"every VMID from {span.start} to {span.stop - 1} is taken; widen vmIDRange, or remove a guest"


class Vmids:
    """Thread-safe. Proxmox is never asked under the lock."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._vmid_of: dict[Hashable, int] = {}
        self._holders: dict[int, set[Hashable]] = {}  # more than one only after a VM was removed behind our back
        self._hidden: dict[int, None] = {}  # taken by guests that no listing shows; the longest unchecked come first
        self._next_recheck = 0.0

    def holders(self, vmid: int) -> frozenset[Key]:
        with self._lock:
            return frozenset(key for key in self._holders.get(vmid, ()) if isinstance(key, Key))

    def is_held(self, vmid: int) -> bool:
        return vmid in self._holders

    def hold(self, key: Hashable, vmid: int | None) -> None:
        with self._lock:
            if (old := self._vmid_of.pop(key, None)) is not None:
                self._holders[old].discard(key)
                if not self._holders[old]:
                    del self._holders[old]
            if vmid is not None:
                self._vmid_of[key] = vmid
                self._holders.setdefault(vmid, set()).add(key)

    def unused(self, key: Hashable, among: Iterable[int], listing: Listing) -> int | None:
        """Returns the first of these VMIDs that neither a listed guest nor another machine has."""
        unlisted = (vmid for vmid in among if vmid not in listing.guests and vmid != _CSI_VMID)
        with self._lock:
            return next((vmid for vmid in unlisted if self._holders.get(vmid, set()) <= {key}), None)

    def reserve(self, key: Key, limits: VmIdRange | None, listing: Listing, client: Client) -> int | None:
        """Holds the lowest free VMID for the machine. Only Proxmox knows of guests that are hidden from our login."""
        lowest = None if limits else client.next_vmid()
        span = range(lowest, _ALL.stop) if lowest else span_of(limits)
        self.reveal([lowest] if lowest else [])
        for among in ((vmid for vmid in span if vmid not in self._hidden), self._to_recheck(span, client)):
            for vmid in among:
                if not self._try_to_hold(key, vmid, listing):
                    continue
                is_free = vmid == lowest or client.is_free(vmid)
                with self._lock:
                    self._hidden.pop(vmid, None)
                    if is_free:
                        return vmid
                    self._hidden[vmid] = None
        self.hold(key, None)
        return None

    def reveal(self, vmids: Iterable[int]) -> None:
        """Stops taking these VMIDs for hidden ones, since Proxmox has just told of them."""
        with self._lock:
            for vmid in vmids:
                self._hidden.pop(vmid, None)

    def hidden_in(self, span: range) -> list[int]:
        with self._lock:
            return [vmid for vmid in self._hidden if vmid in span]

    def _try_to_hold(self, key: Key, vmid: int, listing: Listing) -> bool:
        with self._lock:
            if is_unused := self.unused(key, [vmid], listing) == vmid:
                self.hold(key, vmid)
            return is_unused

    def _to_recheck(self, span: range, client: Client) -> Iterator[int]:
        """Yields a few hidden VMIDs of a full range. No listing shows one become free, so each is asked in turn."""
        hidden, now = self.hidden_in(span), self._clock.monotonic()
        if hidden and now >= self._next_recheck:
            self._next_recheck = now + 1
            lowest = client.next_vmid()
            yield from islice([lowest, *hidden] if lowest in hidden else hidden, _RECHECKS_PER_SECOND)
