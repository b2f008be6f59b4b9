"""The informers that the stand-in's controllers share."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping

from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.kube.resources import Resource
from capmox_py.kube.store import Index
from capmox_py.lab.core.contract import beside, cluster_key_of, controller_of, is_control_plane, machine_template_of
from capmox_py.lab.core.crds import CONTROL_PLANE, OTHER_CONTROL_PLANES
from capmox_py.lab.core.pools import address_number, pool_id_of

SYNC_TIMEOUT_SECONDS = 30

Part = Callable[[Object], object]  # picks out the part of an object whose changes matter
Watcher = tuple[Callable[[Object], None], Part | None]


class Cache(Informer):
    """An informer whose watchers share one decoded copy of each change, which they must only read."""

    watchers: list[Watcher]

    def on_change(self, wake: Callable[[Object], None], of: Part | None = None) -> None:
        """Calls `wake` when an object comes or goes, or that part of it changes."""
        self.watchers.append((wake, of))

    def tell_watchers(self, old: Object | None, new: Object | None) -> None:
        for wake, of in self.watchers:
            if (obj := new or old) and (old is None or new is None or of is None or of(old) != of(new)):
                wake(obj)


class Caches:
    def __init__(self, client: Client, namespace: str | None) -> None:
        self.client = client
        self.namespace = namespace
        self._watched: dict[str, Cache] = {}  # by kind
        self.clusters = self._watch(capi.CLUSTER, uses=_by_references("infrastructureRef", "controlPlaneRef"))
        self.machines = self._watch(
            capi.MACHINE,
            cluster=_by_cluster,
            uses=_by_references("infrastructureRef"),
            owner=_by_controller,
            orphan=_by_cluster_if_orphan,
            control_plane=lambda machine: _by_cluster(machine) if is_control_plane(machine) else [],
        )
        indexes = {"cluster": _by_cluster, "uses": _by_template}
        self.deployments = self._watch(capi.MACHINE_DEPLOYMENT, **indexes)
        self.sets = self._watch(capi.MACHINE_SET, owner=_by_controller, orphan=_by_cluster_if_orphan, **indexes)
        self.control_planes = {CONTROL_PLANE.kind: self._watch(CONTROL_PLANE, **indexes)}
        # Few clusters use these, so each is watched only from the first time that a Cluster names its kind.
        self.control_planes |= {each.kind: self._cache(each, indexes, optional=True) for each in OTHER_CONTROL_PLANES}
        self.groups = {capi.MACHINE_SET.kind: self.sets} | self.control_planes  # the kinds that own Machines
        self.health_checks = self._watch(capi.MACHINE_HEALTH_CHECK, cluster=_by_cluster)
        self.claims = self._watch(capi.IP_ADDRESS_CLAIM, cluster=_by_cluster, waiting=_by_awaited_pool)
        self.addresses = self._watch(capi.IP_ADDRESS, pool=lambda obj: [pool_id_of(obj)], number=_by_number)
        self.pools = {
            resource.kind: self._watch(resource)
            for resource in (capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL)
        }
        self._infrastructure_watchers: list[Watcher] = []
        self._lock = threading.Lock()
        self._stopped = False

    def start(self) -> None:
        caches = list(self._watched.values())
        for cache in caches:
            cache.start()
        for cache in caches:
            _await_sync(cache)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for cache in self._watched.values():
            cache.stop()

    def of_kind(self, kind: str) -> Cache:
        """Returns a kind's cache. A provider's kind is watched from the first time that something refers to it."""
        with self._lock:
            if self._stopped:
                raise Unavailable(0, "the stand-in for Cluster API has stopped")
            if kind not in self._watched:
                if kind in self.control_planes:
                    self._watched[kind] = self.control_planes[kind]
                else:
                    self._watch(capi.infrastructure(kind)).watchers = self._infrastructure_watchers
                self._watched[kind].start()
        return _await_sync(self._watched[kind])

    def on_infrastructure_change(self, wake: Callable[[Object], None]) -> None:
        self._infrastructure_watchers.append((wake, None))

    def referent(self, obj: Object, reference: Object | None) -> Object | None:
        """Returns the provider's object that a reference in `obj` names."""
        return self.of_kind(reference["kind"]).get(beside(obj, reference["name"])) if reference else None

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
        return self.referent(cluster, reference) if reference.get("kind") in self.control_planes else None

    def _watch(self, resource: Resource, **indexes: Index) -> Cache:
        cache = self._watched[resource.kind] = self._cache(resource, indexes)
        return cache

    def _cache(self, resource: Resource, indexes: Mapping[str, Index], *, optional: bool = False) -> Cache:
        cache = Cache(self.client, resource, namespace=self.namespace, indexes=indexes, optional=optional)
        cache.watchers = []
        cache.subscribe(cache.tell_watchers)
        return cache


def identity_of(obj: Object) -> tuple[str, Key]:
    """Returns the value under which the index `uses` files those who refer to this object."""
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


def _await_sync(informer: Cache) -> Cache:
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
    """Indexes orphans. A Machine that a MachineDeployment controls, as in the labs of release 0.1.0, counts as one."""
    controller = dig(controller_of(obj), "kind")
    is_orphan = controller is None or (obj["kind"], controller) == ("Machine", "MachineDeployment")
    return _by_cluster(obj) if is_orphan else []


def _by_cluster(obj: Object) -> list[Hashable]:
    return [cluster_key_of(obj)]


def _by_awaited_pool(claim: Object) -> list[Hashable]:
    return [] if dig(claim, "status", "addressRef") else [pool_id_of(claim)]


def _by_number(address: Object) -> list[Hashable]:
    return [(pool_id_of(address), address_number(address["spec"]["address"]))]
