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
from capmox_py.controllers.machine.subject import Subject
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
        subject = None
        try:
            subject = self._subject(key)
            return _reconcile(subject) if subject else None
        except NotFound:
            return Backoff() if self._context.cache.proxmox_machines.get(key) else None
        finally:
            for datacenter in self._context.fleet.datacenters():
                if not (subject and subject.waits_for_room):
                    datacenter.stop_waiting(key)
                if not (subject and (subject.waits_to_clone or subject.progress.writes.is_cloning)):
                    datacenter.slots.leave(key)

    def _subject(self, key: Key) -> Subject | None:
        """None for a machine that is not ours to work on just now."""
        cache = self._context.cache
        obj = cache.proxmox_machines.get(key)
        if obj is None or not is_selected(obj, self._context.settings.watch_filter):
            self._forget(key)
        elif is_paused(obj, cache.cluster_of(obj)):
            self._forget(key)  # another controller may have it before we see it again
            write_status(cache.proxmox_machines, obj, [PAUSED])
        elif owner_of(obj, capi.GROUP, "Machine") or names.MACHINE_FINALIZER in finalizers_of(obj):
            return Subject(self._context, obj, self._progress_of(obj), partial(self._wake, key))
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


def _reconcile(subject: Subject) -> Outcome:
    subject.progress.take_in_tasks()
    try:
        if is_deleting(subject.obj):
            return _delete(subject)
        verdict = _run(subject)
    except (Busy, ConfigChanged, NoSuchVm):
        verdict = Wait(then=Backoff())  # things moved under us; the next look tells what there is to tell
    except ProxmoxError as error:
        verdict = Trouble(error.reason, str(error))
    except Wait as wait:
        verdict = wait
    if verdict.reason in _DOUBTS:
        subject.progress.record = None
    if is_deleting(subject.obj) and verdict.reason and not isinstance(verdict, Trouble):
        verdict = Wait(tasks.DELETING, verdict.message, verdict.then)
    return report(subject, verdict)


def _run(subject: Subject) -> Wait:
    _open_record(subject)
    if subject.recorded:
        subject.save(subject.recorded)  # puts back a finalizer that was stripped
    if not (subject.recorded and subject.recorded.provisioned):
        provision(subject)
    try:
        outcomes = [health.check_health(subject), health.remove_iso(subject)]
    except ProxmoxError as error:
        # That we cannot ask says nothing of the VM, and must not set a MachineHealthCheck on a whole cluster.
        log.debug("cannot check the VM", cause=str(error))
        return Wait(then=Backoff())
    timers = [outcome for outcome in outcomes if isinstance(outcome, Again)]
    return Wait(PROVISIONED, then=min(timers, key=lambda timer: timer.seconds) if timers else outcomes[1])


def _delete(subject: Subject) -> Outcome:
    if names.MACHINE_FINALIZER not in finalizers_of(subject.obj):
        return None
    try:
        _open_record(subject)
    except NothingOfOurs as finding:
        log.info("deleting the object alone", cause=finding.message)
    if subject.recorded:
        delete(subject)
        log.info("the VM and its ISO are gone", vmid=subject.recorded.vmid)
    subject.save(None)
    return None


def _open_record(subject: Subject) -> None:
    try:
        record = read_record(annotations_of(subject.obj))
    except UnreadableRecord as error:
        raise Trouble("UnreadableRecord", f"{error}. Nothing is done until it is restored", then=None) from error
    if record and (record.namespace, record.name) != subject.key:
        raise NothingOfOurs(
            "CopiedRecord",
            f"this object is a copy of {record.namespace}/{record.name}, and has no say over that machine's VM. For a "
            f"VM of its own, remove spec.providerID, spec.virtualMachineID and the annotation {RECORD_ANNOTATION}",
            then=None,
        )
    subject.recorded = record
    if record:
        subject.progress.record = annotations_of(subject.obj)[RECORD_ANNOTATION]
    elif subject.progress.record and not dig(subject.obj, "spec", "providerID"):
        _restore_record(subject, Record.model_validate_json(subject.progress.record))
    else:
        take_over(subject)


def _restore_record(subject: Subject, record: Record) -> None:
    """A `kubectl replace` or a GitOps tool has taken it away, and nothing else on the object leads to its VM."""
    subject.progress.placed_for = None  # its room was free meanwhile
    subject.save(record)
    subject.context.events.warning(subject.obj, "RecordRestored", f"{RECORD_ANNOTATION} was removed, and is put back")
