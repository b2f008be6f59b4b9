"""Tells the cluster autoscaler what a ProxmoxMachineTemplate's machines would be, so that it can scale from zero."""

from functools import partial

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.api.validation import describe
from capmox_py.controllers.cache import is_paused, is_selected
from capmox_py.controllers.context import Context
from capmox_py.controllers.status import Condition, write_status
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, Object, is_deleting, key_of
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import TEMPLATE_SECONDS
from capmox_py.scheduler.needs import template_needs, template_size

_NODE_INFO = {"architecture": "amd64", "operatingSystem": "linux"}  # all that Proxmox VE and our bootstrap data serve


def reconcile_template(context: Context, key: Key) -> Outcome:
    """Its size depends on its cluster's `limitRange` and `resourceOverride`, so one without a cluster gets none."""
    cache = context.cache
    obj = cache.templates.get(key)
    cluster = cache.proxmox_cluster_of(obj) if obj else None
    if not obj or not cluster or is_deleting(obj) or is_paused(obj, cache.cluster_of(obj)):
        return None
    if not is_selected(cluster, context.settings.watch_filter):
        return None
    try:
        spec = ProxmoxMachineSpec.model_validate(obj["spec"]["template"]["spec"])
        cluster_spec = ProxmoxClusterSpec.model_validate(cluster["spec"])
        size = template_size(spec, cluster_spec)
        if size is None:
            session = context.connections.session(key_of(cluster))
            if session is None:
                return None
            snapshot = session.datacenter.gather(session.inventory_cache, partial(template_needs, spec))
            size = template_size(spec, cluster_spec, snapshot)
    except ValidationError as error:
        return _unknown(context, obj, "; ".join(describe(error)))
    except ProxmoxError:
        return Again(TEMPLATE_SECONDS)  # the cluster's condition tells of that, and the last known size stands
    if size is None:
        return _unknown(context, obj, "its template VM is not found, or its size is outside the cluster's limitRange")
    fields = {"capacity": _capacity(size, spec), "nodeInfo": _NODE_INFO}
    write_status(cache.templates, obj, [Condition("CapacityKnown", True, "CapacityKnown")], fields)
    return None


def _capacity(size: Size, spec: ProxmoxMachineSpec) -> Object:
    boot = spec.disks.boot_volume if spec.disks else None
    capacity = {"cpu": str(size.vcpus), "memory": f"{size.memory_mib}Mi"}
    return capacity | ({"ephemeral-storage": f"{boot.size_gb}Gi"} if boot else {})


def _unknown(context: Context, obj: Object, why: str) -> Outcome:
    condition = Condition("CapacityKnown", False, "SizeUnknown", why)
    write_status(context.cache.templates, obj, [condition], {"capacity": None, "nodeInfo": None})
    return Again(TEMPLATE_SECONDS)
