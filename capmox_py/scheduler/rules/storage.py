"""Refuses a host that cannot hold the VM's disks or its bootstrap ISO.

Thin storage is overcommitted by design, so only plain LVM, and ZFS without `sparse`, are held to the disks' size.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from capmox_py.datacenter.inventory import ZFS_TYPES, Needs
from capmox_py.datacenter.inventory import Storage as Row
from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.amounts import added, divide_up
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import FULL_PERCENT, HostView, is_full
from capmox_py.scheduler.move import MovingVm
from capmox_py.scheduler.routes import Delivery
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.vm_plan import VmPlan

_STOCK_ISO_STORAGE = "local"  # every Proxmox installation starts with it


class Storage(Rule):
    name = "storage"
    cured_by = Cure.STORAGE_CHANGED | Cure.MACHINE_CHANGED

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        rows = cycle.inventory.listing.storages.values()
        self._thick = cycle.remember("thick", lambda: [row for row in rows if self._is_thick(row)])
        self.sees_charges = bool(self._thick)

    def needs(self, hosts: list[HostView]) -> Needs:
        rows = self.cycle.inventory.listing.storages.values()
        return self.cycle.remember(Storage, lambda: Needs(thick_zfs=any(each.type in ZFS_TYPES for each in rows)))

    def depends_on(self) -> object:
        """Returns what is left of each thick storage that other hosts' clones use too, once it is too little."""
        bottlenecks = (
            self.cycle.remember("bottlenecks", self._bottlenecks) if self._thick and not self.cycle.move else []
        )
        return [min(self._left_bytes(self._by_name[row.host], row), size_bytes) for row, size_bytes in bottlenecks]

    def filter(self, host: HostView) -> Refusal | None:
        """Takes the cheapest copy of the template that can be cloned for this host."""
        if isinstance(vm := self.cycle.vm(host), MovingVm):
            return self.refuse(problem) if (problem := self._copy_problem(host, vm)) else None
        problems = {}
        for delivery in self.cycle.routes.all_to(host):
            if not (problem := self._problem(host, delivery)):
                self.cycle.deliveries[host.name] = delivery
                return None
            problems[delivery] = problem
        self.cycle.deliveries[host.name], problem = next(iter(problems.items()))
        return self.refuse(problem)

    def contribution(self, host: HostView) -> dict[str, Any]:
        return {"disk_bytes": self.cycle.vm(host).disk_bytes, "iso_storage": self._iso_storage(host)}

    def _bottlenecks(self) -> list[tuple[Row, int]]:
        """Returns the thick storages that are shared, or that a clone migrates from, each with a size to fit there."""
        routes, thick = self.cycle.routes, [row for row in self._thick if row.host in self._by_name]
        migrating = [each.vm for each in routes.remote if each.route == "migrate"]
        return [
            *((row, vm.allocated_bytes.get(row.name, 0)) for row in thick if row.shared for vm in routes.vms),
            *((row, vm.cloned_bytes[row.name]) for row in thick for vm in migrating if row.host == vm.template.host),
        ]

    def _problem(self, host: HostView, delivery: Delivery) -> str | None:
        problem = (
            self._disk_problem(host, delivery.vm.allocated_bytes)
            or self._iso_problem(host)
            or self._cd_problem(host, delivery.vm)
        )
        if not problem and delivery.route == "migrate":
            origin = self._by_name[delivery.vm.template.host]
            if problem := self._disk_problem(origin, delivery.vm.cloned_bytes):
                problem = f"the clone must first be made on {origin.name}, where {problem}"
        return problem

    def _copy_problem(self, host: HostView, vm: MovingVm) -> str | None:
        """Says why the VM's local disks do not fit. The rule `migration` refuses a host that lacks their storage."""
        present = vm.storages & host.storages.keys()
        if inactive := sorted(name for name in present if not host.storages[name].active):
            return f"storage {inactive[0]} is inactive"
        return self._disk_problem(host, {name: size for name, size in vm.disk_bytes.items() if name in present})

    def _disk_problem(self, host: HostView, sizes: Mapping[str, int]) -> str | None:
        for name, size_bytes in sizes.items():
            if problem := self._unusable(host, name, "images"):
                return problem
            if not (storage := host.storages.get(name)):
                continue
            if is_full(storage):
                return f"storage {name} is over {FULL_PERCENT}% full"
            if self._is_thick(storage) and size_bytes > (left := self._left_bytes(host, storage)):
                return f"storage {name} has {left // GIB} GiB left, and the disks need {divide_up(size_bytes, GIB)} GiB"
        return None

    def _is_thick(self, storage: Row) -> bool:
        return storage.type == "lvm" or storage.name in self.cycle.inventory.thick_zfs

    def _left_bytes(self, host: HostView, storage: Row) -> int:
        pending = self._pending_anywhere if storage.shared else host.charges.pending_disk_bytes
        return max(storage.total_bytes - storage.used_bytes - pending.get(storage.name, 0), 0)

    def _iso_problem(self, host: HostView) -> str | None:
        if name := self._iso_storage(host):
            return self._unusable(host, name, "iso")
        return (
            "has no active storage for ISOs that this login can see; add the content type iso to one, or set isoStorage"
        )

    def _cd_problem(self, host: HostView, vm: VmPlan) -> str | None:
        """Says which of the template's ISOs the host lacks. The clone neither migrates nor starts without it."""
        for drive in vm.mounted_isos:
            if problem := self._unusable(host, drive.storage or "", "iso"):
                return f"{problem}, and template {vm.template.vmid} has {drive.volume} in {drive.key}"
        return None

    def _iso_storage(self, host: HostView) -> str | None:
        """Returns the storage for the ISO: the host's own before a shared one, then the one with the fewest other uses.

        The ISO holds the cluster's secrets, so few should see it.
        """
        if self.request.machine.iso_storage:
            return self.request.machine.iso_storage
        usable = [storage for storage in host.storages.values() if storage.active and "iso" in storage.content]
        if usable:
            return min(usable, key=lambda each: (is_full(each), each.shared, len(each.content), each.name)).name
        return _STOCK_ISO_STORAGE if self._is_hidden(_STOCK_ISO_STORAGE) else None

    def _unusable(self, host: HostView, name: str, content: str) -> str | None:
        storage = host.storages.get(name)
        if storage is None:
            return None if self._is_hidden(name) else f"storage {name} is absent"
        if not storage.active:
            return f"storage {name} is inactive"
        return None if content in storage.content else f"storage {name} lacks the content type {content}"

    def _is_hidden(self, name: str) -> bool:
        audited = self.cycle.inventory.audited_storages
        return audited is not None and name not in audited

    @cached_property
    def _by_name(self) -> dict[str, HostView]:
        return {host.name: host for host in self.cycle.hosts}

    @cached_property
    def _pending_anywhere(self) -> dict[str, int]:
        return added({}, (each for host in self.cycle.hosts for each in host.charges.pending_disk_bytes.items()))
