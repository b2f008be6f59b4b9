"""Reads and writes the record on its object. The finalizer comes and goes with it."""

from dataclasses import dataclass

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION, Record, UnreadableRecord, read_record
from capmox_py.controllers.vm.authors import STAMP_ANNOTATION, Author
from capmox_py.controllers.vm.memory import VmMemory
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Object, annotations_of, dig, finalizers_of, is_deleting


@dataclass
class RecordStore:
    """One object's record, for one reconcile. A write raises Conflict unless `obj` is the current version."""

    informer: Informer | None  # None for an object that is gone, whose record lives on in `obj` alone
    obj: Object
    author: Author
    memory: VmMemory
    finalizer: str = names.MACHINE_FINALIZER
    record: Record | None = None
    is_confirmed: bool = False  # this reconcile has written the record

    def require_readable(self) -> Record | None:
        """Returns the record that is on the object, which may be a copy."""
        try:
            return read_record(annotations_of(self.obj))
        except UnreadableRecord as error:
            raise Trouble("UnreadableRecord", f"{error}. Nothing is done until it is restored", then=None) from error

    def save(self, record: Record | None, labels: Object | None = None) -> None:
        if record is None:
            self.memory.record = None  # first, as the write may land and its reply be lost
        if record != self.record or bool(record) != (self.finalizer in finalizers_of(self.obj)):
            self._write(record, labels)

    def confirm(self) -> None:
        """Writes the record even if it is unchanged. Any other process then counts a write to Proxmox as open."""
        if not self.is_confirmed:
            self._write(self.record)

    def take_charge(self) -> None:
        """Stamps a record that another process wrote. Call it before a flow that may write to the VM."""
        if not self.author.wrote(self.obj):
            self.confirm()

    def _write(self, record: Record | None, labels: Object | None = None) -> None:
        # A restored record must show as such until its VM has been found, or it has been placed anew.
        keeps_uid = record is not None and record == self.record and not record.uuid
        text, stamp = record.encode() if record else None, self.author.stamp(self.obj, keeps_uid=keeps_uid)
        self.memory.texts = *self.memory.texts[:2], text, stamp
        if self.author.rival_wrote(self.obj) and self.record and self.record.uuid:
            self.memory.writes.lose_track()  # unlike a clone, the rival's other writes came with no new stamp
        annotations = {RECORD_ANNOTATION: text, STAMP_ANNOTATION: stamp}
        if self.informer:
            patch = self._patch(record, {"annotations": annotations} | ({"labels": labels} if labels else {}))
            self.obj = self.informer.patch(self.obj, patch, precondition=True)
        else:
            self.obj["metadata"]["annotations"] = {name: value for name, value in annotations.items() if value}
        self.record, self.is_confirmed = record, True
        self.memory.texts, self.memory.record = (text, stamp), text

    def _patch(self, record: Record | None, metadata: Object) -> Object:
        finalizers = [finalizer for finalizer in finalizers_of(self.obj) if finalizer != self.finalizer]
        if not (record and is_deleting(self.obj)):  # an object that is being deleted takes no new finalizer
            metadata["finalizers"] = [*finalizers, self.finalizer] if record else finalizers
        patch: Object = {"metadata": metadata}
        if record and record.uuid and not dig(self.obj, "spec", "providerID"):
            patch["spec"] = {"providerID": f"proxmox://{record.uuid}", "virtualMachineID": record.vmid}
        return patch


def await_rival(store: RecordStore, seconds: float) -> None:
    """Leaves the object to a rival that works on it. Twice the settling time lets that rival get something done."""
    if store.author.rival_wrote(store.obj) and (seconds := store.memory.writes.seconds_left(seconds)):
        if store.record and store.author.owes_answer(store.obj):
            store.confirm()
        raise Wait(then=Again(seconds))
