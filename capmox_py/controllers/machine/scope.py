"""One machine during one reconcile: its objects, its record, and its way to Proxmox."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.base import Model
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.record import RECORD_ANNOTATION, Record
from capmox_py.api.validation import describe
from capmox_py.api.zones import zone_of
from capmox_py.bootstrap.seed import Payload
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine.authors import STAMP_ANNOTATION, Author
from capmox_py.controllers.machine.progress import Progress
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait, at_once
from capmox_py.kube.objects import Key, Object, dig, finalizers_of, is_deleting, key_of
from capmox_py.kube.resources import SECRET
from capmox_py.placement.requests import request_for
from capmox_py.proxmox.tasks import Task
from capmox_py.scheduler.request import Request

M = TypeVar("M", bound=Model)


@dataclass
class MachineScope:
    context: Context
    obj: Object  # the ProxmoxMachine, as of our last write
    progress: Progress
    wake: Callable[[], None]
    author: Author
    is_gone: bool = False  # its deletion overtook our finalizer, so the record is kept in `obj` alone
    recorded: Record | None = None
    is_confirmed: bool = False  # this reconcile has written the record
    waits_for_room: bool = False  # these two keep its place in line when the reconcile ends
    waits_to_clone: bool = False

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def record(self) -> Record:
        assert self.recorded, "a step that needs the record ran before it was made"
        return self.recorded

    @cached_property
    def machine(self) -> Object | None:
        return self.context.cache.machine_of(self.obj)

    @cached_property
    def cluster(self) -> Object | None:
        return self.context.cache.cluster_of(self.obj)

    @cached_property
    def spec(self) -> ProxmoxMachineSpec:
        return _parse(ProxmoxMachineSpec, self.obj["spec"], "spec")

    @cached_property
    def proxmox_cluster(self) -> ProxmoxCluster:
        return _parse(ProxmoxCluster, self._proxmox_cluster | {"status": None}, "its ProxmoxCluster")

    @cached_property
    def session(self) -> Session:
        session = self.context.connections.session(key_of(self._proxmox_cluster))
        if session is None:
            raise Wait()
        if self.recorded and self.recorded.datacenter != session.datacenter.fingerprint:
            raise Trouble(
                "WrongDatacenter",
                f"VM {self.recorded.vmid} belongs in the Proxmox cluster whose root CA is {self.recorded.datacenter}, "
                "and the credentials now lead to another; point them back. If only the CA has changed, remove the "
                f"annotation {RECORD_ANNOTATION}, and the VM is adopted again by its UUID",
            )
        return session

    @cached_property
    def payload(self) -> Payload:
        name = dig(self.machine, "spec", "bootstrap", "dataSecretName")
        if not name:
            raise Wait("WaitingForBootstrapData", "the Machine has no bootstrap data yet")
        secret = self.context.kube.find(SECRET, Key(self.key.namespace, name))
        data = {key: base64.b64decode(value) for key, value in dig(secret, "data", default={}).items()}
        if "value" not in data:
            problem = "has no key `value`" if secret else "does not exist"
            raise Trouble("WaitingForBootstrapData", f"the bootstrap Secret {name} {problem}")
        return Payload(data["value"], data.get("format", b"").decode(errors="replace").strip() or None)

    @property
    def request(self) -> Request:
        return request_for(
            self.obj, self.machine, self.spec, self.proxmox_cluster.spec, self.session.client.credentials
        )

    @property
    def inputs(self) -> object:
        """Changes when a user does something that may cure a failure."""
        cluster = dig(self._proxmox_cluster, "metadata", "generation")
        return self.obj["metadata"]["generation"], is_deleting(self.obj), cluster

    def save(self, record: Record | None) -> None:
        """The finalizer comes and goes with the record. Raises Conflict unless we have seen the current object."""
        if record is None:
            self.progress.record = None  # first, as the write may land and its reply be lost
        if record != self.recorded or bool(record) != (names.MACHINE_FINALIZER in finalizers_of(self.obj)):
            self.write(record)

    def write(self, record: Record | None) -> None:
        """Writes the record even if it is unchanged. Any other process then counts a write of ours as open."""
        annotations = {
            RECORD_ANNOTATION: record.encode() if record else None,
            STAMP_ANNOTATION: self.author.stamp(self.obj),
        }
        self.progress.texts = *self.progress.texts[:2], *annotations.values()
        if self.author.rival_wrote(self.obj) and self.recorded and self.recorded.uuid:
            self.progress.writes.lose_track()  # unlike a clone, its other writes came with no new stamp
        if record and not record.uuid and not self.recorded:
            self.progress.claimed_at = self.context.clock.monotonic()
        if self.is_gone:
            self.obj["metadata"]["annotations"] = {name: text for name, text in annotations.items() if text}
        else:
            patch = self._patch(record, annotations)
            self.obj = self.context.cache.proxmox_machines.patch(self.obj, patch, precondition=True)
        self.recorded, self.progress.record = record, annotations[RECORD_ANNOTATION]
        self.progress.texts, self.is_confirmed = tuple(annotations.values()), True

    def _patch(self, record: Record | None, annotations: Object) -> Object:
        finalizers = [finalizer for finalizer in finalizers_of(self.obj) if finalizer != names.MACHINE_FINALIZER]
        patch: Object = {"metadata": {"annotations": annotations}}
        if not (record and is_deleting(self.obj)):  # an object that is being deleted takes no new finalizer
            patch["metadata"]["finalizers"] = [*finalizers, names.MACHINE_FINALIZER] if record else finalizers
        if record and record.uuid and not dig(self.obj, "spec", "providerID"):
            patch["spec"] = {"providerID": f"proxmox://{record.uuid}", "virtualMachineID": record.vmid}
        if record and record.provisioned and not is_deleting(self.obj):
            patch["metadata"]["labels"] = {names.ZONE_LABEL: self.zone}
        return patch

    def take_charge(self) -> None:
        """Stamps another process's record before the first write to its VM. The VM is then proven anew."""
        if not self.author.wrote(self.obj):
            self.write(self.record)
            raise at_once()

    def amend(self, **changes: object) -> None:
        self.save(self.record.model_copy(update=changes))

    def begin(self, act: Act, send: Callable[[], Task | None]) -> None:
        self.take_charge()
        self.progress.writes.begin(act, self.session, send)

    def set_back(self, step: str, reason: str, message: str) -> Trouble:
        limit = self.context.settings.max_backoff_seconds
        return self.progress.set_back(step, Trouble(reason, message), self.inputs, limit)

    @property
    def zone(self) -> str:
        """Whose pools are its default ones."""
        failure_domain = self.recorded.placement.failure_domain if self.recorded else None
        return zone_of(self.spec.network, self.proxmox_cluster.spec, failure_domain)

    @cached_property
    def _proxmox_cluster(self) -> Object:
        if found := self.context.cache.proxmox_cluster_of(self.obj):
            return found
        raise Wait("WaitingForClusterInfrastructureReady", "its ProxmoxCluster, which has the credentials, is missing")


def _parse(model: type[M], data: Object, what: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Trouble("InvalidConfiguration", f"{what}: {'; '.join(describe(error))}", then=None) from error
