"""Plays core's Cluster controller."""

import structlog

from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Outcome
from capmox_py.kube.objects import Object, dig, group_of, is_deleting, key_of
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.contract import CLUSTER_NAME, cluster_key_of, has_node, has_reached, is_control_plane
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

FINALIZER = "cluster.cluster.x-k8s.io"
_NO_TOPOLOGY = "the lab does not act on spec.topology; apply the control plane and the MachineDeployments themselves"

log = structlog.get_logger()


class Clusters(Reconciler):
    def __init__(self, caches: Caches) -> None:
        super().__init__(caches, caches.clusters)
        caches.on_infrastructure_change(self._wake_users_of)
        for control_planes in caches.control_planes.values():
            control_planes.on_change(self._wake_users_of)
        for workers in (caches.deployments, caches.sets):
            workers.on_change(self._wake_cluster, of=is_deleting)
        caches.machines.on_change(self._wake_for_machine, of=has_node)

    def _wake_cluster(self, obj: Object) -> None:
        if key := cluster_key_of(obj):
            self.controller.queue.add_after(key, 0.02)

    def _wake_for_machine(self, machine: Object) -> None:
        if is_control_plane(machine) or is_deleting(machine):
            self._wake_cluster(machine)

    def _reconcile(self, cluster: Object, _: Object | None) -> Outcome:
        if is_deleting(cluster):
            self._delete(cluster)
            return None
        with editing(self._caches, cluster):
            add_finalizer(cluster, FINALIZER)
            for field in ("infrastructureRef", "controlPlaneRef"):
                if reference := dig(cluster, "spec", field):
                    reference["apiGroup"] = group_of(reference)  # a v1beta1 manifest has only apiVersion
        infrastructure = self._infrastructure_of(cluster)
        for obj in filter(None, (infrastructure, self._caches.control_plane_of(cluster))):
            with editing(self._caches, obj):
                add_owner(obj, cluster, controller=False)
                add_labels(obj, {CLUSTER_NAME: key_of(cluster).name})
        with editing(self._caches, cluster):
            mirror_ready(cluster, infrastructure)
            if infrastructure and has_reached(infrastructure, "provisioned"):
                _copy_from(infrastructure, cluster)
            if not has_reached(cluster, "controlPlaneInitialized") and self._has_control_plane_node(cluster):
                section(cluster, "status", "initialization")["controlPlaneInitialized"] = True
                report(cluster, "ControlPlaneInitialized", True, "Initialized")
            if dig(cluster, "spec", "topology") and not find_condition(cluster, "TopologyReconciled"):
                log.warning(_NO_TOPOLOGY)
                report(cluster, "TopologyReconciled", False, "NotSimulated", _NO_TOPOLOGY)
            provisioned = has_reached(cluster, "infrastructureProvisioned")
            cluster["status"]["phase"] = "Provisioned" if provisioned else "Provisioning"
        return None

    def _infrastructure_of(self, cluster: Object) -> Object | None:
        return self._caches.referent(cluster, dig(cluster, "spec", "infrastructureRef"))

    def _has_control_plane_node(self, cluster: Object) -> bool:
        return any(map(has_node, self._caches.machines.by_index("control_plane", key_of(cluster))))

    def _delete(self, cluster: Object) -> None:
        """Deletes the workers, the control plane and the infrastructure. Each waits for the one before to be gone."""
        caches, key = self._caches, key_of(cluster)
        with editing(caches, cluster):
            section(cluster, "status")["phase"] = "Deleting"
        machines = caches.machines.by_index("cluster", key)
        workers = [machine for machine in machines if not is_control_plane(machine)]
        if stage := (
            [*caches.deployments.by_index("cluster", key), *caches.sets.by_index("cluster", key), *workers]
            or [*filter(None, [caches.control_plane_of(cluster)])]
            or machines
            or [*filter(None, [self._infrastructure_of(cluster)])]
        ):
            delete(caches, stage)
        else:
            remove_finalizer(caches, cluster, FINALIZER)


def mirror_ready(owner: Object, infrastructure: Object | None) -> None:
    """Sets InfrastructureReady on a Cluster or Machine."""
    if infrastructure is None:
        report(owner, "InfrastructureReady", False, "DoesNotExist")
    elif ready := find_condition(infrastructure, "Ready"):
        report(owner, "InfrastructureReady", ready["status"], ready["reason"], ready.get("message", ""))
    else:
        provisioned = has_reached(infrastructure, "provisioned")
        report(owner, "InfrastructureReady", provisioned, "Ready" if provisioned else "NotReady")


def _copy_from(infrastructure: Object, cluster: Object) -> None:
    endpoint = dig(infrastructure, "spec", "controlPlaneEndpoint")
    if _is_valid(endpoint) and not _is_valid(dig(cluster, "spec", "controlPlaneEndpoint")):
        cluster["spec"]["controlPlaneEndpoint"] = {"host": endpoint["host"], "port": endpoint["port"]}
    cluster["status"]["failureDomains"] = dig(infrastructure, "status", "failureDomains") or None
    section(cluster, "status", "initialization")["infrastructureProvisioned"] = True


def _is_valid(endpoint: Object | None) -> bool:
    return bool(dig(endpoint, "host") and dig(endpoint, "port"))
