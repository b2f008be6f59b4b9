"""Plays core's Machine controller. There is no workload cluster, so a node joins as soon as its VM is provisioned."""

from collections.abc import Callable
from datetime import UTC, datetime

from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Controller, Outcome
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of
from capmox_py.lab.core.bootstrap import can_bootstrap, create_bootstrap_secret
from capmox_py.lab.core.caches import Caches, identity_of, on_change
from capmox_py.lab.core.clusters import mirror_ready
from capmox_py.lab.core.contract import (
    CLUSTER_NAME,
    CONTROL_PLANE_NAME,
    DELETE_HOOKS,
    SET_NAME,
    beside,
    controller_of,
    has_node,
    has_reached,
    is_paused,
    up_to_date_test,
)
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, editing, release, report, section

FINALIZER = "machine.cluster.x-k8s.io"


class Machines:
    def __init__(self, caches: Caches, boot_seconds: float) -> None:
        self._caches = caches
        self._boot_seconds = boot_seconds
        self._nodes_join = True
        self.controller = Controller("core-machine", self._reconcile, workers=4)
        caches.machines.subscribe(on_change(lambda machine: self.controller.queue.add(key_of(machine))))
        caches.subscribe_to_infrastructure(on_change(lambda obj: self._wake("uses", identity_of(obj))))
        caches.clusters.subscribe(on_change(lambda obj: self._wake("cluster", key_of(obj)), of=_progress_of))

    def let_nodes_join(self, allowed: bool) -> None:
        self._nodes_join = allowed
        for key in self._caches.machines.keys():  # noqa: SIM118 (not a dict)
            self.controller.queue.add(key)

    def _wake(self, index: str, value: Key | tuple[str, Key]) -> None:
        for key in self._caches.machines.keys_by_index(index, value):
            self.controller.queue.add(key)

    def _reconcile(self, key: Key) -> Outcome:
        machine = self._caches.machines.get(key)
        if machine is None:
            return None
        cluster = self._caches.cluster_of(machine)
        if is_paused(machine, cluster):
            return None
        if is_deleting(machine):
            self._delete(machine)
        elif cluster:
            return self._bring_up(machine, cluster)
        return None

    def _bring_up(self, machine: Object, cluster: Object) -> Outcome:
        caches = self._caches
        with editing(caches.machines, machine):
            add_finalizer(machine, FINALIZER)
            add_labels(machine, {CLUSTER_NAME: key_of(cluster).name})
            # After a restore, a Machine with one of these labels is left for its group to adopt.
            if not controller_of(machine) and not labels_of(machine).keys() & {SET_NAME, CONTROL_PLANE_NAME}:
                add_owner(machine, cluster, controller=False)
        infrastructure = caches.referent(machine, machine["spec"]["infrastructureRef"])
        if infrastructure:
            with editing(caches.infrastructure(infrastructure["kind"]), infrastructure):
                add_owner(infrastructure, machine, controller=True, instead_of=tuple(caches.groups))
                add_labels(infrastructure, {CLUSTER_NAME: key_of(cluster).name})
        booting_seconds = self._booting_seconds(infrastructure)
        with editing(caches.machines, machine):
            if not dig(machine, "spec", "bootstrap", "dataSecretName") and can_bootstrap(caches, machine, cluster):
                section(machine, "spec", "bootstrap")["dataSecretName"] = create_bootstrap_secret(caches, machine)
            if dig(machine, "spec", "bootstrap", "dataSecretName"):
                section(machine, "status", "initialization")["bootstrapDataSecretCreated"] = True
            if infrastructure:
                _copy_from(infrastructure, machine)
            if self._nodes_join and not booting_seconds and has_reached(machine, "infrastructureProvisioned"):
                machine["status"]["nodeRef"] = {"name": key_of(machine).name}
            mirror_ready(machine, infrastructure)
            _summarize(machine)
            if not find_condition(machine, "UpToDate") and (group := caches.group_of(machine)):
                report_up_to_date(machine, up_to_date_machines(caches, group)(machine))  # the group keeps it current
        return Again(booting_seconds) if booting_seconds else None

    def _booting_seconds(self, infrastructure: Object | None) -> float:
        """How much longer an unchecked guest is taken to need."""
        ready = find_condition(infrastructure or {}, "Ready")
        skips_checks = any(dig(infrastructure, "spec", "checks", default={}).values())
        if not (ready and ready["status"] == "True" and skips_checks):
            return 0
        waited = datetime.now(UTC) - datetime.fromisoformat(ready["lastTransitionTime"])
        return max(0, self._boot_seconds - waited.total_seconds())

    def _delete(self, machine: Object) -> None:
        reference = machine["spec"]["infrastructureRef"]
        informer, key = self._caches.infrastructure(reference["kind"]), beside(machine, reference["name"])
        # Only the server can say that it is gone: the cache may not have heard of it yet.
        infrastructure = informer.get(key) or self._caches.client.find(capi.infrastructure(reference["kind"]), key)
        hooked = any(annotation.startswith(DELETE_HOOKS) for annotation in annotations_of(machine))
        if infrastructure is None and not hooked:
            release(self._caches.machines, machine, FINALIZER)
            return
        with editing(self._caches.machines, machine):
            mirror_ready(machine, infrastructure)
            machine["status"]["phase"] = "Deleting"
        if infrastructure and not hooked and not is_deleting(infrastructure):
            informer.delete(infrastructure)


def up_to_date_machines(caches: Caches, group: Object) -> Callable[[Object], bool]:
    """Returns a test for the Machines of a control plane or a MachineSet. A lone set never rolls out."""
    if group["kind"] != capi.MACHINE_SET.kind:
        return up_to_date_test(group)
    deployment = caches.deployment_of(group)
    verdict = deployment is None or up_to_date_test(deployment)(group)
    return lambda _: verdict


def _progress_of(cluster: Object) -> object:
    return dig(cluster, "spec", "paused"), dig(cluster, "status", "initialization")


def _copy_from(infrastructure: Object, machine: Object) -> None:
    provider_id = dig(infrastructure, "spec", "providerID")
    if not (provider_id and has_reached(infrastructure, "provisioned")):
        return
    machine["spec"]["providerID"] = provider_id
    if failure_domain := dig(infrastructure, "spec", "failureDomain"):
        machine["spec"]["failureDomain"] = failure_domain
    section(machine, "status", "initialization")["infrastructureProvisioned"] = True
    if addresses := dig(infrastructure, "status", "addresses"):
        machine["status"]["addresses"] = addresses


def _summarize(machine: Object) -> None:
    phases = {
        "Running": has_node(machine),
        "Provisioned": has_reached(machine, "infrastructureProvisioned"),
        "Provisioning": has_reached(machine, "bootstrapDataSecretCreated"),
    }
    machine["status"]["phase"] = next((phase for phase, reached in phases.items() if reached), "Pending")
    statuses = {condition["type"]: condition["status"] for condition in machine["status"]["conditions"]}
    ready = has_node(machine) and statuses["InfrastructureReady"] == "True"
    for type in ("Ready", "Available"):
        report(machine, type, ready, type if ready else f"Not{type}")


def report_up_to_date(machine: Object, up_to_date: bool) -> None:
    report(machine, "UpToDate", up_to_date, "UpToDate" if up_to_date else "NotUpToDate")
