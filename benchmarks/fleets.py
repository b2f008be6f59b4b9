"""Made-up datacenters and requests for measuring the scheduler by itself, without a simulator."""

from collections.abc import Iterable, Mapping
from typing import Any

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Host, Listing, Storage
from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.request import Member

TEMPLATE = 100
TEMPLATE_CONFIG = VmConfig({"template": "1", "memory": "2048", "cores": "2", "scsi0": "ceph:base-100-disk-0,size=20G"})


def listing(hosts: list[Host], guests: Iterable[Guest] = ()) -> Listing:
    """The template is on shared storage, so every host can have a clone."""
    template = Guest(TEMPLATE, hosts[0].name, is_template=True, memory_mib=2048, vcpus=2, tags=frozenset({"k8s"}))
    storages = [
        Storage(name, host.name, kind, shared, frozenset({content}), True, 100_000 * GIB, 10_000 * GIB)
        for host in hosts
        for name, kind, shared, content in (("ceph", "rbd", True, "images"), ("local", "dir", False, "iso"))
    ]
    return Listing(
        {host.name: host for host in hosts},
        {guest.vmid: guest for guest in (template, *guests)},
        {(storage.host, storage.name): storage for storage in storages},
    )


def machine(memory_gib: int, vcpus: int, **spec: Any) -> ProxmoxMachineSpec:
    return ProxmoxMachineSpec.model_validate(
        {
            "templateSelector": {"matchTags": ["k8s"]},
            "memoryMiB": memory_gib * 1024,
            "numSockets": 1,
            "numCores": vcpus,
            "network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]},
            **spec,
        }
    )


def cluster(hints: Mapping[str, Any], **spec: Any) -> ProxmoxClusterSpec:
    hints = {"hostSelector": {}, **hints}
    return ProxmoxClusterSpec.model_validate({"dnsServers": ["192.0.2.1"], "schedulerHints": hints, **spec})


def worker(deployment: str, index: int, revision: str = "", created: str = "") -> Member:
    labels = {names.CLUSTER_NAME_LABEL: "bench", names.DEPLOYMENT_NAME_LABEL: deployment}
    return Member("default", f"{deployment}-{index}", "bench", labels, created, revision)
