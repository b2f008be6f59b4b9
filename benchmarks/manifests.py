"""Made-up lab files and manifests, for measuring the commands as whole processes."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from capmox_py.api import names

FULL_PERCENT = 90
SMALL_GROUPS = (3, 9, *[11] * 8)
LARGE_GROUPS = (3, 247, 250)

_RACK = "topology.kubernetes.io/zone"
_CORE = "cluster.x-k8s.io/v1beta2"
_SIZES_GIB = (2, 4, 8, 16, 32)

Object = dict[str, Any]


class Shape(NamedTuple):
    hosts: int
    machines: int
    replicas: Sequence[int]  # of each group of one cluster, the control plane's first

    @property
    def clusters(self) -> int:
        return self.machines // sum(self.replicas)

    def __str__(self) -> str:
        return f"{self.machines} machines in {self.clusters * len(self.replicas)} groups, on {self.hosts} hosts"


def write_input(folder: Path, shape: Shape) -> None:
    """Writes `lab.yaml` and `clusters.yaml`. Every fourth cluster has failure domains and a hard spread over them."""
    rng = random.Random(1)
    sizes = [[8, *rng.choices(_SIZES_GIB, k=len(shape.replicas) - 1)] for _ in range(shape.clusters)]
    total_gib = sum(size * replicas for each in sizes for size, replicas in zip(each, shape.replicas, strict=True))
    hosts, host_gib = (
        [f"pve{number:03}" for number in range(shape.hosts)],
        total_gib * 100 // FULL_PERCENT // shape.hosts,
    )
    template = {"template": 1, "agent": 1, "tags": "k8s", "scsi0": "ceph:base-100-disk-0,size=20G"}
    lab = {
        "hosts": [{"name": name, "memoryGiB": host_gib, "cpus": 128} for name in hosts],
        "storages": [
            {"name": "ceph", "type": "rbd", "shared": True, "content": ["images"]},
            {"name": "local", "type": "dir", "content": ["iso"]},
        ],
        # With two copies of the template, no loss of a host spares `survive` its decisions.
        "guests": [{"vmid": vmid, "host": host, "config": template} for vmid, host in enumerate(hosts[:2], 100)],
    }
    objects = [_object("ProxmoxHost", name, {}, {_RACK: f"rack{index % 5}"}) for index, name in enumerate(hosts)]
    objects += [obj for number, each in enumerate(sizes) for obj in _cluster(number, each, shape.replicas, hosts)]
    (folder / "lab.yaml").write_text(yaml.safe_dump(lab))
    (folder / "clusters.yaml").write_text(yaml.safe_dump_all(objects))


def _cluster(number: int, sizes_gib: list[int], counts: Sequence[int], hosts: list[str]) -> list[Object]:
    name = f"c{number}"
    labels = {names.CLUSTER_NAME_LABEL: name}
    spec: Object = {
        "controlPlaneEndpoint": {"host": f"10.{number}.0.2", "port": 6443},
        "dnsServers": ["192.0.2.1"],
        "ipv4Config": {"addresses": [f"10.{number}.128.0/17"], "prefix": 16, "gateway": f"10.{number}.0.1"},
        "allowedNodes": hosts,
    }
    if number % 4 == 0:
        spread = {"topologyKey": _RACK, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        spec |= {"failureDomainKey": _RACK, "schedulerHints": {"topologySpreadConstraints": [spread]}}
    objects = [_object("ProxmoxCluster", name, spec, labels)]
    for index, (size_gib, replicas) in enumerate(zip(sizes_gib, counts, strict=True)):
        group = f"{name}-g{index}"
        machine = {
            "templateSelector": {"matchTags": ["k8s"]},
            "memoryMiB": size_gib * 1024,
            "numCores": max(size_gib // 4, 1),
            "network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]},
        }
        uses = {"spec": {"infrastructureRef": {"kind": "ProxmoxMachineTemplate", "name": group}}}
        objects.append(_object("ProxmoxMachineTemplate", group, {"template": {"spec": machine}}, labels))
        if index:
            objects.append(_object("MachineDeployment", group, {"replicas": replicas, "template": uses}, labels, _CORE))
        else:
            plane = {"replicas": replicas, "machineTemplate": uses}
            objects.append(_object("KubeadmControlPlane", group, plane, labels, f"controlplane.{_CORE}"))
    return objects


def _object(kind: str, name: str, spec: Object, labels: Object, api_version: str = names.API_VERSION) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}
