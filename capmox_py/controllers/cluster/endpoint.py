"""Takes the API server's address from a pool, for `controlPlaneEndpointFrom`."""

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.zones import endpoint_pool
from capmox_py.controllers.claims import Claims, Pool, await_addresses
from capmox_py.controllers.context import Context
from capmox_py.controllers.owners import own
from capmox_py.controllers.wait import Wait, at_once
from capmox_py.kube import capi
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, owners_of

CLAIM_SUFFIX = "-endpoint"
# Once its claim is gone, nothing else tells an address from a pool from one that a user has set.
_CLAIMED_ANNOTATION = names.ANNOTATION_PREFIX + "claimed-endpoint"
# These serve the API from the management cluster, and bring their own address.
_HOSTED_CONTROL_PLANES = ("KamajiControlPlane", "K0smotronControlPlane")


def require_source(context: Context, obj: Object, cluster: ProxmoxCluster) -> None:
    """Raises unless the endpoint is set or can be claimed. A control-plane provider may set it on the Cluster alone."""
    owner = context.cache.cluster_of(obj)
    is_hosted = _is_hosted(cluster, owner)
    hosts = (dig(each, "spec", "controlPlaneEndpoint", "host") for each in (obj, owner))
    if (is_hosted or not cluster.spec.control_plane_endpoint_from) and not any(hosts):
        advice = "waiting for the control-plane provider to set" if is_hosted else "set"
        raise Wait("MissingControlPlaneEndpoint", f"{advice} spec.controlPlaneEndpoint")


def ensure_endpoint(context: Context, obj: Object, cluster: ProxmoxCluster) -> None:
    """Claims an address, and writes it to the spec. An endpoint that is set never changes."""
    source, owner = cluster.spec.control_plane_endpoint_from, context.cache.cluster_of(obj)
    if source is None or _is_hosted(cluster, owner):
        return
    own_host = dig(obj, "spec", "controlPlaneEndpoint", "host")
    host = own_host or dig(owner, "spec", "controlPlaneEndpoint", "host")
    was_claimed = bool(host) and annotations_of(obj).get(_CLAIMED_ANNOTATION) == host
    found = own_endpoint_claim(context, obj)
    if host and not (found or was_claimed):
        return
    if host and (not found or is_deleting(found)):
        message = f"the claim {_claim_key(obj).name}, which held {host}, was deleted; the controller makes it again"
        context.events.warning(obj, "AddressLost", message)
        if found:
            return  # the cluster stays ready while the old claim goes
    claim = Claims(context.cache, obj).ensure_named(_claim_key(obj), "the control plane's endpoint", _pool(cluster))
    if not host:
        await_addresses(context, [claim])
    address = dig(claim.address, "address")
    if address and host and address != host:
        message = f"the claim {key_of(claim.obj).name} now holds {address}, so another cluster could be given {host}"
        context.events.warning(obj, "AddressLost", f"{message}; restore its IPAddress, or exclude it from the pool")
    if (own_host and was_claimed) or not address or host not in (None, address):
        return
    patch: Object = {"metadata": {"annotations": {_CLAIMED_ANNOTATION: address}}}
    if not own_host:
        patch["spec"] = {"controlPlaneEndpoint": {"host": address, "port": source.port}}
    context.cache.proxmox_clusters.patch(obj, patch, precondition=True)
    raise at_once()


def own_endpoint_claim(context: Context, obj: Object) -> Object | None:
    """Returns the cluster's claim, and restores its owner if it comes from a backup."""
    claim = context.cache.claims.get(_claim_key(obj))
    if claim is None or any(owner["kind"] != obj["kind"] for owner in owners_of(claim)):
        return None
    return own(context.cache.claims, claim, obj) if dig(obj, "spec", "controlPlaneEndpointFrom") is not None else None


def _is_hosted(cluster: ProxmoxCluster, owner: Object | None) -> bool:
    kind = dig(owner, "spec", "controlPlaneRef", "kind")
    return cluster.spec.external_managed_control_plane or kind in _HOSTED_CONTROL_PLANES


def _claim_key(obj: Object) -> Key:
    return Key(key_of(obj).namespace, key_of(obj).name + CLAIM_SUFFIX)


def _pool(cluster: ProxmoxCluster) -> Pool:
    if pool := endpoint_pool(cluster.metadata.name, cluster.spec):
        return Pool(capi.IPAM_GROUP, capi.IN_CLUSTER_IP_POOL.kind, pool.name)
    source = cluster.spec.control_plane_endpoint_from
    assert source
    assert source.pool_ref, "validation asks for a pool"
    return Pool(source.pool_ref.api_group or "", source.pool_ref.kind, source.pool_ref.name)
