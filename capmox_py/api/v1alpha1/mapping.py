"""How v1alpha1's fields map to v1alpha2's. Whatever the other version cannot hold is dropped here; see `stash`.

The API server also converts incomplete objects, to work out who owns which field, so nothing may be taken as present.
"""

from copy import deepcopy

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.kinds import MODELS
from capmox_py.api.schema import prune, titled_schema

_DEFAULT_DEVICE = {"bridge": "vmbr0", "model": "virtio"}
# The patches of an old ClusterClass replace values under this path, and fail if it is missing.
_CLONE_SPEC_STUB = {"machineSpec": {"controlPlane": {"sourceNode": "pve1", "full": True}}}


def translate(body: Json, kind: str, to_api_version: str) -> Json:
    """Returns the `spec` and `status` of an object in the other version."""
    body = deepcopy(body)
    up = to_api_version == names.API_VERSION
    spec = body.get("spec")
    if kind.endswith("Template"):
        template = (spec or {}).get("template", {})
        _drop_unset(template, "metadata")
        spec = template.get("spec")
    if spec is not None:
        spec_up, spec_down = (_cluster_up, _cluster_down) if "Cluster" in kind else (_machine_up, _machine_down)
        (spec_up if up else spec_down)(spec)
        if kind == "ProxmoxClusterTemplate" and not up:
            spec["cloneSpec"] = _CLONE_SPEC_STUB
    if body.get("status") is not None:
        (_status_up if up else _status_down)(body["status"])
    pruned: Json = prune(body, titled_schema(MODELS[to_api_version][kind]))
    return pruned


def _drop_unset(fields: Json, *keys: str) -> None:
    """Removes the fields that are 0 or "", which in v1alpha1 means unset."""
    for key in keys:
        if not fields.get(key):
            fields.pop(key, None)


def _deduplicate(fields: Json, *keys: str) -> None:
    for key in fields.keys() & keys:
        fields[key] = list(dict.fromkeys(fields[key]))


def _cluster_up(spec: Json) -> None:
    spec.setdefault("externalManagedControlPlane", False)
    _deduplicate(spec, "allowedNodes", "dnsServers")
    _drop_unset(spec.get("controlPlaneEndpoint", {}), "host")
    for pool in (spec.get("ipv4Config", {}), spec.get("ipv6Config", {})):
        _deduplicate(pool, "addresses")
        _drop_unset(pool, "gateway")


def _cluster_down(spec: Json) -> None:
    _drop_unset(spec, "externalManagedControlPlane")


def _machine_up(spec: Json) -> None:
    if target := spec.get("target"):
        spec["allowedNodes"] = [target]
    _deduplicate(spec, "allowedNodes")
    _drop_unset(spec, "memoryMiB", "providerID")
    if "metadataSettings" in spec:
        spec["metadataSettings"].setdefault("providerIDInjection", False)

    network = spec.setdefault("network", {})
    first = {"name": "net0", **network.get("default", _DEFAULT_DEVICE)}
    # A pool on the default NIC replaces the cluster's, so that the NIC has one address of that family, not two.
    first |= {"defaultIPv4": "ipv4PoolRef" not in first, "defaultIPv6": "ipv6PoolRef" not in first}
    network["networkDevices"] = [first, *network.get("additionalDevices", ())]
    for device in network["networkDevices"]:
        device["ipPoolRef"] = [device[key] for key in ("ipv4PoolRef", "ipv6PoolRef") if key in device] or None
        _deduplicate(device, "dnsServers")
    for routing in (*network["networkDevices"], *network.get("vrfs", ())):
        for entry in (*routing.get("routes", ()), *routing.get("routingPolicy", ())):
            _drop_unset(entry, "to", "from", "via", "metric", "table", "priority")


def _machine_down(spec: Json) -> None:
    network = spec.get("network", {})
    for device in network.get("networkDevices", ()):
        device |= _pools_by_family(device)
        if device.get("name", "net0") == "net0":
            network["default"] = device
        else:
            network.setdefault("additionalDevices", []).append(device)


def _pools_by_family(device: Json) -> Json:
    """Guesses each pool's family, which v1alpha2 does not state. A wrong guess converts back to the same list."""
    pools = device.get("ipPoolRef", [])
    if len(pools) == 1:
        name = pools[0].get("name", "")
        flags = device.get("defaultIPv4"), device.get("defaultIPv6")
        if flags == (True, False) or (flags != (False, True) and ("inet6" in name or "v6" in name)):
            return {"ipv6PoolRef": pools[0]}
    return dict(zip(("ipv4PoolRef", "ipv6PoolRef"), pools, strict=False))


def _status_up(status: Json) -> None:
    if status.get("ready"):
        status["initialization"] = {"provisioned": True}
    status["inClusterIPPoolRef"] = status.get("inClusterIpPoolRef")
    if "ipAddresses" in status:
        status["ipAddresses"] = [
            {"net": net} | {family: [address] for family, address in addresses.items() if address}
            for net, addresses in sorted(status["ipAddresses"].items())
        ]
    for condition in status.get("conditions", ()):
        condition.setdefault("reason", "APIConversionReason")
        condition.setdefault("message", "")
    for device in status.get("network", ()):
        device.setdefault("connected", False)


def _status_down(status: Json) -> None:
    status["ready"] = status.get("initialization", {}).get("provisioned", False)
    status["inClusterIpPoolRef"] = status.get("inClusterIPPoolRef")
    if "ipAddresses" in status:
        status["ipAddresses"] = {
            entry.get("net", ""): {family: next(iter(entry.get(family, ())), None) for family in ("ipv4", "ipv6")}
            for entry in status["ipAddresses"]
        }
    for condition in status.get("conditions", ()):
        _drop_unset(condition, "message")
