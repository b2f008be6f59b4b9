"""A datacenter as the controller would see it: Proxmox's inventory, the ProxmoxHosts and the machines in one ledger."""

from collections.abc import Callable
from dataclasses import dataclass

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Placement, Size
from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.placement.facts import gather
from capmox_py.placement.requests import member_of, own_record, placed_machine
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.ledger import Ledger, PlacedMachine
from capmox_py.scheduler.request import Member

_NO_SIZE = Size(memory_mib=0, sockets=0, cores=0, memory_request_mib=0, cpu_request_milli=0)


@dataclass(frozen=True)
class ExistingMachine:
    """A machine that has a host already."""

    member: Member
    obj: Object
    host: str | None  # None if it is not in this datacenter


class DatacenterState:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self.client = client
        self.notify = catalog.notify
        self.ledger = Ledger()
        self.existing: dict[Key, ExistingMachine] = {}
        self._fingerprint = client.transport.fingerprint()
        self._inventory_cache = InventoryCache(client)
        self._hosts = [manifest.read(ProxmoxHost) for manifest in catalog.of("ProxmoxHost").values()]
        self.ledger.observe(self._inventory_cache.inventory, self._hosts)
        machines = machines_by_infrastructure(catalog)
        for manifest in catalog.in_cluster("ProxmoxMachine"):
            self._admit(manifest, machines.get(manifest.key), is_live=True)
        for manifest in catalog.in_files("ProxmoxMachine"):
            if manifest.key not in self.existing:
                self._admit(manifest, machines.get(manifest.key), is_live=False)
        self._warn(catalog)

    def gather(self, needs: Callable[[Ledger], Needs]) -> None:
        def needs_given(inventory: Inventory) -> Needs:
            self.ledger.observe(inventory, self._hosts)
            return needs(self.ledger)

        gather(self._inventory_cache, needs_given)

    def _admit(self, manifest: Manifest, machine: Manifest | None, *, is_live: bool) -> None:
        """One from a file, which may be an old export, counts only if this datacenter bears it out."""
        obj, record = manifest.obj, own_record(manifest.obj)
        member = member_of(obj, machine.obj if machine else None)
        tenant = None
        if record and is_live:
            tenant = placed_machine(member, record) if record.datacenter == self._fingerprint else None
        elif host := self._host_of(manifest, record.vmid if record else dig(obj, "spec", "virtualMachineID")):
            # Without a record, such as CAPMOX's, it is only company to spread away from. Its row bears the charge.
            tenant = (
                placed_machine(member, record) if record else PlacedMachine(member, Placement(host=host, size=_NO_SIZE))
            )
        if tenant:
            self.ledger.assume(tenant)
        if tenant or (is_live and (record or dig(obj, "spec", "virtualMachineID"))):
            self.existing[manifest.key] = ExistingMachine(
                member, obj, self.ledger.book.host_of(tenant) if tenant else None
            )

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
        in_use = {view.proxmox_host.metadata.name for view in self.ledger.hosts() if view.proxmox_host}
        for manifest in catalog.in_files("ProxmoxHost"):
            if manifest.key.name not in in_use:
                hosts = ", ".join(sorted(self._inventory_cache.listing.hosts))
                datacenter = self._inventory_cache.inventory.datacenter or "this datacenter"
                catalog.notify("warning", f"{manifest}: applies to no host of {datacenter} ({hosts})")


def machines_by_infrastructure(catalog: Catalog) -> dict[Key, Manifest]:
    """Each Machine, by the key of its ProxmoxMachine."""
    return {
        Key(key.namespace, dig(machine.obj, "spec", "infrastructureRef", "name")): machine
        for key, machine in catalog.of("Machine").items()
        if dig(machine.obj, "spec", "infrastructureRef", "kind") == "ProxmoxMachine"
    }
