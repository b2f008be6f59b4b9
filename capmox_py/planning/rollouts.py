"""Plays a group's rolling update through, as Cluster API would drive it, to see whether it gets to the end."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from capmox_py.findings.machine import software_of
from capmox_py.kube.objects import Key, annotations_of
from capmox_py.placement.line import Line
from capmox_py.placement.placer import Placer
from capmox_py.placement.vmids import all_taken, span_of
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import Forecast, HostedMachine
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.messages import Track, counted
from capmox_py.planning.newcomers import Newcomers
from capmox_py.planning.specs import machine_spec_in
from capmox_py.planning.strategy import Strategy, strategy_of
from capmox_py.planning.what_if import with_listing
from capmox_py.scheduler.charges import WARM_UP_SECONDS, PlacedMachine
from capmox_py.scheduler.control_plane import FEWEST_TO_SPREAD
from capmox_py.scheduler.domains import next_domains

_DELETE_FIRST_ANNOTATION = "cluster.x-k8s.io/delete-machine"
_ADVICE = "To delete before it creates, set maxSurge: 0 and maxUnavailable: {}"
_NEXT_REVISION = "next-revision"


@dataclass(frozen=True)
class RolloutResult:
    group: Group
    strategy: Strategy
    is_changed: bool  # by the files, so that applying them starts it
    completes: bool
    updated: int  # the machines of the new revision when it ends or stalls
    outcome: str
    advice: str  # which setting to change, if it stalls

    @property
    def message(self) -> str:
        return ". ".join(filter(None, (self.outcome, self.advice)))


def rollouts(forecast: Forecast, *, of_all: bool, track: Track) -> list[RolloutResult]:
    """Plays the rollouts that the files start, one after another. Each other group then rolls by itself."""
    rewritten = _rewritten_templates(forecast.state.catalog)
    groups = forecast.groups if of_all or rewritten else forecast.stated
    rollable = (group for group in groups if group.replicas and group.origin.kind != "MachineSet")
    outdated = ((group, _outdated(group, forecast, rewritten)) for group in rollable)
    updates = [_RollingUpdate(group, forecast, old) for group, old in outdated if old or of_all]
    placer, found = forecast.state.placer, []
    for update in track(sorted(updates, key=lambda each: not each.is_changed), "rolling groups"):
        rollout, after = update.play(placer)
        found.append(rollout)
        placer = after if update.is_changed else placer
    return found


def _rewritten_templates(catalog: Catalog) -> set[Key]:
    """Returns the live machine templates to which the files give another spec."""
    stated = catalog.in_files("ProxmoxMachineTemplate")
    pairs = ((new, old) for new in stated for old in catalog.in_cluster(new.kind) if old.key == new.key)
    return {new.key for new, old in pairs if machine_spec_in(new) != machine_spec_in(old)}


def _outdated(group: Group, forecast: Forecast, rewritten: set[Key]) -> list[HostedMachine]:
    """Returns the machines that the files outdate: by naming another template or version, or by rewriting it."""
    wanted = software_of(group.origin.obj).version.removeprefix("v")  # Cluster API adds a `v` that a file leaves out

    def is_outdated(hosted: HostedMachine) -> bool:
        running = software_of((hosted.existing and hosted.existing.machine) or {}).version.removeprefix("v")
        differs = hosted.template not in (None, group.source.key.name) or (wanted and running and running != wanted)
        return group.source.key in rewritten or bool(differs and not group.origin.is_live)

    machines = forecast.machines_of(group) if forecast.state.existing else []
    return [each for each in machines if each.existing and is_outdated(each)]


@dataclass
class _State:
    """A rollout under way."""

    placer: Placer
    old: list[HostedMachine]  # in the order in which they would be deleted
    domains: list[str | None]  # of the machines that are up to date
    spare_vmids: float
    obstacle: str = ""  # why the latest new machine waits

    @property
    def available(self) -> int:
        return len(self.old) + len(self.domains)


class _RollingUpdate:
    def __init__(self, group: Group, forecast: Forecast, outdated: list[HostedMachine]) -> None:
        self.is_changed = bool(outdated)
        self._group, self._replicas = group, group.replicas or 0
        self._strategy = strategy_of(group)
        machines, leaving = forecast.machines_of(group), {each.member.id for each in outdated}
        self._old = _in_order(outdated or machines, self._strategy.order)
        self._current = [each for each in machines if outdated and each.member.id not in leaving]
        revision = self._current[0].member.revision if self._current else _NEXT_REVISION
        self._newcomers = Newcomers(group, forecast.state, revision, deletion_order=self._strategy.order)

    def play(self, placer: Placer) -> tuple[RolloutResult, Placer]:
        """Returns the result, and the fork in which the rollout has ended or stalled."""
        placer = _without_waiters(placer, self._group)
        state, strategy = self._run(placer, self._strategy), self._strategy
        updated, completes = len(state.domains), self._is_complete(state)
        if completes:
            proviso = ", if you delete them one at a time" * strategy.on_delete
            outcome, advice = f"replaces {counted(len(self._old), 'machine')}{proviso}", ""
        else:
            outcome = f"stalls with {updated} of {self._replicas} updated: {state.obstacle}"
            advice = self._advice(placer)
        return RolloutResult(self._group, strategy, self.is_changed, completes, updated, outcome, advice), state.placer

    def _advice(self, placer: Placer) -> str:
        """Returns the setting with which it would complete, with as few unavailable machines as possible."""

        def completes(unavailable: int) -> bool:
            return self._is_complete(self._run(placer, replace(self._strategy, surge=0, unavailable=unavailable)))

        if self._group.is_control_plane:
            if self._strategy.surge and self._replicas >= FEWEST_TO_SPREAD and completes(1):
                return "To delete each machine before its successor is made, set maxSurge: 0"
        elif completes(1):
            return _ADVICE.format(1)
        elif completes(self._replicas):
            return _ADVICE.format(bisect_left(range(self._replicas), True, 2, key=completes))
        return "No setting of the rollout helps"

    def _run(self, placer: Placer, strategy: Strategy) -> _State:
        domains = [each.failure_domain for each in self._current]
        state = _State(placer, list(self._old), domains, self._newcomers.spare_vmids)
        for hosted in state.old:
            state.placer = _marked_outdated(state.placer, hosted)
        floor, ceiling = max(self._replicas - strategy.unavailable, 0), self._replicas + strategy.surge
        while True:
            may_create = state.available < ceiling and len(state.domains) < self._replicas
            if may_create and self._create(state):
                continue
            is_held = may_create and self._group.is_control_plane  # it deletes nothing while a new machine waits
            if is_held or not state.old or state.available <= floor:
                return state
            self._delete(state)

    def _is_complete(self, state: _State) -> bool:
        return not state.old and len(state.domains) >= self._replicas

    def _create(self, state: _State) -> bool:
        """Adds a machine if it can. A control plane takes the domain with the fewest new ones, then the fewest old."""
        tied = next_domains(self._newcomers.offered_domains(state.placer.snapshot), state.domains)
        tied = next_domains(list(filter(None, tied)), (each.failure_domain for each in state.old))
        request, decision = self._newcomers.decide_among(state.placer, tied)
        if not decision.placement or not state.spare_vmids:
            state.obstacle = all_taken(self._group.spec.vm_id_range) if decision.placement else decision.message
            return False
        state.placer = state.placer.with_machine(PlacedMachine(request.member, decision.placement))
        state.domains.append(request.failure_domain)
        state.spare_vmids -= 1
        return True

    def _delete(self, state: _State) -> None:
        """Deletes an old machine. A control plane picks the domain with the most old ones, then the most new."""
        victim = state.old[0]
        if self._group.is_control_plane and not _is_marked(victim):
            old, new = Counter(each.failure_domain for each in state.old), Counter(state.domains)
            victim = max(state.old, key=lambda each: (old[each.failure_domain], new[each.failure_domain]))
        state.old.remove(victim)
        state.placer = _destroyed(state.placer, victim)
        state.spare_vmids += victim.existing is None or victim.existing.vmid in span_of(self._group.spec.vm_id_range)


def _in_order(machines: Sequence[HostedMachine], order: str) -> list[HostedMachine]:
    """Sorts machines that come oldest first into the order of deletion. Cluster API's `Random` goes by name."""
    if order == "Random":
        ranked = sorted(machines, key=lambda each: (not each.existing, each.member.name if each.existing else ""))
    else:
        ranked = list(reversed(machines) if order == "Newest" else machines)
    return sorted(ranked, key=lambda each: not _is_marked(each))


def _is_marked(hosted: HostedMachine) -> bool:
    machine = hosted.existing and hosted.existing.machine
    return bool(machine and _DELETE_FIRST_ANNOTATION in annotations_of(machine))


def _without_waiters(placer: Placer, group: Group) -> Placer:
    """Takes the group's machines out of the line. The rollout asks for their room itself."""
    line = Line()
    for waiter in placer.line.in_order():
        if not group.owns(waiter.request.member):
            line.join(waiter.request, waiter.answer, waiter.login)
    return replace(placer, line=line)


def _marked_outdated(placer: Placer, hosted: HostedMachine) -> Placer:
    """Tells the scheduler that the machine will be replaced, as Cluster API does through its condition `UpToDate`."""
    if (machine := placer.snapshot.machine(hosted.member.id)) is None:
        return placer
    vmid = machine.vmid or (hosted.existing.vmid if hosted.existing and not machine.placement.source else None)
    member = replace(machine.member, outdated=True, created=hosted.member.created)
    return placer.with_machine(replace(machine, member=member, vmid=vmid))


def _destroyed(placer: Placer, hosted: HostedMachine) -> Placer:
    """Returns a fork without the machine, and without what Proxmox's figures show of it.

    Its successor counts with its whole request and will use about as much as it did, so it gives back its request.
    """
    machine, placer = placer.snapshot.machine(hosted.member.id), placer.without_machine(hosted.member.id)
    if not (machine and machine.arrived):
        return placer
    inventory, placement = placer.snapshot.inventory, machine.placement
    hosts, storages = dict(inventory.listing.hosts), dict(inventory.listing.storages)
    host, guest = hosts.get(hosted.host), inventory.listing.guests.get(machine.vmid or 0)
    if host and host.used_memory_mib and guest and guest.uptime_seconds >= WARM_UP_SECONDS:
        hosts[host.name] = replace(host, used_memory_mib=host.used_memory_mib - placement.size.memory_request_mib)
    for key, each in storages.items():
        is_thick = each.type == "lvm" or each.name in inventory.thick_zfs
        if is_thick and (each.shared or each.host == hosted.host):
            storages[key] = replace(each, used_bytes=max(each.used_bytes - placement.disk_bytes.get(each.name, 0), 0))
    return replace(placer, snapshot=with_listing(placer.snapshot, hosts=hosts, storages=storages))
