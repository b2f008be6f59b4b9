"""Connects a ProxmoxCluster to its Proxmox, makes its address pools, and holds it until its last machine is gone."""

from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.validation import check_cluster, describe
from capmox_py.api.zones import zone_pools
from capmox_py.controllers.cache import claimant_of, cluster_key
from capmox_py.controllers.cluster import endpoint, secrets
from capmox_py.controllers.cluster.pools import ensure_pool, own_pools, pool_status
from capmox_py.controllers.cluster.secrets import HELD_SECRET_ANNOTATION
from capmox_py.controllers.cluster.spread import CONTROL_PLANE_SPREAD, spread_condition
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.groups import next_spec
from capmox_py.controllers.owners import own
from capmox_py.controllers.status import NOT_PAUSED, PAUSED, Condition, write_status
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.errors import Forbidden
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
from capmox_py.kube.patches import merge_patch
from capmox_py.proxmox.errors import BadCredentials, ProxmoxError
from capmox_py.scheduler.domains import failure_domains


class ClusterReconciler:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._clusters = context.cache.proxmox_clusters

    def __call__(self, key: Key) -> Outcome:
        obj = self._clusters.get(key)
        if obj is None or not self._context.is_selected(obj):
            self._context.connections.unbind(key)
            return None
        secret = self._connect(obj)  # its machines need that even when the object itself is not ours to touch
        outcome = None if names.MANAGED_BY_ANNOTATION in annotations_of(obj) else self._manage(obj, secret)
        # Secrets are not watched, so that we cache none that are not our business.
        return Again(self._context.settings.poll_seconds) if secrets.secret_key(obj) and not outcome else outcome

    def _connect(self, obj: Object) -> Object | None:
        secret, settings = None, self._context.settings
        try:
            secret = secrets.read_secret(self._context.kube, obj, settings)
            self._context.connections.bind(key_of(obj), secrets.credentials_in(secret, settings))
        except BadCredentials as error:
            self._context.connections.bind(key_of(obj), error)
        except Forbidden as error:
            self._context.connections.bind(key_of(obj), BadCredentials(error.message))
        return secret

    def _manage(self, obj: Object, secret: Object | None) -> Outcome:
        if self._context.is_paused(obj):
            write_status(self._context, obj, [PAUSED])
            return None
        status: Object = {}
        conditions: list[Condition] = []
        try:
            if is_deleting(obj):
                return self._delete(obj)
            if not owner_of(obj, capi.GROUP, "Cluster") and names.CLUSTER_FINALIZER not in finalizers_of(obj):
                return None
            obj = self._take_hold(obj, secret)
            self._provision(obj, status, conditions)
            verdict = Wait("Provisioned")
        except ProxmoxError as error:
            verdict = Trouble(error.reason, str(error), then=None)  # the connection wakes us when that changes
        except Wait as wait:
            verdict = wait
        self._report(obj, verdict, status, conditions)
        return verdict.then

    def _provision(self, obj: Object, status: Object, conditions: list[Condition]) -> None:
        """Adds to `status` and `conditions` as far as it gets."""
        cluster, owner = _parse(obj), cluster_key(obj) or key_of(obj)
        capi_cluster = self._context.cache.cluster_of(obj)
        is_hosted = endpoint.is_hosted(cluster, capi_cluster)
        if is_hosted or not cluster.spec.control_plane_endpoint_from:
            _require_endpoint([obj, capi_cluster], is_hosted=is_hosted)
        if problems := check_cluster(cluster.spec):
            raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
        pools = zone_pools(cluster.metadata.name, cluster.spec)
        for pool in pools:
            ensure_pool(self._context.cache.pools, pool, obj, owner)
        own_pools(self._context.cache.pools, obj, owner)
        status |= pool_status(pools)
        endpoint.ensure_endpoint(self._context, obj, cluster)
        session = self._context.connections.session(key_of(obj))
        if session is None:
            raise Wait()
        status["failureDomains"] = self._failure_domains(cluster, owner, session) or None
        conditions.append(self._visibility(session))
        conditions.extend(filter(None, [self._spread(cluster, owner, session, status["failureDomains"] or [])]))
        status["initialization"] = {"provisioned": True}

    def _failure_domains(self, cluster: ProxmoxCluster, owner: Key, session: Session) -> list[Object]:
        """Lists the domains. If the control plane's template cannot be read, its newest machine stands for it."""
        if not cluster.spec.failure_domain_key:
            return []
        cache = self._context.cache
        spec = next_spec(self._context, owner.namespace, dig(cache.clusters.get(owner), "spec", "controlPlaneRef"))
        machines = [] if spec else cache.proxmox_machines.by_index("control plane", owner)
        if newest := max(machines, key=lambda obj: obj["metadata"]["creationTimestamp"], default=None):
            with suppress(ValidationError):  # the machine's own condition tells of it
                spec = ProxmoxMachineSpec.model_validate(newest["spec"])
        domains = failure_domains(cluster.spec, spec, session.snapshot())
        return [{"name": name, "controlPlane": admits} for name, admits in domains.items()]

    def _spread(self, cluster: ProxmoxCluster, owner: Key, session: Session, domains: list[Object]) -> Condition | None:
        key = cluster.spec.failure_domain_key or ""
        hosts = session.snapshot().hosts() if key else []
        return spread_condition(
            self._context.cache.control_plane_of(owner),
            {host.name: host.labels[key] for host in hosts if key in host.labels},
            [domain["name"] for domain in domains],
        )

    def _visibility(self, session: Session) -> Condition:
        login = session.client.credentials.login
        if not session.inventory_cache.permissions.sees_all_guests:
            message = f"{login} lacks VM.Audit on /vms, so other guests are hidden from the memory check"
            return Condition("InventoryComplete", False, "GuestsHidden", message)
        if session.inventory.datacenter is None and any(h.spec.datacenter for h in self._context.fleet.host_objects):
            message = f"{login} lacks Sys.Audit on /, so ProxmoxHosts that name a datacenter cannot be matched"
            return Condition("InventoryComplete", False, "DatacenterNameHidden", message)
        return Condition("InventoryComplete", True, "AllGuestsVisible")

    def _take_hold(self, obj: Object, secret: Object | None) -> Object:
        """The Secret is named before it is held, so that a crash leaves no finalizer that nobody would remove."""
        held, wanted = _held_secret(obj), key_of(secret) if secret else None
        if held and held != secrets.secret_key(obj):
            self._release(obj, held)
            held = None
        finalizers = list(dict.fromkeys([*finalizers_of(obj), names.CLUSTER_FINALIZER]))
        annotations = annotations_of(obj) | {HELD_SECRET_ANNOTATION: str(wanted or held or "") or None}
        old = {"finalizers": finalizers_of(obj), "annotations": annotations_of(obj)}
        patch = merge_patch({"metadata": old}, {"metadata": {"finalizers": finalizers, "annotations": annotations}})
        obj = self._clusters.patch(obj, patch, precondition=True)
        if secret:
            secrets.hold(self._context.kube, secret, obj)
        return obj

    def _delete(self, obj: Object) -> Outcome:
        if names.CLUSTER_FINALIZER not in finalizers_of(obj):
            return None
        if machines := self._context.cache.proxmox_machines.keys_by_index("cluster", cluster_key(obj)):
            message = f"waiting for its {len(machines)} ProxmoxMachines, such as {machines[0].name}, to be deleted"
            raise Wait("Deleting", message)
        if leftovers := self._context.cache.leftovers.keys_by_index("cluster", cluster_key(obj)):
            message = (
                f"waiting for the VMs of its {len(leftovers)} ProxmoxLeftovers, such as {leftovers[0].name}. To give "
                "such a VM up, set spec.abandon: true on its leftover"
            )
            raise Wait("Deleting", message)
        self._own_what_was_restored(obj)
        if held := _held_secret(obj) or _capmox_held_secret(obj):
            self._release(obj, held)
        finalizers = [finalizer for finalizer in finalizers_of(obj) if finalizer != names.CLUSTER_FINALIZER]
        self._clusters.patch(obj, {"metadata": {"finalizers": finalizers}}, precondition=True)
        return None

    def _own_what_was_restored(self, obj: Object) -> None:
        """A backup can hold claims whose machine it lacks. Their pool could never be deleted."""
        cache, cluster = self._context.cache, cluster_key(obj) or key_of(obj)
        own_pools(cache.pools, obj, cluster)
        endpoint.own_endpoint_claim(self._context, obj)
        for claim in cache.claims.scan(cache.claims.keys_by_index("cluster", cluster)):
            if claimant_of(claim) and not owners_of(claim):
                own(cache.claims, claim, obj)

    def _release(self, obj: Object, secret: Key) -> None:
        others = [other for other in self._clusters.list() if key_of(other) != key_of(obj)]
        needed = any(secrets.secret_key(other) == secret and self._needs_credentials(other) for other in others)
        secrets.release(self._context.kube, secret, obj, others_hold_it=needed)

    def _needs_credentials(self, obj: Object) -> bool:
        """Two clusters that go at the same moment must not each leave the Secret to the other."""
        informers = self._context.cache.proxmox_machines, self._context.cache.leftovers
        has_vms = any(each.count_by_index("cluster", cluster_key(obj)) for each in informers)
        return names.CLUSTER_FINALIZER in finalizers_of(obj) and (not is_deleting(obj) or has_vms)

    def _report(self, obj: Object, verdict: Wait, status: Object, conditions: list[Condition]) -> None:
        if not verdict.reason:
            return
        before = find_condition(obj, "Ready") or {}
        for kind in ("Ready", "ProxmoxAvailable"):
            conditions.append(Condition(kind, verdict.reason == "Provisioned", verdict.reason, verdict.message))
        is_too_small = verdict.reason == "Provisioned" and all(each.type != CONTROL_PLANE_SPREAD for each in conditions)
        without = ["ClusterReady", *[CONTROL_PLANE_SPREAD] * is_too_small]
        write_status(self._context, obj, [*conditions, NOT_PAUSED], status, without=without)
        if before.get("reason") != verdict.reason:
            tell = self._context.events.warning if isinstance(verdict, Trouble) else self._context.events.normal
            tell(obj, verdict.reason, verdict.message or "Proxmox answers, and machines can be made")


def _require_endpoint(objects: list[Object | None], *, is_hosted: bool) -> None:
    """A control-plane provider may set the endpoint on the ProxmoxCluster, or on the Cluster alone."""
    if not any(dig(obj, "spec", "controlPlaneEndpoint", "host") for obj in objects):
        advice = "waiting for the control-plane provider to set" if is_hosted else "set"
        raise Wait("MissingControlPlaneEndpoint", f"{advice} spec.controlPlaneEndpoint")


def _parse(obj: Object) -> ProxmoxCluster:
    try:
        return ProxmoxCluster.model_validate(obj | {"status": None})
    except ValidationError as error:
        raise Trouble("InvalidConfiguration", "; ".join(describe(error)), then=None) from error


def _held_secret(obj: Object) -> Key | None:
    """Anyone who can edit the object can edit the annotation, but it can only make us drop our own unused hold."""
    namespace, _, name = annotations_of(obj).get(HELD_SECRET_ANNOTATION, "").partition("/")
    return Key(namespace, name) if namespace and name else None


def _capmox_held_secret(obj: Object) -> Key | None:
    key = secrets.secret_key(obj)
    return key if key and key.namespace == key_of(obj).namespace else None
