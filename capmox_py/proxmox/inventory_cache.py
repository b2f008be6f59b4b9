"""One login's inventory of a datacenter, shared by all its machines: the listing, and further facts on demand."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from capmox_py.datacenter.inventory import Guest, Inventory, Listing, Needs
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Forbidden, NoSuchSnapshot, NoSuchVm, Unreachable
from capmox_py.proxmox.permissions import Permissions

# A cached config also goes when its guest's row changes. These bound how long an edit that no row shows is missed.
TEMPLATE_SECONDS = 60
DETAIL_SECONDS = 300


@dataclass(frozen=True)
class Change:
    """How a listing differs from the one before."""

    old: Listing
    new: Listing
    vmids: frozenset[int]  # rows that came, went, changed or were restarted


class InventoryCache:
    """Thread-safe. It reads who we are and the first listing when it is made."""

    def __init__(self, client: Client, on_change: Callable[[Change], None] = lambda _: None) -> None:
        self._client = client
        self._on_change = on_change
        self._refreshing = threading.Lock()
        self._gathering = threading.Lock()
        self._lock = threading.Lock()
        self._read_at: dict[object, float] = {}  # by VMID, or by the name of a fact
        self._suspended: frozenset[str] = frozenset()
        self.listed_at = time.monotonic()
        self.listing = client.listing()
        self._inventory = Inventory(self.listing)
        self.permissions = Permissions({})
        self._read_access()

    @property
    def inventory(self) -> Inventory:
        with self._lock:
            if (suspended := self._client.transport.gate.suspended()) != self._suspended:
                self._suspended = suspended
                self._inventory = replace(self._inventory, listing=_marked(self.listing, suspended))
            return self._inventory

    def refresh(self, max_age_seconds: float = 0) -> Listing:
        """Callers that ask at the same time share one call."""
        oldest = time.monotonic() - max_age_seconds
        with self._refreshing:
            if self.listed_at <= oldest:
                started = time.monotonic()
                old, new = self.listing, self._client.listing()
                change = Change(old, new, _changed_vmids(old, new))
                self._take(change)
                self.listed_at = started
                self._on_change(change)
            return self.listing

    def gather(self, needs: Needs) -> None:
        """Reads what is not cached. A host that is down holds up no decision: its facts stay absent."""
        with self._gathering:
            if self._is_due("access", DETAIL_SECONDS):
                self._read_access()
            if needs.pci_devices and self._is_due("pci", TEMPLATE_SECONDS):
                self._update(pci_devices=self._client.pci_devices())
                self._read_at["pci"] = time.monotonic()
            for host in sorted(needs.sockets - self._inventory.sockets.keys()):
                with self._unless_gone(host), suppress(Forbidden):
                    self._update(sockets={**self._inventory.sockets, host: self._client.sockets(host)})
            self._read_configs(needs.configs)
            self._read_snapshots(needs.snapshots)

    def forget(self, *vmids: int) -> None:
        """After a refusal that an admin may be curing: has these configs, the mappings and our rights read again."""
        snapshots = [snapshot for snapshot in self._inventory.snapshots if snapshot[0] in vmids]
        for fact in (*vmids, *snapshots, "pci", "access"):
            self._read_at.pop(fact, None)

    def correct_numa_nodes(self, host: str, count: int) -> None:
        """The host has turned out to have fewer NUMA nodes than sockets."""
        self._update(sockets={**self._inventory.sockets, host: count})

    def _read_access(self) -> None:
        self.permissions = self._client.permissions()
        name = self._client.datacenter_name() if self.permissions.allows("Sys.Audit", "/") else None
        self._update(datacenter=name, audited_storages=self.permissions.audited_storages)
        self._read_at["access"] = time.monotonic()

    def _read_configs(self, vmids: frozenset[int]) -> None:
        rows, configs = self.listing.guests, {}
        try:
            for guest in (rows[vmid] for vmid in sorted(vmids) if vmid in rows and not rows[vmid].is_container):
                if self._is_due(guest.vmid, TEMPLATE_SECONDS if guest.is_template else DETAIL_SECONDS):
                    with self._unless_gone(guest.host):
                        configs[guest.vmid] = self._client.vm(guest.host, guest.vmid).config()
                        self._read_at[guest.vmid] = time.monotonic()
        finally:
            if configs:
                known = {vmid: config for vmid, config in self._inventory.configs.items() if vmid in rows}
                self._update(configs=known | configs)

    def _read_snapshots(self, snapshots: frozenset[tuple[int, str]]) -> None:
        for vmid, name in sorted(snapshots):
            if (guest := self.listing.guests.get(vmid)) and self._is_due((vmid, name), TEMPLATE_SECONDS):
                with self._unless_gone(guest.host):
                    try:
                        config = self._client.vm(guest.host, vmid).config(snapshot=name)
                    except NoSuchSnapshot as error:
                        raise NoSuchSnapshot(f"VM {vmid} has no snapshot {name}; correct snapName") from error
                    self._update(snapshots={**self._inventory.snapshots, (vmid, name): config})
                    self._read_at[vmid, name] = time.monotonic()

    @contextmanager
    def _unless_gone(self, host: str) -> Iterator[None]:
        try:
            yield
        except NoSuchVm:
            pass
        except Unreachable:
            if host not in self._client.transport.gate.suspended():
                raise

    def _take(self, change: Change) -> None:
        for vmid in change.vmids:
            self._read_at.pop(vmid, None)
        with self._lock:
            self.listing = change.new
            self._inventory = replace(self._inventory, listing=_marked(change.new, self._suspended))
        # A grant shows only in that more is listed.
        grew = len(change.new.guests) > len(change.old.guests) or len(change.new.storages) > len(change.old.storages)
        if grew and (not self.permissions.sees_all_guests or self._inventory.audited_storages is not None):
            self._read_access()

    def _is_due(self, fact: object, seconds: float) -> bool:
        read_at = self._read_at.get(fact)
        return read_at is None or time.monotonic() - read_at > seconds

    def _update(self, **facts: object) -> None:
        with self._lock:
            if changed := {name: fact for name, fact in facts.items() if fact != getattr(self._inventory, name)}:
                self._inventory = replace(self._inventory, **changed)  # type: ignore[arg-type]


def _changed_vmids(old: Listing, new: Listing) -> frozenset[int]:
    def differs(guest: Guest) -> bool:
        before = old.guests.get(guest.vmid)
        return before is None or before != guest or before.uptime_seconds > guest.uptime_seconds

    return frozenset(vmid for vmid, guest in new.guests.items() if differs(guest)) | (old.guests.keys() - new.guests)


def _marked(listing: Listing, suspended: frozenset[str]) -> Listing:
    silent = {name: host for name, host in listing.hosts.items() if name in suspended and host.is_up}
    marked = {name: replace(host, state="unresponsive") for name, host in silent.items()}
    return replace(listing, hosts={**listing.hosts, **marked}) if marked else listing
