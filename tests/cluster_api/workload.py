"""A workload cluster from one of the shipped templates, seen from a management cluster and from Proxmox."""

import itertools
import subprocess

import yaml

from capmox_py.api import names
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, dig, key_of, labels_of
from capmox_py.kube.resources import NAMESPACE, SECRET
from tests.cluster_api.clusterctl import VERSION
from tests.waiting import eventually

KUBERNETES = "v1.34.3"
PROXMOX_CLUSTER, PROXMOX_MACHINE, TEMPLATE = (
    capi.infrastructure(kind) for kind in ("ProxmoxCluster", "ProxmoxMachine", "ProxmoxMachineTemplate")
)
PROXMOX_HOST = capi.infrastructure("ProxmoxHost", namespaced=False)
PATIENCE_SECONDS = 120
EXTERNAL_ETCD = {"endpoints": ["https://127.0.0.1:2379"], "caFile": "/ca", "certFile": "/crt", "keyFile": "/key"}

_numbers = itertools.count(1)


class Workload:
    """It has a namespace of its name. `server` is the management cluster's API server, and changes with a move."""

    def __init__(self, server, pve):
        self.server, self.pve, self._number = server, pve, next(_numbers)
        self.name = f"c{self._number}"
        self.nodes = None  # the lab's stand-in needs none

    @property
    def kube(self):
        return self.server.client

    # Making it

    def generate(self, clusterctl, flavor, control_planes, workers):
        subnet = f"10.0.{self._number}"
        variables = {"PROXMOX_SOURCENODE": "pve1", "TEMPLATE_VMID": "9000", "ALLOWED_NODES": "[pve1, pve2, pve3]"}
        variables |= {"NUM_SOCKETS": "1", "NUM_CORES": "2", "MEMORY_MIB": "4096", "BOOT_VOLUME_SIZE": "30"}
        variables |= {"CONTROL_PLANE_ENDPOINT_IP": f"{subnet}.10", "NODE_IP_RANGES": f"[{subnet}.20-{subnet}.99]"}
        variables |= {"IP_PREFIX": "24", "GATEWAY": f"{subnet}.1", "DNS_SERVERS": f"[{subnet}.1]", "BRIDGE": "vmbr0"}
        arguments = ["generate", "cluster", self.name, "--infrastructure", f"proxmox-py:{VERSION}", "-n", self.name]
        arguments += ["--kubernetes-version", KUBERNETES, "--flavor", flavor]
        arguments += ["--control-plane-machine-count", control_planes, "--worker-machine-count", workers]
        return list(yaml.safe_load_all(clusterctl(*arguments, VM_SSH_KEYS="ssh-ed25519 AAAA", **variables)))

    def create(self, objects):
        """Applies them with etcd declared external, since there are no members for the control plane to ask."""
        self.kube.create(NAMESPACE, {"metadata": {"name": self.name}})
        if self.nodes:
            self._secret("kubeconfig", value=self.nodes.kubeconfig())  # the control plane then makes none of its own
        credentials = self.server.credentials
        pair = {"tls.crt": credentials.cert_file.read_text(), "tls.key": credentials.key_file.read_text()}
        self._secret("etcd", **{"tls.crt": credentials.ca_file.read_text()})
        self._secret("apiserver-etcd-client", **pair)
        for spec in (dig(obj, "spec", "template", "spec") or obj["spec"] for obj in objects):
            if "kubeadmConfigSpec" in spec:
                spec["kubeadmConfigSpec"]["clusterConfiguration"] = {"etcd": {"external": EXTERNAL_ETCD}}
        self.kubectl("apply", "-f-", stdin=yaml.safe_dump_all(objects))

    def _secret(self, purpose, **data):
        labels = {names.CLUSTER_NAME_LABEL: self.name, names.MOVE_LABEL: ""}  # nothing owns it, yet it must move
        metadata = self.key(f"{self.name}-{purpose}")._asdict() | {"labels": labels}
        self.kube.create(SECRET, {"metadata": metadata, "stringData": data})

    def kubectl(self, *arguments, stdin=None):
        command = [self.server.bin_dir / "kubectl", "--kubeconfig", self.server.kubeconfig, "-n", self.name]
        command += ["--cache-dir", self.server.kubeconfig.with_name("kubectl"), *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        assert result.returncode == 0, result.stderr
        return result.stdout

    # Changing it

    def patch(self, resource, patch, name=None):
        """Patches the object of that name, or else the only one of its kind."""
        return self.kube.patch(resource, self.key(name) if name else key_of(self.the(resource)), patch)

    def new_template(self, name, **changes):
        """Copies a machine template with those changes, and returns the patch for a reference to it."""
        spec = self.list(TEMPLATE)[0]["spec"]["template"]["spec"] | changes
        self.kube.create(TEMPLATE, {"metadata": self.key(name)._asdict(), "spec": {"template": {"spec": spec}}})
        return {"infrastructureRef": {"name": name}}

    def delete(self):
        self.kube.delete(capi.CLUSTER, self.key(self.name))

    # Looking

    def key(self, name):
        return Key(self.name, name)

    def list(self, resource):
        return self.kube.list(resource, self.name)

    def the(self, resource):
        [obj] = self.list(resource)
        return obj

    def workers(self, resource=capi.MACHINE):
        return {
            key_of(each).name: each for each in self.list(resource) if names.DEPLOYMENT_NAME_LABEL in labels_of(each)
        }

    def writes(self):
        """What clients have done in Proxmox since the simulator's journal was cleared."""
        return [write for write in self.pve.calls.journal() if write.caller != "admin"]

    def vms(self):
        vms = self.pve.guests().values()
        return {vm.config["name"]: vm for vm in vms if vm.config.get("name", "").startswith(f"{self.name}-")}

    # Waiting

    def until(self, check):
        return eventually(check, PATIENCE_SECONDS, interval=0.5)

    def running(self, count, such_that=lambda vms: True, but=()):
        """Waits for exactly that many Machines, each with a Node and a running VM, and returns the VMs by name.

        `but` names the VMs that outlive their Machines.
        """

        def check():
            machines, vms = self.list(capi.MACHINE), {n: vm for n, vm in self.vms().items() if n not in but}
            states = {key_of(each).name: _state_of(each) for each in machines}
            assert list(states.values()) == ["Running"] * count, states
            assert {name: vm.status for name, vm in vms.items()} == dict.fromkeys(states, "running")
            assert such_that(vms), {name: vm.config for name, vm in vms.items()}
            return vms

        return self.until(check)


def _state_of(machine):
    ready = find_condition(machine, "Ready") or {}
    is_running = dig(machine, "status", "phase") == "Running" and ready.get("status") == "True"
    return "Running" if is_running else (dig(machine, "status", "phase"), ready.get("message"))
