"""Keeps an object's IPAddressClaims, and reads the addresses that they have been given."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.controllers.cache import CLAIM_NAME, Cache, claimant_of, cluster_key
from capmox_py.controllers.context import Context
from capmox_py.controllers.owners import own
from capmox_py.controllers.wait import Trouble
from capmox_py.kube import capi
from capmox_py.kube.errors import Conflict, KubeError, Unavailable
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owner_reference


class Pool(NamedTuple):
    group: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Claim:
    obj: Object
    nic: str
    pool: Pool
    address: Object | None  # the spec of its IPAddress, once it has one

    @property
    def family(self) -> int | None:
        return None if self.address is None else 6 if ":" in self.address["address"] else 4

    @property
    def is_from_zone(self) -> bool:
        return annotations_of(self.obj).get(names.DEFAULT_GATEWAY_ANNOTATION) == "true"


class Claims:
    """The claims of one owner, during one reconcile."""

    def __init__(self, cache: Cache, owner: Object) -> None:
        self._cache = cache
        self._owner = owner
        self._key = key_of(owner)
        self._taken: set[Key] = set()

    def owned(self) -> list[Claim]:
        """Returns them, and restores the owner reference of those that come from a backup."""
        found = (obj for obj in self._cache.claims.by_index("machine", self._key) if self._is_ours(obj))
        named = ((obj, CLAIM_NAME.fullmatch(key_of(obj).name)) for obj in found)
        return [self._read(own(self._cache.claims, obj, self._owner), name["nic"]) for obj, name in named if name]

    def spare(self) -> list[Claim]:
        """Returns those that `ensure` has not handed out."""
        return [claim for claim in self.owned() if key_of(claim.obj) not in self._taken]

    def ensure(self, nic: str, pool: Pool, zone: str | None) -> Claim:
        """Returns another claim of that NIC on that pool, made if need be. `zone` is set for a zone's default pool."""
        claim = next((claim for claim in self.spare() if (claim.nic, claim.pool) == (nic, pool)), None)
        claim = claim or self._read(self._ensure_created(nic, pool, zone), nic)
        self._taken.add(key_of(claim.obj))
        return claim

    def _is_ours(self, claim: Object) -> bool:
        is_in_cluster = cluster_key(claim) in (None, cluster_key(self._owner))
        return claimant_of(claim) == self._key and is_in_cluster and not is_deleting(claim)

    def _read(self, obj: Object, nic: str) -> Claim:
        reference, name = obj["spec"]["poolRef"], dig(obj, "status", "addressRef", "name")
        address = self._cache.addresses.get(Key(self._key.namespace, name)) if name else None
        pool = Pool(reference.get("apiGroup", ""), reference["kind"], reference["name"])
        return Claim(obj, nic, pool, dig(address, "spec"))

    def _ensure_created(self, nic: str, pool: Pool, zone: str | None) -> Object:
        # A name may still be held by a claim of an earlier owner of this name, for its address's grace period.
        for index in itertools.count():
            key = Key(self._key.namespace, f"{self._key.name}-{nic}-{index:02}-inet")
            if (holder := self._cache.claims.get(key)) is None:
                break
            if self._is_ours(holder) and key not in self._taken and self._read(holder, nic).pool == pool:
                return holder  # its reply was lost, and the watch has only now delivered it
        try:
            return self._cache.claims.create(self._manifest(key, index, pool, zone))
        except (Conflict, Unavailable):
            raise
        except KubeError as error:
            raise Trouble("ClaimRefused", f"the claim {key.name} on {pool} was refused: {error.message}") from error

    def _manifest(self, key: Key, index: int, pool: Pool, zone: str | None) -> Object:
        inherited = labels_of(self._owner)
        cluster = inherited.get(names.CLUSTER_NAME_LABEL)
        labels = {names.CLUSTER_NAME_LABEL: cluster, names.ZONE_LABEL: zone}
        labels[names.WATCH_FILTER_LABEL] = inherited.get(names.WATCH_FILTER_LABEL)
        annotations = {names.POOL_REF_COUNTER_ANNOTATION: str(index)}
        return {
            "metadata": {
                **key._asdict(),
                "labels": {label: value for label, value in labels.items() if value},
                "annotations": annotations | ({names.DEFAULT_GATEWAY_ANNOTATION: "true"} if zone else {}),
                "ownerReferences": [owner_reference(self._owner, controller=True)],
            },
            "spec": {"clusterName": cluster, "poolRef": {"apiGroup": pool.group, "kind": pool.kind, "name": pool.name}},
        }


def read_pool(context: Context, claim: Claim) -> Object | None:
    """Returns the claim's pool. None also stands for another provider's pool, which we have no right to read."""
    if claim.pool[:2] == (capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind):
        return context.cache.pools.get(Key(key_of(claim.obj).namespace, claim.pool.name))
    if claim.pool[:2] == (capi.IPAM_GROUP, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind):
        return context.kube.find(capi.GLOBAL_IN_CLUSTER_IP_POOL, Key("", claim.pool.name))
    return None
