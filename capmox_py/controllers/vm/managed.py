"""A VM that has a record, with all that it takes to act on it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from capmox_py.api.leftover import LEFTOVER
from capmox_py.api.placement import Placement
from capmox_py.api.record import Iso, Record, iso_volume
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.vm.memory import VmMemory
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Act, Writes
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.objects import Key, Object, key_of
from capmox_py.proxmox.poller import Pending, guest_pace
from capmox_py.proxmox.tasks import Task


@dataclass(frozen=True)
class ManagedVm:
    context: Context
    session: Session
    store: RecordStore

    @property
    def memory(self) -> VmMemory:
        return self.store.memory

    @property
    def writes(self) -> Writes:
        return self.memory.writes

    @property
    def key(self) -> Key:
        return key_of(self.store.obj)

    @property
    def is_leftover(self) -> bool:
        return self.store.obj.get("kind") == LEFTOVER

    def is_other(self, obj: Object) -> bool:
        """Returns whether that machine or leftover is another object than this VM's."""
        return bool(obj["metadata"]["uid"] != self.store.obj["metadata"]["uid"])

    @property
    def record(self) -> Record:
        assert self.store.record, "a step that needs the record ran before it was made"
        return self.store.record

    @property
    def row(self) -> Guest | None:
        """The listing's row for the recorded VMID, which may be a stranger's."""
        return self.session.listing.guests.get(self.record.vmid)

    @property
    def host(self) -> str:
        return self.memory.host or self.record.placement.host

    def record_for_clone(self, placement: Placement, vmid: int) -> Record:
        """Returns the record to save before the clone is sent."""
        assert placement.source
        assert placement.iso_storage
        token = self.store.record.token if self.store.record and self.store.record.seal else secrets.token_hex(12)
        return Record(
            datacenter=self.session.datacenter.fingerprint,
            namespace=self.key.namespace,
            name=self.key.name,
            token=token,
            vmid=vmid,
            placement=placement,
            iso=Iso(host=placement.host, volume=iso_volume(placement.iso_storage, vmid, token)),
        ).sealed()

    def amend(self, **changes: object) -> None:
        self.store.save(self.record.model_copy(update=changes))

    def begin(self, act: Act, send: Callable[[], Task | None]) -> None:
        self.writes.begin(act, self.session, send)

    def ask_guest(self, lane: object, question: Callable[[], object]) -> Pending[Any]:
        """Has the poller repeat the question until it has an answer, which wakes the object."""
        return self.session.poller.watch(lane, question, guest_pace, self.writes.wake)

    def warn(self, reason: str, message: str) -> None:
        self.context.events.warning(self.store.obj, reason, message)

    def announce(self, reason: str, message: str) -> None:
        self.context.events.normal(self.store.obj, reason, message)


def require_vm(context: Context, store: RecordStore, proxmox_cluster: Object, advice: str = "") -> ManagedVm:
    """Returns the VM, once the cluster's credentials lead to its datacenter. `advice` is for when they do not."""
    if (session := context.connections.session(key_of(proxmox_cluster))) is None:
        raise Wait()
    if (record := store.record) and record.datacenter != session.datacenter.fingerprint:
        where = f"the Proxmox cluster whose root CA is {record.datacenter}"
        message = f"VM {record.vmid} belongs in {where}, and the credentials now lead to another; point them back"
        raise Trouble("WrongDatacenter", message + advice)
    return ManagedVm(context, session, store)
