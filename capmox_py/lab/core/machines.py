"""Plays core's Machine controller. There is no workload cluster, so a node joins as soon as its VM is provisioned."""

from collections.abc import Callable
from datetime import UTC, datetime

from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Object, annotations_of, dig, is_deleting, key_of, labels_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.bootstrap import can_bootstrap, create_bootstrap_secret
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.clusters import mirror_ready
from capmox_py.lab.core.contract import CLUSTER_NAME, has_node, has_reached
from capmox_py.lab.core.edits import (
    add_finalizer,
    add_labels,
    add_owner,
    delete,
    editing,
    remove_finalizer,
    report,
    section,
)
from capmox_py.lab.core.reconciler import Reconciler

FINALIZER = "machine.cluster.x-k8s.io"


class Machines(Reconciler):
    def __init__(self, caches: Caches, boot_seconds: float) -> None:
        super().__init__(caches, caches.machines, workers=4)
        self._boot_seconds = boot_seconds
        self._nodes_join = True
        caches.on_infrastructure_change(self._wake_users_of)
        caches.clusters.on_change(self._wake_all_in, of=_progress_of)

    def let_nodes_join(self, allowed: bool) -> None:
        self._nodes_join = allowed
        for key in self._caches.machines.keys():  # noqa: SIM118 (not a dict)
            self.controller.queue.add(key)

    def _reconcile(self, machine: Object, cluster: Object | None) -> Outcome:
        if is_deleting(machine):
            self._delete(machine)
        elif cluster:
            return self._bring_up(machine, cluster)
        return None

    def _bring_up(self, machine: Object, cluster: Object) -> Outcome:
        caches = self._caches
        with editing(caches, machine):
            add_finalizer(machine, FINALIZER)
            add_labels(machine, {CLUSTER_NAME: key_of(cluster).name})
            # After a restore, a Machine with one of these labels is left for its group to adopt.
            has_group = labels_of(machine).keys() & {contract.SET_NAME, contract.CONTROL_PLANE_NAME}
            if not contract.controller_of(machine) and not has_group:
                add_owner(machine, cluster, controller=False)
        infrastructure = caches.referent(machine, machine["spec"]["infrastructureRef"])
        if infrastructure:
            with editing(caches, infrastructure):
                add_owner(infrastructure, machine, controller=True, instead_of=tuple(caches.groups))
                add_labels(infrastructure, {CLUSTER_NAME: key_of(cluster).name})
        booting_seconds = self._booting_seconds(infrastructure)
        with editing(caches, machine):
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
        """Returns how much longer the node takes to join, if the provider has not waited for its guest."""
        ready = find_condition(infrastructure or {}, "Ready")
        skips_checks = any(dig(infrastructure, "spec", "checks", default={}).values())
        if not (ready and ready["status"] == "True" and skips_checks):
            return 0
        waited = datetime.now(UTC) - datetime.fromisoformat(ready["lastTransitionTime"])
        return max(0, self._boot_seconds - waited.total_seconds())

    def _delete(self, machine: Object) -> None:
        reference = machine["spec"]["infrastructureRef"]
        # Only the server can say that it is gone: the cache may not have heard of it yet.
        infrastructure = self._caches.referent(machine, reference) or self._caches.client.find(
            capi.infrastructure(reference["kind"]), contract.beside(machine, reference["name"])
        )
        hooked = any(annotation.startswith(contract.DELETE_HOOKS) for annotation in annotations_of(machine))
        if infrastructure is None and not hooked:
            remove_finalizer(self._caches, machine, FINALIZER)
            return
        with editing(self._caches, machine):
            mirror_ready(machine, infrastructure)
            machine["status"]["phase"] = "Deleting"
        if infrastructure and not hooked:
            delete(self._caches, [infrastructure])


def up_to_date_machines(caches: Caches, group: Object) -> Callable[[Object], bool]:
    """Returns a test for the Machines of a control plane or a MachineSet. A lone set never rolls out."""
    if group["kind"] != capi.MACHINE_SET.kind:
        return contract.up_to_date_test(group)
    deployment = caches.deployment_of(group)
    verdict = deployment is None or contract.up_to_date_test(deployment)(group)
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
