"""Starts and stops the stand-in's controllers together."""

from capmox_py.kube.client import Client
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.clusters import Clusters
from capmox_py.lab.core.deployments import Deployments
from capmox_py.lab.core.groups import ControlPlanes, MachineSets
from capmox_py.lab.core.health import HealthChecks
from capmox_py.lab.core.ipam import Ipam
from capmox_py.lab.core.machines import Machines


class Core:
    """Works on the CRDs of `core_crds()` or on Cluster API's own. With `namespace`, it sees only that one.

    `boot_seconds` is how long a node takes to join if its provider has been told not to check the guest.
    """

    def __init__(self, client: Client, namespace: str | None = None, *, boot_seconds: float = 0) -> None:
        self._caches = Caches(client, namespace)
        self._machines = Machines(self._caches, boot_seconds)
        reconcilers = [
            Clusters(self._caches),
            self._machines,
            Deployments(self._caches),
            MachineSets(self._caches),
            *(ControlPlanes(self._caches, cache) for cache in self._caches.control_planes.values()),
            HealthChecks(self._caches),
        ]
        self._controllers = [each.controller for each in reconcilers] + Ipam(self._caches).controllers

    def start(self) -> None:
        try:
            self._caches.start()
        except BaseException:
            self._caches.stop()
            raise
        for controller in self._controllers:
            controller.start()

    def stop(self) -> None:
        for controller in self._controllers:
            controller.stop()
        self._caches.stop()

    def hold_nodes(self) -> None:
        """Gives provisioned Machines no `nodeRef` from now on, as if their kubelets had not joined yet."""
        self._machines.let_nodes_join(False)

    def release_nodes(self) -> None:
        self._machines.let_nodes_join(True)
