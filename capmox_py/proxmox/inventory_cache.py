"""One login's inventory of a datacenter, shared by all its machines: the listing, and further facts on demand."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from capmox_py.datacenter.inventory import Guest, Inventory, Listing, MediatedDevices, Needs
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Busy, Forbidden, NoSuchSnapshot, NoSuchVm, ProxmoxError, Refused, Unreachable
from capmox_py.proxmox.gate import Gate
from capmox_py.proxmox.mobility import read_mobility, read_platform
from capmox_py.proxmox.permissions import Permissions

# A cached config also goes when its guest's row changes. These bound how long an edit that no row shows is missed.
TEMPLATE_SECONDS = 60
DETAIL_SECONDS = 300
FRESH_SECONDS = 1  # a burst of machines shares one listing, and a host that has just died gets none of them
PATIENCE_SECONDS = 5  # for another caller's reading; after that, those who would share it are told to come back
FAILURE_SECONDS = 1  # how long a failed listing is also the answer for those who ask next


@dataclass(frozen=True)
class Change:
    """How a listing differs from the one before."""

    old: Listing
    new: Listing
    vmids: frozenset[int]  # rows that came, went, changed or were restarted


class InventoryCache:
    """Reads the first listing and the login's permissions when it is made. Threads can share it."""

    def __init__(self, client: Client, on_change: Callable[[Change], None] = lambda _: None) -> None:
        self._client = client
        self._on_change = on_change
        self._now = client.transport.clock.monotonic
        self._readers = Gate(client.transport.clock)  # one at a time for the listing, and for each host
        self._lock = threading.RLock()
        self._read_at: dict[object, float] = {}  # by VMID, or by the name of a fact
        self._silent: frozenset[str] = frozenset()
        self._failure: tuple[ProxmoxError, float] | None = None  # of the last listing, and when it ended
        self._rights_may_have_grown = False
        self.listed_at = self._now()
        self.listing = self._announced = client.listing()
        self._listing_seconds = self._now() - self.listed_at
        self._inventory = Inventory(self.listing)
        self.permissions = Permissions({})
        self._read("access", DETAIL_SECONDS, "Proxmox", self._read_access)

    @property
    def inventory(self) -> Inventory:
        with self._lock:
            if (silent := self._client.transport.hosts.silent()) != self._silent:
                self._silent = silent
                self._inventory = replace(self._inventory, listing=_marked(self.listing, silent))
            return self._inventory

    def refresh(self, max_age_seconds: float = 0) -> Listing:
        """Reads the listing unless it is that fresh. Those who ask together share one call, or its failure."""
        asked_at = self._now()

        def is_due() -> bool:
            if self.listed_at > asked_at - max_age_seconds:
                return False
            if (failure := self._failure) and failure[1] > asked_at - min(max_age_seconds, FAILURE_SECONDS):
                raise type(failure[0])(str(failure[0]))
            return True

        if is_due():
            with self._readers.line("the listing", 1).passage(None, PATIENCE_SECONDS + self._listing_seconds):
                if is_due():
                    self._read_listing()
        if self._rights_may_have_grown:
            self._read("access", DETAIL_SECONDS, "Proxmox", self._read_access)
        return self.listing

    def gather(self, needs: Needs) -> None:
        """Reads what is not cached. A host that is down holds up no decision: its facts stay absent."""
        self._read("access", DETAIL_SECONDS, "Proxmox", self._read_access)
        if needs.pci_devices:
            self._read("pci", TEMPLATE_SECONDS, "Proxmox", self._read_pci_mappings)
        if needs.thick_zfs:
            self._read("zfs", DETAIL_SECONDS, "Proxmox", lambda: self._update(thick_zfs=self._client.thick_zfs()))
        for host, mapping in sorted(needs.mediated):
            with self._unless_gone(host):
                read = partial(self._read_mediated, host, mapping)
                self._read(("mdev", host, mapping), TEMPLATE_SECONDS, f"host {host}", read)
        for host in sorted({host for host, name in needs.bridges if name not in self._inventory.bridges.get(host, ())}):
            with self._unless_gone(host):
                self._read(("bridges", host), DETAIL_SECONDS, f"host {host}", partial(self._read_bridges, host))
        for host in sorted(needs.sockets - self._inventory.sockets.keys()):
            with self._unless_gone(host), suppress(Forbidden):
                self._read(("sockets", host), math.inf, f"host {host}", partial(self._read_sockets, host))
        self._gather_for_migrations(needs)
        rows = self.listing.guests
        wanted: list[tuple[int, str | None]] = [(vmid, None) for vmid in sorted(needs.configs)]
        for vmid, snapshot in [*wanted, *sorted(needs.snapshots)]:
            if (guest := rows.get(vmid)) and not guest.is_container:
                fact = (vmid, snapshot) if snapshot else vmid
                seconds = TEMPLATE_SECONDS if guest.is_template or snapshot else DETAIL_SECONDS
                with self._unless_gone(guest.host):
                    self._read(fact, seconds, f"host {guest.host}", partial(self._read_config, guest, snapshot))

    def forget(self, *vmids: int) -> None:
        """Expires these configs, the PCI mappings and the permissions, which an admin may be fixing."""
        snapshots = [snapshot for snapshot in self._inventory.snapshots if snapshot[0] in vmids]
        for fact in (*vmids, *snapshots, "pci", "access"):
            self._read_at.pop(fact, None)

    def forget_mobility(self, vmid: int, *, of_hosts: bool) -> None:
        """Expires the VM's facts for a migration and, with `of_hosts`, those of every host."""
        hosts = [(fact, host) for fact in ("platform", "bridges") for host in self.listing.hosts if of_hosts]
        for fact in (("mobility", vmid), *hosts):
            self._read_at.pop(fact, None)

    def correct_numa_nodes(self, host: str, count: int) -> None:
        """Notes that the host has turned out to have fewer NUMA nodes than sockets."""
        self._add("sockets", host, count)

    def _gather_for_migrations(self, needs: Needs) -> None:
        transport = self._client.transport

        def platform(host: str) -> None:
            self._add("platforms", host, read_platform(transport, host))

        def mobility(guest: Guest) -> None:
            self._add("mobility", guest.vmid, read_mobility(transport, guest.host, guest.vmid))

        for host in sorted(needs.platforms):
            with self._unless_gone(host), suppress(Forbidden):
                self._read(("platform", host), TEMPLATE_SECONDS, f"host {host}", partial(platform, host))
        for guest in filter(None, map(self.listing.guests.get, sorted(needs.mobility))):
            known = self._inventory.mobility.get(guest.vmid)
            seconds = TEMPLATE_SECONDS if known and not known.problem else FRESH_SECONDS
            with self._unless_gone(guest.host):
                self._read(("mobility", guest.vmid), seconds, f"host {guest.host}", partial(mobility, guest))

    def _read(self, fact: object, seconds: float, source: str, read: Callable[[], None]) -> None:
        """Reads a fact that is older than that. Only those who need a fact from the same source wait meanwhile."""
        if self._is_due(fact, seconds):
            with self._readers.line(source, 1).passage(None, PATIENCE_SECONDS):
                if self._is_due(fact, seconds):
                    read()
                    self._read_at[fact] = self._now()

    def _read_access(self) -> None:
        self.permissions = self._client.permissions()
        name = self._client.datacenter_name() if self.permissions.allows("Sys.Audit", "/") else None
        self._update(
            datacenter=name,
            audited_storages=self.permissions.audited_storages,
            sees_all_pools=self.permissions.allows_below("Pool.Audit", "/pool"),
            sees_all_bridges=self.permissions.sees_bridges_below("/sdn/zones/localnetwork"),
            sees_all_vnets=self.permissions.sees_bridges_below("/sdn/zones"),
        )
        self._rights_may_have_grown = False

    def _read_pci_mappings(self) -> None:
        mappings = self._client.pci_mappings().items()
        vendors = {name: {each.get("id", "").lower().partition(":")[0] for each in found} for name, found in mappings}
        self._update(
            pci_devices={name: dict(Counter(each.get("node", "") for each in found)) for name, found in mappings},
            pci_vendors={name: min(found) for name, found in vendors.items() if len(found) == 1},
        )

    def _read_mediated(self, host: str, mapping: str) -> None:
        """Notes the running guests before it asks, so one that starts meanwhile is counted twice, and not missed."""
        guests = self.listing.guests.values()
        running = frozenset(guest.vmid for guest in guests if guest.host == host and guest.status == "running")
        with suppress(Forbidden, Refused):  # it takes Sys.Audit on /, and early releases of 8 take no mapping's name
            self._add("mediated", (host, mapping), MediatedDevices(self._client.mediated_types(host, mapping), running))

    def _read_bridges(self, host: str) -> None:
        with suppress(Forbidden, Refused):
            self._add("bridges", host, self._client.bridges(host))

    def _read_sockets(self, host: str) -> None:
        self._add("sockets", host, self._client.sockets(host))

    def _read_config(self, guest: Guest, snapshot: str | None) -> None:
        try:
            config = self._client.vm(guest.host, guest.vmid, hurried=True).config(snapshot=snapshot)
        except NoSuchSnapshot as error:
            raise NoSuchSnapshot(f"VM {guest.vmid} has no snapshot {snapshot}; correct snapName") from error
        if snapshot:
            self._add("snapshots", (guest.vmid, snapshot), config)
        else:
            self._add("configs", guest.vmid, config)

    def _read_listing(self) -> None:
        """Reads the listing, and announces all that has changed since the last announcement that succeeded."""
        started = self._now()
        try:
            new = self._client.listing()
        except ProxmoxError as error:
            self._failure = None if isinstance(error, Busy) else (error, self._now())
            raise
        self._failure, self._listing_seconds = None, self._now() - started
        change = Change(self._announced, new, _changed_vmids(self._announced, new))
        self._take(change)
        self.listed_at = started
        self._on_change(change)
        self._announced = new

    @contextmanager
    def _unless_gone(self, host: str) -> Iterator[None]:
        try:
            yield
        except NoSuchVm:
            pass
        except Unreachable:
            if host not in self._client.transport.hosts.silent():
                raise

    def _take(self, change: Change) -> None:
        for vmid in change.vmids:
            self._read_at.pop(vmid, None)
            self._read_at.pop(("mobility", vmid), None)
        with self._lock:
            self.listing = change.new
            self._inventory = replace(self._inventory, listing=_marked(change.new, self._silent))
            self._update(configs={vmid: c for vmid, c in self._inventory.configs.items() if vmid in change.new.guests})
            self._update(mobility={vmid: m for vmid, m in self._inventory.mobility.items() if vmid not in change.vmids})
        # A grant shows only in that more is listed.
        grew = len(change.new.guests) > len(change.old.guests) or len(change.new.storages) > len(change.old.storages)
        if grew and (not self.permissions.sees_all_guests or self._inventory.audited_storages is not None):
            self._read_at.pop("access", None)
            self._rights_may_have_grown = True

    def _is_due(self, fact: object, seconds: float) -> bool:
        read_at = self._read_at.get(fact)
        return read_at is None or self._now() - read_at > seconds

    def _add(self, field: str, key: object, fact: object) -> None:
        with self._lock:
            self._update(**{field: {**getattr(self._inventory, field), key: fact}})

    def _update(self, **facts: object) -> None:
        with self._lock:
            if changed := {name: fact for name, fact in facts.items() if fact != getattr(self._inventory, name)}:
                self._inventory = replace(self._inventory, **changed)  # type: ignore[arg-type]


def _changed_vmids(old: Listing, new: Listing) -> frozenset[int]:
    def differs(guest: Guest) -> bool:
        before = old.guests.get(guest.vmid)
        return before is None or before != guest or before.uptime_seconds > guest.uptime_seconds

    return frozenset(vmid for vmid, guest in new.guests.items() if differs(guest)) | (old.guests.keys() - new.guests)


def _marked(listing: Listing, silent: frozenset[str]) -> Listing:
    up = {name: host for name, host in listing.hosts.items() if name in silent and host.is_up}
    marked = {name: replace(host, state="unresponsive") for name, host in up.items()}
    return replace(listing, hosts={**listing.hosts, **marked}) if marked else listing
