"""Connects a ProxmoxCluster to its Proxmox, makes its address pools, and holds it until its last machine is gone."""

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.validation import check_cluster
from capmox_py.api.zones import zone_pools
from capmox_py.controllers.cache import claimant_of, cluster_key
from capmox_py.controllers.cluster import endpoint, secrets
from capmox_py.controllers.cluster.pools import ensure_pool, own_pools, pool_status
from capmox_py.controllers.cluster.spread import CONTROL_PLANE_SPREAD, domains_of, spread_condition
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.owners import own
from capmox_py.controllers.status import NOT_PAUSED, PAUSED, Condition, write_status
from capmox_py.controllers.wait import Trouble, Wait, require_parsed
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    finalizers_of,
    is_deleting,
    key_of,
    owner_of,
    owners_of,
)
from capmox_py.proxmox.errors import ProxmoxError

_PROVISIONED = "Provisioned"


def reconcile_cluster(context: Context, key: Key) -> Outcome:
    obj = context.cache.proxmox_clusters.get(key)
    if obj is None or not context.is_selected(obj):
        context.connections.unbind(key)
        return None
    secret = secrets.connect(context, obj)  # its machines need that even when someone else manages the object
    outcome = None if names.MANAGED_BY_ANNOTATION in annotations_of(obj) else _manage(context, obj, secret)
    # Secrets are not watched, so that the cache holds none that are not the controller's business.
    return Again(context.settings.poll_seconds) if secrets.secret_key(obj) and not outcome else outcome


def _manage(context: Context, obj: Object, secret: Object | None) -> Outcome:
    if context.is_paused(obj):
        write_status(context, obj, [PAUSED])
        return None
    status: Object = {}
    conditions: list[Condition] = []
    try:
        if is_deleting(obj):
            _ensure_gone(context, obj)
            return None
        if not owner_of(obj, capi.GROUP, "Cluster") and names.CLUSTER_FINALIZER not in finalizers_of(obj):
            return None
        obj = secrets.hold(context, obj, secret)
        conditions = _ensure_provisioned(context, obj, status)
        wait = Wait(_PROVISIONED)
    except ProxmoxError as error:
        wait = Trouble(error.reason, str(error), then=None)  # the connection wakes the cluster when that changes
    except Wait as found:
        wait = found
    if wait.reason:
        _report(context, obj, wait, status, conditions)
    return wait.then


def _ensure_provisioned(context: Context, obj: Object, status: Object) -> list[Condition]:
    """Adds to `status` as far as it gets. Returns the conditions that only a provisioned cluster has."""
    cluster, owner = require_parsed(ProxmoxCluster, obj | {"status": None}), cluster_key(obj) or key_of(obj)
    endpoint.require_source(context, obj, cluster)
    if problems := check_cluster(cluster.spec):
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    pools = zone_pools(cluster.metadata.name, cluster.spec)
    for pool in pools:
        ensure_pool(context.cache.pools, pool, obj, owner)
    own_pools(context.cache.pools, obj, owner)
    status |= pool_status(pools)
    endpoint.ensure_endpoint(context, obj, cluster)
    if (session := context.connections.session(key_of(obj))) is None:
        raise Wait()
    domains = domains_of(context, cluster, owner, session)
    status["failureDomains"] = [{"name": name, "controlPlane": admits} for name, admits in domains.items()] or None
    status["initialization"] = {"provisioned": True}
    spread = spread_condition(context.cache.control_plane_of(owner), cluster, domains, session)
    return [_visibility(context, session), *filter(None, [spread])]


def _visibility(context: Context, session: Session) -> Condition:
    login = session.client.credentials.login
    if not session.inventory_cache.permissions.sees_all_guests:
        message = f"{login} lacks VM.Audit on /vms, so other guests are hidden from the memory check"
        return Condition("InventoryComplete", False, "GuestsHidden", message)
    if session.inventory.datacenter is None and any(host.spec.datacenter for host in context.fleet.host_objects):
        message = f"{login} lacks Sys.Audit on /, so ProxmoxHosts that name a datacenter cannot be matched"
        return Condition("InventoryComplete", False, "DatacenterNameHidden", message)
    return Condition("InventoryComplete", True, "AllGuestsVisible")


def _ensure_gone(context: Context, obj: Object) -> None:
    if names.CLUSTER_FINALIZER not in finalizers_of(obj):
        return
    if machines := context.cache.proxmox_machines.keys_by_index("cluster", cluster_key(obj)):
        message = f"waiting for its {len(machines)} ProxmoxMachines, such as {machines[0].name}, to be deleted"
        raise Wait("Deleting", message)
    if leftovers := context.cache.leftovers.keys_by_index("cluster", cluster_key(obj)):
        message = f"waiting for the VMs of its {len(leftovers)} ProxmoxLeftovers, such as {leftovers[0].name}"
        raise Wait("Deleting", f"{message}. To give such a VM up, set spec.abandon: true on its leftover")
    _own_what_was_restored(context, obj)
    secrets.release_held(context, obj)
    finalizers = [finalizer for finalizer in finalizers_of(obj) if finalizer != names.CLUSTER_FINALIZER]
    context.cache.proxmox_clusters.patch(obj, {"metadata": {"finalizers": finalizers}}, precondition=True)


def _own_what_was_restored(context: Context, obj: Object) -> None:
    """Takes the pools and claims that have no owner. Claims whose machine a backup lacks would keep their pool."""
    cache, cluster = context.cache, cluster_key(obj) or key_of(obj)
    own_pools(cache.pools, obj, cluster)
    endpoint.own_endpoint_claim(context, obj)
    for claim in cache.claims.scan(cache.claims.keys_by_index("cluster", cluster)):
        if claimant_of(claim) and not owners_of(claim):
            own(cache.claims, claim, obj)


def _report(context: Context, obj: Object, wait: Wait, status: Object, conditions: list[Condition]) -> None:
    is_ready = wait.reason == _PROVISIONED
    ready = [Condition(kind, is_ready, wait.reason, wait.message) for kind in ("Ready", "ProxmoxAvailable")]
    without = ["ClusterReady", CONTROL_PLANE_SPREAD] if is_ready else ["ClusterReady"]
    write_status(context, obj, [*conditions, *ready, NOT_PAUSED], status, without=without)
    if wait.reason != dig(find_condition(obj, "Ready"), "reason"):
        tell = context.events.warning if isinstance(wait, Trouble) else context.events.normal
        tell(obj, wait.reason, wait.message or "Proxmox answers, and machines can be made")
