"""The demo: provision the sample cluster, make room for the machine that waits, drain a host, and delete it all."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import yaml
from rich.console import Console
from rich.live import Live

from capmox_py.cli.errors import CommandError
from capmox_py.cli.labs.board import progress, step_of
from capmox_py.cli.labs.files import sample_cluster
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE, PROXMOX_MACHINE_TEMPLATE
from capmox_py.kube import capi
from capmox_py.kube.objects import Key, Object
from capmox_py.lab.core.crds import CONTROL_PLANE
from capmox_py.lab.kubernetes import ApiServer
from capmox_py.lab.pve import Simulator
from capmox_py.maintenance.cordon import cordon, find_host
from capmox_py.maintenance.progress import look
from capmox_py.scheduler.decision import WAITING_FOR_HOST

NAMESPACE = "default"
RESTING_HOST = "pve4"  # the sample datacenter has it in maintenance
DRAINED_HOST = "pve3"
_KINDS = (capi.CLUSTER, PROXMOX_CLUSTER, CONTROL_PLANE, capi.MACHINE_DEPLOYMENT, PROXMOX_MACHINE_TEMPLATE)
_PATIENCE_SECONDS = 180
_READING_SECONDS = 3


@dataclass
class Story:
    server: ApiServer
    pve: Simulator
    console: Console

    def tell(self) -> list[str]:
        """Returns what is left in Proxmox that was not there before."""
        before = self._contents()
        count = self._create_cluster()
        self._watch(
            f"Provisioning {count} machines at memoryAdjustment: 95, each bound to a NUMA node where one has room",
            lambda steps: sorted(steps) == ["Provisioned"] * (count - 1) + [WAITING_FOR_HOST],
        )
        self.pve.set_host(RESTING_HOST, "online")
        self._watch(
            f"{RESTING_HOST} comes out of maintenance, and the waiting machine goes on by itself",
            lambda steps: steps == ["Provisioned"] * count,
        )
        self._drain()
        self.server.client.delete(capi.CLUSTER, Key(NAMESPACE, "sample"))
        self._watch("Deleting the cluster", lambda _: not self.server.client.list(capi.CLUSTER), keep=False)
        return sorted(self._contents() - before)

    def _create_cluster(self) -> int:
        """Returns how many machines it asks for."""
        resources = {resource.kind: resource for resource in _KINDS}
        objects = list(yaml.safe_load_all(sample_cluster()))
        for obj in objects:
            obj["metadata"]["namespace"] = NAMESPACE
            self.server.client.create(resources[obj["kind"]], obj)
        return sum(obj["spec"].get("replicas", 0) for obj in objects)

    def _drain(self) -> None:
        kube, hints = self.server.client, {"evictionStrategy": "LiveMigrate"}
        kube.patch(PROXMOX_CLUSTER, Key(NAMESPACE, "sample"), {"spec": {"schedulerHints": hints}})
        cordon(kube, host := find_host(kube, DRAINED_HOST, None))
        self._watch(
            f"{DRAINED_HOST} is drained, and its VMs migrate without a restart",
            lambda _: look(kube, host, 0).verdict is not None,
        )

    def _watch(self, heading: str, is_over: Callable[[Sequence[str]], bool], *, keep: bool = True) -> None:
        """Shows the machines until `is_over`. A pipe gets only the last state of the table."""
        self.console.print(f"\n{heading}\n" if keep else f"\n{heading}", style="bold")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with Live(console=self.console, auto_refresh=False, transient=not keep) as live:
            while True:
                machines: list[Object] = self.server.client.list(PROXMOX_MACHINE)
                live.update(progress(machines), refresh=True)
                if is_over([step_of(machine) for machine in machines]):
                    break
                if time.monotonic() > deadline:
                    raise CommandError(f"the demo has got no further in {_PATIENCE_SECONDS} s")
                self.server.check()
                time.sleep(0.2)
        if not self.console.is_terminal:
            self.console.line(int(keep))
        elif keep:
            time.sleep(_READING_SECONDS)

    def _contents(self) -> set[str]:
        volumes = [*self.pve.disks(), *self.pve.isos()]
        return {f"VM {vmid}" for vmid in self.pve.guests()} | {volume.volid for volume in volumes}
