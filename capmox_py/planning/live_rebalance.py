"""Finds the machines of a live datacenter that may migrate, and proposes their moves."""

from collections import Counter
from dataclasses import replace
from functools import partial

from capmox_py.api import names
from capmox_py.datacenter.inventory import Inventory
from capmox_py.kube.objects import annotations_of, dig
from capmox_py.placement.moves import in_the_way, is_ready_to_move
from capmox_py.placement.placer import Placer
from capmox_py.placement.requests import move_for
from capmox_py.planning.live_machines import LiveMachine, live_machines
from capmox_py.planning.messages import counted
from capmox_py.planning.rebalance import Rebalancing, rebalance
from capmox_py.planning.spreads import spreads_of
from capmox_py.planning.state import DatacenterState
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import toleration_seconds


def rebalance_live(state: DatacenterState, max_moves: int | None) -> Rebalancing:
    """Returns the proposals, and notes how many machines may not move and why."""
    machines = [each for each in live_machines(state) if not each.member.deleting]
    reasons = {each: _reason_to_stay(each, state.placer.snapshot) for each in machines}
    for reason, count in Counter(filter(None, reasons.values())).most_common():
        state.catalog.notify("note", f"{counted(count, 'machine')} left in place: {reason}")
    if not machines:
        state.catalog.notify("warning", "the management cluster has no machine in this datacenter")

    def facts_for(move: Move) -> Inventory:
        return state.gather(partial(needs, move)).inventory

    moves = [move_for(each.request, each.record) for each in machines if not reasons[each]]
    domains = {each.member.group: [dig(domain, "name") for domain in each.failure_domains] for each in machines}
    spreads = list(spreads_of([each.request for each in machines], domains))
    return rebalance(_once_migrations_end(state.placer), moves, spreads, facts_for, max_moves)


def _reason_to_stay(machine: LiveMachine, snapshot: Snapshot) -> str | None:
    request, host = machine.request, snapshot.host(machine.host)
    if request.eviction_strategy == "Replace":
        return "evictionStrategy is Replace; set LiveMigrate or LiveMigrateIfPossible to allow migration"
    if machine.is_paused:
        return "paused"
    if not is_ready_to_move(machine.record):
        return "the node has not joined yet"
    is_evicted = host and toleration_seconds(host.taints, request.tolerations) is not None
    if is_evicted or names.REMEDIATE_ANNOTATION in annotations_of(machine.machine):
        return "a drain or a replacement is under way"
    if machine.record.migration or names.MOVE_TO_ANNOTATION in annotations_of(machine.obj):
        return "a migration is under way"
    return in_the_way(machine.member, (), snapshot) if machine.member.is_control_plane else None


def _once_migrations_end(placer: Placer) -> Placer:
    """Returns a fork in which the running migrations have ended, so that no source seems fuller than it will be."""
    for each in placer.snapshot.machines():
        if each.migration and not each.migration.stalled:
            placement = each.migration.outcome(each.placement)
            placer = placer.with_machine(replace(each, placement=placement, arrived=False, migration=None))
    return placer
