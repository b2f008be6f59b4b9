"""How many more machines of each group fit, on which hosts, and what stops the next."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from capmox_py.api.placement import Placement
from capmox_py.placement.placer import Placer
from capmox_py.planning import supplies
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import Forecast, Resident
from capmox_py.planning.messages import InputError, Track, untracked
from capmox_py.planning.newcomers import Newcomers
from capmox_py.planning.plain import PlainSize, plain_groups, with_blank_template
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.domains import next_domains
from capmox_py.scheduler.room import ENDLESS, Room, times

# A group's first machines each get a decision of their own. That is slow, so the rest are counted in bulk.
_DECISIONS_EACH = 100
_DECISIONS_IN_ALL = 1000
_BATCH = 1024  # the machines that are charged in bulk between two decisions
_MOST = 100_000  # more than this counts as no limit


@dataclass(frozen=True)
class Capacity:
    group: Group
    machines: int  # those that it has, or that the plan has placed
    more: int | None  # None if nothing limits it
    by_host: Mapping[str, int]
    obstacle: Decision | None  # on the next machine after those


def of_groups(forecast: Forecast, track: Track = untracked) -> list[Capacity]:
    """Counts each group by itself, so the counts are alternatives and do not add up."""
    groups, state, found = _groups_to_count(forecast), forecast.state, []
    for group in track(groups, "counting groups"):
        newcomers = Newcomers(group, state, forecast.revision_of(group))
        filling = _Filling(newcomers, state.placer, forecast.residents_of(group))
        found.append(filling.count(min(_DECISIONS_EACH, _DECISIONS_IN_ALL // len(groups))))
        for shortage in supplies.shortages(forecast, group, found[-1].more):
            state.catalog.notify("warning", f"{group.origin}: {shortage}")
    return found


def of_size(forecast: Forecast, size: PlainSize, track: Track = untracked) -> list[Capacity]:
    """Counts plain VMs, for each cluster by itself."""
    state, found = forecast.state, []
    for group in track(plain_groups(size, state.catalog), "counting clusters"):
        newcomers = Newcomers(forecast.supposed(group), state, size.name, with_blank_template)
        placer = replace(state.placer, snapshot=with_blank_template(state.placer.snapshot))
        found.append(_Filling(newcomers, placer, []).count(_DECISIONS_EACH))
    return found


def _groups_to_count(forecast: Forecast) -> list[Group]:
    """A lone machine template is a group. A ProxmoxMachine is one only if there is no other to ask about."""
    singles = [group for group in forecast.stated if group.replicas is None]
    templates = [group for group in singles if group.origin.kind != "ProxmoxMachine"]
    if groups := [*forecast.groups, *templates] or singles:
        return groups
    raise InputError("there is no control plane, MachineDeployment or machine template to count; try --size 8Gi,4")


class _Filling:
    """Adds machines of one group to a fork until the next would wait."""

    def __init__(self, newcomers: Newcomers, placer: Placer, residents: list[Resident]) -> None:
        self._newcomers = newcomers
        self._placer = placer
        self._domains = Counter(each.failure_domain for each in residents)
        self._machines = len(residents)
        self._offered = newcomers.offered_domains(placer.snapshot)
        self._by_host: Counter[str] = Counter()

    def count(self, decisions: int) -> Capacity:
        """Fills the fork. That many machines get a decision of their own before the rest are added in bulk."""
        group, decision = self._newcomers.group, self._add_one_by_one(decisions)
        if decision.placement and (not self._add_in_bulk() or (decision := self._add_one_by_one(_MOST)).placement):
            return Capacity(group, self._machines, None, {}, None)
        return Capacity(group, self._machines, self._by_host.total(), dict(sorted(self._by_host.items())), decision)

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
        rooms = {domain: Room(self._newcomers.request(domain), self._placer.snapshot) for domain in domains}
        if all(self._is_endless(*each) for each in rooms.items()):
            return False
        placements = self._dealt({domain: iter(room) for domain, room in rooms.items()})
        while batch := list(islice(placements, _BATCH)):
            forks = [self._placer]
            for placement in batch:
                forks.append(self._with(forks[-1], placement))
            fitting = self._fitting(forks, batch)
            self._placer = forks[fitting]
            self._note(batch[:fitting])
            if fitting < len(batch) or self._by_host.total() > _MOST:
                return fitting < len(batch)
        return True

    def _fitting(self, forks: list[Placer], batch: list[Placement]) -> int:
        """Returns how many of the batch the placer accepts. Once a shared limit refuses one, it refuses the rest."""

        def is_refused(index: int) -> bool:
            domain = batch[index].failure_domain if self._offered else None
            return forks[index].decide(self._newcomers.request(domain)).placement is None

        return bisect_left(range(len(batch)), True, key=is_refused) if is_refused(len(batch) - 1) else len(batch)

    def _is_endless(self, domain: str | None, room: Room) -> bool:
        """Returns whether the domain has hosts without a limit, and no limit that they share."""
        if not (placement := room.endless_placement()):
            return False
        heaped = self._with(self._placer, times(placement, ENDLESS))
        return heaped.decide(self._newcomers.request(domain)).placement is not None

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
