"""Plays a workload cluster: a real API server, at which each running VM registers as a kubelet would."""

import base64
import re
import threading
from contextlib import ExitStack

from capmox_py.kube.objects import key_of
from capmox_py.kube.resources import Resource
from capmox_py.lab.kubernetes import ApiServer
from capmox_py.onboarding.settings import CONFIG_MAP

NODE = Resource("", "v1", "Node", "nodes", namespaced=False)
POD = Resource("", "v1", "Pod", "pods")
CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"
READY = {"type": "Ready", "status": "True"}
NO_PRESSURE = [{"type": f"{kind}Pressure", "status": "False"} for kind in ("Memory", "Disk", "PID")]


class Nodes(ExitStack):
    """A Node's name, role and provider ID come from its VM, so Cluster API finds it only if the controller agrees."""

    def __init__(self, folder, pve, cluster, version):
        super().__init__()
        self._pve, self._cluster, self._version = pve, cluster, version
        self._server, self._stopped = ApiServer(folder), threading.Event()

    def start(self):
        self._server.start()
        self.callback(self._server.stop)
        self.kube = self._server.client
        kubelets = threading.Thread(target=self._register_vms, daemon=True)
        kubelets.start()
        self.callback(kubelets.join)
        self.callback(self._stopped.set)
        return self

    def kubeconfig(self):
        authority = self._server.credentials.ca_file
        inline = f"certificate-authority-data: {base64.b64encode(authority.read_bytes()).decode()}"
        return self._server.kubeconfig.read_text().replace(f"certificate-authority: {authority}", inline)

    def names(self):
        return {key_of(node).name for node in self.kube.list(NODE)}

    def _register_vms(self):
        registered = set()
        while not self._stopped.wait(0.3):
            for vm in self._pve.guests().values():
                name = vm.config.get("name", "")
                if name.startswith(f"{self._cluster}-") and vm.status == "running" and name not in registered:
                    registered.add(name)
                    # Only a control plane's bootstrap data has kube-vip's manifest.
                    is_control_plane = b"kube-vip" in vm.boot.files["user-data"]
                    self._register(name, re.search("uuid=([^,]+)", vm.config["smbios1"])[1], is_control_plane)

    def _register(self, name, uuid, is_control_plane):
        for part in ("kube-apiserver", "kube-controller-manager", "kube-scheduler") if is_control_plane else ():
            metadata = {"namespace": "kube-system", "name": f"{part}-{name}"}
            metadata |= {"labels": {"tier": "control-plane", "component": part}}
            metadata |= {"annotations": {"kubernetes.io/config.mirror": "static"}}  # which a drain leaves alone
            spec = {"nodeName": name, "containers": [{"name": part, "image": part}]}
            pod = self.kube.create(POD, {"metadata": metadata, "spec": spec})
            status = {"status": {"phase": "Running", "conditions": [READY]}}
            self.kube.patch(POD, key_of(pod), status, subresource="status")
        roles = [CONTROL_PLANE_ROLE] if is_control_plane else []
        node = {
            "metadata": {"name": name, "labels": dict.fromkeys(roles, "")},
            "spec": {"providerID": f"proxmox://{uuid}", "taints": [{"key": r, "effect": "NoSchedule"} for r in roles]},
            "status": {"conditions": [READY, *NO_PRESSURE], "nodeInfo": {"kubeletVersion": self._version}},
        }
        self.kube.create(NODE, node)
        if is_control_plane:  # by this, the control plane tells that `kubeadm init` has run
            metadata = {"namespace": "kube-system", "name": "kubeadm-config"}
            config = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
            self.kube.apply(CONFIG_MAP, {"metadata": metadata, "data": {"ClusterConfiguration": config}}, "kubeadm")
