"""Picks the machines that are this process's to work on, runs their flow, and reports how far it got."""

from collections.abc import Callable
from functools import partial

import structlog

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine import flows
from capmox_py.controllers.machine.clone import WaitingForTurn
from capmox_py.controllers.machine.flows import MachineMemory
from capmox_py.controllers.machine.line import settle_place
from capmox_py.controllers.machine.paused import PausedMigrations
from capmox_py.controllers.machine.report import report
from capmox_py.controllers.status import PAUSED, write_status
from capmox_py.controllers.vm.authors import Author
from capmox_py.controllers.vm.memory import texts_of
from capmox_py.controllers.vm.retries import Retries
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Writes
from capmox_py.controllers.wait import Wait
from capmox_py.kube import capi
from capmox_py.kube.controller import Again, Backoff, Outcome
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import Key, Object, annotations_of, dig, finalizers_of, is_deleting, key_of, owner_of

_REQUEST_SECONDS = 60  # the API server gives up on a request after this long

log = structlog.get_logger()


class MachineReconciler:
    def __init__(self, context: Context, wake: Callable[[Key], None]) -> None:
        """`wake` is for a machine whose task has ended. It should go first: others may be waiting for its slot."""
        self._context = context
        self._wake = wake
        self._author = Author(context.clock)
        self._memories: dict[Key, MachineMemory] = {}
        self._deleted_early: dict[Key, Object] = {}  # machines that were deleted past their finalizer, as last seen
        self._paused = PausedMigrations(context)
        context.cache.proxmox_machines.subscribe(self._machine_changed)

    def __call__(self, key: Key) -> Outcome:
        store = wait = None
        try:
            if (store := self._open(key)) is None:
                return self._paused.follow(key)
            self._paused.since.pop(key, None)
            wait = flows.run(self._context, store, self._memories[key])
            return self._conclude(store, wait)
        except NotFound:
            return Backoff() if self._context.cache.proxmox_machines.get(key) else None
        finally:
            self._leave_lines(key, store, wait)

    def _open(self, key: Key) -> RecordStore | None:
        """Returns None for a machine that is not ours to work on just now."""
        cache, memory = self._context.cache, self._memories.get(key)
        obj = cache.proxmox_machines.get(key)
        if obj is None and memory and key in self._deleted_early:
            return RecordStore(None, self._deleted_early[key], self._author, memory)
        if obj is None or not self._context.is_selected(obj):
            self._forget(key)
        elif self._context.is_paused(obj):
            self._forget(key)  # another controller may have it meanwhile
            write_status(self._context, obj, [PAUSED])
        elif owner_of(obj, capi.GROUP, "Machine") or names.MACHINE_FINALIZER in finalizers_of(obj):
            memory = self._memories[key] = self._recall(obj)
            return RecordStore(cache.proxmox_machines, obj, self._author, memory)
        return None

    def _recall(self, obj: Object) -> MachineMemory:
        key, uid, context = key_of(obj), obj["metadata"]["uid"], self._context
        memory, retries = self._memories.get(key), Retries(context.clock, context.settings.max_backoff_seconds)
        if memory is None or memory.uid != uid:
            self._forget(key)
            memory = MachineMemory(uid, Writes(partial(self._wake, key), context.clock), retries)
        if memory.is_foreign(obj):  # what this process remembers is about another record
            memory.stop_asking_guest()
            memory.writes.inherit()
            memory = MachineMemory(uid, memory.writes, retries, texts_of(obj))
        if names.MACHINE_FINALIZER not in finalizers_of(obj) and not memory.record:
            memory.unrecorded_at = context.clock.monotonic()
        cluster = dig(context.cache.proxmox_cluster_of(obj), "metadata", "generation")
        memory.retries.note_inputs((obj["metadata"]["generation"], is_deleting(obj), cluster))
        return memory

    def _conclude(self, store: RecordStore, wait: Wait | None) -> Outcome:
        memory = self._memories[key_of(store.obj)]
        if store.informer is None:
            log.info(wait.message if wait else "removed the VM of a machine that is gone")
            if RECORD_ANNOTATION not in annotations_of(store.obj):
                self._forget(key_of(store.obj))
            return wait.then if wait else None
        if wait is None:
            return None
        outcome = report(self._context, store, wait, memory.step)
        # Whatever it waits for, it gives up its slot once its clone can no longer arrive.
        return Again(seconds) if not outcome and (seconds := self._clone_may_arrive(store)) else outcome

    def _leave_lines(self, key: Key, store: RecordStore | None, wait: Wait | None) -> None:
        is_cloning = store is not None and (store.memory.writes.is_cloning or self._clone_may_arrive(store) > 0)
        if not (store and (memory := self._memories.get(key)) and memory.moving.is_in_line):
            settle_place(self._context, key, store, wait)
        for datacenter in self._context.fleet.datacenters():
            if not (is_cloning or isinstance(wait, WaitingForTurn)):
                datacenter.slots.leave(key)

    def _clone_may_arrive(self, store: RecordStore) -> float:
        """Returns for how many more seconds a clone whose reply was lost may still arrive."""
        is_open = store.record and not store.record.uuid
        return store.memory.writes.seconds_left(self._context.settings.settle_seconds) if is_open else 0

    def _machine_changed(self, old: Object | None, new: Object | None) -> None:
        memory = self._memories.get(key_of(new or old or {}))
        if old and new and texts_of(old) != texts_of(new):
            if self._context.is_selected(new):
                self._author.witness(new)
            if not memory or memory.is_foreign(new):
                self._wake(key_of(new))
        elif old and not new and memory and self._was_deleted_past_finalizer(old, memory):
            metadata = old["metadata"] | {"deletionTimestamp": self._context.clock.now().isoformat()}
            self._deleted_early[key_of(old)] = old | {"metadata": metadata}

    def _was_deleted_past_finalizer(self, gone: Object, memory: MachineMemory) -> bool:
        """Returns whether a delete got past the finalizer, as one does that began before the finalizer was added."""
        since = memory.unrecorded_at
        is_young = since is not None and self._context.clock.monotonic() < since + _REQUEST_SECONDS
        return is_young and names.MACHINE_FINALIZER in finalizers_of(gone) and not is_deleting(gone)

    def _forget(self, key: Key) -> None:
        self._deleted_early.pop(key, None)
        if memory := self._memories.pop(key, None):
            memory.writes.abandon()
            memory.stop_asking_guest()
