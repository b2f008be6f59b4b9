"""Decides which of a cluster's machines under a `NoExecute` taint migrate or are replaced, and which wait. No I/O."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from capmox_py.api import names
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.api.placement import Placement
from capmox_py.api.record import Record
from capmox_py.datacenter.inventory import Guest, Listing
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, annotations_of, dig, key_of, labels_of, owners_of
from capmox_py.placement.answer import Answer
from capmox_py.placement.line import Line
from capmox_py.placement.moves import (
    MIGRATING,
    MIGRATION_FAILED,
    NOT_JOINED,
    WAITING_FOR_TURN,
    is_ready_to_move,
    reason_to_wait,
)
from capmox_py.placement.placer import Placer
from capmox_py.placement.preemptions import preemption_key
from capmox_py.placement.requests import failure_domain_of, member_of, own_record
from capmox_py.placement.vmids import span_of
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.domains import next_domains
from capmox_py.scheduler.move import CANNOT_MIGRATE, Move
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import toleration_seconds

EVICTING = "Evicting"
REQUESTED, MIGRATION_REQUESTED = "ReplacementRequested", "MigrationRequested"
UNDER_WAY = ("Tolerating", WAITING_FOR_TURN, REQUESTED, MIGRATION_REQUESTED, MIGRATING)  # any other needs an admin
QUORUM_AT_RISK = "QuorumAtRisk"
MOST_FAILURES = 3  # of its migration, before `LiveMigrateIfPossible` has a machine replaced
_AWAITS_REPLACEMENT = "the machine that went last has not been replaced yet"
_OR_REPLACE = ". Remove the obstacle, or set evictionStrategy: LiveMigrateIfPossible to have the machine replaced"
_OR_MIGRATE = "or set evictionStrategy: LiveMigrate"


@dataclass(frozen=True, eq=False)
class ClusterMachine:
    obj: Object  # the ProxmoxMachine
    machine: Object

    @cached_property
    def member(self) -> Member:
        return member_of(self.obj, self.machine)

    @cached_property
    def record(self) -> Record | None:
        return own_record(self.obj)

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def host(self) -> str | None:
        return dig(self.obj, "status", "proxmoxNode") or None

    @property
    def owner(self) -> Object | None:
        """Returns the reference to the MachineSet or control plane that would replace it."""
        return next(
            (ref for ref in owners_of(self.machine) if ref.get("controller") and ref["kind"] != "Cluster"), None
        )

    @property
    def remediation(self) -> str | None:
        """Returns the value of the annotation that asks for its replacement."""
        return annotations_of(self.machine).get(names.REMEDIATE_ANNOTATION)

    def row_in(self, listing: Listing) -> Guest | None:
        return listing.guests.get(self.record.vmid) if self.record else None

    @property
    def is_in_motion(self) -> bool:
        """Tells whether it is being deleted, or has not joined yet."""
        return self.member.deleting or not dig(self.machine, "status", "nodeRef")


class Eviction(NamedTuple):
    """A machine that may not stay on its host."""

    machine: ClusterMachine
    tolerated_seconds: int
    replacement: Request
    move: Move | None = None  # None if its strategy is to be replaced
    loss: str | None = None  # why its host counts as lost. It is then replaced, and does not wait for its turn


class EvictionStep(NamedTuple):
    """How far one eviction has got."""

    reason: str
    detail: str
    room: Sequence[PlacedMachine] = ()  # to keep for the replacement
    in_line: Sequence[tuple[Request, Answer]] = ()  # the requests that are to wait in line
    migrates: bool = False  # its VM is to migrate as soon as it can
    target: Placement | None = None  # where that would take it now
    why_not_migrated: str = ""  # for a machine that falls back to its replacement


@dataclass(frozen=True)
class Drain:
    """One cluster, as far as its evictions depend on it."""

    machines: Sequence[ClusterMachine]
    health_checks: Sequence[LabelSelector]
    control_plane_domains: Sequence[str]
    awaits_replacement: bool  # a machine has gone, and its replacement has not appeared yet
    now: datetime
    down: Set[Key] = frozenset()  # the machines whose VMs do not run, or are on a host that is offline

    def decide(self, evictions: Sequence[Eviction], placer: Placer) -> dict[Key, EvictionStep]:
        busy = [each for each in self.machines if each.remediation is not None]
        busy += [each for each in self.machines if each.is_in_motion]
        steps = {}
        for eviction in evictions:
            step = self._toleration(eviction) or self._migration(eviction, placer)
            if step is None or (step.migrates and self._gives_up(eviction, step, placer)):
                step = _with_fallback(step, self._replacement(eviction, busy, placer))
            if eviction.move and step.target:
                placer = placer.with_move(eviction.move, step.target)
            for machine in step.room:
                placer = placer.with_machine(machine)
            busy += [eviction.machine] if step.room else []
            steps[eviction.machine.key] = step
        return steps

    def _toleration(self, eviction: Eviction) -> EvictionStep | None:
        # The condition is True from the moment that the taint is noticed, so it keeps the clock through a restart.
        since = dig(find_condition(eviction.machine.obj, EVICTING), "lastTransitionTime")
        waited = (self.now - datetime.fromisoformat(since)).total_seconds() if since else 0
        seconds = eviction.tolerated_seconds
        return EvictionStep("Tolerating", f"the machine tolerates it for {seconds} s") if waited < seconds else None

    def _migration(self, eviction: Eviction, placer: Placer) -> EvictionStep | None:
        """Returns its migration's step, or None if it is to be replaced. A migration under way ends first."""
        old, move = eviction.machine, eviction.move
        if eviction.loss:
            return None
        if (placed := placer.snapshot.machine(old.key)) and placed.migration:
            told = find_condition(old.obj, MIGRATING) if placed.migration.stalled else None
            detail = f"its VM is migrating to {placed.migration.target.host}"
            reason = dig(told, "reason", default=MIGRATING)
            return EvictionStep(reason, dig(told, "message", default=detail), migrates=bool(move))
        if move is None or (old.remediation is not None and move.eviction_strategy != "LiveMigrate"):
            return None
        if not (old.record and is_ready_to_move(old.record)):
            return EvictionStep(WAITING_FOR_TURN, NOT_JOINED)
        # The snapshot shows neither a control plane that is about to lose a machine, nor one that just has.
        if old.member.is_control_plane and ((risk := being_replaced(self._peers(old))) or self.awaits_replacement):
            return EvictionStep(WAITING_FOR_TURN, risk or _AWAITS_REPLACEMENT)
        answer = placer.decide(move)
        if answer.placement is None:
            is_stuck = answer.reason == CANNOT_MIGRATE and move.eviction_strategy == "LiveMigrate"
            detail = f"its VM cannot migrate: {answer.message}" + is_stuck * _OR_REPLACE
            return EvictionStep(reason_to_wait(answer), detail, migrates=True)
        down = min((each.key for each in self._peers(old) if each.key in self.down), default=None)
        if down and old.key not in self.down:  # a machine that is down itself can migrate at no risk
            return EvictionStep(
                QUORUM_AT_RISK, f"{down.name} is down; bring it back, and this VM migrates", migrates=True
            )
        if failed := old.record.failed_migrations:
            return EvictionStep(MIGRATION_FAILED, failed.cause, migrates=True, target=answer.placement)
        return EvictionStep(MIGRATION_REQUESTED, "its VM migrates in its turn", migrates=True, target=answer.placement)

    def _gives_up(self, eviction: Eviction, step: EvictionStep, placer: Placer) -> bool:
        """Returns whether the machine is to be replaced after all. Lack of room, or a lock, is no cause for that."""
        record, placed = eviction.machine.record, placer.snapshot.machine(eviction.machine.key)
        if not eviction.move or eviction.move.eviction_strategy == "LiveMigrate" or (placed and placed.migration):
            return False
        failed = record.failed_migrations if record else None
        failures = failed.count - failed.by_annotation if failed else 0
        return step.reason == CANNOT_MIGRATE or failures >= MOST_FAILURES

    def _replacement(self, eviction: Eviction, busy: list[ClusterMachine], placer: Placer) -> EvictionStep:
        step = self._obstacle(eviction) or self._risk_to_quorum(eviction.machine) or self._find_room(eviction, placer)
        needs_turn = step.room and eviction.machine.remediation is None and not eviction.loss
        if needs_turn and (waiting := self._wait_for_turn(eviction.machine, busy, placer)):
            # Out of line, it would lose the room to its victims' successors, and could not preempt again.
            has_preempted = preemption_key(eviction.replacement.member) in placer.preemptions
            return waiting._replace(in_line=step.in_line if has_preempted else ())
        return step._replace(in_line=()) if step.room else step

    def _obstacle(self, eviction: Eviction) -> EvictionStep | None:
        old, or_migrate = eviction.machine, "" if eviction.loss else f", {_OR_MIGRATE}"
        if old.member.is_control_plane and not self._peers(old):
            advice = "bring the host back, or restore it from a backup" if eviction.loss else f"scale it up{or_migrate}"
            return EvictionStep("LoneControlPlane", f"a control plane of one cannot be replaced; {advice}")
        if not old.owner:
            return EvictionStep(
                "NoOwner", f"no MachineSet or control plane would replace this Machine; delete it{or_migrate}"
            )
        if not any(selector.matches(labels_of(old.machine)) for selector in self.health_checks):
            advice = f"create a MachineHealthCheck that selects the Machine, so that it is replaced{or_migrate}"
            return EvictionStep("NoMachineHealthCheck", advice)
        return None

    def _risk_to_quorum(self, old: ClusterMachine) -> EvictionStep | None:
        """Says why etcd cannot spare the machine. It needs a majority before the removal, and after it."""
        members = {each.key for each in self.machines if each.member.is_control_plane and not each.is_in_motion}
        down = members & self.down
        if old.key not in members or not down:
            return None
        if 2 * len(down) >= len(members):
            count = f"only {len(members - down)} of the control plane's {len(members)} machines"
            return EvictionStep(QUORUM_AT_RISK, f"{count} can be reached, which is no majority; bring the others back")
        if 2 * len(down - {old.key}) >= len(members) - 1:
            detail = f"{min(down).name} is down, so the control plane needs this machine for its majority"
            return EvictionStep(QUORUM_AT_RISK, detail)
        return None

    def _find_room(self, eviction: Eviction, placer: Placer) -> EvictionStep:
        room, asked = [], []
        if eviction.machine.remediation is not None:  # it has had its turn, and keeps its room
            placer = replace(placer, line=Line())
        for request in self._replacements(eviction):
            decision = placer.decide(request)
            if (placement := decision.placement) is None:
                detail = f"its replacement would have nowhere to go: {decision.message}"
                return EvictionStep(
                    "NoRoomForReplacement", detail, in_line=[] if decision.rejected else [(request, decision)]
                )
            if seconds_allowed(request, placement.host, placer.snapshot) is not None:
                detail = f"its replacement would go to {placement.host} and be evicted in turn"
                return EvictionStep("NoRoomForReplacement", f"{detail}; mark that host unschedulable")
            room.append(PlacedMachine(request.member, placement))
            asked.append((request, decision))
        return EvictionStep(REQUESTED, "Cluster API has been asked to replace the Machine", room, asked)

    def _replacements(self, eviction: Eviction) -> Iterator[Request]:
        """Yields a request for each failure domain that the replacement may get. A worker keeps its own."""
        old, request = eviction.machine, eviction.replacement
        domains = [request.failure_domain]
        if old.member.is_control_plane:
            taken = (failure_domain_of(each.machine) for each in self._peers(old))
            domains = next_domains(self.control_plane_domains, taken)
        spec = _with_vmid_of(old, request.machine)
        for index, domain in enumerate(domains):
            member = replace(request.member, outdated=False, deleting=False, supposed=index, replaces=old.key)
            is_open = old.member.is_control_plane
            yield replace(request, member=member, machine=spec, failure_domain=domain, domain_is_open=is_open)

    def _wait_for_turn(self, old: ClusterMachine, busy: list[ClusterMachine], placer: Placer) -> EvictionStep | None:
        for other in self._peers(old):
            if (placed := placer.snapshot.machine(other.key)) and placed.migration:
                return EvictionStep(WAITING_FOR_TURN, f"{other.key.name} is migrating")
        for other in busy:
            # One that waits for room may do so for ever, so it holds up only its own group.
            if other is not old and (other.key not in placer.line.waiters or other.member.group == old.member.group):
                return EvictionStep(WAITING_FOR_TURN, f"{other.key.name} is being replaced, or has not joined yet")
        return EvictionStep(WAITING_FOR_TURN, _AWAITS_REPLACEMENT) if self.awaits_replacement else None

    def _peers(self, old: ClusterMachine) -> list[ClusterMachine]:
        """Returns the other machines of its control plane. A worker has none."""
        machines = self.machines if old.member.is_control_plane else ()
        return [each for each in machines if each.member.is_control_plane and each is not old]


def being_replaced(peers: Iterable[ClusterMachine]) -> str | None:
    """Says which of them keeps its control plane below full strength, whether or not its VM runs."""
    name = min((each.key.name for each in peers if each.remediation is not None or each.is_in_motion), default=None)
    return f"{name} is being replaced, or has not joined yet" if name else None


def _with_fallback(migration: EvictionStep | None, replacement: EvictionStep) -> EvictionStep:
    """Returns the step for a machine that is to be replaced. While nothing can do that, it still tries to migrate."""
    if migration is None:
        return replacement
    detail = f"{migration.detail}. So it is to be replaced: {replacement.detail}".removesuffix(f", {_OR_MIGRATE}")
    migrates = replacement.reason not in UNDER_WAY
    return replacement._replace(detail=detail, migrates=migrates, why_not_migrated=migration.detail)


def seconds_allowed(request: Request, host: str | None, snapshot: Snapshot) -> int | None:
    """Returns how long the machine may stay on that host. None is for ever."""
    view = snapshot.host(host)
    return toleration_seconds(view.taints, request.tolerations) if view else None


def _with_vmid_of(old: ClusterMachine, spec: ProxmoxMachineSpec) -> ProxmoxMachineSpec:
    """Returns the spec without a VMID range that has the old VM's. That VMID is free when the replacement comes."""
    is_freed = old.record and old.record.vmid in span_of(spec.vm_id_range)
    return spec.model_copy(update={"vm_id_range": None}) if is_freed else spec
