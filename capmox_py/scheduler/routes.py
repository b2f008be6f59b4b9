"""How a clone of a template can get to a host: made there, made on shared storage, or made elsewhere and migrated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from capmox_py.api.placement import CloneRoute, Source
from capmox_py.datacenter.config import Drive
from capmox_py.datacenter.inventory import Guest, Inventory, Storage
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.vm_plan import VmPlan, plan_vm

MIGRATABLE_TYPES = ("btrfs", "dir", "lvm", "lvmthin", "zfspool")


@dataclass(frozen=True)
class Delivery:
    vm: VmPlan
    route: CloneRoute

    @cached_property
    def source(self) -> Source:
        template = self.vm.template
        return Source(vmid=template.vmid, host=template.host, route=self.route, storage=self.vm.storage)


class Routes:
    """Raises Unplaceable if the request goes with none of the copies that could be read."""

    def __init__(self, request: Request, templates: Sequence[Guest], inventory: Inventory) -> None:
        self._inventory = inventory
        self._local: dict[str, Delivery] = {}  # by host
        self.remote: list[Delivery] = []  # the ways to hosts other than a copy's own
        self.obstacles: dict[str, str] = {}  # why a copy serves no other host, by the copy's host
        unfit: list[Unplaceable] = []
        for template in templates:
            try:
                self._add(request, template)
            except Unplaceable as error:
                unfit.append(error)
                self.obstacles[template.host] = error.message
        if unfit and not self._local:
            raise unfit[0]
        self.remote.sort(key=lambda delivery: delivery.route == "migrate")

    @cached_property
    def vms(self) -> list[VmPlan]:
        """The VMs that the copies would make, by the copy's VMID."""
        return sorted({each.vm for each in (*self._local.values(), *self.remote)}, key=lambda vm: vm.template.vmid)

    def all_to(self, host: HostView) -> Iterator[Delivery]:
        """Yields the ways to this host, the cheapest first. Those whose storages the host lacks go last."""
        if local := self._local.get(host.name):
            yield local
        others = [each for each in self.remote if each.vm.template.host != host.name]
        yield from sorted(others, key=lambda each: not each.vm.cloned_bytes.keys() <= host.storages.keys())

    def obstacle(self, host: HostView) -> str:
        """Says why there is no route to this host."""
        return self.obstacles.get(host.name) or next(iter(self.obstacles.values()))

    def _add(self, request: Request, template: Guest) -> None:
        listing = self._inventory.listing
        holder = listing.hosts.get(template.host)
        config = self._inventory.source_config(template.vmid, request.machine.snap_name)
        where = f"template {template.vmid} on {template.host}"
        if not (holder and holder.is_up):
            self.obstacles[template.host] = (
                f"{where} is out of reach: that host is {holder.state if holder else 'gone'}"
            )
        elif config is None:
            self.obstacles[template.host] = f"the config of {where} could not be read"
        else:
            vm = plan_vm(request, template, config, listing)
            self._local[template.host] = Delivery(vm, "local")
            if self._is_all_shared(vm):
                self.remote.append(Delivery(vm, "shared"))
            elif reason := self._bar_to_migration(vm):
                self.obstacles[template.host] = f"{where} cannot be brought here: {reason}"
            else:
                self.remote.append(Delivery(vm, "migrate"))

    def _is_all_shared(self, vm: VmPlan) -> bool:
        """Returns whether the clone can be made straight on another host.

        Proxmox clones to another host only if every volume is shared, mounted ISOs too, and the target as well.
        """
        if vm.machine.storage and not self._is_shared(vm, vm.machine.storage):
            return False
        return not any(self._is_local(vm, drive) for drive in vm.config.drives.values())

    def _bar_to_migration(self, vm: VmPlan) -> str | None:
        if not vm.machine.full:
            return "a linked clone cannot leave local storage; set full: true, or put a copy on each host"
        for key, bus in vm.config.raw_devices.items():
            return f"a VM with a {bus} device by address cannot migrate; use a resource mapping in {key}"
        for drive in vm.config.drives.values():
            is_copied = drive.storage and (drive.is_cloud_init or not drive.is_cdrom)
            if not is_copied and self._is_local(vm, drive):
                return f"a VM with {drive.volume} in {drive.key} cannot migrate; take it out of the template"
        for name in vm.cloned_bytes:
            storage = self._storage(vm, name)
            if storage and not storage.shared and storage.type not in MIGRATABLE_TYPES:
                return f"disks on {name}, of type {storage.type}, cannot migrate; put a copy on each host"
        return None

    def _is_local(self, vm: VmPlan, drive: Drive) -> bool:
        return not self._is_shared(vm, drive.storage) if drive.storage else drive.volume != "none"

    def _is_shared(self, vm: VmPlan, name: str) -> bool:
        """Returns whether all hosts share the storage.

        A storage that our login cannot see is taken for shared: Proxmox refuses the clone at once if it is not.
        """
        storage = self._storage(vm, name)
        return storage is None or storage.shared

    def _storage(self, vm: VmPlan, name: str) -> Storage | None:
        """Returns any host's row of the storage. Its type, and whether it is shared, are the same on every host."""
        listing = self._inventory.listing
        rows = (listing.storages.get((host, name)) for host in (vm.template.host, *listing.hosts))
        return next(filter(None, rows), None)
