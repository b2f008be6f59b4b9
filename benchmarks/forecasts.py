"""How long `capacity` and `survive` take on a large, nearly full datacenter, beside `plan` on the same files."""

import os
import random
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from capmox_py.api import names

HOSTS, CLUSTERS, GROUPS_EACH, MACHINES_EACH = 50, 20, 10, 100
FULL_PERCENT = 90
BASELINE = "BASELINE_CAPMOX_PY"  # names another release's command, whose `plan` is then the yardstick

_RACK = "topology.kubernetes.io/zone"
_CORE = "cluster.x-k8s.io/v1beta2"
_SIZES_GIB = (2, 4, 8, 16, 32)
_REPLICAS = (3, 9, *[11] * 8)  # the control plane's come first

Object = dict[str, Any]


def write_input(folder: Path) -> None:
    """Writes `lab.yaml` and `clusters.yaml`. Every fourth cluster has failure domains and a hard spread over them."""
    rng = random.Random(1)
    sizes = [[8, *rng.choices(_SIZES_GIB, k=GROUPS_EACH - 1)] for _ in range(CLUSTERS)]
    total_gib = sum(size * replicas for each in sizes for size, replicas in zip(each, _REPLICAS, strict=True))
    hosts = [f"pve{number:02}" for number in range(HOSTS)]
    template = {"template": 1, "agent": 1, "tags": "k8s", "scsi0": "ceph:base-100-disk-0,size=20G"}
    lab = {
        "hosts": [{"name": name, "memoryGiB": total_gib * 100 // FULL_PERCENT // HOSTS, "cpus": 128} for name in hosts],
        "storages": [
            {"name": "ceph", "type": "rbd", "shared": True, "content": ["images"]},
            {"name": "local", "type": "dir", "content": ["iso"]},
        ],
        # With two copies of the template, no loss of a host spares `survive` its decisions.
        "guests": [{"vmid": vmid, "host": host, "config": template} for vmid, host in enumerate(hosts[:2], 100)],
    }
    objects = [_object("ProxmoxHost", name, {}, {_RACK: f"rack{index % 5}"}) for index, name in enumerate(hosts)]
    objects += [obj for number, each in enumerate(sizes) for obj in _cluster(number, each, hosts)]
    (folder / "lab.yaml").write_text(yaml.safe_dump(lab))
    (folder / "clusters.yaml").write_text(yaml.safe_dump_all(objects))


def _cluster(number: int, sizes_gib: list[int], hosts: list[str]) -> list[Object]:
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
    for index, (size_gib, replicas) in enumerate(zip(sizes_gib, _REPLICAS, strict=True)):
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


def _cpu_seconds(program: list[str], command: str, folder: Path) -> float:
    """Tables are the cheaper output for `plan`, whose JSON has every host's verdict on every machine."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    arguments = [*program, command, "-f", "clusters.yaml", "--simulate", "lab.yaml"]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    ours, baseline = [sys.executable, "-m", "capmox_py"], os.environ.get(BASELINE)
    runs = [("baseline's plan", [baseline], "plan")] if baseline else []
    runs += [(command, ours, command) for command in ("plan", "capacity", "survive")]
    print(f"{HOSTS} hosts, {CLUSTERS * MACHINES_EACH} machines in {CLUSTERS * GROUPS_EACH} groups")
    print(f"{'command':16}  CPU s  times the first")
    with TemporaryDirectory() as folder:
        write_input(Path(folder))
        first = 0.0
        for name, program, command in runs:
            seconds = _cpu_seconds(program, command, Path(folder))
            first = first or seconds
            print(f"{name:16}  {seconds:5.1f}  {seconds / first:15.1f}", flush=True)
