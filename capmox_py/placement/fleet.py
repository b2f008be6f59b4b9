"""Keeps each datacenter in step with the records. A decision's reservation stands while its record is on its way."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Size
from capmox_py.api.quota import ProxmoxQuota
from capmox_py.api.record import Record
from capmox_py.clock import Clock
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.placement.datacenter import Datacenter
from capmox_py.placement.moves import stalled
from capmox_py.placement.preemptions import Pending, pending_in
from capmox_py.placement.quotas import Quotas, quota_from
from capmox_py.placement.requests import host_from, leftover_member, own_record, placed_machine
from capmox_py.placement.roll_call import RollCall
from capmox_py.placement.shared_state import SharedState
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.shares import Share


@dataclass
class PendingRecord:
    """A record on its way, until the object moves on from `version`: then it has been written, or never will be."""

    version: str
    record: Record | None = None  # once it is complete


class Fleet:
    def __init__(
        self,
        machines: Informer,
        member_of: Callable[[Object], Member],
        clones_per_storage: int,
        wake: Callable[[Key, bool], None],
        clock: Clock,
        shared: SharedState,
    ) -> None:
        self.host_objects: tuple[ProxmoxHost, ...] = ()
        self.roll_call = RollCall(clock)
        self._machines = machines
        self._member_of = member_of
        self._shared = shared
        self._peers: list[Datacenter] = []
        self._new_datacenter: Callable[[str], Datacenter] = lambda fingerprint: Datacenter(
            fingerprint, clones_per_storage, lambda: self.host_objects, wake, clock, shared, self._peers
        )
        self._wake = wake
        self._lock = threading.RLock()
        self._datacenters: dict[str, Datacenter] = {}
        self._homes: dict[Key, Datacenter] = {}
        self._pending: dict[Key, PendingRecord] = {}
        self._owns_row: dict[Key, bool] = {}
        self._without_vm: set[Key] = set()
        self._at_rest: set[Key] = set()

    def datacenter(self, fingerprint: str) -> Datacenter:
        with self._lock:
            if fingerprint not in self._datacenters:
                self._datacenters[fingerprint] = self._new_datacenter(fingerprint)
                with self._shared.lock:
                    self._peers.append(self._datacenters[fingerprint])
            return self._datacenters[fingerprint]

    def datacenters(self) -> list[Datacenter]:
        with self._lock:
            return list(self._datacenters.values())

    def track(self, key: Key) -> None:
        """Charges the machine as its record says. Call it whenever a ProxmoxMachine or its Machine changes."""
        with self._lock:
            obj = self._machines.get(key)
            if key in self._pending and self._pending[key].version == dig(obj, "metadata", "resourceVersion"):
                return
            self._pending.pop(key, None)
            record = own_record(obj) if obj else None
            if not (record and record.migration):
                self._at_rest.discard(key)
            if obj and record:
                record = stalled(record) if key in self._at_rest else record
                is_news = key not in self._homes
                machine = _compact(placed_machine(self._member_of(obj), record, self._owns_row.get(key)))
                home = self._move(key, self.datacenter(record.datacenter))
                home.charge(key, _without_room(machine) if key in self._without_vm else machine, record.vmid)
                if is_news and record.uuid is None and (source := record.placement.source):
                    # Another process wrote it, and may have sent its clone. The machine's reconcile finds out.
                    home.slots.presume(key, [(source.storage, None), (source.storage, source.host)])
                    self._wake(key, False)
            else:
                self._owns_row.pop(key, None)
                self._without_vm.discard(key)
                if former := self._homes.pop(key, None):
                    former.charge(key, None, None)

    def track_leftover(self, key: Key, obj: Object | None) -> None:
        """Charges a ProxmoxLeftover to its host, and holds its VMID. None is for one that is gone."""
        member, record = leftover_member(key), own_record(obj) if obj else None
        with self._lock:
            home = self.datacenter(record.datacenter) if record else None
            for datacenter in self._datacenters.values():
                if record and datacenter is home:
                    datacenter.charge_leftover(member.id, placed_machine(member, record), record.vmid)
                else:
                    datacenter.charge_leftover(member.id, None, None)

    @contextmanager
    def recording(self, obj: Object, datacenter: Datacenter) -> Iterator[PendingRecord]:
        """Keeps `track` off a machine while room is reserved for it and its record is written.

        A write whose reply is lost may yet land. Then a complete record keeps its room, and is handed out again.
        """
        key, pending, may_land = key_of(obj), self._begin_record(obj, datacenter), False
        try:
            yield pending
        except Unavailable:
            may_land = pending.record is not None
            raise
        finally:
            if not may_land:
                with self._lock:
                    self._pending.pop(key, None)
                    self.track(key)

    def _begin_record(self, obj: Object, datacenter: Datacenter) -> PendingRecord:
        key, version = key_of(obj), obj["metadata"]["resourceVersion"]
        with self._lock:
            standing = self._pending.get(key)
            if not standing or standing.version != version or self._homes.get(key) is not datacenter:
                self._pending[key] = PendingRecord(version)
            self._move(key, datacenter)
            return self._pending[key]

    def note_row(self, key: Key, is_ours: bool | None) -> None:
        """Notes whether the guest with a machine's VMID is that machine. None leaves that to the record again."""
        with self._lock:
            if self._owns_row.get(key) != is_ours:
                self._owns_row.pop(key, None)
                if is_ours is not None:
                    self._owns_row[key] = is_ours
                self.track(key)

    def note_vm(self, key: Key, *, has_one: bool) -> None:
        """Notes whether it has a VM. Without one it is not charged, but keeps its VMID and hears of that row."""
        with self._lock:
            if has_one == (key in self._without_vm):
                self._without_vm ^= {key}
                self.track(key)

    def note_at_rest(self, key: Key) -> None:
        """Lets other migrations use the hosts of one that has ended, although its record cannot say so yet."""
        with self._lock:
            self._at_rest.add(key)
            self.track(key)

    def set_hosts(self, objects: list[Object]) -> None:
        self.host_objects = tuple(map(host_from, objects))
        self._wake_waiters()

    @property
    def quotas(self) -> Quotas:
        return self._shared.quotas

    def set_quotas(self, objects: list[Object]) -> None:
        quotas = Quotas(map(quota_from, objects))
        with self._shared.lock:
            self._shared.quotas = quotas
        self._wake_waiters()

    def used(self, quotas: Quotas, quota: ProxmoxQuota) -> Share:
        """Returns what the machines that have a record count against one of these quotas, in all datacenters."""
        return quotas.used(quota, [datacenter.shares() for datacenter in self.datacenters()])

    @property
    def preemptions(self) -> Pending:
        return self._shared.preemptions

    def set_preemptions(self, proxmox_clusters: list[Object]) -> None:
        preemptions = pending_in(proxmox_clusters)
        if preemptions != self._shared.preemptions:
            with self._shared.lock:
                self._shared.preemptions = preemptions
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        for datacenter in self.datacenters():
            datacenter.wake_waiters()

    def _move(self, key: Key, datacenter: Datacenter) -> Datacenter:
        if (old := self._homes.get(key, datacenter)) is not datacenter:
            old.charge(key, None, None)
        self._homes[key] = datacenter
        return datacenter


def _compact(machine: PlacedMachine) -> PlacedMachine:
    """Returns an equal machine that shares its size, source and labels with its siblings. They are 3 kB of each."""
    placement, labels = machine.placement, _interned_labels(tuple(machine.member.labels.items()))
    placement = placement.model_copy(update={"size": _interned(placement.size), "source": _interned(placement.source)})
    return replace(machine, member=replace(machine.member, labels=labels), placement=placement)


@lru_cache(maxsize=1024)
def _interned(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=1024)
def _interned_labels(labels: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(labels)


def _without_room(machine: PlacedMachine) -> PlacedMachine:
    """Returns the machine with no charge. It stays in its group: a control plane that lacks a VM is not whole."""
    size = Size(memory_mib=0, sockets=0, cores=0, memory_request_mib=0, cpu_request_milli=0)
    nothing: Object = {"size": size, "numa": None, "disk_bytes": {}, "pci_mappings": []}
    return replace(machine, vmid=None, placement=machine.placement.model_copy(update=nothing))
