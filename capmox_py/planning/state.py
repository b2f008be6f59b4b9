"""A datacenter as the controller would see it: Proxmox's inventory, the ProxmoxHosts and the machines."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from capmox_py.api.host import ProxmoxHost
from capmox_py.api.leftover import LEFTOVER
from capmox_py.api.placement import Placement, Size
from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.clock import SYSTEM_CLOCK
from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.findings.words import first_few
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.placement.facts import gather
from capmox_py.placement.line import Line
from capmox_py.placement.placer import Placer
from capmox_py.placement.preemptions import pending_in
from capmox_py.placement.quotas import Quotas, quota_from
from capmox_py.placement.requests import (
    failure_domain_of,
    host_from,
    leftover_member,
    member_of,
    own_record,
    placed_machine,
    ranked_member,
)
from capmox_py.placement.vmids import Vmids
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.clusters import proxmox_cluster
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.messages import InputError
from capmox_py.planning.what_if import AS_IT_IS, WhatIf
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.shares import Shares
from capmox_py.scheduler.snapshot import Snapshot

_NO_SIZE = Size(memory_mib=0, sockets=0, cores=0, memory_request_mib=0, cpu_request_milli=0)


@dataclass(frozen=True)
class ExistingMachine:
    """A machine that has a host already."""

    member: Member
    obj: Object
    machine: Object | None
    host: str | None  # None if it is not in this datacenter
    vmid: int
    failure_domain: str | None  # its Machine's, which Cluster API goes by. Without a Machine, its host's

    @property
    def key(self) -> Key:
        return key_of(self.obj)


class DatacenterState:
    def __init__(
        self, client: Client, catalog: Catalog, what_if: WhatIf = AS_IT_IS, *, is_simulated: bool = False
    ) -> None:
        self.client = client
        self.catalog = catalog
        self.what_if = what_if
        self.existing: dict[Key, ExistingMachine] = {}
        self.displaced: set[Key] = set()  # the machines whose host is supposed gone; they count as having none
        self._with_records_elsewhere: set[Key] = set()
        self._inventory_cache = InventoryCache(client)
        self._observed: Inventory | None = None
        self._listing = self._inventory_cache.listing  # the real one, without what is supposed
        what_if.check(self._listing)
        self._fingerprints = {client.transport.fingerprint(), *(self._originals() if is_simulated else ())}
        self._hosts = hosts_in(catalog)
        self._clusters: dict[Key, tuple[Object | None, Object | None]] = {}  # see `_clusters_of`
        pending = pending_in(each.obj for each in catalog.in_cluster("ProxmoxCluster"))
        self.placer = Placer(Snapshot(), Line(), Vmids(SYSTEM_CLOCK), _quotas_in(catalog), [Shares()], pending)
        self._observe(self._inventory_cache.inventory)
        for manifest in (*catalog.in_cluster("ProxmoxMachine"), *catalog.in_files("ProxmoxMachine")):
            if manifest.key not in self.existing:
                self._admit(manifest)
        for manifest in catalog.in_cluster(LEFTOVER):
            if (record := own_record(manifest.obj)) and record.datacenter in self._fingerprints:
                self.add(placed_machine(leftover_member(manifest.key), record), record.vmid)
        here = {cluster_of(each.member) for each in self.existing.values() if each.host}
        self.clusters_elsewhere = self._with_records_elsewhere - here  # they have machines, but none in this datacenter
        self._warn(catalog)

    def gather(self, needs_of: Callable[[Snapshot], Needs]) -> Snapshot:
        return gather(self._inventory_cache, self._observe, lambda each: self.what_if.of_real_hosts(needs_of(each)))

    def add(self, machine: PlacedMachine, vmid: int | None) -> None:
        self.placer = self.placer.with_machine(machine)
        self.placer.vmids.hold(machine.member.id, vmid)

    def _observe(self, inventory: Inventory) -> Snapshot:
        if inventory is not self._observed:
            snapshot = self.what_if.apply(self.placer.snapshot.observe(inventory, self._hosts))
            self.placer, self._observed = replace(self.placer, snapshot=snapshot), inventory
        return self.placer.snapshot

    def _originals(self) -> set[str]:
        """Returns the datacenters that the simulated one is a snapshot of. It has their VMs, but another CA."""
        rows, found = self._listing.guests, set()
        for record in filter(None, (own_record(each.obj) for each in self.catalog.in_cluster("ProxmoxMachine"))):
            if record.uuid and record.datacenter not in found and record.vmid in rows:
                self._inventory_cache.gather(Needs(configs=frozenset({record.vmid})))
                config = self._inventory_cache.inventory.configs.get(record.vmid)
                if config and config.uuid == record.uuid:
                    found.add(record.datacenter)
        return found

    def _admit(self, manifest: Manifest) -> None:
        """Charges a machine that has a host. One from a file, which may be an old export, must show in the listing."""
        obj, record, owner = manifest.obj, own_record(manifest.obj), machine_of(manifest, self.catalog)
        infrastructure, cluster = self._clusters_of(manifest, member_of(obj, owner).cluster)
        member = ranked_member(obj, owner, infrastructure, cluster)
        placed, vmid = None, record.vmid if record else dig(obj, "spec", "virtualMachineID")
        if record and manifest.is_live:
            placed = placed_machine(member, record) if record.datacenter in self._fingerprints else None
        elif host := self._host_of(manifest, vmid):
            # A machine without a record, such as CAPMOX's, counts only for spread. Its VM's row bears the charge.
            sizeless = Placement(host=host, size=_NO_SIZE)
            placed = placed_machine(member, record) if record else PlacedMachine(member, sizeless)
        host = placed.host(self._listing.guests) if placed else None
        if host in self.what_if.without:
            self.displaced.add(manifest.key)
            return
        if placed:
            self.add(placed, record.vmid if record else None)
        elif record and manifest.is_live:  # it is in another datacenter, and still counts against its quota
            shares = self.placer.elsewhere[0].put(placed_machine(member, record), present=True)
            self.placer = replace(self.placer, elsewhere=[shares])
            self._with_records_elsewhere.add(cluster_of(member))
        if placed or (manifest.is_live and vmid):
            key = dig(infrastructure, "spec", "failureDomainKey")
            view = self.placer.snapshot.host(host) if key and not owner else None
            domain = view.labels.get(key) if view else failure_domain_of(owner)
            self.existing[manifest.key] = ExistingMachine(member, obj, owner, host, vmid, domain)

    def _clusters_of(self, manifest: Manifest, name: str) -> tuple[Object | None, Object | None]:
        """Returns a machine's ProxmoxCluster and Cluster, as far as they are known."""
        if (key := Key(manifest.key.namespace, name)) not in self._clusters:
            own, cluster = None, self.catalog.of("Cluster").get(key)
            with suppress(InputError):
                own = proxmox_cluster(manifest, name, self.catalog)
            self._clusters[key] = own.obj if own else None, cluster.obj if cluster else None
        return self._clusters[key]

    def _host_of(self, manifest: Manifest, vmid: int) -> str | None:
        """Returns the host of the guest with that VMID, if the guest is this machine's VM.

        A row has no name to tell by while it is being cloned, or when its host is down.
        """
        row = self._listing.guests.get(vmid)
        if row is None:
            return None
        if row.name is None or row.lock == "clone":
            host = dig(manifest.obj, "status", "proxmoxNode")
            return host if isinstance(host, str) and host in self._listing.hosts else None
        return row.host if row.name in vm_names_of(manifest.key.name) else None

    def _warn(self, catalog: Catalog) -> None:
        if not self._inventory_cache.permissions.sees_all_guests:
            catalog.notify(
                "warning",
                f"{self.client.credentials.login} lacks VM.Audit on /vms, so the guests that it cannot see are not "
                "charged and hosts may be fuller than they seem; `capmox-py doctor` prints the command to grant it",
            )
        self._warn_of_stranded_guests()
        for overlap in filter(None, map(self.placer.quotas.overlap, self.placer.quotas.all)):
            catalog.notify("warning", overlap)
        in_use = {view.proxmox_host.metadata.name for view in self.placer.snapshot.hosts() if view.proxmox_host}
        in_use |= {each.metadata.name for each in self._hosts if each.host_name in self.what_if.without}
        for manifest in catalog.in_files("ProxmoxHost"):
            if manifest.key.name not in in_use:
                hosts = ", ".join(sorted(self._listing.hosts))
                datacenter = self._inventory_cache.inventory.datacenter or "this datacenter"
                catalog.notify("warning", f"{manifest}: applies to no host of {datacenter} ({hosts})")

    def _warn_of_stranded_guests(self) -> None:
        displaced = {name for key in self.displaced for name in vm_names_of(key.name)}
        for host in sorted(self.what_if.without):
            rows = (row for row in self._listing.guests.values() if row.host == host)
            if found := sorted(row.name or str(row.vmid) for row in rows if row.name not in displaced):
                self.catalog.notify("note", f"{host} also has {first_few(found)}, for which no room is kept elsewhere")


def hosts_in(catalog: Catalog) -> list[ProxmoxHost]:
    return [host_from(manifest.obj) for manifest in catalog.of("ProxmoxHost").values()]


def _quotas_in(catalog: Catalog) -> Quotas:
    """Returns the quotas. One that the files state again keeps its age, which decides between two that overlap."""
    live = {each.key: each.obj["metadata"] for each in catalog.in_cluster("ProxmoxQuota")}
    stated = catalog.of("ProxmoxQuota").items()
    return Quotas(quota_from(each.obj | {"metadata": live.get(key, each.obj["metadata"])}) for key, each in stated)


def cluster_of(member: Member) -> Key:
    return Key(member.namespace, member.cluster)


def machine_of(proxmox_machine: Manifest, catalog: Catalog) -> Object | None:
    found = machines_by_infrastructure(catalog).get(proxmox_machine.key)
    return found.obj if found else None


@lru_cache(maxsize=1)
def machines_by_infrastructure(catalog: Catalog) -> dict[Key, Manifest]:
    """Returns each Machine, by the key of its ProxmoxMachine."""
    return {
        Key(key.namespace, dig(machine.obj, "spec", "infrastructureRef", "name")): machine
        for key, machine in catalog.of("Machine").items()
        if dig(machine.obj, "spec", "infrastructureRef", "kind") == "ProxmoxMachine"
    }
