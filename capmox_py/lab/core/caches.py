"""The informers that the stand-in's controllers share."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping

from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.kube.resources import Resource
from capmox_py.kube.store import Handler, Index
from capmox_py.lab.core.contract import beside, cluster_key_of, controller_of, is_control_plane, machine_template_of
from capmox_py.lab.core.crds import CONTROL_PLANE, OTHER_CONTROL_PLANES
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
            owner=_by_controller,
            orphan=_by_cluster_if_orphan,
            control_plane=lambda machine: _by_cluster(machine) if is_control_plane(machine) else [],
        )
        indexes = {"cluster": _by_cluster, "uses": _by_template}
        self.deployments = self._informer(capi.MACHINE_DEPLOYMENT, **indexes)
        self.sets = self._informer(capi.MACHINE_SET, owner=_by_controller, orphan=_by_cluster_if_orphan, **indexes)
        # Few clusters use these, so each is watched only from the first time that a Cluster names its kind.
        self._unwatched = {
            resource.kind: Informer(client, resource, namespace=namespace, indexes=indexes, optional=True)
            for resource in OTHER_CONTROL_PLANES
        }
        self.control_planes = {CONTROL_PLANE.kind: self._informer(CONTROL_PLANE, **indexes)} | self._unwatched
        self.groups = {capi.MACHINE_SET.kind: self.sets} | self.control_planes  # the kinds that own Machines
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
        """Returns the MachineSet or control plane that controls a Machine."""
        return _controller_in(self.groups, machine)

    def deployment_of(self, machine_set: Object) -> Object | None:
        return _controller_in({capi.MACHINE_DEPLOYMENT.kind: self.deployments}, machine_set)

    def control_plane_of(self, cluster: Object) -> Object | None:
        reference = dig(cluster, "spec", "controlPlaneRef", default={})
        if reference.get("kind") not in self.control_planes:
            return None
        with self._lock:
            if not self._stopped and (informer := self._unwatched.pop(reference["kind"], None)):
                self._all.append(informer)
                informer.start()
        return _await_sync(self.control_planes[reference["kind"]]).get(beside(cluster, reference["name"]))

    def _informer(self, resource: Resource, **indexes: Index) -> Informer:
        informer = Informer(self.client, resource, namespace=self.namespace, indexes=indexes)
        self._all.append(informer)
        return informer


def identity_of(obj: Object) -> tuple[str, Key]:
    """The value to look up in the index `uses`."""
    return obj["kind"], key_of(obj)


def owned_by(owner: Object, informer: Informer) -> list[Object]:
    """Returns what `owner` controls. A reference to an earlier object of the same name does not count."""
    return informer.by_index("owner", owner["metadata"]["uid"])


def _controller_in(informers: Mapping[str, Informer], obj: Object) -> Object | None:
    reference = controller_of(obj)
    if reference is None or reference["kind"] not in informers:
        return None
    owner = informers[reference["kind"]].get(beside(obj, reference["name"]))
    return owner if dig(owner, "metadata", "uid") == reference["uid"] else None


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


def _by_controller(obj: Object) -> list[Hashable]:
    return [dig(controller_of(obj), "uid")]


def _by_cluster_if_orphan(obj: Object) -> list[Hashable]:
    """Also takes the Machines that a MachineDeployment controls itself, as it did in the labs of release 0.1.0."""
    controller = dig(controller_of(obj), "kind")
    is_orphan = controller is None or (obj["kind"], controller) == ("Machine", "MachineDeployment")
    return _by_cluster(obj) if is_orphan else []


def _by_cluster(obj: Object) -> list[Hashable]:
    return [cluster_key_of(obj)]


def _by_awaited_pool(claim: Object) -> list[Hashable]:
    return [] if dig(claim, "status", "addressRef") else [pool_id_of(claim)]


def _by_number(address: Object) -> list[Hashable]:
    return [(pool_id_of(address), address_number(address["spec"]["address"]))]
