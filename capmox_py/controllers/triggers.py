"""Which change wakes which object. Our own writes wake nothing, so a back-off is never cut short by its own report."""

from collections.abc import Callable
from dataclasses import dataclass

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import Cache, claimant_of, cluster_key
from capmox_py.controllers.cluster.endpoint import CLAIM_SUFFIX
from capmox_py.controllers.drain import EVICTING
from capmox_py.controllers.leftover.watches import watch_leftovers
from capmox_py.controllers.lost_hosts import can_lose_hosts
from capmox_py.controllers.preemption import PREEMPTIONS
from capmox_py.controllers.vm.authors import STAMP_ANNOTATION
from capmox_py.kube.capi import is_paused
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owners_of
from capmox_py.kube.queue import WorkQueue
from capmox_py.kube.store import Handler
from capmox_py.placement.fleet import Fleet
from capmox_py.placement.moves import MIGRATING
from capmox_py.placement.preemptions import pending_in
from capmox_py.placement.requests import member_of, waits_for_room

GATHER_SECONDS = 1  # a summary is written once for all that changes within this time
_OWN_ANNOTATIONS = (RECORD_ANNOTATION, STAMP_ANNOTATION)
_IDENTITY = ("providerID", "virtualMachineID")


@dataclass(frozen=True)
class Queues:
    machines: WorkQueue
    clusters: WorkQueue
    locations: WorkQueue
    templates: WorkQueue
    hosts: WorkQueue
    evictions: WorkQueue
    leftovers: WorkQueue
    quotas: WorkQueue
    preemptions: WorkQueue
    findings: WorkQueue


class Triggers:
    def __init__(self, cache: Cache, fleet: Fleet, queues: Queues) -> None:
        self._cache = cache
        self._fleet = fleet
        self._queues = queues

    def subscribe(self) -> None:
        """Subscribes to every cache. Each machine that is cached has been charged and queued when this returns."""
        cache = self._cache
        # Those with work to do go before the thousands that only need a look.
        _now(self._queues.machines, cache.proxmox_machines.keys_by_index("provisioned", False))
        cache.proxmox_hosts.subscribe(_when(_intent, self._host_changed))
        cache.quotas.subscribe(self._quota_changed)
        for informer in (cache.clusters, cache.proxmox_clusters):
            informer.subscribe(_when(_standing, self._standing_changed), replay=False)
        cache.machines.subscribe(_when(_machine_facts, self._machine_changed), replay=False)
        cache.proxmox_machines.subscribe(self._proxmox_machine_changed)  # its replay stands for those three too
        cache.clusters.subscribe(_when(_content, self._cluster_changed))
        cache.proxmox_clusters.subscribe(_when(_intent, self._proxmox_cluster_changed))
        cache.proxmox_clusters.subscribe(self._preemptions_changed)
        for informer in (cache.proxmox_clusters, cache.proxmox_hosts):
            informer.subscribe(_when(lambda obj: (obj.get("spec"), labels_of(obj)), self._wake_findings))
        cache.templates.subscribe(_when(_intent, lambda obj: self._queues.templates.add(key_of(obj))))
        cache.pools.subscribe(_when(_intent, self._pool_changed))
        cache.claims.subscribe(_when(lambda claim: (claim.get("status"), is_deleting(claim)), self._claim_changed))
        cache.addresses.subscribe(_when(_content, self._address_changed), replay=False)  # each has a claim's replay
        watch_leftovers(cache, self._fleet, self._queues.leftovers, self._queues.clusters)
        machines = cache.proxmox_machines.scan(cache.proxmox_machines.keys())
        waiting = (obj for obj in machines if waits_for_room(obj) or find_condition(obj, EVICTING))
        self._fleet.roll_call.begin(self._fleet.quotas.standing(cache.member_of(obj)) for obj in waiting)

    def connection_changed(self, proxmox_cluster: Key) -> None:
        if obj := self._cache.proxmox_clusters.get(proxmox_cluster):
            self._wake_unprovisioned(self._cache.cluster_served_by(obj))
            self._proxmox_cluster_changed(obj)
            self._queues.findings.add(proxmox_cluster)
        self._wake_hosts()

    def listing_changed(self) -> None:
        self._wake_hosts()
        self._wake_for_outages()
        _soon(self._queues.clusters, self._cache.proxmox_clusters.keys())  # their failure domains may have changed
        _soon(self._queues.templates, self._cache.templates.keys())  # their sizes may come from a template VM

    def _proxmox_machine_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        self._fleet.track(key_of(obj))
        if not old or not new or _machine_inputs(old) != _machine_inputs(new) or _was_stripped(old, new):
            self._queues.machines.add(key_of(obj), urgent=self._is_urgent(obj))
        if not old or not new or _whereabouts(old) != _whereabouts(new):
            self._wake_summaries(obj)
        if annotations_of(old or {}).get(RECORD_ANNOTATION) != annotations_of(new or {}).get(RECORD_ANNOTATION):
            self._wake_quota_of(obj)
            if self._fleet.preemptions:
                self._queues.preemptions.add(PREEMPTIONS)  # one may have led to a provisioned machine

    def _wake_summaries(self, machine: Object) -> None:
        """Wakes the reconcilers that walk over all of the machine's cluster. A large cluster gets them less often."""
        self._wake_hosts()
        cluster, proxmox_cluster = cluster_key(machine), self._cache.proxmox_cluster_of(machine)
        if cluster and proxmox_cluster:
            seconds = max(GATHER_SECONDS, self._cache.proxmox_machines.count_by_index("cluster", cluster) / 100)
            self._queues.evictions.add_after(cluster, seconds)
            self._queues.locations.add_after(key_of(proxmox_cluster), seconds)
            self._queues.findings.add_after(key_of(proxmox_cluster), seconds)
            if is_deleting(proxmox_cluster) or member_of(machine, self._cache.machine_of(machine)).is_control_plane:
                self._queues.clusters.add(key_of(proxmox_cluster))

    def _is_urgent(self, obj: Object) -> bool:
        """Returns whether this is a control plane without a host, which must ask for room before any worker."""
        return RECORD_ANNOTATION not in annotations_of(obj) and member_of(obj, None).is_control_plane

    def _machine_changed(self, machine: Object) -> None:
        for key in self._cache.proxmox_machines.keys_by_index("machine", key_of(machine)):
            self._fleet.track(key)
            self._queues.machines.add(key)

    def _cluster_changed(self, cluster: Object) -> None:
        key = key_of(cluster)
        proxmox_clusters = self._cache.proxmox_clusters.keys_by_index("cluster", key)
        _now(self._queues.clusters, proxmox_clusters)
        _soon(self._queues.locations, proxmox_clusters)
        self._wake_members(key)

    def _proxmox_cluster_changed(self, obj: Object) -> None:
        self._queues.clusters.add(key_of(obj))
        self._queues.locations.add_after(key_of(obj), GATHER_SECONDS)
        self._wake_quota_of(obj)
        if cluster := self._cache.cluster_served_by(obj):
            self._wake_members(cluster)

    def _host_changed(self, _: Object) -> None:
        self._fleet.set_hosts(self._cache.proxmox_hosts.list())
        self.listing_changed()
        _now(self._queues.evictions, self._cache.clusters.keys())

    def _quota_changed(self, old: Object | None, new: Object | None) -> None:
        if old and new and old["spec"] == new["spec"]:
            if not new.get("status"):
                self._queues.quotas.add(key_of(new))
            return
        before, keys = self._fleet.quotas, self._cache.proxmox_machines.keys()
        self._fleet.set_quotas(self._cache.quotas.list())
        _now(self._queues.quotas, self._cache.quotas.keys())  # one may have taken namespaces from another
        for key in keys:
            if before.makes_preemptible(key.namespace) != self._fleet.quotas.makes_preemptible(key.namespace):
                self._queues.machines.add(key)

    def _preemptions_changed(self, old: Object | None, new: Object | None) -> None:
        if pending_in([old] if old else []) != pending_in([new] if new else []):
            self._fleet.set_preemptions(self._cache.proxmox_clusters.list())
            self._queues.preemptions.add(PREEMPTIONS)

    def _standing_changed(self, obj: Object) -> None:
        """Reads again the priority of a Cluster's or ProxmoxCluster's machines, and whether they can be preempted."""
        cluster = key_of(obj) if obj["kind"] == "Cluster" else self._cache.cluster_served_by(obj)
        for key in self._cache.proxmox_machines.keys_by_index("cluster", cluster):
            self._fleet.track(key)

    def _pool_changed(self, pool: Object) -> None:
        _now(self._queues.clusters, self._cache.proxmox_clusters.keys_by_index("cluster", cluster_key(pool)))

    def _claim_changed(self, claim: Object) -> None:
        if (machine := claimant_of(claim)) and (dig(claim, "status") or is_deleting(claim) or not owners_of(claim)):
            self._queues.machines.add(machine)
        elif (key := key_of(claim)).name.endswith(CLAIM_SUFFIX):
            self._queues.clusters.add(Key(key.namespace, key.name.removesuffix(CLAIM_SUFFIX)))

    def _address_changed(self, address: Object) -> None:
        if claim := self._cache.claims.get(Key(key_of(address).namespace, dig(address, "spec", "claimRef", "name"))):
            self._claim_changed(claim)

    def _wake_members(self, cluster: Key) -> None:
        _now(self._queues.machines, self._cache.proxmox_machines.keys_by_index("cluster", cluster))
        _now(self._queues.leftovers, self._cache.leftovers.keys_by_index("cluster", cluster))
        _now(self._queues.templates, self._cache.templates.keys_by_index("cluster", cluster))
        self._queues.evictions.add_after(cluster, GATHER_SECONDS)

    def _wake_unprovisioned(self, cluster: Key | None) -> None:
        """Puts the machines that have waited for Proxmox at the front. After a restart, thousands are queued."""
        machines = self._cache.proxmox_machines
        keys = set(machines.keys_by_index("cluster", cluster)) & set(machines.keys_by_index("provisioned", False))
        control_plane = set(machines.keys_by_index("control plane", cluster))
        for key in sorted(keys, key=lambda key: (key not in control_plane, key)):
            self._queues.machines.add(key, urgent=True)

    def _wake_findings(self, _: Object) -> None:
        """Wakes every cluster, since one's addresses and a host's labels concern the others too."""
        _soon(self._queues.findings, self._cache.proxmox_clusters.keys())

    def _wake_quota_of(self, obj: Object) -> None:
        if quota := self._fleet.quotas.of(key_of(obj).namespace):
            self._queues.quotas.add_after(Key("", quota.metadata.name), GATHER_SECONDS)

    def _wake_for_outages(self) -> None:
        """Wakes the leftovers, whose VMs may be within reach now, and the clusters that may have lost a host."""
        _now(self._queues.leftovers, self._cache.leftovers.keys())
        for obj in self._cache.proxmox_clusters.list():
            if can_lose_hosts(obj, self._fleet.host_objects) and (cluster := self._cache.cluster_served_by(obj)):
                self._queues.evictions.add_after(cluster, GATHER_SECONDS)

    def _wake_hosts(self) -> None:
        _soon(self._queues.hosts, self._cache.proxmox_hosts.keys())


def _now(queue: WorkQueue, keys: list[Key]) -> None:
    for key in keys:
        queue.add(key)


def _soon(queue: WorkQueue, keys: list[Key]) -> None:
    for key in keys:
        queue.add_after(key, GATHER_SECONDS)


def _when(aspect: Callable[[Object], object], react: Callable[[Object], None]) -> Handler:
    """Returns a handler that reacts when an object comes, goes, or changes in that aspect."""

    def handler(old: Object | None, new: Object | None) -> None:
        if not old or not new or aspect(old) != aspect(new):
            react(new or old or {})

    return handler


def _intent(obj: Object) -> object:
    return obj.get("spec"), labels_of(obj), annotations_of(obj), owners_of(obj), is_deleting(obj)


def _content(obj: Object) -> object:
    return _intent(obj), obj.get("status")


def _whereabouts(obj: Object) -> object:
    return dig(obj, "status", "proxmoxNode"), dig(find_condition(obj, MIGRATING), "reason")


def _machine_facts(machine: Object) -> object:
    return machine["spec"], machine["status"], labels_of(machine), is_deleting(machine), _standing(machine)


def _standing(obj: Object) -> object:
    hints = dig(obj, "spec", "schedulerHints", default={})
    return hints.get("priority"), hints.get("preemptible"), is_paused(obj, obj), owners_of(obj)


def _machine_inputs(obj: Object) -> object:
    spec = {field: value for field, value in obj["spec"].items() if field not in _IDENTITY}
    annotations = {name: value for name, value in annotations_of(obj).items() if name not in _OWN_ANNOTATIONS}
    eviction = dig(find_condition(obj, EVICTING), "message")  # Ready repeats it
    return spec, labels_of(obj), annotations, owners_of(obj), is_deleting(obj), eviction


def _was_stripped(old: Object, new: Object) -> bool:
    """Returns whether something that the controller wrote has been taken away."""

    def ours(obj: Object) -> list[object]:
        record = annotations_of(obj).get(RECORD_ANNOTATION)
        return [record, obj.get("status"), dig(obj, "metadata", "finalizers"), *map(obj["spec"].get, _IDENTITY)]

    return any(had and not has for had, has in zip(ours(old), ours(new), strict=True))
