"""Tells the cluster autoscaler what a ProxmoxMachineTemplate's machines would be, so that it can scale from zero."""

from collections import Counter
from contextlib import suppress
from functools import partial, reduce
from operator import and_

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.api.validation import describe
from capmox_py.controllers.context import Context
from capmox_py.controllers.status import Condition, write_status
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Needs
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import TEMPLATE_SECONDS
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.needs import template_needs, template_size
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import find_templates, source_configs

# By PCI vendor, the resource that its device plugin offers. Intel is left out, since its devices are mostly NICs.
_GPU_RESOURCES = {"10de": "nvidia.com/gpu", "1002": "amd.com/gpu"}


def reconcile_template(context: Context, key: Key) -> Outcome:
    """Writes the template's capacity. That depends on its cluster's limits, so one without a cluster gets none."""
    cache = context.cache
    obj = cache.templates.get(key)
    cluster = cache.proxmox_cluster_of(obj) if obj else None
    if not obj or not cluster or is_deleting(obj) or context.is_paused(obj):
        return None
    if not context.is_selected(cluster):
        return None
    try:
        spec = ProxmoxMachineSpec.model_validate(obj["spec"]["template"]["spec"])
        cluster_spec = ProxmoxClusterSpec.model_validate(cluster["spec"])
        size, snapshot = template_size(spec, cluster_spec), Snapshot()
        if session := context.usable_session(key_of(cluster)):  # a size that the spec states can be told without one
            snapshot = session.datacenter.gather(session.inventory_cache, partial(_needs, spec, size))
            size = template_size(spec, cluster_spec, snapshot)
        elif size is None or dig(obj, "status", "capacity"):
            return None  # the connection wakes it again
    except ValidationError as error:
        return _unknown(context, obj, "; ".join(describe(error)))
    except ProxmoxError:
        return Again(TEMPLATE_SECONDS)  # the cluster's condition tells of that, and the last known size stands
    if size is None:
        return _unknown(context, obj, "its template VM is not found, or its size is outside the cluster's limitRange")
    architecture = "arm64" if any(config.is_arm for config in _configs(spec, snapshot)) else "amd64"
    fields = {
        "capacity": _capacity(size, spec) | _gpus(spec, snapshot),
        "nodeInfo": {"architecture": architecture, "operatingSystem": "linux"},
    }
    write_status(context, obj, [Condition("CapacityKnown", True, "CapacityKnown")], fields)
    return None


def _needs(spec: ProxmoxMachineSpec, stated: Size | None, snapshot: Snapshot) -> Needs:
    """Returns what to read from Proxmox. Architecture and vendors hardly ever change, so they are read once."""
    lacks_vendors = not _mappings(spec, snapshot).keys() <= snapshot.inventory.pci_devices.keys()
    is_read = stated and _configs(spec, snapshot)
    return Needs(pci_devices=lacks_vendors) | (Needs() if is_read else template_needs(spec, snapshot))


def _configs(spec: ProxmoxMachineSpec, snapshot: Snapshot) -> list[VmConfig]:
    with suppress(Unplaceable):
        return source_configs(spec, find_templates(spec, snapshot), snapshot.inventory)
    return []


def _mappings(spec: ProxmoxMachineSpec, snapshot: Snapshot) -> Counter[str]:
    """Counts the devices that every machine would have, whichever copy of the template it comes from."""
    inherited = [Counter(config.pci_mappings.values()) for config in _configs(spec, snapshot)]
    return reduce(and_, inherited or [Counter()]) + Counter(device.mapping for device in spec.pci_devices or ())


def _gpus(spec: ProxmoxMachineSpec, snapshot: Snapshot) -> Object:
    vendors = (snapshot.inventory.pci_vendors.get(mapping) for mapping in _mappings(spec, snapshot).elements())
    counts = Counter(_GPU_RESOURCES[vendor] for vendor in vendors if vendor in _GPU_RESOURCES)
    return {resource: str(count) for resource, count in counts.items()}


def _capacity(size: Size, spec: ProxmoxMachineSpec) -> Object:
    boot = spec.disks.boot_volume if spec.disks else None
    capacity = {"cpu": str(size.vcpus), "memory": f"{size.memory_mib}Mi"}
    return capacity | ({"ephemeral-storage": f"{boot.size_gb}Gi"} if boot else {})


def _unknown(context: Context, obj: Object, why: str) -> Outcome:
    condition = Condition("CapacityKnown", False, "SizeUnknown", why)
    write_status(context, obj, [condition], {"capacity": None, "nodeInfo": None})
    return Again(TEMPLATE_SECONDS)
