"""What is wrong with a cluster as a whole."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.network import NetworkSpec
from capmox_py.datacenter.inventory import Listing, Storage
from capmox_py.datacenter.properties import GIB
from capmox_py.findings import addresses
from capmox_py.findings.addresses import Cluster, Demand
from capmox_py.findings.words import some_of
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import Warning
from capmox_py.scheduler.hosts import unknown_hosts
from capmox_py.scheduler.snapshot import Snapshot

_SIZES: WeakKeyDictionary[Snapshot, Counter[tuple[str, bool]]] = WeakKeyDictionary()  # each cluster asks for them


def cluster_findings(
    cluster: Cluster,
    clusters: Iterable[Cluster],
    demands: Iterable[Demand],
    placed: Collection[PlacedMachine],
    snapshot: Snapshot | None,
) -> list[Warning]:
    """Returns the warnings for a cluster. Without a snapshot, only its addresses are checked.

    `demands` stands for all its machines, and `placed` has those with a host.
    """
    found = [
        *addresses.conflicts(cluster, clusters),
        *addresses.stray_gateways(cluster),
        *addresses.shortages(cluster, demands),
    ]
    return [*found, *_hosts(cluster.spec, snapshot), *_disks(placed, snapshot)] if snapshot else found


def demands_of(machines: Iterable[tuple[object, str | None]]) -> list[Demand]:
    """Returns the demands, given each machine's `spec.network` and failure domain. Like ones are parsed once."""
    demands = []
    for (network, domain), count in Counter((json.dumps(network), domain) for network, domain in machines).items():
        with suppress(ValidationError):  # such a machine claims no address
            demands.append(Demand(NetworkSpec.model_validate(json.loads(network)), domain, count))
    return demands


def _hosts(spec: ProxmoxClusterSpec, snapshot: Snapshot) -> Iterator[Warning]:
    if problem := unknown_hosts(spec.allowed_nodes, snapshot.inventory.listing):
        yield Warning("HostNotFound", problem)
    if not (key := spec.failure_domain_key):
        return
    selector = spec.scheduler_hints.host_selector if spec.scheduler_hints else None
    allowed = (host for host in snapshot.hosts() if not spec.allowed_nodes or host.name in spec.allowed_nodes)
    selected = (host for host in allowed if not selector or selector.matches(host.labels))
    if without := [host.name for host in selected if not host.labels.get(key)]:
        message = f"the failureDomainKey {key} is no label of {some_of(without)}, so machines there are in no domain"
        yield Warning("FailureDomainLabelMissing", f"{message}; add it to each one's ProxmoxHost")


def _disks(placed: Collection[PlacedMachine], snapshot: Snapshot) -> Iterator[Warning]:
    """Yields the storages that the machines' disks can outgrow.

    Proxmox shows only a storage's whole use. All of it may be the disks that exist, so only the rest is to come.
    """
    listing = snapshot.inventory.listing
    own = {place: row for machine in placed for place, row, _ in _disks_of(machine, listing)}
    for place, row in sorted(own.items()):
        sizes = _disk_sizes(snapshot)
        made, to_make, free = sizes[place, True], sizes[place, False], max(row.total_bytes - row.used_bytes, 0)
        if to_make + max(made - row.used_bytes, 0) > free:
            message = f"machines' disks on {place} can grow to {(made + to_make) // GIB} GiB"
            yield Warning("StorageOvercommitted", f"{message}, and {free // GIB} GiB is free")


def _disk_sizes(snapshot: Snapshot) -> Counter[tuple[str, bool]]:
    """Returns the size of all machines' disks, by their place and by whether they have been made."""
    if snapshot in _SIZES:
        return _SIZES[snapshot]
    sizes: Counter[tuple[str, bool]] = Counter()
    for machine in snapshot.machines():
        for place, _, size in _disks_of(machine, snapshot.inventory.listing):
            sizes[place, machine.arrived] += size
    return _SIZES.setdefault(snapshot, sizes)


def _disks_of(machine: PlacedMachine, listing: Listing) -> Iterator[tuple[str, Storage, int]]:
    """Yields where its disks are, that storage, and their size. A shared storage is one place for all hosts."""
    host = machine.host(listing.guests)
    for name, size in machine.placement.disk_bytes.items():
        if (row := listing.storages.get((host, name))) and row.active:
            yield f"storage {name}" + ("" if row.shared else f" of {host}"), row, size
