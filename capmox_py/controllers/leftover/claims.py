"""Finds the address claims that a leftover has taken over. It names them, since a restore drops their owners."""

from capmox_py.controllers.cache import Cache
from capmox_py.controllers.owners import own
from capmox_py.kube.objects import Key, Object, dig, key_of, owners_of


def keep_claims(cache: Cache, leftover: Object, owner: Object) -> None:
    """Makes `owner` the owner of the leftover's claims. One whose name has passed to another's claim is left alone."""
    namespace, uid = key_of(leftover).namespace, leftover["metadata"]["uid"]
    for name in dig(leftover, "spec", "addressClaims", default=[]):
        if claim := cache.claims.get(Key(namespace, name)):
            holders = (each for each in owners_of(claim) if each.get("controller") and each["uid"] != uid)
            if all(_is_gone(cache, namespace, holder) for holder in holders):
                own(cache.claims, claim, owner)


def _is_gone(cache: Cache, namespace: str, reference: Object) -> bool:
    informers = (each for each in (cache.proxmox_machines, cache.leftovers) if each.resource.kind == reference["kind"])
    found = (each.get(Key(namespace, reference["name"])) for each in informers)
    return any(dig(obj, "metadata", "uid") != reference["uid"] for obj in found)
