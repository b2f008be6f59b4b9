"""What a drain would do to each machine. The controller's own `Drain` decides, one machine after another, on forks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from capmox_py.api.leftover import OUT_OF_SERVICE_TAINT
from capmox_py.clock import SYSTEM_CLOCK
from capmox_py.controllers.drain import (
    UNDER_WAY,
    ClusterMachine,
    Drain,
    Eviction,
    seconds_allowed,
)
from capmox_py.controllers.eviction import control_planes_down, eviction_of
from capmox_py.controllers.groups import health_checks, next_spec
from capmox_py.controllers.lost_hosts import Loss
from capmox_py.datacenter.config import Drive
from capmox_py.datacenter.inventory import Guest, Needs
from capmox_py.kube.client import Client
from capmox_py.kube.objects import Key, Object
from capmox_py.maintenance.progress import PAUSED, STAYS
from capmox_py.placement.occupants import machines_left, other_guests
from capmox_py.placement.placer import Placer
from capmox_py.planning.live_machines import LiveMachine, live_machines
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.state import DatacenterState, machines_by_infrastructure
from capmox_py.proxmox.client import Client as Proxmox
from capmox_py.scheduler.control_plane import crowded_hosts
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Member

Action = Literal["migrate", "replace", "wait", "blocked"]


@dataclass(frozen=True)
class Fate:
    member: Member
    action: Action
    targets: Sequence[str] = ()  # several, where Cluster API chooses the failure domain
    detail: str = ""
    lost_disks: Sequence[Drive] | None = ()  # None if the VM's config could not be read


@dataclass(frozen=True)
class Rehearsal:
    fates: Sequence[Fate]
    other_guests: Sequence[Guest]
    crowded: Sequence[str]  # see `crowded_hosts`


def rehearse(kube: Client, proxmox: Proxmox, catalog: Catalog, host: str, cordoned: Object) -> Rehearsal:
    """Returns each machine's fate. `cordoned`, the ProxmoxHost as the drain would write it, is read like a file."""
    catalog.files.append(Manifest("the drain", cordoned))
    state = DatacenterState(proxmox, catalog)
    readable = {each.member.id: each for each in live_machines(state)}
    placer, fates = state.placer, []
    left = machines_left(placer.snapshot, host)
    members = [readable[each.id].member if each.id in readable else each for each in left]
    for member in sorted(members, key=lambda each: (each.tier, each.created)):
        if machine := readable.get(member.id):
            fate, placer = _rehearse_one(kube, state, machine, host, placer)
        else:
            fate = Fate(member, "blocked", detail="it is a leftover, or its objects cannot be read")
        fates.append(fate)
    guests = placer.snapshot.inventory.listing.guests
    crowded = crowded_hosts((each.member, each.host(guests)) for each in placer.snapshot.machines())
    return Rehearsal(fates, other_guests(state.placer.snapshot, host), crowded)


def _rehearse_one(
    kube: Client, state: DatacenterState, machine: LiveMachine, host: str, placer: Placer
) -> tuple[Fate, Placer]:
    """Returns the machine's fate, and the fork in which it has met it."""
    member, seconds = machine.member, seconds_allowed(machine.request, host, placer.snapshot)
    if machine.is_paused:
        return Fate(member, "blocked", detail=PAUSED), placer
    if member.deleting:
        return Fate(member, "wait", detail="it is being deleted"), placer.without_machine(member.id)
    if seconds is None:
        return Fate(member, "blocked", detail=STAYS), placer
    eviction = _eviction(kube, state, machine)
    placer = replace(placer, snapshot=placer.snapshot.with_inventory(state.placer.snapshot.inventory))
    step = _drain(kube, state, machine, eviction.machine).decide([eviction], placer)[machine.key]
    delay = f"after {seconds} s, for which it tolerates the taint" if seconds else ""
    if step.room:
        # The old VM goes first, and only one of the rooms is taken.
        placer = placer.without_machine(member.id).with_machine(step.room[0])
        targets = sorted({each.placement.host for each in step.room})
        detail = _joined(delay, step.why_not_migrated)
        return Fate(member, "replace", targets, detail, _local_disks(state, machine)), placer
    if eviction.move and step.target:
        detail = _joined(delay, "" if step.reason in UNDER_WAY else step.detail)
        return Fate(member, "migrate", [step.target.host], detail), placer.with_move(eviction.move, step.target)
    disks = () if step.migrates or (eviction.move and step.reason in UNDER_WAY) else _local_disks(state, machine)
    return Fate(member, "wait" if step.reason in UNDER_WAY else "blocked", (), step.detail, disks), placer


def _eviction(kube: Client, state: DatacenterState, machine: LiveMachine) -> Eviction:
    """Returns the eviction as it stands once no toleration holds it up, and reads what its decision needs."""

    def template(key: Key) -> Object | None:
        found = state.catalog.of("ProxmoxMachineTemplate").get(key)
        return found.obj if found else None

    old, loss = ClusterMachine(machine.obj, machine.machine), _loss(state.placer.snapshot.host(machine.host))
    spec = next_spec(kube, template, old.key.namespace, old.owner)
    return eviction_of(old, 0, machine.request, spec, loss, lambda request: state.gather(partial(needs, request)))


def _loss(host: HostView | None) -> Loss | None:
    """Returns the host's loss by its taint. Only the controller knows whether a cluster's timeout has passed."""
    taints = [each for each in host.taints if each.key == OUT_OF_SERVICE_TAINT] if host else []
    return Loss(host.name, taints, None) if host and host.state == "offline" and taints else None


def _drain(kube: Client, state: DatacenterState, machine: LiveMachine, old: ClusterMachine) -> Drain:
    cluster, owners = Key(old.key.namespace, old.member.cluster), machines_by_infrastructure(state.catalog)
    others = (each for key, each in state.catalog.of("ProxmoxMachine").items() if key in owners and key != old.key)
    peers = (ClusterMachine(each.obj, owners[each.key].obj) for each in others)
    machines = [old, *(each for each in peers if (each.member.namespace, each.member.cluster) == cluster)]
    domains = [each["name"] for each in machine.failure_domains if each.get("controlPlane")]
    down = control_planes_down(machines, state.placer.snapshot.inventory.listing)
    return Drain(
        machines, health_checks(kube, cluster), domains, awaits_replacement=False, now=SYSTEM_CLOCK.now(), down=down
    )


def _local_disks(state: DatacenterState, machine: LiveMachine) -> list[Drive] | None:
    vmid = machine.record.vmid
    inventory = state.gather(lambda _: Needs(configs=frozenset({vmid}))).inventory
    if (config := inventory.configs.get(vmid)) is None:
        return None
    shared = {each.name for each in inventory.listing.storages.values() if each.shared}
    return [each for each in config.drives.values() if not each.is_cdrom and each.storage not in shared]


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))
