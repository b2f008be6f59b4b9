"""A management cluster that the real clusterctl has set up, with the real managers and this project's controller."""

import base64
import sys
from contextlib import ExitStack
from pathlib import Path

from capmox_py.kube import capi
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.crds import crd_for
from capmox_py.lab.core.ipam import Ipam
from capmox_py.lab.kubernetes import ApiServer
from tests.cluster_api.clusterctl import VERSION
from tests.cluster_api.pods import CERTIFICATE, DEPLOYMENT, ISSUER, Pod, provider_of

OURS = "infrastructure-proxmox-py"
FEATURES = {"CLUSTER_TOPOLOGY": "true", "EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION": "true"}
OUR_FLAGS = ["--webhook-host=127.0.0.1", "--metrics-addr=0", "--poll-seconds=1", "--settle-seconds=1"]
THEIR_FLAGS = ["--leader-elect=false", "--diagnostics-address=0"]


class Management(ExitStack):
    """The in-cluster IPAM provider is played by the lab's stand-in for it."""

    def __init__(self, folder, clusterctl, pve):
        super().__init__()
        self.folder, self.clusterctl, self.pve = folder, clusterctl, pve
        self.server, self.pods = ApiServer(folder), {}

    def start(self, version=VERSION, **variables):
        pools = [crd_for(resource, {}) for resource in (capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL)]
        for crd in pools:
            crd["metadata"]["labels"] = {"clusterctl.cluster.x-k8s.io": ""}  # or `move` would not see their objects
        # Where it can create these two kinds, clusterctl takes cert-manager for installed.
        self.server.start([*pools, *(crd_for(resource, {}, versions=["v1"]) for resource in (ISSUER, CERTIFICATE))])
        self.callback(self.server.stop)
        self.kube = self.server.client
        login = self.pve.env()
        login["PROXMOX_CA_B64"] = base64.b64encode(Path(login["PROXMOX_CA_FILE"]).read_bytes()).decode()
        self.run("init", "--infrastructure", f"proxmox-py:{version}", **FEATURES, **login, **variables)
        self.server.restart_controller_manager("clusterrole-aggregation-controller")
        self._start_pods()
        self._start_ipam()
        return self

    def run(self, *arguments, **variables):
        """Runs clusterctl on this cluster."""
        return self.clusterctl(*arguments, "--kubeconfig", self.server.kubeconfig, **variables)

    def upgrade(self, version, **variables):
        self.pods.pop(OURS).stop()  # as the kubelet would, when clusterctl scales the Deployment to zero
        try:
            self.run("upgrade", "apply", "--infrastructure", f"proxmox-py:{version}", **variables)
        finally:
            self._start_pods()

    def _start_pods(self):
        for deployment in self.kube.list(DEPLOYMENT):
            if (provider := provider_of(deployment)) not in self.pods:
                program = self.clusterctl.managers.get(provider)
                command = [program] if program else [sys.executable, "-m", "capmox_py"]
                pod = self.pods[provider] = Pod(self.server, deployment, command, self.folder / provider)
                self.callback(pod.stop)
                pod.start(*(THEIR_FLAGS if program else OUR_FLAGS))
        for pod in self.pods.values():
            pod.wait_until_serving()

    def _start_ipam(self):
        caches = Caches(self.kube, None)
        for part in (caches, *Ipam(caches).controllers):
            part.start()
            self.callback(part.stop)
