"""Finds the ProxmoxHost that stands for a host, and puts a drain's cordon and taint on it or takes them off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_MACHINE
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import Conflict
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.placement.requests import host_from, own_record
from capmox_py.planning.messages import InputError
from capmox_py.planning.what_if import no_such
from capmox_py.proxmox.client import Client as Proxmox
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import taint_text

DRAIN_TAINT = {"key": names.ANNOTATION_PREFIX + "drain", "effect": "NoExecute"}
_NAME_PROXMOX = "set PROXMOX_URL and a login"


@dataclass(frozen=True)
class HostObject:
    host: str
    obj: Object  # its ProxmoxHost, or the one to create
    fingerprint: str | None = None  # of its datacenter, if Proxmox was asked
    clash: str | None = None  # why a taint on this object would drain a host of another datacenter too

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def exists(self) -> bool:
        return "uid" in self.obj["metadata"]

    def has(self, proxmox_machine: Object) -> bool:
        """Returns whether the machine is on the host, or is migrating from it or to it."""
        record = own_record(proxmox_machine)
        if record is None or self.fingerprint not in (None, record.datacenter):
            return False
        if record.migration:
            return self.host in (record.migration.source, record.migration.target.host)
        return self.host == (dig(proxmox_machine, "status", "proxmoxNode") or record.placement.host)


def find_host(kube: Client, host: str, proxmox: Proxmox | None) -> HostObject:
    """Returns the host's object, or raises InputError. Without Proxmox, only hosts that Kubernetes names are known."""
    objects, machines = kube.list(PROXMOX_HOST), kube.list(PROXMOX_MACHINE)
    if proxmox:
        inventory_cache = InventoryCache(proxmox)
        if host not in inventory_cache.listing.hosts:
            raise InputError(no_such("host", host, inventory_cache.listing.hosts))
        inventory, fingerprint = inventory_cache.inventory, proxmox.transport.fingerprint()
        view = Snapshot().observe(inventory, list(map(host_from, objects))).host(host)
        name, datacenter = view and view.proxmox_host and view.proxmox_host.metadata.name, inventory.datacenter
        matches = [each for each in objects if key_of(each).name == name]
    else:
        if host not in (known := _hosts_in(kube, objects, machines)):
            raise InputError(f"{no_such('host', host, known)}; {_NAME_PROXMOX} to name any host of Proxmox")
        matches, fingerprint, datacenter = [each for each in objects if host_from(each).host_name == host], None, None
    if matches[1:]:
        raise InputError(f"{len(matches)} ProxmoxHosts are for a host {host}; {_NAME_PROXMOX} to say which is meant")
    is_shared = len(_datacenters(machines) | {fingerprint} - {None}) > 1
    obj = matches[0] if matches else _new_object(host, datacenter if is_shared else None, objects)
    found = HostObject(host, obj, fingerprint)
    return replace(found, clash=_clash(found, machines))


def cordoned(found: HostObject) -> Object:
    """Returns the ProxmoxHost as a drain would leave it."""
    if found.clash:
        raise InputError(found.clash)
    spec = dig(found.obj, "spec", default={})
    return found.obj | {"spec": spec | _cordon_of(spec)}


def cordon(kube: Client, found: HostObject) -> bool:
    """Cordons and taints the host. Returns whether it had to change anything."""
    wanted = cordoned(found)
    if not found.exists:
        kube.create(PROXMOX_HOST, wanted)
    return not found.exists or _change(kube, found.key, _cordon_of)


def uncordon(kube: Client, found: HostObject) -> bool:
    """Undoes `cordon`. Returns whether it had to change anything."""
    return found.exists and _change(kube, found.key, _uncordon_of)


def is_draining(proxmox_host: Object | None) -> bool:
    spec = dig(proxmox_host, "spec", default={})
    return _other_taints(spec) != (spec.get("taints") or [])


def barring_taints(found: HostObject) -> list[str]:
    """Returns the taints that keep machines off the host even without a drain."""
    taints = host_from(found.obj).spec.taints or []
    return [taint_text(each) for each in taints if each.key != DRAIN_TAINT["key"] and each.effect != "PreferNoSchedule"]


def _other_taints(spec: Object) -> list[Object]:
    return [taint for taint in spec.get("taints") or [] if not DRAIN_TAINT.items() <= taint.items()]


def _cordon_of(spec: Object) -> Object:
    taints = spec["taints"] if is_draining({"spec": spec}) else [*_other_taints(spec), DRAIN_TAINT]
    return {"unschedulable": True, "taints": taints}


def _uncordon_of(spec: Object) -> Object:
    return {"unschedulable": False, "taints": _other_taints(spec) or None}


@retry(retry=retry_if_exception_type(Conflict), stop=stop_after_attempt(10), reraise=True)
def _change(kube: Client, key: Key, fields_for: Callable[[Object], Object]) -> bool:
    """Patches the spec, but only the version that was read: a merge patch replaces the whole list of taints."""
    obj = kube.get(PROXMOX_HOST, key)
    spec = dig(obj, "spec", default={})
    changes = {name: value for name, value in fields_for(spec).items() if (value or None) != (spec.get(name) or None)}
    if changes:
        kube.patch(PROXMOX_HOST, key, {"spec": changes}, resource_version=obj["metadata"]["resourceVersion"])
    return bool(changes)


def _hosts_in(kube: Client, objects: Sequence[Object], machines: Sequence[Object]) -> set[str]:
    real = (each for each in objects if dig(find_condition(each, "Ready"), "reason") != "HostNotFound")
    found = {host_from(each).host_name for each in real} | {dig(each, "status", "proxmoxNode") for each in machines}
    allowed = (dig(each, "spec", "allowedNodes", default=[]) for each in (*kube.list(PROXMOX_CLUSTER), *machines))
    return set(filter(None, found.union(*allowed)))


def _datacenters(machines: Sequence[Object]) -> set[str]:
    return {record.datacenter for record in map(own_record, machines) if record}


def _new_object(host: str, datacenter: str | None, objects: Sequence[Object]) -> Object:
    """Returns a ProxmoxHost to create. Its name is in lower case, and another host's object may have that name."""
    name, taken = host.lower(), {key_of(each).name for each in objects}
    while name in taken:
        name += f"-{(datacenter or 'host').lower()}"
    spec = ({} if name == host else {"node": host}) | ({"datacenter": datacenter} if datacenter else {})
    return {"apiVersion": names.API_VERSION, "kind": PROXMOX_HOST.kind, "metadata": {"name": name}, "spec": spec}


def _clash(found: HostObject, machines: Sequence[Object]) -> str | None:
    namesakes = [each for each in machines if HostObject(found.host, found.obj).has(each)]
    if dig(found.obj, "spec", "datacenter") or len(_datacenters(namesakes) | {found.fingerprint} - {None}) < 2:
        return None
    if found.exists:
        advice = f"set spec.datacenter in the ProxmoxHost {found.key.name}"
    else:
        advice = f"{_NAME_PROXMOX} that has Sys.Audit on /"
    return f"several datacenters have a host {found.host}, and the drain would empty each of them; {advice}"
