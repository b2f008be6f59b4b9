"""What a machine is meant to be: its objects, parsed once for a reconcile. Steps only read it."""

import base64
from dataclasses import dataclass

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.record import Record
from capmox_py.api.zones import zone_of
from capmox_py.bootstrap.seed import Payload
from capmox_py.controllers.cache import Cache
from capmox_py.controllers.wait import Trouble, Wait, require_parsed
from capmox_py.kube.client import Client
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.kube.resources import SECRET
from capmox_py.placement.requests import request_for
from capmox_py.proxmox.credentials import Credentials
from capmox_py.scheduler.request import Request

WAITING_FOR_CLUSTER = "WaitingForClusterInfrastructureReady"


@dataclass(frozen=True)
class MachineScope:
    obj: Object  # the ProxmoxMachine
    spec: ProxmoxMachineSpec
    proxmox_cluster: ProxmoxCluster
    machine: Object | None
    cluster: Object | None

    @property
    def endpoints(self) -> list[str]:
        """The control plane's host, as the Cluster and as the ProxmoxCluster have it."""
        specs = dig(self.cluster, "spec"), self.proxmox_cluster.spec.dump()
        return [dig(spec, "controlPlaneEndpoint", "host", default="") for spec in specs]

    def request(self, login: Credentials) -> Request:
        return request_for(self.obj, self.machine, self.spec, self.proxmox_cluster.spec, login)

    def zone(self, record: Record | None) -> str:
        """Returns the zone whose pools are the machine's default ones."""
        failure_domain = record.placement.failure_domain if record else None
        return zone_of(self.spec.network, self.proxmox_cluster.spec, failure_domain)

    def require_secret_name(self) -> str:
        if name := dig(self.machine, "spec", "bootstrap", "dataSecretName"):
            return str(name)
        raise Wait("WaitingForBootstrapData", "the Machine has no bootstrap data yet")

    def require_payload(self, kube: Client) -> Payload:
        name = self.require_secret_name()
        secret = kube.find(SECRET, Key(key_of(self.obj).namespace, name))
        data = {key: base64.b64decode(value) for key, value in dig(secret, "data", default={}).items()}
        if "value" not in data:
            problem = "has no key `value`" if secret else "does not exist"
            raise Trouble("WaitingForBootstrapData", f"the bootstrap Secret {name} {problem}")
        return Payload(data["value"], data.get("format", b"").decode(errors="replace").strip() or None)


def require_scope(cache: Cache, obj: Object) -> MachineScope:
    """Returns the machine's scope. Its health and its deletion need none, so an invalid spec holds up neither."""
    spec = require_parsed(ProxmoxMachineSpec, obj["spec"], "spec: ")
    cluster = require_proxmox_cluster(cache, obj) | {"status": None}
    proxmox_cluster = require_parsed(ProxmoxCluster, cluster, "its ProxmoxCluster: ")
    return MachineScope(obj, spec, proxmox_cluster, cache.machine_of(obj), cache.cluster_of(obj))


def require_proxmox_cluster(cache: Cache, obj: Object) -> Object:
    if found := cache.proxmox_cluster_of(obj):
        return found
    raise Wait(WAITING_FOR_CLUSTER, "its ProxmoxCluster, which has the credentials, is missing")
