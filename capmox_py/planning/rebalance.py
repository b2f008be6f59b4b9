"""Proposes the migrations that mend broken spread, and then those that even out load. No I/O.

It takes the best move that the Placer allows, supposes it done on a fork, and looks again, until no move is left.
So each move is valid once those before it have ended, and a second run proposes nothing.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from capmox_py.datacenter.inventory import Inventory
from capmox_py.placement.placer import Placer
from capmox_py.planning.spreads import Excess, GroupSpread
from capmox_py.scheduler.amounts import NOTHING, Amount
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import first_match

LEAST_GAIN = 0.02  # of the average load

FactsFor = Callable[[Move], Inventory]  # reads what the decision on a move needs, if the snapshot lacks it


class Proposal(NamedTuple):
    member: Member
    source: str
    target: str
    purpose: str  # spread or load


class _Candidate(NamedTuple):
    move: Move
    source: HostView
    target: HostView
    charge: Amount


@dataclass(frozen=True)
class Rebalancing:
    proposals: Sequence[Proposal]
    loads_before: Mapping[str, float]
    loads_after: Mapping[str, float]
    is_cut_short: bool  # `max_moves` has left out a move
    broken: Sequence[Member]  # a machine of each group whose spread is still broken


def rebalance(
    placer: Placer,
    moves: Sequence[Move],
    spreads: Sequence[GroupSpread],
    facts_for: FactsFor | None = None,
    max_moves: int | None = None,
) -> Rebalancing:
    """Returns the proposals, in the order in which to carry them out. `moves` are the machines that may migrate."""
    search = _Search(placer, moves, spreads)
    before, proposals = search.loads(), list[Proposal]()
    while (found := search.next_move(facts_for)) and len(proposals) != max_moves:
        proposal, search.placer = found
        proposals.append(proposal)
    broken = {each.sample.group: each.sample for each in spreads if any(each.excess(search.snapshot).hard)}
    return Rebalancing(proposals, before, search.loads(), found is not None, list(broken.values()))


class _Search:
    def __init__(self, placer: Placer, moves: Sequence[Move], spreads: Sequence[GroupSpread]) -> None:
        self.placer = placer
        self._moves = sorted(moves, key=lambda move: (move.member.namespace, move.member.name))
        self._spreads = {move.vmid: [each for each in spreads if each.counts(move.member)] for move in moves}
        self._counts_stopped = not moves or any(move.count_stopped_guests for move in moves)
        self._excesses: dict[GroupSpread, Excess] = {}

    @property
    def snapshot(self) -> Snapshot:
        return self.placer.snapshot

    def loads(self) -> dict[str, float]:
        return {host.name: self._load(host) for host in self._hosts()}

    def next_move(self, facts_for: FactsFor | None) -> tuple[Proposal, Placer] | None:
        """Returns the best move that is allowed, and the fork in which it has been made."""
        self._excesses.clear()
        for purpose, candidates in (("spread", self._for_spread()), ("load", self._for_load())):
            for each in candidates:
                if fork := self._after(each, facts_for):
                    return Proposal(each.move.member, each.source.name, each.target.name, purpose), fork
        return None

    def _for_spread(self) -> Iterator[_Candidate]:
        """Yields first the moves that mend most, and of those the ones that leave the load most even."""
        broken = [it for it in self._moves if any(any(self._excess(each).hard) for each in self._spreads[it.vmid])]
        reliefs: dict[Hashable, tuple[int, int] | None] = {}
        found = []
        for each in self._candidates(broken):
            labels = frozenset(each.move.member.labels.items())
            kind = labels, *self._spreads[each.move.vmid], each.source.name, each.target.name
            if kind not in reliefs:
                reliefs[kind] = self._relief(each, counting_soft=False)
            if (relief := reliefs[kind]) and relief[0] > 0:
                found.append(((relief[0], not _is_tainted(each), relief[1], self._gain(each)), each))
        yield from _best_first(found)

    def _for_load(self) -> Iterator[_Candidate]:
        """Yields the moves that gain enough and worsen no spread: by their source's load, and then by their gain."""
        loads = self.loads()
        least = LEAST_GAIN * fmean([loads[host.name] for host in self._hosts() if not host.trouble] or [0])
        found = []
        for each in self._candidates([move for move in self._moves if not move.packs]):
            source, target = loads[each.source.name], loads[each.target.name]
            if source > target and (gain := self._gain(each)) > 0 and gain >= least and not _is_tainted(each):
                found.append(((source, gain, -target), each))
        yield from (each for each in _best_first(found) if self._relief(each, counting_soft=True))

    def _candidates(self, moves: Sequence[Move]) -> Iterator[_Candidate]:
        hosts, guests = {host.name: host for host in self._hosts()}, self.snapshot.inventory.listing.guests
        targets = [host for host in hosts.values() if not host.trouble]
        for move in moves:
            if (placed := self.snapshot.machine(move.member.id)) and (source := hosts.get(placed.host(guests))):
                charge = placed.charge(guests).amount
                yield from (_Candidate(move, source, target, charge) for target in targets if target is not source)

    def _relief(self, each: _Candidate, *, counting_soft: bool) -> tuple[int, int] | None:
        """Returns by how much the move lowers the hard and the soft excess, or None if it worsens a spread."""
        move, hard, soft = each.move, 0, 0
        there = move.placement.model_copy(update={"host": each.target.name})
        fork = self.snapshot.with_machine(PlacedMachine(move.member, there, move.vmid))
        for spread in self._spreads[move.vmid]:
            before, after = self._excess(spread), spread.excess(fork)
            if after.is_worse_than(before, counting_soft=counting_soft):
                return None
            hard += sum(before.hard) - sum(after.hard)
            soft += sum(before.soft) - sum(after.soft)
        return hard, soft

    def _gain(self, each: _Candidate) -> float:
        """Returns how far the fuller of the two hosts ends up below the load that the source had."""
        after = self._load(each.source, NOTHING - each.charge), self._load(each.target, each.charge)
        return self._load(each.source) - max(after)

    def _after(self, each: _Candidate, facts_for: FactsFor | None) -> Placer | None:
        """Returns the fork in which the VM has moved, if the controller would move it."""
        move = replace(each.move, to=each.target.name)
        inventory = facts_for(move) if facts_for else self.snapshot.inventory
        placed = self.snapshot.machine(move.member.id)
        if placed and not placed.arrived:  # an earlier proposal has moved it
            inventory = _with_vm_on(each.source.name, move.vmid, inventory)
        asked = replace(self.placer, snapshot=self.snapshot.with_inventory(inventory))
        target = asked.decide(move).placement
        return self.placer.with_move(move, target) if target else None

    def _load(self, host: HostView, change: Amount = NOTHING) -> float:
        """Returns the host's memory or CPU charge as a share of its size, whichever is higher."""
        charged, size = host.charged(self._counts_stopped), host.capacity
        memory, cpu = charged.memory_mib + change.memory_mib, charged.cpu_milli + change.cpu_milli
        return max(memory / size.memory_mib, cpu / size.cpu_milli)

    def _hosts(self) -> list[HostView]:
        return [host for host in self.snapshot.hosts() if host.row.is_up and host.row.memory_mib and host.row.threads]

    def _excess(self, spread: GroupSpread) -> Excess:
        if spread not in self._excesses:
            self._excesses[spread] = spread.excess(self.snapshot)
        return self._excesses[spread]


def _best_first(ranked: Sequence[tuple[tuple[float, ...], _Candidate]]) -> list[_Candidate]:
    return [each for _, each in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _is_tainted(each: _Candidate) -> bool:
    """Returns whether the target has a taint that the machine does not tolerate, be it only `PreferNoSchedule`."""
    return any(not first_match(taint, each.move.tolerations) for taint in each.target.taints)


def _with_vm_on(host: str, vmid: int, inventory: Inventory) -> Inventory:
    guests, mobility = inventory.listing.guests, inventory.mobility
    if vmid not in guests or vmid not in mobility:
        return inventory
    listing = replace(inventory.listing, guests={**guests, vmid: replace(guests[vmid], host=host)})
    return replace(inventory, listing=listing, mobility={**mobility, vmid: replace(mobility[vmid], host=host)})
