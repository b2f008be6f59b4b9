"""What is wrong with a machine's spec, given the datacenter and what the machine is to run."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.network import NetworkSpec
from capmox_py.bootstrap import support
from capmox_py.datacenter import properties
from capmox_py.datacenter.inventory import Guest, Inventory, Needs
from capmox_py.findings.words import some_of
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Unplaceable, Warning
from capmox_py.scheduler.hosts import unknown_hosts
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.schedule import admitting_hosts, reachable_hosts
from capmox_py.scheduler.snapshot import Snapshot

# From 1.20 on, which keeps the versions of Talos and of most other things out.
_KUBERNETES_VERSION = re.compile(r"(?<![\d.])1\.[2-9]\d(?:\.\d+)?(?!\d)")


class Software(NamedTuple):
    """What a machine is to run."""

    version: str = ""  # of Kubernetes
    is_talos: bool = False


def software_of(obj: Mapping[str, Any]) -> Software:
    """Reads a Machine, a control plane, a MachineDeployment or a MachineSet."""
    spec = obj.get("spec") or {}
    spec = (spec.get("template") or {}).get("spec") or spec
    kinds = f"{obj.get('kind')} {spec.get('bootstrap')}"
    return Software(str(spec.get("version") or ""), re.search(r"\bTalos(ControlPlane|Config)", kinds) is not None)


def machine_needs(request: Request, hosts: Collection[str], snapshot: Snapshot) -> Needs:
    """Returns what `machine_findings` needs beyond what the scheduler has had read."""
    up = [name for name in hosts if (row := snapshot.inventory.listing.hosts.get(name)) and row.is_up]
    bridges = _bridges(CycleState(request, snapshot)).values()
    return Needs(bridges=frozenset((host, bridge) for host in up for bridge in bridges))


def machine_findings(request: Request, software: Software, hosts: Collection[str], snapshot: Snapshot) -> list[Warning]:
    """Returns the warnings for a machine. `hosts` are those that it goes to, or could."""
    spec, cycle = request.machine, CycleState(request, snapshot)
    found = [*_missing(spec, snapshot.inventory), *_missing_bridges(cycle, hosts), *_overruled_tables(spec.network)]
    if software.is_talos and (fields := support.ignored_by_talos(spec.network)):
        found.append(Warning("NetworkFieldsIgnored", support.ignoring("Talos", fields)))
    with suppress(Unplaceable):  # then the scheduler refuses the machine, and says why
        found += (warning for template in cycle.templates for warning in _other_version(template, software))
        found += _out_of_reach(cycle)
    return found


def _missing(spec: ProxmoxMachineSpec, inventory: Inventory) -> Iterator[Warning]:
    listing, audited = inventory.listing, inventory.audited_storages
    if problem := unknown_hosts(spec.allowed_nodes, listing):
        yield Warning("HostNotFound", problem)
    if spec.pool and inventory.sees_all_pools and spec.pool not in listing.pools:
        yield Warning("PoolNotFound", f"there is no pool {spec.pool}; Proxmox has {some_of(listing.pools) or 'none'}")
    volumes = (spec.disks and spec.disks.additional_volumes) or ()
    named = set(filter(None, [spec.storage, spec.iso_storage, *(volume.storage for volume in volumes)]))
    listed = {name for _, name in listing.storages}
    for name in sorted(named - listed):
        if audited is None or name in audited:
            yield Warning("StorageNotFound", f"there is no storage {name}; Proxmox has {some_of(listed) or 'none'}")


def _bridges(cycle: CycleState) -> dict[str, str]:
    """Returns each NIC's bridge, its own or the template's, if the login would see a bridge of that name."""
    bridges = {}
    with suppress(Unplaceable):
        for config in cycle.template_configs[:1]:
            bridges = {key: properties.parse(nic).get("bridge", "") for key, nic in config.numbered("net").items()}
    bridges |= {nic.name: nic.bridge for nic in cycle.request.machine.network.network_devices if nic.bridge}
    return {nic: bridge for nic, bridge in bridges.items() if bridge and cycle.inventory.would_see_bridge(bridge)}


def _missing_bridges(cycle: CycleState, hosts: Collection[str]) -> Iterator[Warning]:
    """Yields the bridges that a host lacks. A real host always has one, so an empty list tells nothing."""
    known = {host: bridges for host in hosts if (bridges := cycle.inventory.bridges.get(host))}
    for nic, bridge in sorted(_bridges(cycle).items()):
        if without := [host for host, bridges in known.items() if bridge not in bridges]:
            message = f"the bridge {bridge} of {nic} does not exist on {some_of(without)}, so a VM cannot start there"
            yield Warning("BridgeNotFound", message)


def _overruled_tables(network: NetworkSpec) -> Iterator[Warning]:
    """Yields the VRFs' routes that name another table. CAPMOX accepts those, so they cannot be refused."""
    for vrf in network.vrfs or ():
        for route in vrf.routes or ():
            if route.table and route.table != vrf.table:
                message = f"the route to {route.to} goes into table {vrf.table} of its VRF {vrf.name}"
                yield Warning("NetworkFieldsIgnored", f"{message}, although it names table {route.table}")


def _other_version(template: Guest, software: Software) -> Iterator[Warning]:
    """Yields a warning if the image is of another Kubernetes version. Talos downloads the one that it is told to."""
    wanted = _KUBERNETES_VERSION.search(software.version)
    tagged = _KUBERNETES_VERSION.findall(" ".join(sorted(template.tags)))
    stated = tagged or _KUBERNETES_VERSION.findall(template.name or "")
    if wanted and stated and not software.is_talos and not any(f"{wanted[0]}.".startswith(f"{v}.") for v in stated):
        yield Warning(
            "ImageVersionDiffers",
            f"the version is {software.version}, but by its {'tags' if tagged else 'name'} template {template.vmid} is "
            f"an image of Kubernetes {stated[0]}",
        )


def _out_of_reach(cycle: CycleState) -> Iterator[Warning]:
    reached = {host.name for host in reachable_hosts(cycle.request, cycle.snapshot)} if cycle.routes.obstacles else ()
    if reached and (cut_off := [host for host in admitting_hosts(cycle) if host.name not in reached]):
        message = f"the machine cannot go to {some_of(host.name for host in cut_off)}"
        yield Warning("TemplateOutOfReach", f"{message}: {cycle.routes.obstacle(cut_off[0])}")
