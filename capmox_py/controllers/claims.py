"""Keeps an object's IPAddressClaims, and reads the addresses that they have been given."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.controllers.cache import CLAIM_NAME, Cache, claimant_of, cluster_key
from capmox_py.controllers.context import Context
from capmox_py.controllers.owners import inherited_labels, is_owned_by, own
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Backoff
from capmox_py.kube.errors import Conflict, KubeError, Unavailable
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of, owner_reference

WAITING_FOR_ADDRESS = "WaitingForStaticIPAllocation"
_READABLE_POOLS = (capi.IN_CLUSTER_IP_POOL.kind, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind)


class Pool(NamedTuple):
    group: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Claim:
    obj: Object
    nic: str  # or whatever else takes the address
    pool: Pool
    address: Object | None  # the spec of its IPAddress, once it has one

    @property
    def family(self) -> int | None:
        return None if self.address is None else 6 if ":" in self.address["address"] else 4


class Claims:
    """The claims of one owner, during one reconcile.

    A claim that is given one of the `barred` addresses stays spare, and `ensure` makes another.
    """

    def __init__(self, cache: Cache, owner: Object, barred: Collection[str] = ()) -> None:
        self._cache = cache
        self._owner = owner
        self._barred = barred
        self._key = key_of(owner)
        self._taken: set[Key] = set()

    def owned(self) -> list[Claim]:
        """Returns the owner's claims, and restores the owner reference of those that come from a backup."""
        found = (obj for obj in self._cache.claims.by_index("machine", self._key) if self._is_ours(obj))
        named = ((obj, CLAIM_NAME.fullmatch(key_of(obj).name)) for obj in found)
        return [self._read(own(self._cache.claims, obj, self._owner), name["nic"]) for obj, name in named if name]

    def spare(self) -> list[Claim]:
        """Returns the claims that `ensure` has not handed out."""
        return [claim for claim in self.owned() if key_of(claim.obj) not in self._taken]

    def ensure(self, nic: str, pool: Pool, zone: str | None) -> Claim:
        """Returns another claim of that NIC on that pool, made if need be. `zone` is set for a zone's default pool."""
        claim = next((claim for claim in self.spare() if claim.nic == nic and self._serves(claim, pool)), None)
        claim = claim or self._read(self._ensure_created(nic, pool, zone), nic)
        self._taken.add(key_of(claim.obj))
        return claim

    def ensure_named(self, key: Key, user: str, pool: Pool) -> Claim:
        """Returns the claim of that name, made if need be."""
        obj = self._cache.claims.get(key)
        if obj and (is_deleting(obj) or not is_owned_by(obj, self._owner)):
            raise Wait(WAITING_FOR_ADDRESS, f"waiting for the earlier claim {key.name} to go", Backoff())
        return self._read(obj or self._ensure_sent(self._manifest(key, 0, pool, None), pool), user)

    def _serves(self, claim: Claim, pool: Pool) -> bool:
        return claim.pool == pool and dig(claim.address, "address") not in self._barred

    def _is_ours(self, claim: Object) -> bool:
        is_in_cluster = cluster_key(claim) in (None, cluster_key(self._owner))
        # After a restore, nothing on a leftover's claim tells it from one of a later machine of the same name.
        is_kept = self._cache.leftovers.count_by_index("claim", key_of(claim)) and not is_owned_by(claim, self._owner)
        return claimant_of(claim) == self._key and is_in_cluster and not (is_deleting(claim) or is_kept)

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
            if self._is_ours(holder) and key not in self._taken and self._serves(self._read(holder, nic), pool):
                return holder  # its reply was lost, and the watch has only now delivered it
        return self._ensure_sent(self._manifest(key, index, pool, zone), pool)

    def _ensure_sent(self, claim: Object, pool: Pool) -> Object:
        try:
            return self._cache.claims.create(claim)
        except (Conflict, Unavailable):
            raise
        except KubeError as error:
            message = f"the claim {key_of(claim).name} on {pool} was refused: {error.message}"
            raise Trouble("ClaimRefused", message) from error

    def _manifest(self, key: Key, index: int, pool: Pool, zone: str | None) -> Object:
        labels = inherited_labels(self._owner) | ({names.ZONE_LABEL: zone} if zone else {})
        reference = {"apiGroup": pool.group, "kind": pool.kind, "name": pool.name}
        annotations = {names.POOL_REF_COUNTER_ANNOTATION: str(index)}
        return {
            "metadata": {
                **key._asdict(),
                "labels": labels,
                "annotations": annotations | ({names.DEFAULT_GATEWAY_ANNOTATION: "true"} if zone else {}),
                "ownerReferences": [owner_reference(self._owner, controller=True)],
            },
            "spec": {"clusterName": labels.get(names.CLUSTER_NAME_LABEL), "poolRef": reference},
        }


def await_addresses(context: Context, claims: Sequence[Claim]) -> None:
    claim = next((claim for claim in claims if claim.address is None), None)
    if claim is None:
        return
    pool = read_pool(context, claim)
    is_refused = dig(find_condition(claim.obj, "Ready"), "reason") == "PoolExhausted"
    is_empty = is_refused or dig(pool, "status", "ipAddresses", "free") == 0
    # The in-cluster provider first makes the address, under the claim's name, and then tells the claim.
    if is_empty and context.cache.addresses.get(key_of(claim.obj)) is None:
        raise Trouble("AddressPoolExhausted", f"{claim.pool} has no free address for {claim.nic}; add some to it")
    if pool is None and claim.pool.group == capi.IPAM_GROUP and claim.pool.kind in _READABLE_POOLS:
        raise Trouble("AddressPoolNotFound", f"{claim.pool}, which {claim.nic} takes an address from, does not exist")
    message = (
        f"waiting for an address for {claim.nic} from {claim.pool}; is its IPAM provider running, and is one free?"
    )
    raise Wait(WAITING_FOR_ADDRESS, message, Backoff())


def read_pool(context: Context, claim: Claim) -> Object | None:
    """Returns the claim's pool. None also stands for another provider's pool, which the controller may not read."""
    if claim.pool[:2] == (capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind):
        return context.cache.pools.get(Key(key_of(claim.obj).namespace, claim.pool.name))
    if claim.pool[:2] == (capi.IPAM_GROUP, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind):
        return context.kube.find(capi.GLOBAL_IN_CLUSTER_IP_POOL, Key("", claim.pool.name))
    return None
