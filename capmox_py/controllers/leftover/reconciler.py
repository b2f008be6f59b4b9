"""Runs the flow of each leftover that is this process's to work on, and reports what it waits for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from capmox_py.api.leftover import LEFTOVER_FINALIZER
from capmox_py.controllers.context import Context
from capmox_py.controllers.leftover import flow
from capmox_py.controllers.status import NOT_PAUSED, PAUSED, Condition, announce, write_status
from capmox_py.controllers.vm.authors import Author, Stamp
from capmox_py.controllers.vm.memory import VmMemory, texts_of
from capmox_py.controllers.vm.retries import Retries
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.tasks import HOST_OFFLINE
from capmox_py.controllers.vm.writes import Writes
from capmox_py.controllers.wait import Trouble, Wait, as_wait
from capmox_py.kube.controller import Backoff, Outcome
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import Key, Object, dig, finalizers_of, is_deleting, key_of
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.errors import ProxmoxError


class LeftoverReconciler:
    def __init__(self, context: Context, wake: Callable[[Key], None]) -> None:
        self._context = context
        self._leftovers = context.cache.leftovers
        self._wake = wake
        self._author = Author(context.clock)
        self._memories: dict[Key, VmMemory] = {}
        self._leftovers.subscribe(self._leftover_changed)

    def __call__(self, key: Key) -> Outcome:
        obj = self._leftovers.get(key)
        try:
            if obj is None or not self._context.is_selected(obj):
                self._forget(key)
            elif self._context.is_paused(obj):
                self._forget(key)  # another controller may have it meanwhile
                self._context.handed_over.pop(obj["metadata"]["uid"], None)
                write_status(self._context, obj, [PAUSED])
            elif (LEFTOVER_FINALIZER in finalizers_of(obj) or not is_deleting(obj)) and (wait := self._run(obj)):
                self._report(key, wait)
                return wait.then
        except NotFound:
            return Backoff() if self._leftovers.get(key) else None
        return None

    def _run(self, obj: Object) -> Wait | None:
        try:
            flow.await_machine(self._context.cache, obj)  # first, since only then do its writes count as ours
            memory = self._memories[key_of(obj)] = self._recall(obj)
            store = RecordStore(self._leftovers, obj, self._author, memory, LEFTOVER_FINALIZER)
            flow.ensure_ended(self._context, store)
        except (Wait, ProxmoxError) as error:
            return as_wait(error)
        return None

    def _recall(self, obj: Object) -> VmMemory:
        """Returns its memory. It knows the writes of a machine of this process; anyone else's count as open."""
        key, uid, context = key_of(obj), obj["metadata"]["uid"], self._context
        memory = self._memories.get(key)
        if memory and memory.uid == uid and not memory.is_foreign(obj):
            return memory
        self._forget(key)
        writes, handed_over = Writes(partial(self._wake, key), context.clock), context.handed_over.pop(uid, None)
        if handed_over and Stamp.of(obj) is None:
            writes = replace(handed_over, wake=writes.wake)
        else:
            writes.inherit()
        retries = Retries(context.clock, context.settings.max_backoff_seconds)
        return VmMemory(uid, writes, retries, texts_of(obj))

    def _report(self, key: Key, wait: Wait) -> None:
        if not wait.reason or (obj := self._leftovers.get(key)) is None:
            return
        message = wait.message
        if wait.reason == HOST_OFFLINE or (isinstance(wait, Trouble) and wait.reason != "CopiedRecord"):
            message += ". To give the VM up, set spec.abandon: true"
        conditions = [Condition("Ready", False, wait.reason, message), NOT_PAUSED]
        write_status(self._context, obj, conditions, self._fields(obj))
        announce(self._context, obj, wait, message)

    def _fields(self, obj: Object) -> Object:
        if (record := own_record(obj)) is None:
            return {}
        memory = self._memories.get(key_of(obj))
        host = (memory and memory.host) or dig(obj, "status", "proxmoxNode") or record.placement.host
        addresses = dict.fromkeys(ip for ips in (record.addresses or {}).values() for ip in ips)
        return {"proxmoxNode": host, "addresses": list(addresses) or None}

    def _leftover_changed(self, old: Object | None, new: Object | None) -> None:
        if old and new and texts_of(old) != texts_of(new):
            if self._context.is_selected(new):
                self._author.witness(new)
            memory = self._memories.get(key_of(new))
            if not memory or memory.is_foreign(new) or None in texts_of(new):
                self._wake(key_of(new))

    def _forget(self, key: Key) -> None:
        if memory := self._memories.pop(key, None):
            memory.writes.abandon()
