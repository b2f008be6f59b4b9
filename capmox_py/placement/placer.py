"""The one answer to "where would this machine go?", for the controller, the drain and `plan`."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from capmox_py.api.placement import Placement
from capmox_py.api.preemption import PREEMPTIONS_ANNOTATION
from capmox_py.api.zones import address_problem
from capmox_py.placement.answer import Answer
from capmox_py.placement.facts import merged_inventory
from capmox_py.placement.holds import Hold, HoldSearch, gives_way, without
from capmox_py.placement.line import Line, Waiter, waiter_to_mention
from capmox_py.placement.moves import WAITING_FOR_TURN, in_the_way, is_refused, source_of
from capmox_py.placement.preemptions import Pending, preemption_key
from capmox_py.placement.quotas import Quotas
from capmox_py.placement.requests import NO_CLUSTER
from capmox_py.placement.vmids import NO_FREE_VMID, Vmids, all_taken, span_of
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, WAITING_FOR_HOST, Cure, Verdicts
from capmox_py.scheduler.move import CANNOT_MIGRATE, Move
from capmox_py.scheduler.request import Allowance, Member, Request
from capmox_py.scheduler.schedule import nearest_misses, placement_on, schedule
from capmox_py.scheduler.shares import Shares, share_of
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import agent_problem


@dataclass
class _Memo:
    """What one Placer has worked out. It lets hundreds of waiting machines ask for the price of a few."""

    waiters: list[Waiter] = field(default_factory=list)  # the front of the line, as it was last served
    forks: list["Placer"] = field(default_factory=list)  # after each of them
    refused: dict[Hashable, tuple[Request, Answer]] = field(default_factory=dict)  # the last request of each kind
    giving_way: dict[int, Mapping[str, Sequence[Member]]] = field(default_factory=dict)  # by priority
    views: dict[InventoryCache, "Placer"] = field(default_factory=dict)


@dataclass(frozen=True)
class Placer:
    """Decides where a machine goes. Only `line_up` changes anything, so a caller can try out any question."""

    snapshot: Snapshot
    line: Line
    vmids: Vmids
    quotas: Quotas = field(default_factory=Quotas)
    elsewhere: Sequence[Shares] = ()  # a quota also counts the machines of other datacenters
    preemptions: Pending = field(default_factory=dict)
    login: InventoryCache | None = None  # whose view the snapshot is
    holds: tuple[tuple[Member, Hold], ...] = ()  # of the machines that this fork has served
    served_last: Member | None = None  # the last waiting machine that this fork has given room

    def with_machine(self, machine: PlacedMachine) -> "Placer":
        return replace(self, snapshot=self.snapshot.with_machine(machine))

    def without_machine(self, member_id: Hashable) -> "Placer":
        return replace(self, snapshot=self.snapshot.without_machine(member_id))

    def with_move(self, move: Move, target: Placement) -> "Placer":
        """Returns a fork in which the VM has migrated, whatever the listing says."""
        return self.with_machine(PlacedMachine(move.member, target, move.vmid))

    def decide(self, request: Request) -> Answer:
        """Decides where the machine goes, after those ahead of it in line have taken or held what they can.

        A machine that would preempt is not placed. Its answer names the victims. A `Move` gets its VM's target.
        """
        request = self.quotas.cap(request)
        ahead = self.line.ahead_of(request.member)
        fork = self._after_serving(ahead)
        answer = fork._answer(request)
        if answer.placement or answer.rejected:
            return answer
        if answer.reason == WAITING_FOR_HOST and (
            other := fork.served_last or waiter_to_mention(ahead, request.member)
        ):
            answer = answer.in_line_behind(other)
        return answer if fork is self else replace(answer, gave_way=True)

    def decide_in_turn(self, move: Move) -> Answer:
        """Decides a migration that is to begin now. While it cannot, that is found out without asking the rules."""
        if not (blocker := self._turn_blocker(move, move.to)):
            answer = self.decide(move)
            if not (answer.placement and (blocker := self._turn_blocker(move, answer.placement.host))):
                return answer
        return Answer(None, Verdicts(), WAITING_FOR_TURN, blocker, gave_way=True)

    def prepared(self, request: Request) -> tuple[Request, Snapshot]:
        """Returns what the scheduler would be given: with the quota applied, and those ahead in line served."""
        request = self.quotas.cap(request)
        fork = self._after_serving(self.line.ahead_of(request.member))
        return fork._completed(request), fork.snapshot.without_machine(request.member.replaces)

    def _after(self, request: Request, answer: Answer) -> "Placer":
        """Returns a fork in which the machine has its room, or holds its host."""
        member = self.quotas.standing(request.member)
        if answer.placement:
            return self.with_machine(self._room(member, answer.placement))
        hold, holder = answer.hold, self._future._holders.get(answer.hold.host) if answer.hold else None
        if hold is None or (not hold.placement and holder and holder.priority >= member.priority):
            return self
        return replace(self, holds=(*self.holds, (member, hold)))

    def those_who_fit(self) -> list[Member]:
        """Returns the waiting machines that would get room now."""
        line = list(self.line.in_order())
        served = self._after_serving(line).snapshot
        members = (waiter.request.member for waiter in line if not waiter.is_vacant)
        return [each for each in members if served.machine(each.id) and not self.snapshot.machine(each.id)]

    def has_room(self, waiter: Waiter) -> bool:
        """Returns whether the machine has got its room. It stays in line until its reconcile ends."""
        placed = self.snapshot.machine(waiter.request.member.id)
        return placed is not None and (placed.migration is not None or not placed.arrived)

    def line_up(self, request: Request, answer: Answer) -> None:
        self.line.join(self.quotas.cap(request), answer, self.login)

    def _turn_blocker(self, move: Move, target: str | None) -> str | None:
        """Says what the migration must wait for. Of those that could begin now, the first in line goes first."""
        hosts = {source_of(move, self.snapshot), target}
        if blocker := in_the_way(move.member, hosts, self.snapshot):
            return blocker
        ahead = self.line.ahead_of(self.quotas.standing(move.member)) if target else []
        served = self._after_serving(ahead).snapshot
        for other in (waiter.request for waiter in ahead):
            if isinstance(other, Move) and (room := served.machine(_on_target(other.member).id)):
                theirs = {source_of(other, self.snapshot), room.placement.host}
                if hosts & theirs and not in_the_way(other.member, theirs, self.snapshot):
                    return f"{other.member} migrates first"
        return None

    def _after_serving(self, ahead: list[Waiter]) -> "Placer":
        memo = self._memo
        if memo.waiters[: len(ahead)] != ahead:
            pairs = enumerate(zip(memo.waiters, ahead, strict=False))
            alike = next((index for index, (was, now) in pairs if was is not now), len(memo.waiters))
            del memo.waiters[alike:], memo.forks[alike:]
            for waiter in ahead[alike:]:
                memo.forks.append((memo.forks[-1] if memo.forks else self)._serve(waiter))
                memo.waiters.append(waiter)
        return memo.forks[len(ahead) - 1] if ahead else self

    def _serve(self, waiter: Waiter) -> "Placer":
        if self.has_room(waiter):
            return self
        answer = self._seen_by(waiter.login)._answer(waiter.request)
        if answer.hold and answer.victims and not waiter.may_preempt:
            answer = replace(answer, hold=Hold(answer.hold.host))
        fork = self._after(waiter.request, answer)
        return replace(fork, served_last=waiter.request.member) if answer.placement else fork

    def _seen_by(self, login: InventoryCache | None) -> "Placer":
        """Returns a fork that has another login's facts too. Its machine may need a template that only it has read."""
        if login is None or login is self.login:
            return self
        if login not in self._memo.views:
            inventory = merged_inventory(self.snapshot.inventory, login.inventory)
            self._memo.views[login] = replace(self, snapshot=self.snapshot.with_inventory(inventory))
        return self._memo.views[login]

    def _answer(self, request: Request) -> Answer:
        """Answers as if nobody else waited. Machines that differ only in name share one refusal."""
        member = request.member
        kind = None if self.snapshot.machine(member.id) else (member.group, member.revision, request.failure_domain)
        if (known := self._memo.refused.get(kind)) and known[0].is_like(request):
            return known[1]
        answer = self._schedule(self._completed(request))
        waits = not (isinstance(request, Move) and is_refused(request, answer))
        if waits and answer.reason in (WAITING_FOR_HOST, CANNOT_MIGRATE):
            answer = self._with_hold(request, answer)
        if kind and not answer.placement:
            self._memo.refused[kind] = request, answer
        return answer

    def _completed(self, request: Request) -> Request:
        """Adds what the rules must know of the quota's use and of the held hosts."""
        member, allowance = request.member, None
        quota, existing = self.quotas.of(member.namespace), self.snapshot.machine(member.id)
        if quota and quota.spec.limits and not (existing and existing.arrived):  # a VM that moves adds nothing
            used = self.quotas.used(quota, [self.snapshot.shares, *self.elsewhere])
            used -= self.snapshot.shares.of(member.replaces or member.id)
            for holder, hold in self.holds:  # or its victims might go for a machine that is then over quota
                if (room := hold.placement) and self.quotas.of(holder.namespace) is quota:
                    is_counted = holder.replaces or self.snapshot.machine(holder.id)
                    used.update({} if is_counted else share_of(room.size, room.disk_bytes, room.pci_mappings))
            allowance = Allowance(quota.metadata.name, quota.spec.limits, used)
        return replace(request, allowance=allowance, holders=self._holders) if allowance or self.holds else request

    def _schedule(self, request: Request) -> Answer:
        decision = schedule(request, self.snapshot.without_machine(request.member.replaces))
        if decision.placement and (obstacle := self._obstacle(request, decision.placement)):
            reason, message, cures = obstacle
            return Answer(None, decision.verdicts, reason, message, (), decision.remarks, cures, decision.placement)
        return Answer.of(decision)

    def _with_hold(self, request: Request, answer: Answer) -> Answer:
        future, member = self._future, request.member
        giving_way, cleared = future._giving_way(member.priority), {it.host for _, it in self.holds if it.placement}
        if not (giving_way or cleared):
            return answer
        request = future._completed(request)

        def fit(fork: Snapshot, host: str) -> Placement | None:
            placement = placement_on(host, request, fork.without_machine(member.replaces), present=self.snapshot)
            return placement if placement and not self._obstacle(request, placement) else None

        pending = self.preemptions.get(preemption_key(member))
        search = HoldSearch(member.priority, future.snapshot, giving_way, fit, pending, cleared)
        if hold := search.find(nearest_misses(answer.verdicts)):
            answer = replace(answer.holding(hold), cures=answer.cures | Cure.MACHINE_CHANGED)
            if pending and not hold.placement:
                answer = replace(answer, message=f"{answer.message}. {_BARRED}")
        return answer

    def _giving_way(self, priority: int) -> Mapping[str, Sequence[Member]]:
        if priority not in self._memo.giving_way:
            found = defaultdict(list)
            for host in self.snapshot.hosts():
                for machine in self.snapshot.machines_on(host.name):
                    if gives_way(member := self.quotas.standing(machine.member), priority):
                        found[host.name].append(member)
            self._memo.giving_way[priority] = found
        return self._memo.giving_way[priority]

    def _room(self, member: Member, placement: Placement) -> PlacedMachine:
        """Returns the room that a waiter would take. A VM that moves keeps the room that it has, too."""
        existing = self.snapshot.machine(member.id)
        if existing and existing.arrived:
            member = _on_target(member)
        return PlacedMachine(replace(member, deleting=False, removable=False), placement)

    def _obstacle(self, request: Request, placement: Placement) -> tuple[str, str, Cure] | None:
        """Returns why the machine would get no working VM, although a host has room for it."""
        if placement.source is None:  # it has its VM
            return None
        spec, inventory = request.machine, self.snapshot.inventory
        problem = address_problem(spec.network, request.cluster, placement.failure_domain)
        if problem and request.cluster is not NO_CLUSTER:
            return INVALID_CONFIGURATION, problem, Cure.NOTHING_ELSE
        if problem := agent_problem(spec, placement.source.vmid, inventory):
            return INVALID_CONFIGURATION, problem, Cure.CONFIG_EDITED
        if spec.vm_id_range and not self.vmids.unused(request.member.id, span_of(spec.vm_id_range), inventory.listing):
            return NO_FREE_VMID, all_taken(spec.vm_id_range), Cure.MACHINE_CHANGED
        return None

    @cached_property
    def _future(self) -> "Placer":
        """The fork in which those ahead have the room that is coming free, so that nobody counts on it twice."""
        snapshot = self.snapshot
        for member, hold in self.holds:
            if hold.placement:
                room = self._room(member, hold.placement)
                snapshot = without(snapshot, [*hold.victims, *hold.leaving]).with_machine(room)
        lasting = tuple((member, hold) for member, hold in self.holds if not hold.placement)
        return self if snapshot is self.snapshot else replace(self, snapshot=snapshot, holds=lasting)

    @cached_property
    def _holders(self) -> dict[str, Member]:
        return {hold.host: member for member, hold in sorted(self.holds, key=lambda each: each[0].priority)}

    @cached_property
    def _memo(self) -> _Memo:
        return _Memo()


def _on_target(member: Member) -> Member:
    return replace(member, supposed="target", replaces=member.id)


_BARRED = (
    "Its group preempts no more, since its last preemption has not led to a provisioned machine; to allow another, "
    f"remove the annotation {PREEMPTIONS_ANNOTATION} from the ProxmoxCluster"
)
