"""ProxmoxHost manifests from what lscpu or numactl says of a host's NUMA nodes."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.host import ProxmoxHost
from capmox_py.datacenter.inventory import Host
from capmox_py.datacenter.properties import parse_ranges, render_ranges
from capmox_py.planning.manifests.documents import Dumper, name_of, read_bytes
from capmox_py.planning.manifests.problems import in_one_line, problems_in
from capmox_py.planning.messages import InputError
from capmox_py.planning.what_if import HOST_NAME
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Forbidden, ProxmoxError
from capmox_py.scheduler.amounts import split

_ESTIMATED = """\
# The CPUs are from lscpu. memoryMiB is an ESTIMATE, the host's memory split evenly. The strict NUMA policies bind VMs
# by it, so if the NUMA nodes differ in size, run: ssh root@{0} numactl --hardware | capmox-py discover {0} --numactl -
"""
_MEASURED = "# All from numactl; nothing is estimated.\n"


def from_reports(client: Client, wanted: list[str]) -> tuple[list[str], list[str]]:
    """Returns the manifests, and why some hosts have none. Hosts are asked in turn, since a report is costly."""
    hosts = client.listing().hosts
    if unknown := [name for name in wanted if name not in hosts]:
        raise InputError(f"there is no host {', '.join(unknown)}; Proxmox lists {', '.join(sorted(hosts))}")
    manifests, failures = [], []
    for name in dict.fromkeys(wanted or sorted(hosts)):
        try:
            nodes = _reported_nodes(client, hosts[name])
            manifests.append(_manifest(name, nodes, "lscpu", _ESTIMATED.format(name)))
        except Forbidden as error:
            failures.append(f"{name} is left out: {error}")
        except (InputError, ProxmoxError) as error:
            failures.append(f"{name} is left out: {error}; --numactl works without Proxmox")
    if not manifests:
        raise InputError("; ".join(failures))
    return manifests, failures


def from_numactl(path: Path, hosts: list[str]) -> list[str]:
    output = read_bytes(path).decode("utf-8-sig", "replace")
    cpus = dict(re.findall(r"^\s*node (\d{1,4}) cpus:([\d \t]*)\r?$", output, re.MULTILINE))
    sizes = dict(re.findall(r"^\s*node (\d{1,4}) size:\s*(\d{1,12}) MB", output, re.MULTILINE))
    distances = dict(re.findall(r"^\s*(\d{1,4}):((?:[ \t]+\d{1,4})+)\s*$", output, re.MULTILINE))
    available = re.findall(r"available: (\d{1,4}) nodes", output)
    if not cpus or cpus.keys() != sizes.keys() or available != [str(len(cpus))]:
        raise InputError(f"{name_of(path)}: is not one whole output of `numactl --hardware`, in UTF-8")
    nodes = [
        {"id": int(node), "cpus": render_ranges(map(int, cpus[node].split()), ","), "memoryMiB": int(sizes[node])}
        | ({"distances": list(map(int, distances[node].split()))} if node in distances else {})
        for node in cpus
    ]
    return [_manifest(host, nodes, name_of(path), _MEASURED) for host in dict.fromkeys(hosts)]


def _reported_nodes(client: Client, host: Host) -> list[Json]:
    """Returns a host's NUMA nodes. The report holds every guest's config, so nothing else may leave this function."""
    if not host.is_up:
        raise InputError(f"it is {host.state}")
    section = re.search(r"^# lscpu\n(.*?)(?=^# |^==== |\Z)", client.report(host.name), re.MULTILINE | re.DOTALL)
    cpus = dict(re.findall(r"^\s*NUMA node(\d+) CPU\(s\):[ \t]*([\d,-]*)", section[1] if section else "", re.MULTILINE))
    populated = [node for node, ranges in cpus.items() if ranges]
    if not (populated and host.memory_mib):
        raise InputError("its report names no NUMA nodes" if not populated else "Proxmox does not list its memory")
    memory_mib = dict(zip(populated, split(host.memory_mib, len(populated)), strict=True))
    return [
        {"id": int(node), "cpus": render_ranges(parse_ranges(ranges), ","), "memoryMiB": memory_mib.get(node, 0)}
        for node, ranges in cpus.items()
    ]


def _manifest(host: str, nodes: list[Json], source: str, comment: str) -> str:
    if not HOST_NAME.fullmatch(host):
        raise InputError(f"{host!r} is not a Proxmox host's name, which has only letters, digits and hyphens")
    manifest = {
        "apiVersion": names.API_VERSION,
        "kind": "ProxmoxHost",
        "metadata": {"name": host.lower()},  # Kubernetes allows no capitals, and Proxmox does
        "spec": {"node": host, "numaNodes": nodes},
    }
    try:
        ProxmoxHost.model_validate(manifest)
    except ValidationError as error:
        raise InputError(f"{source}: {in_one_line(problems_in(error, ProxmoxHost))}") from error
    return comment + yaml.dump(manifest, Dumper=_Dumper, sort_keys=False, default_flow_style=False)


class _Dumper(Dumper):
    """Keeps distances on one line."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=isinstance(data[0], int))


_Dumper.add_representer(list, _Dumper.represent_list)
