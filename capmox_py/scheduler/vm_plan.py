"""The VM that a request and one template would make, checked for whatever would fail only after the clone."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from capmox_py.api.machine import Disks, ProxmoxMachineSpec
from capmox_py.api.placement import Size
from capmox_py.datacenter.config import Drive, VmConfig
from capmox_py.datacenter.inventory import Guest, Listing
from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.amounts import Amount, divide_up
from capmox_py.scheduler.decision import BOOT_VOLUME_TOO_SMALL, INVALID_CONFIGURATION, Unplaceable
from capmox_py.scheduler.guest_numa import page_mib
from capmox_py.scheduler.options import free_pci_slots
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.sizing import size_of

_MIN_MEMORY_MIB = 16


@dataclass(frozen=True, eq=False)
class VmPlan:
    machine: ProxmoxMachineSpec
    template: Guest
    config: VmConfig
    size: Size

    @cached_property
    def charge(self) -> Amount:
        return Amount(self.size.memory_request_mib, self.size.cpu_request_milli)

    @cached_property
    def disks(self) -> dict[str, Drive]:
        return {key: drive for key, drive in self.config.drives.items() if not (drive.is_cdrom or drive.is_cloud_init)}

    @cached_property
    def mounted_isos(self) -> list[Drive]:
        return [drive for drive in self.config.drives.values() if ":iso/" in drive.volume]

    @cached_property
    def storage(self) -> str | None:
        """Where the disk that the VM boots from ends up."""
        boot_volume = self._volumes.boot_volume
        named = [
            boot_volume.disk if boot_volume else "",
            *re.split("[=;,]", self.config.options.get("boot", "")),
            self.config.options.get("bootdisk", ""),
            *sorted(self.disks, key=lambda key: -self.disks[key].size_bytes),
        ]
        return self.machine.storage or next((self.disks[key].storage for key in named if key in self.disks), None)

    @cached_property
    def cloned_bytes(self) -> Counter[str]:
        """By storage, as the clone leaves them. `format` plays no part: Proxmox falls back on one that fits."""
        sizes: Counter[str] = Counter()
        for disk in self.disks.values():
            if storage := self.machine.storage or disk.storage:
                sizes[storage] += disk.size_bytes
        return sizes

    @cached_property
    def disk_bytes(self) -> Counter[str]:
        """By storage, with the boot disk grown and the data disks added."""
        sizes = self.cloned_bytes.copy()
        if (boot := self._volumes.boot_volume) and self.storage:
            sizes[self.storage] += boot.size_gb * GIB - self.disks[boot.disk].size_bytes
        sizes.update(self._data_bytes)
        return sizes

    @cached_property
    def allocated_bytes(self) -> dict[str, int]:
        """By storage, what a thick one would reserve. A linked clone's own disks are thin on any."""
        return {name: size if self.machine.full else self._data_bytes[name] for name, size in self.disk_bytes.items()}

    @cached_property
    def _data_bytes(self) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for volume in self._volumes.additional_volumes or ():
            if storage := volume.storage or self.storage:
                sizes[storage] += volume.size_gb * GIB
        return sizes

    @cached_property
    def pci_mappings(self) -> list[str]:
        return [*self.config.pci_mappings.values(), *(device.mapping for device in self.machine.pci_devices or ())]

    @property
    def _volumes(self) -> Disks:
        return self.machine.disks or Disks()


def plan_vm(request: Request, template: Guest, config: VmConfig, listing: Listing) -> VmPlan:
    """Raises Unplaceable if the spec and the template do not go together."""
    vm = VmPlan(request.machine, template, config, size_of(request.machine, request.cluster, config))
    _check_memory(vm)
    _check_boot_volume(vm)
    _check_additional_volumes(vm)
    _check_bridges(vm)
    _check_linking(vm, listing)
    _check_host_devices(vm, request.root_login)
    _check_pci(vm)
    return vm


def _invalid(message: str) -> Unplaceable:
    return Unplaceable(INVALID_CONFIGURATION, message)


def _check_memory(vm: VmPlan) -> None:
    if vm.size.memory_mib < _MIN_MEMORY_MIB:
        raise _invalid(f"Proxmox makes no VM of {vm.size.memory_mib} MiB; set memoryMiB to at least {_MIN_MEMORY_MIB}")
    step_mib = page_mib(vm.config) * vm.size.sockets
    if "hugepages" in vm.config.options and vm.size.memory_mib % step_mib:
        raise _invalid(
            f"template {vm.template.vmid} uses hugepages, and {vm.size.memory_mib} MiB is no whole number of pages "
            f"for each socket; set memoryMiB to a multiple of {step_mib}"
        )


def _check_boot_volume(vm: VmPlan) -> None:
    if not (boot := vm.machine.disks and vm.machine.disks.boot_volume):
        return
    if boot.disk not in vm.disks:
        raise _invalid(
            f"template {vm.template.vmid} has no disk {boot.disk}; set disks.bootVolume.disk to one that it has: "
            f"{', '.join(vm.disks) or 'none'}"
        )
    if boot.size_gb < (least_gb := divide_up(vm.disks[boot.disk].size_bytes, GIB)):
        raise Unplaceable(
            BOOT_VOLUME_TOO_SMALL,
            f"disks.bootVolume.sizeGb is {boot.size_gb}, but {boot.disk} of template {vm.template.vmid} is larger and "
            f"Proxmox cannot shrink a disk; set it to at least {least_gb}",
        )


def _check_additional_volumes(vm: VmPlan) -> None:
    for volume in (vm.machine.disks and vm.machine.disks.additional_volumes) or ():
        if volume.disk in vm.config.drives:
            raise _invalid(
                f"template {vm.template.vmid} already uses {volume.disk}; give that entry of disks.additionalVolumes "
                "a free key"
            )
        if not (volume.storage or vm.storage):
            raise _invalid(
                f"template {vm.template.vmid} has no disk to put {volume.disk} beside; name a storage for it"
            )


def _check_bridges(vm: VmPlan) -> None:
    for nic in vm.machine.network.network_devices:
        if not (nic.bridge or "bridge=" in vm.config.options.get(nic.name, "")):
            raise _invalid(f"{nic.name} needs a bridge, since template {vm.template.vmid} has none for it to take")


def _check_linking(vm: VmPlan, listing: Listing) -> None:
    if vm.machine.full:
        return
    if not (vm.template.is_template or vm.config.is_on("template") or vm.machine.snap_name):
        raise _invalid(
            f"VM {vm.template.vmid} is no template, so it has no linked clones; convert it, or set full: true"
        )
    for name in vm.cloned_bytes:
        if (storage := listing.storages.get((vm.template.host, name))) and storage.type == "lvm":
            raise _invalid(
                f"template {vm.template.vmid} is on {name}, and plain LVM has no linked clones; set full: true"
            )


def _check_host_devices(vm: VmPlan, root_login: bool) -> None:
    if (devices := vm.config.raw_devices) and not root_login:
        raise _invalid(
            f"template {vm.template.vmid} has a {' or '.join(sorted(set(devices.values())))} device by address, which "
            f"only root@pam may clone; use a resource mapping in {', '.join(devices)}"
        )


def _check_pci(vm: VmPlan) -> None:
    if not (devices := vm.machine.pci_devices):
        return
    if any(device.pcie for device in devices) and "q35" not in vm.config.options.get("machine", ""):
        raise _invalid(
            f"pcie needs machine type q35, which template {vm.template.vmid} lacks; set it there, or drop pcie"
        )
    if len(devices) > (free := len(free_pci_slots(vm.config, inherited=len(vm.config.pci_mappings)))):
        raise _invalid(f"template {vm.template.vmid} leaves room for {free} PCI devices; shorten pciDevices")
