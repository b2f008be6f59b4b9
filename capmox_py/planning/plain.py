"""A VM of a given size and nothing else: it needs no template, disk or device."""

import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple, Self

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest
from capmox_py.placement.requests import NO_CLUSTER
from capmox_py.planning.expand import Group
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import served_cluster
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.manifests.problems import did_you_mean
from capmox_py.planning.messages import InputError
from capmox_py.planning.specs import clusters_in_question
from capmox_py.scheduler.snapshot import Snapshot

_UNITS_MIB = {"Mi": 1, "Gi": 2**10, "Ti": 2**20}
_NUMBER = r"[0-9]{1,7}(?:\.[0-9]{1,3})?"
_MEMORY_MIB = range(16, 2**26)
_VCPUS = range(1, 10_000)
_BLANK_VMID = 1  # Proxmox's begin at 100


class PlainSize(NamedTuple):
    name: str
    memory_mib: int
    vcpus: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads memory and vCPUs, such as `32Gi,8`."""
        match = re.fullmatch(rf"({_NUMBER})([MGT]i),([0-9]{{1,4}})", text)
        if match is None:
            raise InputError(f"--size {text}: must be memory and vCPUs, such as 32Gi,8{did_you_mean(_mended(text))}")
        size = cls(text, int(Fraction(match[1]) * _UNITS_MIB[match[2]]), int(match[3]))
        if size.memory_mib not in _MEMORY_MIB or size.vcpus not in _VCPUS:
            raise InputError(f"--size {text}: a VM has at least 16Mi and 1 vCPU, and less than 64Ti")
        return size


def plain_groups(size: PlainSize, catalog: Catalog, is_elsewhere: Callable[[Group], bool]) -> list[Group]:
    """Returns such a VM for each cluster of the files, or else each live one, since their hosts and budgets differ."""
    found = []
    for each, spec in clusters_in_question(catalog).items():
        group = _group(size, each.key.namespace, served_cluster(each, catalog), spec)
        if not (each.is_live and is_elsewhere(group)):
            found.append(group)
    return found or [_group(size, "default", "", NO_CLUSTER)]


def with_blank_template(snapshot: Snapshot) -> Snapshot:
    """Returns a fork that has what a plain VM is cloned from. It has no disk, so its clones can go to any host."""
    inventory, hosts = snapshot.inventory, snapshot.hosts()
    holder = next((host for host in hosts if host.row.is_up), hosts[0])
    guests = {**inventory.listing.guests, _BLANK_VMID: Guest(_BLANK_VMID, holder.name, is_template=True)}
    configs = {**inventory.configs, _BLANK_VMID: VmConfig({"template": "1", "agent": "1", "net0": "bridge=vmbr0"})}
    listing = replace(inventory.listing, guests=guests)
    return snapshot.with_inventory(replace(inventory, listing=listing, configs=configs))


def _group(size: PlainSize, namespace: str, cluster: str, cluster_spec: ProxmoxClusterSpec) -> Group:
    fields = {"memoryMiB": size.memory_mib, "numSockets": 1, "numCores": size.vcpus}
    network = {"networkDevices": [{"name": "net0", "dhcp4": True}]}
    has_selector = cluster_spec.scheduler_hints and cluster_spec.scheduler_hints.host_selector
    hints: Json = {} if has_selector else {"hostSelector": {}}  # or only the template's host would be a candidate
    source = {"sourceNode": "any", "templateID": 100}
    spec = ProxmoxMachineSpec.model_validate(fields | source | {"network": network, "schedulerHints": hints})
    origin = Manifest("--size", {"kind": "a VM of", "metadata": {"namespace": namespace, "name": size.name}})
    labels = {names.CLUSTER_NAME_LABEL: cluster, names.DEPLOYMENT_NAME_LABEL: size.name}
    return Group(origin, origin, spec.model_copy(update={"template_id": _BLANK_VMID}), cluster_spec, labels)


def _mended(text: str) -> str | None:
    """Returns the valid size that comes closest, if the text begins with an amount."""
    match = re.match(rf"\s*({_NUMBER})\s*([mgt]?)[^0-9]*([0-9]{{1,4}})?", text.lower())
    if match is None:
        return None
    unit = match[2].upper() or ("M" if float(match[1]) >= 2**10 else "G")
    return f"{match[1]}{unit}i,{match[3] or 1}"
