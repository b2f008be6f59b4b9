"""Decides which flow a ProxmoxMachine is in, runs it, and reports how far it got."""

from collections.abc import Callable
from functools import partial

import structlog

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION, Record, UnreadableRecord, read_record
from capmox_py.controllers.cache import is_paused, is_selected
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine import health, tasks
from capmox_py.controllers.machine.adopt import NothingOfOurs, take_over
from capmox_py.controllers.machine.delete import delete
from capmox_py.controllers.machine.progress import Progress
from capmox_py.controllers.machine.provision import provision
from capmox_py.controllers.machine.report import PROVISIONED, report
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Writes
from capmox_py.controllers.status import PAUSED, write_status
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube import capi
from capmox_py.kube.controller import Again, Backoff, Outcome
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import Key, Object, annotations_of, dig, finalizers_of, is_deleting, key_of, owner_of
from capmox_py.proxmox.errors import Busy, ConfigChanged, NoSuchVm, ProxmoxError

_DOUBTS = ("WrongDatacenter", "OwnershipUnproven")  # an admin may settle these by removing the record

log = structlog.get_logger()


class MachineReconciler:
    def __init__(self, context: Context, wake: Callable[[Key], None]) -> None:
        """`wake` is for a machine whose task has ended. It should go first: others may be waiting for its slot."""
        self._context = context
        self._wake = wake
        self._progress: dict[Key, Progress] = {}

    def __call__(self, key: Key) -> Outcome:
        scope = None
        try:
            scope = self._scope(key)
            return _reconcile(scope) if scope else None
        except NotFound:
            return Backoff() if self._context.cache.proxmox_machines.get(key) else None
        finally:
            for datacenter in self._context.fleet.datacenters():
                if not (scope and scope.waits_for_room):
                    datacenter.stop_waiting(key)
                if not (scope and (scope.waits_to_clone or scope.progress.writes.is_cloning)):
                    datacenter.slots.leave(key)

    def _scope(self, key: Key) -> MachineScope | None:
        """None for a machine that is not ours to work on just now."""
        cache = self._context.cache
        obj = cache.proxmox_machines.get(key)
        if obj is None or not is_selected(obj, self._context.settings.watch_filter):
            self._forget(key)
        elif is_paused(obj, cache.cluster_of(obj)):
            self._forget(key)  # another controller may have it before we see it again
            write_status(cache.proxmox_machines, obj, [PAUSED])
        elif owner_of(obj, capi.GROUP, "Machine") or names.MACHINE_FINALIZER in finalizers_of(obj):
            return MachineScope(self._context, obj, self._progress_of(obj), partial(self._wake, key))
        return None

    def _progress_of(self, obj: Object) -> Progress:
        key, uid = key_of(obj), obj["metadata"]["uid"]
        if key not in self._progress or self._progress[key].uid != uid:
            self._forget(key)
            self._progress[key] = Progress(uid, Writes(partial(self._wake, key)))
            if RECORD_ANNOTATION in annotations_of(obj):
                self._progress[key].writes.lose_track()
        return self._progress[key]

    def _forget(self, key: Key) -> None:
        if progress := self._progress.pop(key, None):
            progress.writes.abandon()
            progress.drop_probe()


def _reconcile(scope: MachineScope) -> Outcome:
    scope.progress.take_in_tasks()
    try:
        if is_deleting(scope.obj):
            return _delete(scope)
        verdict = _run(scope)
    except (Busy, ConfigChanged, NoSuchVm):
        verdict = Wait(then=Backoff())  # things moved under us; the next look tells what there is to tell
    except ProxmoxError as error:
        verdict = Trouble(error.reason, str(error))
    except Wait as wait:
        verdict = wait
    if verdict.reason in _DOUBTS:
        scope.progress.record = None
    if is_deleting(scope.obj) and verdict.reason and not isinstance(verdict, Trouble):
        verdict = Wait(tasks.DELETING, verdict.message, verdict.then)
    return report(scope, verdict)


def _run(scope: MachineScope) -> Wait:
    _open_record(scope)
    if scope.recorded:
        scope.save(scope.recorded)  # puts back a finalizer that was stripped
    if not (scope.recorded and scope.recorded.provisioned):
        provision(scope)
    try:
        outcomes = [health.check_health(scope), health.remove_iso(scope)]
    except ProxmoxError as error:
        # That we cannot ask says nothing of the VM, and must not set a MachineHealthCheck on a whole cluster.
        log.debug("cannot check the VM", cause=str(error))
        return Wait(then=Backoff())
    timers = [outcome for outcome in outcomes if isinstance(outcome, Again)]
    return Wait(PROVISIONED, then=min(timers, key=lambda timer: timer.seconds) if timers else outcomes[1])


def _delete(scope: MachineScope) -> Outcome:
    if names.MACHINE_FINALIZER not in finalizers_of(scope.obj):
        return None
    try:
        _open_record(scope)
    except NothingOfOurs as finding:
        log.info("deleting the object alone", cause=finding.message)
    if scope.recorded:
        delete(scope)
        log.info("the VM and its ISO are gone", vmid=scope.recorded.vmid)
    scope.save(None)
    return None


def _open_record(scope: MachineScope) -> None:
    try:
        record = read_record(annotations_of(scope.obj))
    except UnreadableRecord as error:
        raise Trouble("UnreadableRecord", f"{error}. Nothing is done until it is restored", then=None) from error
    if record and (record.namespace, record.name) != scope.key:
        raise NothingOfOurs(
            "CopiedRecord",
            f"this object is a copy of {record.namespace}/{record.name}, and has no say over that machine's VM. For a "
            f"VM of its own, remove spec.providerID, spec.virtualMachineID and the annotation {RECORD_ANNOTATION}",
            then=None,
        )
    scope.recorded = record
    if record:
        scope.progress.record = annotations_of(scope.obj)[RECORD_ANNOTATION]
    elif scope.progress.record and not dig(scope.obj, "spec", "providerID"):
        _restore_record(scope, Record.model_validate_json(scope.progress.record))
    else:
        take_over(scope)


def _restore_record(scope: MachineScope, record: Record) -> None:
    """A `kubectl replace` or a GitOps tool has taken it away, and nothing else on the object leads to its VM."""
    scope.progress.placed_for = None  # its room was free meanwhile
    scope.save(record)
    scope.context.events.warning(scope.obj, "RecordRestored", f"{RECORD_ANNOTATION} was removed, and is put back")
