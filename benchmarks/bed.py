"""The test rig with a fresh API server, and `capmox-py run` with its default flags as a process of its own.

Every machine counts against a ProxmoxQuota, and `standing` gives groups their differing priorities.
"""

import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from capmox_py.api.crd import crds
from capmox_py.cli.labs.assembly import WEBHOOKS
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE, PROXMOX_QUOTA
from capmox_py.controllers.settings import Settings
from capmox_py.kube.client import Client
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import dig, key_of
from capmox_py.lab.core import core_crds
from capmox_py.lab.kubernetes import ApiServer
from tests.controllers.rig import QUICK, Rig, a_lab
from tests.sweeps.replica import Replicas, free_address
from tests.waiting import eventually

DEFAULTS = {flag: getattr(Settings(), flag) for flag in QUICK}
NO_CHECKS = {"skipQemuGuestAgent": True}
QUOTA = {
    "hard": {"memory": "2Pi", "cpu": 10_000, "machines": 5_000, "storage": "1Pi"},
    "maxMemoryAdjustment": 100,
    "maxPriority": 100,
}


class Bed(Rig):
    def __init__(self, server, kube, folder):
        super().__init__(server.client, kube, "default")
        self.server = server
        self.replicas = Replicas(server.kubeconfig, folder)
        self.provisioned_at = {}  # by machine, as a watch saw it
        self._watch = Informer(server.client, PROXMOX_MACHINE, trim=lambda obj: obj | {"spec": None})
        self._watch.subscribe(self._note)

    def open(self, hosts, **timing):
        hosts = [{"name": f"pve{n + 1}", "memoryGiB": 1024, "cpus": 128, "sockets": 2} for n in range(hosts)]
        self.start(a_lab(hosts), controller=False, **DEFAULTS)
        self.pve.set_timing(stats_lag=10, agent_ping=3, **timing)
        self._watch.start()
        pool = {"addresses": ["198.18.0.10-198.18.63.250"], "prefix": 16, "gateway": "198.18.0.1"}
        self.quota("team", **QUOTA)
        self.cluster(ipv4Config=pool, schedulerHints={"numa": {}})

    def run_controller(self, **flags):
        self.metrics_address = free_address()
        self.replica = self.replicas.start(
            self, **DEFAULTS, log_level="info", metrics_addr=self.metrics_address, **flags
        )
        self.replica.says('"reconciling"')
        self.reaches("Provisioned", "c", resource=PROXMOX_CLUSTER)

    def until_provisioned(self, count):
        """Returns when the last of them was."""
        eventually(lambda: len(self.provisioned_at) >= count, timeout=3600, interval=0.2)
        return max(self.provisioned_at.values())

    def until_counted(self, count):
        """Fails unless the quota has been charged with that many machines."""
        eventually(lambda: dig(self.get("team", PROXMOX_QUOTA), "status", "used", "machines") == str(count))

    def _note(self, _, machine):
        if dig(machine, "status", "initialization", "provisioned"):
            self.provisioned_at.setdefault(key_of(machine).name, time.monotonic())

    def _remove_objects(self):
        """They go with the API server."""
        self._watch.stop()
        for replica in self.replicas:
            replica.kill()


@contextmanager
def bed(hosts, **timing):
    """Tasks take no time, but for those named. The listing lags and a silent agent blocks as in Proxmox."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="capmox-py-bench-")))
        server = ApiServer(folder)
        # Without v1alpha1. The API server would convert each write to it, and take cores from what is measured.
        server.start(core_crds(), replace(WEBHOOKS, crds=lambda _: crds()))
        cleanup.callback(server.stop)
        kube = cleanup.enter_context(closing(Client.connect(server.kubeconfig)))
        made = cleanup.enter_context(closing(Bed(server, kube, folder)))
        made.open(hosts, **timing)
        yield made


def standing(group):
    """Returns the `schedulerHints` of the group with that number: one of four priorities, the lower two preemptible."""
    return {"priority": group % 4, "preemptible": group % 4 < 2}


def show(measure, figure):
    print(f"  {measure:64} {figure}", flush=True)
