"""Plays core's Cluster controller."""

import structlog

from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Controller, Outcome
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, dig, group_of, is_deleting, key_of
from capmox_py.lab.core.caches import Caches, identity_of, on_change
from capmox_py.lab.core.contract import (
    CLUSTER_NAME,
    cluster_key_of,
    has_node,
    has_reached,
    is_control_plane,
    is_paused,
)
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, editing, release, report, section

FINALIZER = "cluster.cluster.x-k8s.io"
_NO_TOPOLOGY = "the lab does not act on spec.topology; apply the control plane and the MachineDeployments themselves"

log = structlog.get_logger()


class Clusters:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self.controller = Controller("core-cluster", self._reconcile, workers=1)
        caches.clusters.subscribe(on_change(lambda cluster: self.controller.queue.add(key_of(cluster))))
        caches.subscribe_to_infrastructure(on_change(self._wake_users))
        for control_planes in caches.control_planes.values():
            control_planes.subscribe(on_change(self._wake_users))
        for workers in (caches.deployments, caches.sets):
            workers.subscribe(on_change(self._wake_cluster, of=is_deleting))
        caches.machines.subscribe(on_change(self._wake_for_machine, of=has_node))

    def _wake_users(self, obj: Object) -> None:
        for key in self._caches.clusters.keys_by_index("uses", identity_of(obj)):
            self.controller.queue.add(key)

    def _wake_cluster(self, obj: Object) -> None:
        if key := cluster_key_of(obj):
            self.controller.queue.add_after(key, 0.02)

    def _wake_for_machine(self, machine: Object) -> None:
        if is_control_plane(machine) or is_deleting(machine):
            self._wake_cluster(machine)

    def _reconcile(self, key: Key) -> Outcome:
        cluster = self._caches.clusters.get(key)
        if cluster is None or is_paused(cluster, cluster):
            return None
        if is_deleting(cluster):
            self._delete(cluster)
            return None
        with editing(self._caches.clusters, cluster):
            add_finalizer(cluster, FINALIZER)
            for field in ("infrastructureRef", "controlPlaneRef"):
                if reference := dig(cluster, "spec", field):
                    reference["apiGroup"] = group_of(reference)  # a v1beta1 manifest has only apiVersion
        infrastructure = self._infrastructure_of(cluster)
        if infrastructure:
            _adopt(self._caches.infrastructure(infrastructure["kind"]), infrastructure, cluster)
        if control_plane := self._caches.control_plane_of(cluster):
            _adopt(self._caches.control_planes[control_plane["kind"]], control_plane, cluster)
        with editing(self._caches.clusters, cluster):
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
        machines = self._caches.machines.by_index("control_plane", key_of(cluster))
        return any(map(has_node, machines))

    def _delete(self, cluster: Object) -> None:
        """Workers, then the control plane, then the infrastructure: each stage waits for the one before to be gone."""
        caches, key = self._caches, key_of(cluster)
        with editing(caches.clusters, cluster):
            section(cluster, "status")["phase"] = "Deleting"
        machines = caches.machines.by_index("cluster", key)
        stages: list[list[tuple[Informer, Object]]] = [
            [(groups, obj) for groups in (caches.deployments, caches.sets) for obj in groups.by_index("cluster", key)]
            + [(caches.machines, machine) for machine in machines if not is_control_plane(machine)],
            [(caches.control_planes[obj["kind"]], obj) for obj in [caches.control_plane_of(cluster)] if obj],
            [(caches.machines, machine) for machine in machines],
            [(caches.infrastructure(obj["kind"]), obj) for obj in [self._infrastructure_of(cluster)] if obj],
        ]
        if stage := next(filter(None, stages), None):
            for informer, obj in stage:
                if not is_deleting(obj):
                    informer.delete(obj)
        else:
            release(caches.clusters, cluster, FINALIZER)


def mirror_ready(owner: Object, infrastructure: Object | None) -> None:
    """Sets InfrastructureReady on a Cluster or Machine."""
    if infrastructure is None:
        report(owner, "InfrastructureReady", False, "DoesNotExist")
    elif ready := find_condition(infrastructure, "Ready"):
        report(owner, "InfrastructureReady", ready["status"], ready["reason"], ready.get("message", ""))
    else:
        provisioned = has_reached(infrastructure, "provisioned")
        report(owner, "InfrastructureReady", provisioned, "Ready" if provisioned else "NotReady")


def _adopt(informer: Informer, obj: Object, cluster: Object) -> None:
    with editing(informer, obj):
        add_owner(obj, cluster, controller=False)
        add_labels(obj, {CLUSTER_NAME: key_of(cluster).name})


def _copy_from(infrastructure: Object, cluster: Object) -> None:
    endpoint = dig(infrastructure, "spec", "controlPlaneEndpoint")
    if _is_valid(endpoint) and not _is_valid(dig(cluster, "spec", "controlPlaneEndpoint")):
        cluster["spec"]["controlPlaneEndpoint"] = {"host": endpoint["host"], "port": endpoint["port"]}
    cluster["status"]["failureDomains"] = dig(infrastructure, "status", "failureDomains") or None
    section(cluster, "status", "initialization")["infrastructureProvisioned"] = True


def _is_valid(endpoint: Object | None) -> bool:
    return bool(dig(endpoint, "host") and dig(endpoint, "port"))
