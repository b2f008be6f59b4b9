"""How many more machines of one kind the hosts take, at far less than the cost of a decision for each."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

from capmox_py.api.placement import Placement
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.schedule import placement_for, rules_for
from capmox_py.scheduler.snapshot import Snapshot

ENDLESS = 2**24  # a host that takes this many machines has no limit on them
_MANY = 32  # once a host has taken this many, it is asked whether it has a limit at all
_SETTLING_ROUNDS = 500  # spread that has let hosts without a limit take this many each will never stop them


class _Run(NamedTuple):
    """Machines that one host takes in a row, all placed alike."""

    placement: Placement
    length: int


class _Additions(Snapshot):
    """The machines that are supposed on the one host that is being tried. They are added without a fork's cost."""

    def __init__(self) -> None:
        super().__init__()
        self.added: list[PlacedMachine] = []

    def machines_on(self, host: str) -> Iterable[PlacedMachine]:
        return self.added


class Room:
    """Fills each host by itself, and then deals the machines out as spread allows. The request must be placeable.

    A limit that hosts share, such as a quota or a shared storage, is left for the caller to find.
    """

    def __init__(self, request: Request, snapshot: Snapshot) -> None:
        self._additions = _Additions()
        self._cycle = CycleState(request, snapshot, present=self._additions)
        self._linking = {rule.name for rule in rules_for(self._cycle) if rule.links_hosts()}
        self._rules_by_try: list[list[Rule]] = []
        self._tries: dict[str, int] = {}
        self._runs = {host.name: list(self._fill(host)) for host in self._cycle.hosts}

    @property
    def links_hosts(self) -> bool:
        """Whether a rule counts the machines on other hosts, as a hard spread does."""
        return bool(self._linking)

    def __iter__(self) -> Iterator[Placement]:
        """Yields a placement on each host in turn, for as long as one has room and spread allows it."""
        linking = [rule for rule in rules_for(self._cycle) if rule.name in self._linking]
        hosts, has_dealt = self._cycle.hosts, True
        left = {name: sum(run.length for run in runs) for name, runs in self._runs.items()}
        placements = {name: chain(*(repeat(*run) for run in runs)) for name, runs in self._runs.items()}
        while has_dealt:
            hosts, has_dealt = [host for host in hosts if left[host.name]], False
            for host in hosts:
                if not any(rule.filter(host) for rule in linking):
                    for rule in linking:
                        rule.count(host)
                    left[host.name] -= 1
                    has_dealt = True
                    yield next(placements[host.name])

    def endless_placement(self) -> Placement | None:
        """Returns a placement that can be repeated for ever, if there is one."""
        hosts = {name for name, runs in self._runs.items() if any(run.length == ENDLESS for run in runs)}
        in_a_row, enough = 0, _SETTLING_ROUNDS * len(hosts) if self.links_hosts else 1
        for placement in self if hosts else ():
            in_a_row = in_a_row + 1 if placement.host in hosts else 0
            if in_a_row >= enough:
                return placement
        return None

    def _fill(self, host: HostView) -> Iterator[_Run]:
        """Yields what the host takes. A machine bound to NUMA nodes is a run of its own: the next may get others."""
        self._additions.added = []
        while placement := self._offer(host):
            if not (placement.numa and placement.numa.nodes):
                yield _Run(placement, self._longest_run(host, placement))
                return
            if len(self._additions.added) == _MANY and self._is_endless(host, placement):
                yield _Run(placement, ENDLESS)
                return
            yield _Run(placement, 1)
            host = self._add(host, placement, 1)

    def _longest_run(self, host: HostView, placement: Placement) -> int:
        """Returns how many such machines fit, by doubling and then halving. One does."""
        enough = 1
        while self._takes_more(host, placement, enough):
            enough *= 2
            if enough == _MANY and self._is_endless(host, placement):
                return ENDLESS
        return bisect_left(range(enough), True, enough // 2 + 1, key=lambda n: not self._takes_more(host, placement, n))

    def _is_endless(self, host: HostView, placement: Placement) -> bool:
        return not placement.pci_mappings and self._takes_more(host, placement, ENDLESS)

    def _takes_more(self, host: HostView, placement: Placement, count: int) -> bool:
        """Returns whether the host would take another machine after that many of these."""
        passes = bool(self._passed_rules(self._add(host, placement, count)))
        self._additions.added.pop()
        return passes

    def _offer(self, host: HostView) -> Placement | None:
        return placement_for(self._cycle, rules, host) if (rules := self._passed_rules(host)) else None

    def _passed_rules(self, host: HostView) -> list[Rule]:
        """Returns the rules if none refuses the host. A rule may cache by host, so each try of a host gets new ones."""
        number = self._tries[host.name] = self._tries.get(host.name, -1) + 1
        if number == len(self._rules_by_try):
            self._rules_by_try.append([rule for rule in rules_for(self._cycle) if rule.name not in self._linking])
            for rule in self._rules_by_try[number]:
                rule.check()
        rules = self._rules_by_try[number]
        return [] if any(rule.filter(host) for rule in rules) else rules

    def _add(self, host: HostView, placement: Placement, count: int) -> HostView:
        machines = PlacedMachine(Member("", str(len(self._additions.added)), "", {}), times(placement, count))
        self._additions.added.append(machines)
        return host.with_charges(host.charges.plus(machines.charge({}), 1))


def times(placement: Placement, count: int) -> Placement:
    """Returns a placement that costs as much as that many of these."""
    if count == 1:
        return placement
    size = placement.size
    sizes = {name: getattr(size, name) * count for name in ("memory_mib", "memory_request_mib", "cpu_request_milli")}
    return placement.model_copy(
        update={
            "size": size.model_copy(update=sizes),
            "disk_bytes": {storage: each * count for storage, each in placement.disk_bytes.items()},
            "pci_mappings": placement.pci_mappings * count,
        }
    )
