"""The InClusterIPPools that a ProxmoxCluster's IP configs stand for."""

from capmox_py.api import names
from capmox_py.api.zones import ZonePool
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.owners import own
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.errors import Conflict, KubeError, NotFound, Unavailable
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, key_of, owner_reference, owners_of
from capmox_py.kube.patches import merge_patch

REUSE_GRACE_SECONDS = 60  # lets the neighbours' ARP caches forget the last holder


def ensure_pool(pools: Informer, pool: ZonePool, owner: Object, cluster: Key) -> None:
    wanted = _manifest(pool, cluster)
    existing = pools.get(Key(cluster.namespace, pool.name))
    try:
        if existing is None:
            wanted["metadata"]["ownerReferences"] = [owner_reference(owner, controller=True)]
            pools.create(wanted)
        elif any(other.get("controller") and other["name"] != key_of(owner).name for other in owners_of(existing)):
            raise Trouble("PoolRefused", f"the InClusterIPPool {pool.name} exists and belongs to something else")
        else:
            if not _is_ours(existing, owner, cluster):
                del wanted["metadata"]["labels"][names.CLUSTER_NAME_LABEL]  # or it would go with the cluster
            pools.patch(existing, _without_removals(merge_patch(existing, wanted)), precondition=False)
    except (Conflict, Unavailable):
        raise
    except NotFound as error:
        advice = "install Cluster API's in-cluster IPAM provider (`clusterctl init --ipam in-cluster`), or use DHCP"
        raise Trouble("PoolRefused", f"the InClusterIPPool {pool.name} cannot be made; {advice}") from error
    except KubeError as error:
        raise Trouble("PoolRefused", f"the InClusterIPPool {pool.name} was refused: {error.message}") from error


def own_pools(pools: Informer, owner: Object, cluster: Key) -> None:
    """Makes the ProxmoxCluster the owner of the pools that were made for it, so that they go with it."""
    for pool in pools.by_index("cluster", cluster):
        if _is_ours(pool, owner, cluster):
            own(pools, pool, owner)


def _is_ours(pool: Object, owner: Object, cluster: Key) -> bool:
    if controller := next((each for each in owners_of(pool) if each.get("controller")), None):
        return (controller["kind"], controller["name"]) == (owner["kind"], key_of(owner).name)
    name = key_of(pool).name
    return cluster_key(pool) == cluster and name.startswith(f"{key_of(owner).name}-") and name.endswith("-icip")


def pool_status(pools: list[ZonePool]) -> Object:
    zones: dict[str, Object] = {}
    for pool in pools:
        zones.setdefault(pool.zone, {"zone": pool.zone})[f"inClusterIPPoolRefV{pool.family}"] = {"name": pool.name}
    return {
        "inClusterIPPoolRef": [{"name": pool.name} for pool in pools] or None,
        "inClusterZoneRef": list(zones.values()) or None,
    }


def _manifest(pool: ZonePool, cluster: Key) -> Object:
    metric = str(pool.config.metric)
    return {
        "metadata": {
            "namespace": cluster.namespace,
            "name": pool.name,
            "labels": {names.ZONE_LABEL: pool.zone, names.CLUSTER_NAME_LABEL: cluster.name},
            "annotations": {
                names.IP_FAMILY_ANNOTATION: f"ipv{pool.family}",
                names.GATEWAY_METRIC_ANNOTATION: metric,
                names.OLD_GATEWAY_METRIC_ANNOTATION: metric,
            },
        },
        "spec": pool.config.model_dump(include={"addresses", "prefix", "gateway"}, exclude_none=True)
        | {"addressReuseGracePeriodSeconds": REUSE_GRACE_SECONDS},
    }


def _without_removals(patch: Object) -> Object:
    """Returns the patch without its removals. What others have added, such as `excludedAddresses`, stays."""
    inner = {field: _without_removals(value) if isinstance(value, dict) else value for field, value in patch.items()}
    return {field: value for field, value in inner.items() if value is not None and value != {}}
