"""The Proxmox options that a placement comes to.

Proxmox checks most of them only when the VM starts, and a clone inherits options that made sense for the template's
size. So this also names the inherited options that have to go.
"""

from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.scheduler.amounts import MILLI, cores, split
from capmox_py.scheduler.guest_numa import numa_entries, page_mib

_PCI_SLOTS = 16
_MAX_CPU_LIMIT_MILLI = 128 * MILLI


def vm_options(placement: Placement, machine: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    """Returns the options to set, given the template's config or the clone's. None is for an option that must go.

    Applying the result and asking again yields nothing new.
    """
    size = placement.size
    cpu = _cpu(machine.cpu_type, config)
    return _size(size, config) | cpu | _memory_layout(size, placement.numa, config) | _pci(placement, machine, config)


def _cpu(cpu_type: str | None, config: VmConfig) -> Changes:
    """Returns the option `cpu`. The template's other settings, such as flags, stay unless the spec sets them."""
    if cpu_type is None:
        return {}
    inherited = properties.parse(config.options.get("cpu", ""), "cputype")
    wanted = inherited | properties.parse(cpu_type, "cputype")
    rest = [f"{key}={value}" for key, value in wanted.items() if key != "cputype"]
    return {} if wanted == inherited else {"cpu": ",".join([wanted.get("cputype", "kvm64"), *rest])}


def _size(size: Size, config: VmConfig) -> Changes:
    options: Changes = {"memory": size.memory_mib, "sockets": size.sockets, "cores": size.cores}
    if size.balloon_mib:
        options["balloon"] = size.balloon_mib
        if config.options.get("shares") == "0":  # it would hold the VM at its floor, however much the host has free
            options["shares"] = None
    elif int(config.options.get("balloon", 0)):
        options["balloon"] = size.memory_mib  # the VM would start at the template's floor, and be charged in full
    if size.cpu_limit_milli and size.cpu_limit_milli <= _MAX_CPU_LIMIT_MILLI:
        options["cpulimit"] = cores(size.cpu_limit_milli)
    elif config.sockets * config.cores <= float(config.options.get("cpulimit", 0)) < size.vcpus:
        options["cpulimit"] = None  # it held the template to nothing, and would throttle the larger VM
    if size.cpu_units:
        options["cpuunits"] = size.cpu_units
    if "vcpus" in config.options:  # it would keep the VM at the template's count, or stop it from starting
        options["vcpus"] = None
    return options


def _memory_layout(size: Size, binding: Binding | None, config: VmConfig) -> Changes:
    """Returns the NUMA and hotplug options.

    Hugepages and `affinity` are root's alone to set or delete, so the rest is fitted around inherited ones.
    """
    inherited: Changes = dict.fromkeys(config.numbered("numa"))
    if binding and binding.nodes:
        pinning: Changes = {"affinity": binding.affinity} if binding.affinity else {}
        entries = _entries(size, binding, page_mib(config))
        return {"numa": 1, **inherited, **entries, **_no_memory_hotplug(config), **pinning}
    if binding is None and inherited_entries_hold(size, config):
        return _no_memory_hotplug(config)

    hotplug = {} if _suits_memory_hotplug(size, config) else _no_memory_hotplug(config)
    needs_numa = "hugepages" in config.options or ("memory" in _hotplug(config) and not hotplug)
    if needs_numa:
        return inherited | hotplug | ({} if config.is_on("numa") else {"numa": 1})
    if not config.is_on("numa"):
        return (inherited if binding else {}) | hotplug
    # Without entries Proxmox gives each socket the same memory, and QEMU refuses a fraction of a MiB.
    return inherited | hotplug | ({"numa": 0} if size.memory_mib % size.sockets else {})


def _entries(size: Size, binding: Binding, unit_mib: int) -> Changes:
    entries: Changes = {}
    width, first = len(binding.nodes), 0
    shares = zip(binding.nodes, split(size.vcpus, width), split(size.memory_mib // unit_mib, width), strict=True)
    for index, (node, vcpus, units) in enumerate(shares):
        cpus = properties.render_ranges(range(first, first + vcpus), ";")
        entry = {"cpus": cpus, "hostnodes": node, "memory": units * unit_mib, "policy": binding.policy}
        entries[f"numa{index}"] = properties.render(entry)
        first += vcpus
    return entries


def inherited_entries_hold(size: Size, config: VmConfig) -> bool:
    entries = numa_entries(config)
    return (
        all(entry.memory_mib for entry in entries)
        and sum(entry.memory_mib for entry in entries) == size.memory_mib
        and sorted(vcpu for entry in entries for vcpu in entry.vcpus) == list(range(size.vcpus))
    )


def _hotplug(config: VmConfig) -> list[str]:
    return config.options.get("hotplug", "").replace(";", ",").split(",")


def _no_memory_hotplug(config: VmConfig) -> Changes:
    kinds = _hotplug(config)
    return {"hotplug": ",".join(kind for kind in kinds if kind != "memory") or "0"} if "memory" in kinds else {}


def _suits_memory_hotplug(size: Size, config: VmConfig) -> bool:
    """Returns whether the memory is a fixed part and whole DIMMs, whose size doubles after every 32."""
    built_mib, dimm_mib = (1024 * size.sockets, 1024) if page_mib(config) == 1024 else (1024, 512)
    if built_mib % size.sockets:
        return False
    while size.memory_mib > built_mib + 32 * dimm_mib:
        built_mib, dimm_mib = built_mib + 32 * dimm_mib, dimm_mib * 2
    return size.memory_mib >= built_mib and (size.memory_mib - built_mib) % dimm_mib == 0


def free_pci_slots(config: VmConfig, inherited: int) -> list[str]:
    """Returns the keys for the spec's devices, given how many mapped ones come from the template.

    The spec's go after those, so that the answer is the same once the config has them as well.
    """
    slots = [f"hostpci{index}" for index in range(_PCI_SLOTS)]
    taken = [index for index, key in enumerate(slots) if key in config.pci_mappings][:inherited]
    after = slots[taken[-1] + 1 :] if taken else slots
    return [key for key in after if key in config.pci_mappings or key not in config.options]


def _pci(placement: Placement, machine: ProxmoxMachineSpec, config: VmConfig) -> Changes:
    devices = machine.pci_devices or []
    slots = free_pci_slots(config, inherited=max(len(placement.pci_mappings) - len(devices), 0))
    return {
        key: properties.render({"mapping": device.mapping, "pcie": 1 if device.pcie else None})
        for key, device in zip(slots, devices, strict=False)
    }
