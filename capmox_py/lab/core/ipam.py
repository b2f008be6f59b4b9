"""Plays the in-cluster IPAM provider: fills claims from pools, and takes the addresses back."""

from datetime import UTC, datetime
from functools import partial

import structlog

from capmox_py.kube.controller import Again, Controller, Outcome
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of
from capmox_py.lab.core.caches import Caches, identity_of
from capmox_py.lab.core.contract import CLUSTER_NAME, cluster_key_of, is_paused
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, editing, remove_finalizer, section
from capmox_py.lab.core.pools import Pool, pool_id_of
from capmox_py.lab.core.reconciler import Reconciler

CLAIM_FINALIZER = "ipam.cluster.x-k8s.io/ReleaseAddress"
ADDRESS_FINALIZER = "ipam.cluster.x-k8s.io/ProtectAddress"
POOL_FINALIZER = "ipam.cluster.x-k8s.io/ProtectPool"
MAX_COUNT = 2**63 - 1  # what a pool's status can hold
# A burst of claims costs its pool one write. A count reads every address, so a large pool waits longer.
RECOUNT_SECONDS = 0.2

log = structlog.get_logger()


class Ipam(Reconciler):
    def __init__(self, caches: Caches) -> None:
        # A single worker, on a cache that shows its own writes, cannot hand an address out twice.
        super().__init__(caches, caches.claims, workers=1)
        self._pools = {kind: Controller("core-pool", partial(self._reconcile_pool, kind), 1) for kind in caches.pools}
        self.controllers = [self.controller, *self._pools.values()]
        caches.addresses.subscribe(self._address_changed)
        caches.clusters.on_change(self._wake_all_in, of=lambda cluster: dig(cluster, "spec", "paused"))
        for pools in caches.pools.values():
            pools.on_change(self._wake_waiting_for, of=lambda pool: (pool["spec"], is_paused(pool, None)))
            pools.on_change(lambda pool: self._pools[pool["kind"]].queue.add(key_of(pool)))

    def _wake_waiting_for(self, pool: Object) -> None:
        self._wake("waiting", identity_of(pool))

    def _address_changed(self, old: Object | None, new: Object | None) -> None:
        if (address := new or old) and (pool := self._pool_of(address)):
            self.controller.queue.add(key_of(address))
            size = self._caches.addresses.count_by_index("pool", identity_of(pool))
            self._pools[pool["kind"]].queue.add_after(key_of(pool), RECOUNT_SECONDS * max(1, size / 50))
            if new is None:
                self._wake_waiting_for(pool)

    def _pool_of(self, obj: Object) -> Object | None:
        kind, key = pool_id_of(obj)
        return self._caches.pools[kind].get(key) if kind in self._caches.pools else None

    def _reconcile(self, claim: Object, cluster: Object | None) -> Outcome:
        key, pool = key_of(claim), self._pool_of(claim)
        if pool_id_of(claim)[0] not in self._caches.pools or (pool and is_paused(pool, None)):
            return None
        if is_deleting(claim):
            return self._take_back(claim, pool)
        with editing(self._caches, claim):
            add_finalizer(claim, CLAIM_FINALIZER)
        if pool is None or (cluster is None and cluster_key_of(claim)):
            return None
        # After a move the address is there already, and only the claim's status has been lost.
        if address := self._caches.addresses.get(key) or self._allocate(claim, pool):
            with editing(self._caches, address):
                _bind(address, claim, pool)
            with editing(self._caches, claim):
                section(claim, "status")["addressRef"] = {"name": key.name}
        return None

    def _allocate(self, claim: Object, pool: Object) -> Object | None:
        pool_id, addresses, ranges = identity_of(pool), self._caches.addresses, _ranges_of(pool)
        free = ranges and ranges.lowest_free(lambda number: addresses.count_by_index("number", (pool_id, number)))
        if not free:
            return None
        spec = {
            "address": free,
            "prefix": pool["spec"]["prefix"],
            "claimRef": {"name": key_of(claim).name},
            "poolRef": claim["spec"]["poolRef"],
        }
        if gateway := pool["spec"].get("gateway"):
            spec["gateway"] = gateway
        address = {"metadata": key_of(claim)._asdict() | {"finalizers": [ADDRESS_FINALIZER]}, "spec": spec}
        _bind(address, claim, pool)
        return addresses.create(address)

    def _take_back(self, claim: Object, pool: Object | None) -> Outcome:
        addresses = self._caches.addresses
        if address := addresses.get(key_of(claim)):
            if pool and not is_deleting(pool):
                waited = datetime.now(UTC) - datetime.fromisoformat(claim["metadata"]["deletionTimestamp"])
                seconds_left = pool["spec"].get("addressReuseGracePeriodSeconds", 0) - waited.total_seconds()
                if seconds_left > 0:
                    return Again(seconds_left)
            remove_finalizer(self._caches, address, ADDRESS_FINALIZER)
            addresses.delete(address)
        remove_finalizer(self._caches, claim, CLAIM_FINALIZER)
        return None

    def _reconcile_pool(self, kind: str, key: Key) -> Outcome:
        pool = self._caches.pools[kind].get(key)
        # From inside one namespace too little of a global pool is seen to count it.
        if pool is None or is_paused(pool, None) or (self._caches.namespace and not key.namespace):
            return None
        used = self._caches.addresses.count_by_index("pool", identity_of(pool))
        if is_deleting(pool):
            if not used:
                remove_finalizer(self._caches, pool, POOL_FINALIZER)
        elif ranges := _ranges_of(pool):
            addresses = self._caches.addresses.by_index("pool", identity_of(pool))
            strays = sum(address["spec"]["address"] not in ranges for address in addresses)
            total = min(ranges.size, MAX_COUNT)
            counts = {"total": total, "used": used, "free": total - (used - strays), "outOfRange": strays}
            with editing(self._caches, pool):
                add_finalizer(pool, POOL_FINALIZER)
                section(pool, "status")["ipAddresses"] = counts
        return None


def _bind(address: Object, claim: Object, pool: Object) -> None:
    add_owner(address, claim, controller=True)
    add_owner(address, pool, controller=False)
    if cluster := cluster_key_of(claim):
        add_labels(address, {CLUSTER_NAME: cluster.name})


def _ranges_of(pool: Object) -> Pool | None:
    try:
        return Pool(pool["spec"])
    except ValueError as error:
        log.warning("an IP pool is unusable", pool=str(key_of(pool)), cause=str(error))
        return None
