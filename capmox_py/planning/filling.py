"""Adds machines of one group to a fork until the next would wait."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from capmox_py.api.placement import Placement
from capmox_py.placement.placer import Placer
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import HostedMachine
from capmox_py.planning.newcomers import Newcomers
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.domains import next_domains
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.room import ENDLESS, Room, times
from capmox_py.scheduler.shares import share_of

_BATCH = 1024  # the machines that are charged one by one between two decisions
_MOST = 100_000  # this many count as no limit


@dataclass(frozen=True)
class Capacity:
    group: Group
    machines: int  # those that it has, or that the plan has placed
    more: int | None  # None if nothing limits it
    by_host: Mapping[str, int]
    by_domain: Mapping[str | None, int]
    obstacle: Decision | None  # on the next machine after those


class Filling:
    def __init__(self, newcomers: Newcomers, placer: Placer, machines: list[HostedMachine]) -> None:
        self._newcomers = newcomers
        self._placer = placer
        self._domains_before = Counter(each.failure_domain for each in machines)
        self._domains = self._domains_before.copy()
        self._offered = newcomers.offered_domains(placer.snapshot)
        self._by_host: Counter[str] = Counter()

    def count(self, decisions: int) -> Capacity:
        """Fills the fork. That many machines get a decision of their own before the rest are added in bulk."""
        group, decision = self._newcomers.group, self._add_one_by_one(decisions)
        if decision.placement and (not self._add_in_bulk() or (decision := self._add_one_by_one(_MOST)).placement):
            return Capacity(group, self._domains_before.total(), None, {}, {}, None)
        by_host, by_domain = dict(sorted(self._by_host.items())), self._domains - self._domains_before
        return Capacity(group, self._domains_before.total(), self._by_host.total(), by_host, by_domain, decision)

    def _add_one_by_one(self, most: int) -> Decision:
        """Returns the decision on the first machine that was not added."""
        while (decision := self._decide()).placement and most:
            self._placer = self._with(self._placer, decision.placement)
            self._note([decision.placement])
            most -= 1
        return decision

    def _add_in_bulk(self) -> bool:
        """Adds what the hosts have room for, up to a limit that they share. Returns False if there is no end to it."""
        domains: Sequence[str | None] = self._offered or [None]
        prepared = {domain: self._placer.prepared(self._newcomers.request(domain)) for domain in domains}
        rooms = {domain: Room(*prepared[domain]) for domain in domains}
        if all(self._is_endless(prepared[domain][0], rooms[domain]) for domain in domains):
            return False
        is_each_counted = bool(prepared[domains[0]][0].allowance) or rooms[domains[0]].links_hosts
        placements = self._dealt({domain: iter(room) for domain, room in rooms.items()})
        while batch := list(islice(placements, _BATCH if is_each_counted else _MOST)):
            fitting = self._add_batch(batch, self._one_each(batch) if is_each_counted else self._heaped(batch))
            if fitting < len(batch) or self._by_host.total() >= _MOST:
                return fitting < len(batch)
        return True

    def _add_batch(self, batch: list[Placement], fork_with: Callable[[int], Placer]) -> int:
        """Adds those that the placer accepts, and returns how many. A limit that refuses one refuses the rest."""

        def is_refused(index: int) -> bool:
            domain = batch[index].failure_domain if self._offered else None
            return fork_with(index).decide(self._newcomers.request(domain)).placement is None

        fitting = bisect_left(range(len(batch)), True, key=is_refused) if is_refused(len(batch) - 1) else len(batch)
        self._placer = fork_with(fitting)
        self._note(batch[:fitting])
        return fitting

    def _one_each(self, batch: list[Placement]) -> Callable[[int], Placer]:
        """Returns a way to get the fork with the first so many of the batch."""
        forks = [self._placer]

        def fork_with(count: int) -> Placer:
            for placement in batch[len(forks) - 1 : count]:
                forks.append(self._with(forks[-1], placement))
            return forks[count]

        return fork_with

    def _heaped(self, batch: list[Placement]) -> Callable[[int], Placer]:
        """Does the same for less, by charging like machines as one. A quota or a hard spread would miscount them."""

        def fork_with(count: int) -> Placer:
            placer, counts = self._placer, Counter(map(id, batch[:count]))
            for key, placement in {id(each): each for each in batch[:count]}.items():
                heap = replace(
                    self._newcomers.member(), name=f"{counts[key]} more of {self._newcomers.group.member.name}"
                )
                placer = placer.with_machine(PlacedMachine(heap, times(placement, counts[key])))
            return placer

        return fork_with

    def _is_endless(self, request: Request, room: Room) -> bool:
        """Returns whether there are hosts without a limit, and no limit that they share."""
        if not (placement := room.endless_placement()):
            return False
        share = share_of(placement.size, placement.disk_bytes, placement.pci_mappings)
        if request.allowance and any(share.get(resource) for resource in request.allowance.hard):
            return False
        heaped = self._with(self._placer, times(placement, ENDLESS))
        return heaped.decide(self._newcomers.request(request.failure_domain)).placement is not None

    def _dealt(self, rooms: Mapping[str | None, Iterator[Placement]]) -> Iterator[Placement]:
        """Yields the hosts' room in the order in which Cluster API takes the failure domains."""
        taken = self._domains.copy()
        if not self._offered:
            yield from rooms[None]
            return
        while True:
            tied = next_domains(self._offered, taken)
            placements = list(filter(None, (next(rooms[domain], None) for domain in tied)))
            if len(placements) < len(tied):
                return
            taken.update(tied)
            yield from placements

    def _decide(self) -> Decision:
        return self._newcomers.decide_among(self._placer, next_domains(self._offered, self._domains))[1]

    def _with(self, placer: Placer, placement: Placement) -> Placer:
        return placer.with_machine(PlacedMachine(self._newcomers.member(), placement))

    def _note(self, placements: list[Placement]) -> None:
        self._by_host.update(placement.host for placement in placements)
        self._domains.update(placement.failure_domain for placement in placements)
