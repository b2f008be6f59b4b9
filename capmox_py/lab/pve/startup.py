"""What only shows when a VM is started: a config write checks none of this."""

import re
from collections import Counter
from fractions import Fraction

from capmox_py.lab.pve import editing, guests, properties
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Guest, Nic
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.spec import PciMappingSpec


def check(datacenter: Datacenter, guest: Guest, log: list[str]) -> None:
    """Raises the start task's error, if any. Free memory plays no part: Proxmox never looks at it."""
    host = datacenter.hosts[guest.host]
    for drive in guest.drives.values():
        if drive.storage:
            datacenter.volume(drive, guest.host)
    _check_pci(datacenter, guest)
    if guest.cpus > host.spec.cpus:
        raise ApiError(f"MAX {host.spec.cpus} vcpus allowed per VM on this node")
    _check_memory(guest.config)
    _check_numa(guest.config, host)
    if complaint := (
        _cpu_complaint(guest, host)
        or _numa_cpus_complaint(guest)
        or _ide_complaint(guest, host)
        or _bridge_complaint(datacenter, guest)
    ):
        log.append(complaint)
        raise ApiError("start failed: QEMU exited with code 1")


def _numa_nodes(config: Config) -> dict[int, dict[str, str]]:
    """Returns the `numaN` options by number. Without `numa=1` Proxmox ignores them."""
    entries = guests.numbered(config, "numa") if config.get("numa") else {}
    return {int(key.removeprefix("numa")): properties.parse(text) for key, text in entries.items()}


def _check_memory(config: Config) -> None:
    nodes = _numa_nodes(config)
    if "memory" in editing.hotplug_features(config):
        if not config.get("numa"):
            raise ApiError("NUMA needs to be enabled for memory hotplug")
        if nodes:
            raise ApiError("cannot enable memory hotplugging with custom NUMA topology")
    if "hugepages" in config:
        if not config.get("numa"):
            raise ApiError("numa needs to be enabled to use hugepages")
        if not all("hostnodes" in node for node in nodes.values()):
            raise ApiError("numa hostnodes need to be defined to use hugepages")


def _check_numa(config: Config, host: Host) -> None:
    nodes = _numa_nodes(config)
    for index, node in nodes.items():
        if "memory" not in node:
            raise ApiError(f"missing NUMA node{index} memory value")
        for host_node in properties.expand_ranges(node.get("hostnodes", "")):
            if host_node >= host.numa_nodes:
                raise ApiError(f"host NUMA node{host_node} doesn't exist")
        if "hostnodes" in node and "policy" not in node:
            raise ApiError(f"you need to define a policy for hostnode {node['hostnodes']}")
    if "hugepages" in config and not nodes and int(config.get("sockets", 1)) > host.numa_nodes:
        raise ApiError(f"host NUMA node{host.numa_nodes} doesn't exist")  # each socket takes the node of its number
    if nodes and sum(float(node["memory"]) for node in nodes.values()) != guests.memory_mib(config):
        raise ApiError("total memory for NUMA nodes must be equal to vm static memory")


def _cpu_complaint(guest: Guest, host: Host) -> str | None:
    if (level := re.match(r"x86-64-v(\d)", guest.cpu_type)) and int(level[1]) > host.spec.cpu_level:
        return "kvm: Host doesn't support requested features"
    cpus = properties.expand_ranges(str(guest.config.get("affinity", "")).replace(",", ";"))
    return "taskset: failed to set affinity: Invalid argument" if min(cpus, default=0) >= host.spec.cpus else None


def _numa_cpus_complaint(guest: Guest) -> str | None:
    nodes = _numa_nodes(guest.config)
    uses = Counter(cpu for node in nodes.values() for cpu in properties.expand_ranges(node["cpus"]))
    for cpu, count in uses.items():
        if cpu >= guest.cpus:
            return f"kvm: -numa node: CPU index ({cpu}) should be smaller than maxcpus ({guest.cpus})"
        if count > 1:
            return f"kvm: -numa node: CPU {cpu} is already assigned to a node"
    return next((f"kvm: numa: Node ID missing: {index}" for index in range(len(nodes)) if index not in nodes), None)


def _ide_complaint(guest: Guest, host: Host) -> str | None:
    """Returns QEMU's error for an IDE drive on ARM, whose `virt` machine has no IDE bus."""
    if guest.config.get("arch", host.spec.arch) != "aarch64":
        return None
    return next((f"kvm: -device id={key}: Bus 'ide.0' not found" for key in guests.numbered(guest.config, "ide")), None)


def _bridge_complaint(datacenter: Datacenter, guest: Guest) -> str | None:
    bridges = datacenter.bridges_on(guest.host)
    for text in guests.numbered(guest.config, "net").values():
        bridge = Nic.parse(text).settings.get("bridge")
        if bridge and bridges is not None and bridge not in bridges:
            return f"bridge '{bridge}' does not exist"
    return None


def _pci_devices(guest: Guest) -> dict[str, dict[str, str]]:
    return {key: properties.parse(text, "host") for key, text in guests.numbered(guest.config, "hostpci").items()}


def free_devices(datacenter: Datacenter, mapping: PciMappingSpec, host: str) -> Fraction:
    """Returns how much of a mapping no running VM holds on that host. A mediated device holds part of a card."""
    running = (
        guest for guest in datacenter.guests.values() if guest.is_running and host in (guest.host, guest.also_on)
    )
    held = (device for guest in running for device in _pci_devices(guest).values())
    shares = (_share(mapping, device) for device in held if device.get("mapping") == mapping.name)
    return mapping.devices.get(host, 0) - sum(shares, Fraction())


def _share(mapping: PciMappingSpec, device: dict[str, str]) -> Fraction:
    return Fraction(1, mapping.mdev_types.get(device.get("mdev", ""), 1))


def _check_pci(datacenter: Datacenter, guest: Guest) -> None:
    mappings = {mapping.name: mapping for mapping in datacenter.spec.pci_mappings if guest.host in mapping.devices}
    free: dict[str, Fraction] = {}
    for key, device in _pci_devices(guest).items():
        if name := device.get("mapping"):
            if not (mapping := mappings.get(name)):
                raise ApiError(f"PCI device mapping not found for '{name}'")
            free[name] = free.get(name, free_devices(datacenter, mapping, guest.host)) - _share(mapping, device)
            if mapping.mdev_types and "mdev" in device and (free[name] < 0 or device["mdev"] not in mapping.mdev_types):
                raise ApiError("could not create mediated device")
            if free[name] < 0:
                raise ApiError(f"could not find a free device for '{key}'")
        if properties.is_on(device.get("pcie")) and "q35" not in str(guest.config.get("machine")):
            raise ApiError("q35 machine model is not enabled")
