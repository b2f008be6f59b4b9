"""Decides which flow a ProxmoxMachine is in, runs it, and reports how far it got."""

from collections.abc import Callable
from functools import partial

import structlog

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION, Record, UnreadableRecord, read_record
from capmox_py.controllers.cache import is_paused, is_selected
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine import clone, dhcp, health, proof, tasks
from capmox_py.controllers.machine.adopt import NothingOfOurs, take_over
from capmox_py.controllers.machine.authors import STAMP_ANNOTATION, Author
from capmox_py.controllers.machine.claims import owned_claims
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
from capmox_py.kube.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    finalizers_of,
    is_deleting,
    key_of,
    owner_of,
    timestamp,
)
from capmox_py.proxmox.errors import Busy, ConfigChanged, NoSuchVm, ProxmoxError

_DOUBTS = ("WrongDatacenter", "OwnershipUnproven")  # an admin may settle these by removing the record
_REQUEST_SECONDS = 60  # the API server gives up on a request after this long

log = structlog.get_logger()


class MachineReconciler:
    def __init__(self, context: Context, wake: Callable[[Key], None]) -> None:
        """`wake` is for a machine whose task has ended. It should go first: others may be waiting for its slot."""
        self._context = context
        self._wake = wake
        self._author = Author(context.clock)
        self._progress: dict[Key, Progress] = {}
        self._overtaken: dict[Key, Object] = {}  # machines that were deleted past our finalizer, as last seen
        context.cache.proxmox_machines.subscribe(self._machine_changed)

    def __call__(self, key: Key) -> Outcome:
        scope = None
        try:
            scope = self._scope(key)
            outcome = _reconcile(scope) if scope else None
            # Whatever it waits for, it gives up its slot once its clone can no longer arrive.
            return Again(seconds) if scope and not outcome and (seconds := _clone_may_arrive(scope)) else outcome
        except NotFound:
            return Backoff() if self._context.cache.proxmox_machines.get(key) else None
        finally:
            for datacenter in self._context.fleet.datacenters():
                if not (scope and scope.waits_for_room):
                    datacenter.stop_waiting(key)
                if not (
                    scope and (scope.waits_to_clone or scope.progress.writes.is_cloning or _clone_may_arrive(scope))
                ):
                    datacenter.slots.leave(key)
            if scope and scope.is_gone and RECORD_ANNOTATION not in annotations_of(scope.obj):
                self._forget(key)

    def _machine_changed(self, old: Object | None, new: Object | None) -> None:
        progress = self._progress.get(key_of(new or old or {}))
        if old and new and _texts(old) != _texts(new):
            self._author.witness(new)
            if not progress or _is_foreign(new, progress):
                self._wake(key_of(new))
        elif old and not new and progress and self._was_overtaken(old, progress):
            old["metadata"]["deletionTimestamp"] = timestamp(self._context.clock.now())
            self._overtaken[key_of(old)] = old

    def _was_overtaken(self, gone: Object, progress: Progress) -> bool:
        """The API server completes a delete that found no finalizer, even if one has been added since."""
        claimed_at = progress.claimed_at
        is_young = claimed_at is not None and self._context.clock.monotonic() < claimed_at + _REQUEST_SECONDS
        return is_young and names.MACHINE_FINALIZER in finalizers_of(gone) and not is_deleting(gone)

    def _scope(self, key: Key) -> MachineScope | None:
        """None for a machine that is not ours to work on just now."""
        cache = self._context.cache
        obj = cache.proxmox_machines.get(key)
        if obj is None and key in self._overtaken and key in self._progress:
            wake = partial(self._wake, key)
            return MachineScope(
                self._context, self._overtaken[key], self._progress[key], wake, self._author, is_gone=True
            )
        if obj is None or not is_selected(obj, self._context.settings.watch_filter):
            self._forget(key)
        elif is_paused(obj, cache.cluster_of(obj)):
            self._forget(key)  # another controller may have it before we see it again
            write_status(cache.proxmox_machines, obj, [PAUSED])
        elif owner_of(obj, capi.GROUP, "Machine") or names.MACHINE_FINALIZER in finalizers_of(obj):
            return MachineScope(self._context, obj, self._progress_of(obj), partial(self._wake, key), self._author)
        return None

    def _progress_of(self, obj: Object) -> Progress:
        key, uid = key_of(obj), obj["metadata"]["uid"]
        if key not in self._progress or self._progress[key].uid != uid:
            self._forget(key)
            self._progress[key] = Progress(uid, Writes(partial(self._wake, key)))
        progress = self._progress[key]
        if _is_foreign(obj, progress):  # what this process remembers is about another record
            progress.drop_probe()
            progress = self._progress[key] = Progress(uid, progress.writes, texts=_texts(obj))
            progress.writes.lose_track()
        return progress

    def _forget(self, key: Key) -> None:
        self._overtaken.pop(key, None)
        if progress := self._progress.pop(key, None):
            progress.writes.abandon()
            progress.drop_probe()


def _texts(obj: Object) -> tuple[str | None, ...]:
    return tuple(map(annotations_of(obj).get, (RECORD_ANNOTATION, STAMP_ANNOTATION)))


def _is_foreign(obj: Object, progress: Progress) -> bool:
    """Returns whether someone else has written the record: another controller, a restore or an admin."""
    return any(text not in (None, *progress.texts) for text in _texts(obj))


def _clone_may_arrive(scope: MachineScope) -> float:
    """Returns for how many seconds more."""
    is_open = scope.recorded and not scope.recorded.uuid
    return scope.progress.writes.seconds_left(scope.context.settings.settle_seconds) if is_open else 0


def _yield_to_rival(scope: MachineScope) -> None:
    """Leaves a machine to the rival that works on it: for as long as its writes take to settle, and as long again."""
    seconds = scope.progress.writes.seconds_left(2 * scope.context.settings.settle_seconds)
    if seconds and scope.author.rival_wrote(scope.obj):
        if scope.recorded and scope.author.owes_answer(scope.obj):
            scope.write(scope.recorded)
        raise Wait(then=Again(seconds))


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
    if scope.is_gone:
        log.info(verdict.message or "removing the VM of a machine that is gone")
        return verdict.then
    if isinstance(verdict, Trouble) and not is_deleting(scope.obj):
        clone.release_room(scope)
    if is_deleting(scope.obj) and verdict.reason and not isinstance(verdict, Trouble):
        verdict = Wait(tasks.DELETING, verdict.message, verdict.then)
    return report(scope, verdict)


def _run(scope: MachineScope) -> Wait:
    _open_record(scope)
    if scope.recorded:
        scope.save(scope.recorded)  # puts back a finalizer that was stripped
        owned_claims(scope)
    if not (scope.recorded and scope.recorded.provisioned):
        provision(scope)
    try:
        if not scope.record.seal and not health.is_on_offline_host(scope):
            proof.seal(scope)
        outcomes = [health.check_health(scope), health.remove_iso(scope)]
        next_lease = dhcp.follow_leases(scope)
    except ProxmoxError as error:
        # That we cannot ask says nothing of the VM, and must not set a MachineHealthCheck on a whole cluster.
        log.debug("cannot check the VM", cause=str(error))
        return Wait(then=Backoff())
    timers = [outcome for outcome in outcomes if isinstance(outcome, Again)]
    return Wait(PROVISIONED, then=min(timers, key=lambda timer: timer.seconds) if timers else outcomes[1] or next_lease)


def _delete(scope: MachineScope) -> Outcome:
    if names.MACHINE_FINALIZER not in finalizers_of(scope.obj):
        return None
    try:
        _open_record(scope)
    except NothingOfOurs as finding:
        log.info("deleting the object alone", cause=finding.message)
    if scope.recorded:
        if not scope.is_gone:
            owned_claims(scope)
        delete(scope)
        log.info("the VM and its ISO are gone", vmid=scope.recorded.vmid)
    scope.save(None)
    return None


def _open_record(scope: MachineScope) -> None:
    try:
        record = read_record(annotations_of(scope.obj))
    except UnreadableRecord as error:
        raise Trouble("UnreadableRecord", f"{error}. Nothing is done until it is restored", then=None) from error
    if record and not record.is_for(*scope.key):
        is_edited = (record.namespace, record.name) == scope.key
        original = "another machine" if is_edited else f"{record.namespace}/{record.name}"
        raise NothingOfOurs(
            "CopiedRecord",
            f"this object is a copy of {original}, and has no say over VM {record.vmid}. For a VM of its own, remove "
            f"spec.providerID, spec.virtualMachineID and the annotation {RECORD_ANNOTATION}. {proof.HAND_OVER}, and "
            "remove that annotation",
            then=None,
        )
    scope.recorded = record
    _yield_to_rival(scope)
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
