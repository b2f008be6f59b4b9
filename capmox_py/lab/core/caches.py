"""The informers that the stand-in's controllers share."""

import threading
from collections.abc import Callable, Hashable, Iterable

from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, dig, key_of, owners_of
from capmox_py.kube.resources import Resource
from capmox_py.kube.store import Handler, Index
from capmox_py.lab.core.contract import beside, cluster_key_of, is_control_plane, machine_template_of
from capmox_py.lab.core.crds import CONTROL_PLANE
from capmox_py.lab.core.pools import address_number, pool_id_of

SYNC_TIMEOUT_SECONDS = 30


class Caches:
    def __init__(self, client: Client, namespace: str | None) -> None:
        self.client = client
        self.namespace = namespace
        self._all: list[Informer] = []
        self.clusters = self._informer(capi.CLUSTER, uses=_by_references("infrastructureRef", "controlPlaneRef"))
        self.machines = self._informer(
            capi.MACHINE,
            cluster=_by_cluster,
            uses=_by_references("infrastructureRef"),
            owner=_by_owner,
            control_plane=lambda machine: _by_cluster(machine) if is_control_plane(machine) else [],
        )
        self.groups = {
            resource.kind: self._informer(resource, cluster=_by_cluster, uses=_by_template)
            for resource in (capi.MACHINE_DEPLOYMENT, CONTROL_PLANE)
        }
        self.health_checks = self._informer(capi.MACHINE_HEALTH_CHECK, cluster=_by_cluster)
        self.claims = self._informer(capi.IP_ADDRESS_CLAIM, cluster=_by_cluster, waiting=_by_awaited_pool)
        self.addresses = self._informer(capi.IP_ADDRESS, pool=lambda obj: [pool_id_of(obj)], number=_by_number)
        self.pools = {
            resource.kind: self._informer(resource)
            for resource in (capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL)
        }
        self._infrastructure: dict[str, Informer] = {}
        self._infrastructure_handlers: list[Handler] = []
        self._lock = threading.Lock()
        self._stopped = False

    def start(self) -> None:
        informers = list(self._all)
        for informer in informers:
            informer.start()
        for informer in informers:
            _await_sync(informer)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for informer in self._all:
            informer.stop()

    def infrastructure(self, kind: str) -> Informer:
        """A provider's kind is watched from the first time that something refers to it."""
        with self._lock:
            if self._stopped:
                raise Unavailable(0, "the stand-in for Cluster API has stopped")
            if kind not in self._infrastructure:
                informer = self._infrastructure[kind] = self._informer(capi.infrastructure(kind))
                for handler in self._infrastructure_handlers:
                    informer.subscribe(handler)
                informer.start()
        return _await_sync(self._infrastructure[kind])

    def subscribe_to_infrastructure(self, handler: Handler) -> None:
        self._infrastructure_handlers.append(handler)

    def referent(self, obj: Object, reference: Object | None) -> Object | None:
        """The provider's object that a reference in `obj` names."""
        return self.infrastructure(reference["kind"]).get(beside(obj, reference["name"])) if reference else None

    def cluster_of(self, obj: Object) -> Object | None:
        key = cluster_key_of(obj)
        return self.clusters.get(key) if key else None

    def group_of(self, machine: Object) -> Object | None:
        """The MachineDeployment or control plane that made a Machine."""
        owner = next((ref for ref in owners_of(machine) if ref["kind"] in self.groups), None)
        return self.groups[owner["kind"]].get(beside(machine, owner["name"])) if owner else None

    def control_plane_of(self, cluster: Object) -> Object | None:
        reference = dig(cluster, "spec", "controlPlaneRef", default={})
        if reference.get("kind") != CONTROL_PLANE.kind:
            return None
        return self.groups[CONTROL_PLANE.kind].get(beside(cluster, reference["name"]))

    def _informer(self, resource: Resource, **indexes: Index) -> Informer:
        informer = Informer(self.client, resource, namespace=self.namespace, indexes=indexes)
        self._all.append(informer)
        return informer


def identity_of(obj: Object) -> tuple[str, Key]:
    """The value to look up in the indexes `uses` and `owner`."""
    return obj["kind"], key_of(obj)


def on_change(wake: Callable[[Object], None], of: Callable[[Object], object] = lambda obj: obj) -> Handler:
    """A handler that calls `wake` when an object comes or goes, or a part of it changes."""

    def handler(old: Object | None, new: Object | None) -> None:
        if (obj := new or old) and (old is None or new is None or of(old) != of(new)):
            wake(obj)

    return handler


def _await_sync(informer: Informer) -> Informer:
    for _ in range(SYNC_TIMEOUT_SECONDS * 10):
        if informer.wait_synced(0.1):
            return informer
        if informer.error and not isinstance(informer.error, Unavailable):
            break
    raise informer.error or Unavailable(0, f"cannot list {informer.resource}")


def _identities(obj: Object, references: Iterable[Object | None]) -> list[Hashable]:
    return [(ref["kind"], beside(obj, ref["name"])) for ref in references if ref]


def _by_references(*fields: str) -> Index:
    return lambda obj: _identities(obj, (dig(obj, "spec", field) for field in fields))


def _by_template(group: Object) -> list[Hashable]:
    return _identities(group, [dig(machine_template_of(group), "spec", "infrastructureRef")])


def _by_owner(obj: Object) -> list[Hashable]:
    return _identities(obj, owners_of(obj))


def _by_cluster(obj: Object) -> list[Hashable]:
    return [cluster_key_of(obj)]


def _by_awaited_pool(claim: Object) -> list[Hashable]:
    return [] if dig(claim, "status", "addressRef") else [pool_id_of(claim)]


def _by_number(address: Object) -> list[Hashable]:
    return [(pool_id_of(address), address_number(address["spec"]["address"]))]
