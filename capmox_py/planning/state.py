"""A datacenter as the controller would see it: Proxmox's inventory, the ProxmoxHosts and the machines."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Placement, Size
from capmox_py.clock import SYSTEM_CLOCK
from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.placement.facts import gather
from capmox_py.placement.line import Line
from capmox_py.placement.placer import Placer
from capmox_py.placement.requests import host_from, member_of, own_record, placed_machine
from capmox_py.placement.vmids import Vmids
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot

_NO_SIZE = Size(memory_mib=0, sockets=0, cores=0, memory_request_mib=0, cpu_request_milli=0)


@dataclass(frozen=True)
class ExistingMachine:
    """A machine that has a host already."""

    member: Member
    obj: Object
    machine: Object | None
    host: str | None  # None if it is not in this datacenter


class DatacenterState:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self.client = client
        self.catalog = catalog
        self.existing: dict[Key, ExistingMachine] = {}
        self._fingerprint = client.transport.fingerprint()
        self._inventory_cache = InventoryCache(client)
        self._hosts = hosts_in(catalog)
        self.placer = Placer(Snapshot(), Line(), Vmids(SYSTEM_CLOCK))
        self._observe(self._inventory_cache.inventory)
        machines = machines_by_infrastructure(catalog)
        for manifest in catalog.in_cluster("ProxmoxMachine"):
            self._admit(manifest, machines.get(manifest.key), is_live=True)
        for manifest in catalog.in_files("ProxmoxMachine"):
            if manifest.key not in self.existing:
                self._admit(manifest, machines.get(manifest.key), is_live=False)
        self._warn(catalog)

    def gather(self, needs_of: Callable[[Snapshot], Needs]) -> Snapshot:
        return gather(self._inventory_cache, self._observe, needs_of)

    def add(self, machine: PlacedMachine, vmid: int | None) -> None:
        self.placer = self.placer.with_machine(machine)
        self.placer.vmids.hold(machine.member.id, vmid)

    def _observe(self, inventory: Inventory) -> Snapshot:
        self.placer = replace(self.placer, snapshot=self.placer.snapshot.observe(inventory, self._hosts))
        return self.placer.snapshot

    def _admit(self, manifest: Manifest, machine: Manifest | None, *, is_live: bool) -> None:
        """Charges a machine that has a host. One from a file, which may be an old export, must show in the listing."""
        obj, record = manifest.obj, own_record(manifest.obj)
        member = member_of(obj, machine.obj if machine else None)
        placed = None
        if record and is_live:
            placed = placed_machine(member, record) if record.datacenter == self._fingerprint else None
        elif host := self._host_of(manifest, record.vmid if record else dig(obj, "spec", "virtualMachineID")):
            # Without a record, such as CAPMOX's, it is only company to spread away from. Its row bears the charge.
            placed = (
                placed_machine(member, record) if record else PlacedMachine(member, Placement(host=host, size=_NO_SIZE))
            )
        if placed:
            self.add(placed, record.vmid if record else None)
        if placed or (is_live and (record or dig(obj, "spec", "virtualMachineID"))):
            host = placed.host(self._inventory_cache.listing.guests) if placed else None
            self.existing[manifest.key] = ExistingMachine(member, obj, machine.obj if machine else None, host)

    def _host_of(self, manifest: Manifest, vmid: int) -> str | None:
        """VMIDs are reused. A row has no name to tell by while it is being cloned, or when its host is down."""
        row = self._inventory_cache.listing.guests.get(vmid)
        if row is None:
            return None
        if row.name is None or row.lock == "clone":
            host = dig(manifest.obj, "status", "proxmoxNode")
            return host if isinstance(host, str) and host in self._inventory_cache.listing.hosts else None
        return row.host if row.name == manifest.key.name else None

    def _warn(self, catalog: Catalog) -> None:
        if not self._inventory_cache.permissions.sees_all_guests:
            catalog.notify(
                "warning",
                f"{self.client.credentials.login} lacks VM.Audit on /vms, so the guests that it cannot see are not "
                "charged and hosts may be fuller than they seem; `capmox-py doctor` prints the command to grant it",
            )
        in_use = {view.proxmox_host.metadata.name for view in self.placer.snapshot.hosts() if view.proxmox_host}
        for manifest in catalog.in_files("ProxmoxHost"):
            if manifest.key.name not in in_use:
                hosts = ", ".join(sorted(self._inventory_cache.listing.hosts))
                datacenter = self._inventory_cache.inventory.datacenter or "this datacenter"
                catalog.notify("warning", f"{manifest}: applies to no host of {datacenter} ({hosts})")


def hosts_in(catalog: Catalog) -> list[ProxmoxHost]:
    return [host_from(manifest.obj) for manifest in catalog.of("ProxmoxHost").values()]


def machines_by_infrastructure(catalog: Catalog) -> dict[Key, Manifest]:
    """Each Machine, by the key of its ProxmoxMachine."""
    return {
        Key(key.namespace, dig(machine.obj, "spec", "infrastructureRef", "name")): machine
        for key, machine in catalog.of("Machine").items()
        if dig(machine.obj, "spec", "infrastructureRef", "kind") == "ProxmoxMachine"
    }
