"""Keeps a machine's IPAddressClaims, and reads the addresses that they have been given."""

from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.controllers.cache import CLAIM_NAME, claimant_of, cluster_key
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.owners import own
from capmox_py.controllers.wait import Trouble, at_once
from capmox_py.kube import capi
from capmox_py.kube.errors import Conflict, KubeError, Unavailable
from capmox_py.kube.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    is_deleting,
    key_of,
    labels_of,
    owner_reference,
)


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


def owned_claims(scope: MachineScope) -> list[Claim]:
    """Returns the machine's claims, and makes it their owner again if they come from a backup."""
    informer, claims = scope.context.cache.claims, []
    for obj in informer.by_index("machine", scope.key):
        if (match := CLAIM_NAME.fullmatch(key_of(obj).name)) and _is_ours(scope, obj):
            claims.append(_read(scope, own(informer, obj, scope.obj), match["nic"]))
    return claims


def _is_ours(scope: MachineScope, claim: Object) -> bool:
    is_in_cluster = cluster_key(claim) in (None, cluster_key(scope.obj))
    return claimant_of(claim) == scope.key and is_in_cluster and not is_deleting(claim)


class Stock:
    """A machine's claims during one pass. Each is handed out once, and one that is lacking is made."""

    def __init__(self, scope: MachineScope) -> None:
        self._scope = scope
        self._spare = owned_claims(scope)
        self._known = {key_of(claim.obj) for claim in self._spare}

    def take(self, nic: str, pool: Pool, *, is_from_zone: bool) -> Claim:
        if claim := next((claim for claim in self._spare if (claim.nic, claim.pool) == (nic, pool)), None):
            self._spare.remove(claim)
            return claim
        index, key = self._free_name(nic)
        claim = _read(self._scope, _create(self._scope, key, index, pool, is_from_zone), nic)
        self._known.add(key)
        return claim

    def delete_spare(self) -> None:
        for claim in self._spare:
            uid = claim.obj["metadata"]["uid"]
            self._scope.context.kube.delete(capi.IP_ADDRESS_CLAIM, key_of(claim.obj), uid=uid)

    def _free_name(self, nic: str) -> tuple[int, Key]:
        """A name may still be held by a claim of an earlier machine of this name, for its address's grace period."""
        scope, index = self._scope, 0
        while holder := scope.context.cache.claims.get(key := _key(scope.key, nic, index)):
            if _is_ours(scope, holder) and key not in self._known:
                raise at_once()  # its reply was lost, and the watch has only now delivered it
            index += 1
        return index, key


def is_being_filled(scope: MachineScope, claim: Claim) -> bool:
    """The in-cluster provider first makes the address, under the claim's name, and then tells the claim."""
    return scope.context.cache.addresses.get(key_of(claim.obj)) is not None


def read_pool(scope: MachineScope, pool: Pool) -> Object | None:
    """None also for another provider's pool, which we have no right to read."""
    if pool[:2] == (capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind):
        return scope.context.cache.pools.get(Key(scope.key.namespace, pool.name))
    if pool[:2] == (capi.IPAM_GROUP, capi.GLOBAL_IN_CLUSTER_IP_POOL.kind):
        return scope.context.kube.find(capi.GLOBAL_IN_CLUSTER_IP_POOL, Key("", pool.name))
    return None


def _read(scope: MachineScope, obj: Object, nic: str) -> Claim:
    reference = obj["spec"]["poolRef"]
    name = dig(obj, "status", "addressRef", "name")
    address = scope.context.cache.addresses.get(Key(scope.key.namespace, name)) if name else None
    pool = Pool(reference.get("apiGroup", ""), reference["kind"], reference["name"])
    return Claim(obj, nic, pool, dig(address, "spec"))


def _key(machine: Key, nic: str, index: int) -> Key:
    return Key(machine.namespace, f"{machine.name}-{nic}-{index:02}-inet")


def _create(scope: MachineScope, key: Key, index: int, pool: Pool, is_from_zone: bool) -> Object:
    cluster = labels_of(scope.obj).get(names.CLUSTER_NAME_LABEL)
    labels = {names.CLUSTER_NAME_LABEL: cluster, names.ZONE_LABEL: scope.zone if is_from_zone else None}
    labels[names.WATCH_FILTER_LABEL] = labels_of(scope.obj).get(names.WATCH_FILTER_LABEL)
    annotations = {names.POOL_REF_COUNTER_ANNOTATION: str(index)}
    claim = {
        "metadata": {
            **key._asdict(),
            "labels": {label: value for label, value in labels.items() if value},
            "annotations": annotations | ({names.DEFAULT_GATEWAY_ANNOTATION: "true"} if is_from_zone else {}),
            "ownerReferences": [owner_reference(scope.obj, controller=True)],
        },
        "spec": {"clusterName": cluster, "poolRef": {"apiGroup": pool.group, "kind": pool.kind, "name": pool.name}},
    }
    try:
        return scope.context.cache.claims.create(claim)
    except (Conflict, Unavailable):
        raise
    except KubeError as error:
        raise Trouble("ClaimRefused", f"the claim {key.name} on {pool} was refused: {error.message}") from error
