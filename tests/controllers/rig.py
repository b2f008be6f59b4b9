"""A Kubernetes API, the stand-in for core, a simulated Proxmox and the controller, seen from outside."""

import base64
import json
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import yaml

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import (
    PROXMOX_CLUSTER,
    PROXMOX_HOST,
    PROXMOX_LEFTOVER,
    PROXMOX_MACHINE,
    PROXMOX_MACHINE_TEMPLATE,
    PROXMOX_QUOTA,
)
from capmox_py.controllers.manager import Manager
from capmox_py.controllers.settings import Settings
from capmox_py.doctor.privileges import needs
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import Key, key_of
from capmox_py.kube.resources import EVENT, SECRET, Resource
from capmox_py.lab.core import Core
from capmox_py.lab.pve import LabSpec, Simulator
from capmox_py.proxmox.permissions import Permissions
from capmox_py.scheduler.snapshot import Snapshot
from tests.contract.schema import check_calls
from tests.stepped.kubernetes import TEST_NAMESPACE
from tests.waiting import eventually

RBAC = Path(__file__).parents[2] / "config" / "rbac"
GROUP = "infrastructure.cluster.x-k8s.io"
CONTROL_PLANE = Resource("controlplane.cluster.x-k8s.io", "v1beta2", "KubeadmControlPlane", "kubeadmcontrolplanes")
JOIN_TOKEN = "abcdef.0123456789secret"
USER_DATA = f"## template: jinja\n#cloud-config\nruncmd: [kubeadm join --token {JOIN_TOKEN}]\n".encode()

# Short enough for a test to wait out, and long enough to show that something waits.
QUICK = {"settle_seconds": 0.5, "poll_seconds": 0.2, "max_backoff_seconds": 0.5, "shutdown_seconds": 1}


def a_template(vmid=9000, host="pve1", storage="ceph", **options):
    config = {
        "name": "template",
        "template": 1,
        "memory": 2048,
        "cores": 2,
        "agent": 1,
        "boot": "order=scsi0",
        "scsi0": f"{storage}:base-{vmid}-disk-0,size=20G",
        "net0": "virtio=BC:24:11:00:90:00,bridge=vmbr0",
    }
    return {"vmid": vmid, "host": host, "config": without_none(config | options)}


def a_lab(hosts=3, **keys):
    """Hosts pve1, pve2... of 64 GiB, 32 threads and two sockets, with template 9000 on shared storage."""
    if isinstance(hosts, int):
        hosts = [{"name": f"pve{n + 1}", "memoryGiB": 64, "cpus": 32, "sockets": 2} for n in range(hosts)]
    storages = [
        {"name": "ceph", "type": "rbd", "shared": True, "content": ["images"], "sizeGiB": 65536},
        {"name": "local-lvm", "type": "lvmthin", "content": ["images"]},
        {"name": "local", "type": "dir", "content": ["iso"]},
    ]
    return LabSpec.model_validate({"hosts": hosts, "storages": storages, "guests": [a_template()]} | keys)


def a_machine_spec(**fields):
    spec = {
        "sourceNode": "pve1",
        "templateID": 9000,
        "memoryMiB": 4096,
        "numSockets": 1,
        "numCores": 2,
        "disks": {"bootVolume": {"disk": "scsi0", "sizeGb": 40}},
        "network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]},
    }
    return without_none(spec | fields)


def documented_role(version):
    """The privileges that doctor asks for."""
    asked = needs(Permissions({}), Snapshot(), is_pve_8=version == 8)
    return {privilege for need in asked for privilege in need.privileges}


def without_none(mapping):
    return {key: value for key, value in mapping.items() if value is not None}


class Rig:
    """`kube` is an admin. The controller gets `controller_kube`, which has the rights of the shipped RBAC."""

    defaults = QUICK

    def __init__(self, kube, controller_kube, namespace):
        self.kube, self.controller_kube, self.namespace = kube, controller_kube, namespace
        self.manager = None
        self._cleanup = ExitStack()
        self._cleanup.callback(self._remove_objects)

    # Starting and stopping

    def start(self, lab=None, *, controller=True, **settings):
        self.pve = self.simulate(lab or a_lab())
        self.core = Core(self.kube, self.namespace)
        self.core.start()
        self._cleanup.callback(self.core.stop)
        self._cleanup.callback(self.stop_controller)
        self.secret("bootstrap", value=USER_DATA, format="cloud-config")
        self.settings = self.defaults | {"environment": self.pve.env(), "namespace": self.namespace} | settings
        if controller:
            self.start_controller()
        return self

    def simulate(self, lab, **options):
        """Its token has only the documented role. At the end each request is checked against Proxmox's own schema."""
        pve = self._cleanup.enter_context(Simulator(lab, **options))
        self._cleanup.callback(check_calls, pve)
        self._cleanup.callback(pve.faults.clear)
        pve.add_token(pve.env()["PROXMOX_TOKEN"], {"/": documented_role(lab.version)})
        pve.hurry()
        return pve

    def start_controller(self, **settings):
        self.manager = Manager(self.controller_kube, Settings(**self.settings | settings))
        self.manager.start()

    def stop_controller(self):
        if self.manager:
            self.manager.stop()
        self.manager = None

    def restart_controller(self, **settings):
        self.stop_controller()
        self.start_controller(**settings)

    def close(self):
        if self.manager:
            self.pve.faults.clear()  # or a worker that is held in a call would hold up the end
        self._cleanup.close()

    # Making objects

    def create(self, resource, name, metadata=None, **fields):
        place = {"namespace": self.namespace} if resource.namespaced else {}
        return self.kube.create(resource, {"metadata": {"name": name, **place, **(metadata or {})}, **fields})

    def secret(self, name, **data):
        raw = {key: value if isinstance(value, bytes) else value.encode() for key, value in data.items()}
        encoded = {key: base64.b64encode(value).decode() for key, value in raw.items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": self.key(name)._asdict(), "data": encoded}
        return self.kube.apply(SECRET, secret, "test")

    def credentials(self, name, env, **keys):
        """A Secret for `credentialsRef`, from what the simulator gives as an environment."""
        names = {"PROXMOX_URL": "url", "PROXMOX_TOKEN": "token", "PROXMOX_SECRET": "secret"}
        names |= {"PROXMOX_USER": "user", "PROXMOX_PASSWORD": "password"}
        data = {key: env[variable] for variable, key in names.items() if variable in env}
        data["root_ca"] = Path(env["PROXMOX_CA_FILE"]).read_text()
        self.secret(name, **without_none(data | keys))
        return {"name": name}

    def cluster(self, name="c", *, control_plane=None, **fields):
        spec = {
            "controlPlaneEndpoint": {"host": "192.0.2.10", "port": 6443},
            "ipv4Config": {"addresses": ["192.0.2.20-192.0.2.250"], "prefix": 24, "gateway": "192.0.2.1"},
            "dnsServers": ["192.0.2.53"],
            "allowedNodes": [host.name for host in self.pve.spec.hosts],
        }
        self.create(PROXMOX_CLUSTER, name, spec=without_none(spec | fields))
        references = {"infrastructureRef": _reference("ProxmoxCluster", name)}
        if control_plane:
            references["controlPlaneRef"] = _reference(CONTROL_PLANE.kind, control_plane, CONTROL_PLANE.group)
        self.create(capi.CLUSTER, name, spec=references)

    def machine(self, name="m", cluster="c", *, labels=None, bootstrap="bootstrap", failure_domain=None, **fields):
        """A ProxmoxMachine, and a Machine of the same name. A field that is None is left out."""
        self.create(PROXMOX_MACHINE, name, spec=a_machine_spec(**fields))
        self.owner_for(name, cluster, labels=labels, bootstrap=bootstrap, failure_domain=failure_domain)
        return name

    def owner_for(self, name, cluster="c", *, labels=None, bootstrap="bootstrap", failure_domain=None):
        spec = {
            "clusterName": cluster,
            "version": "v1.34.3",
            "failureDomain": failure_domain,
            "bootstrap": {"dataSecretName": bootstrap},
            "infrastructureRef": _reference("ProxmoxMachine", name),
        }
        labels = {"cluster.x-k8s.io/cluster-name": cluster} | (labels or {})
        self.create(capi.MACHINE, name, {"labels": labels}, spec=without_none(spec))

    def template(self, name, **fields):
        self.create(PROXMOX_MACHINE_TEMPLATE, name, spec={"template": {"spec": a_machine_spec(**fields)}})
        return _reference("ProxmoxMachineTemplate", name)

    def deployment(self, name, replicas, cluster="c", **fields):
        machine = {
            "clusterName": cluster,
            "bootstrap": {"dataSecretName": "bootstrap"},
            "infrastructureRef": self.template(name, **fields),
        }
        template = {"metadata": {"labels": {"pool": name}}, "spec": machine}
        spec = {"clusterName": cluster, "replicas": replicas, "selector": {"matchLabels": {"pool": name}}}
        self.create(capi.MACHINE_DEPLOYMENT, name, spec=spec | {"template": template})

    def control_plane(self, name, replicas, **fields):
        """Name it in `cluster(control_plane=...)` too."""
        machine_template = {"spec": {"infrastructureRef": self.template(name, **fields)}}
        spec = {"replicas": replicas, "version": "v1.34.3", "machineTemplate": machine_template}
        self.create(CONTROL_PLANE, name, spec=spec)

    def host(self, name, labels=None, **spec):
        self.create(PROXMOX_HOST, name, {"labels": labels or {}}, spec=spec)

    def quota(self, name, **spec):
        self.create(PROXMOX_QUOTA, name, spec={"namespaces": [self.namespace]} | spec)

    def patch(self, name, patch, resource=PROXMOX_MACHINE):
        return self.kube.patch(resource, self.key(name, resource), patch)

    def delete(self, name="m", resource=capi.MACHINE):
        self.kube.delete(resource, self.key(name, resource))

    # Looking

    def key(self, name, resource=PROXMOX_MACHINE):
        return Key(self.namespace if resource.namespaced else "", name)

    def get(self, name="m", resource=PROXMOX_MACHINE):
        return self.kube.get(resource, self.key(name, resource))

    def list(self, resource=PROXMOX_MACHINE):
        return self.kube.list(resource, self.namespace)

    def record(self, name="m"):
        return json.loads(self.get(name)["metadata"]["annotations"][RECORD_ANNOTATION])

    def condition(self, name="m", type="Ready", resource=PROXMOX_MACHINE):
        return find_condition(self.get(name, resource), type) or {}

    def vms(self, pve=None):
        """The guests that the lab did not begin with, by VMID."""
        pve = pve or self.pve
        return {vmid: vm for vmid, vm in pve.guests().items() if vmid not in {g.vmid for g in pve.spec.guests}}

    def vm(self, name="m"):
        return self.pve.guest(self.get(name)["spec"]["virtualMachineID"])

    def seed(self, name="m", file="network-config"):
        """A file of the ISO that the guest booted with."""
        return yaml.safe_load(self.vm(name).boot.files[file])

    def events(self, name=None):
        """(reason, message) pairs."""
        events = [event for event in self.list(EVENT) if name in (None, event["involvedObject"]["name"])]
        return [(event["reason"], event["message"]) for event in events]

    def writes(self, action=None, vmid=None):
        """What clients, and not the test itself, have done to guests."""
        return [write for write in self.pve.calls.journal(action, vmid) if write.caller != "admin"]

    def count_kubernetes_writes(self):
        """A list that grows with each write of the controller, Events aside."""
        writes = []

        def counting(send, resource, *args, **options):
            answer = send(resource, *args, **options)
            writes.extend([resource.kind] if resource != EVENT else [])
            return answer

        for verb in ("create", "patch", "delete"):
            setattr(self.controller_kube, verb, partial(counting, getattr(self.controller_kube, verb)))
        return writes

    # Waiting

    def reaches(self, reason, name="m", *, saying="", type="Ready", resource=PROXMOX_MACHINE):
        """Waits for that reason, and returns the condition's message."""

        def check():
            condition = self.condition(name, type, resource)
            assert (condition.get("reason"), saying in condition.get("message", "")) == (reason, True), condition
            return condition

        return eventually(check)["message"]

    def provisioned(self, name="m"):
        self.reaches("Provisioned", name)
        return self.get(name)

    def joined(self, name="m"):
        """Provisioned, and with its ISO removed: after this the controller has nothing more to do for it."""
        self.provisioned(name)
        eventually(lambda: "iso" not in self.record(name))
        return self.get(name)

    def all_provisioned(self, count, timeout=60):
        def check():
            machines = self.list()
            reasons = {key_of(m).name: (find_condition(m, "Ready") or {}).get("reason") for m in machines}
            assert list(reasons.values()) == ["Provisioned"] * count, reasons
            return machines

        return eventually(check, timeout)

    def gone(self, name="m", resource=PROXMOX_MACHINE):
        def check():
            obj = self.kube.find(resource, self.key(name, resource))
            assert obj is None, find_condition(obj, "Ready")
            return True

        eventually(check)

    def polls(self, count=3, pve=None):
        """Lets the controller read the listing that many more times, for a test that shows that nothing happens."""
        calls = (pve or self.pve).calls
        target = calls.counts["GET /cluster/resources"] + count
        eventually(lambda: calls.counts["GET /cluster/resources"] >= target)

    def assert_nothing_left(self, *, but=(), pve=None):
        """No VM but those VMIDs, and no disk, ISO or claim of ours."""
        pve = pve or self.pve
        assert set(self.vms(pve)) == set(but)
        known = [f"-{vmid}-" for vmid in pve.guests()]
        assert [disk.volid for disk in pve.disks() if not any(part in disk.volid for part in known)] == []
        assert [iso.volid for iso in pve.isos() if "capmox-py" in iso.volid or "user-data" in iso.volid] == []
        # A claim outlives its machine for its address's grace period.
        eventually(lambda: all("deletionTimestamp" in claim["metadata"] for claim in self.list(capi.IP_ADDRESS_CLAIM)))

    def _remove_objects(self):
        """The API server is shared with the next tests, some of which look at every namespace."""
        namespaced = PROXMOX_MACHINE, PROXMOX_LEFTOVER, PROXMOX_CLUSTER, PROXMOX_MACHINE_TEMPLATE
        for resource in (PROXMOX_HOST, PROXMOX_QUOTA, *namespaced):
            for obj in self.list(resource):
                with suppress(NotFound):
                    self.kube.delete(resource, key_of(obj))
                    if obj["metadata"].get("finalizers"):
                        self.kube.patch(resource, key_of(obj), {"metadata": {"finalizers": None}})


class SteppedRig(Rig):
    """The same without servers, in a `World` that moves only while the test waits."""

    def __init__(self, world, defaults=QUICK):
        super().__init__(world.api.client(), world.api.client(_shipped_rules()), TEST_NAMESPACE)
        self.world, self.clock, self.defaults = world, world.clock, defaults

    def watch_held(self, resource):
        """The controller hears of no change to that kind until the block ends."""
        return self.world.watch_held(self.controller_kube, resource)


@cache
def _shipped_rules():
    return [rule for obj in yaml.safe_load_all((RBAC / "manager.yaml").read_text()) for rule in obj.get("rules", ())]


def _reference(kind, name, group=GROUP):
    return {"apiGroup": group, "kind": kind, "name": name}
