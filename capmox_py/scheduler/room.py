"""How many more machines of one kind the hosts take, at far less than the cost of a decision for each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from typing import NamedTuple

from capmox_py.api.placement import Placement
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules.spread import Spread
from capmox_py.scheduler.schedule import rules_for
from capmox_py.scheduler.snapshot import Snapshot

ENDLESS = 2**24  # a host that takes this many machines has no limit on them
_SETTLING_ROUNDS = 500  # spread that has let hosts without a limit take this many each will never stop them


class _Run(NamedTuple):
    """Machines that one host takes in a row, all placed alike."""

    placement: Placement
    length: int


class Room:
    """Fills each host by itself, and then deals the machines out as spread allows. The request must be placeable.

    A limit that hosts share, such as a quota or a shared storage, is left for the caller to find.
    """

    def __init__(self, request: Request, snapshot: Snapshot) -> None:
        self._cycle = CycleState(request, snapshot)
        self._rules_by_try: list[list[Rule]] = []
        self._tries: dict[str, int] = {}
        self._runs = {host.name: list(self._fill(host)) for host in self._cycle.hosts}

    def __iter__(self) -> Iterator[Placement]:
        """Yields a placement on each host in turn, for as long as one has room and spread allows it."""
        spread, hosts, has_dealt = Spread(self._cycle), self._cycle.hosts, True
        left = {name: sum(run.length for run in runs) for name, runs in self._runs.items()}
        placements = {name: chain(*(repeat(*run) for run in runs)) for name, runs in self._runs.items()}
        while has_dealt:
            hosts, has_dealt = [host for host in hosts if left[host.name]], False
            for host in hosts:
                if spread.filter(host) is None:
                    spread.count(host)
                    left[host.name] -= 1
                    has_dealt = True
                    yield next(placements[host.name])

    def endless_placement(self) -> Placement | None:
        """Returns a placement that can be repeated for ever, if there is one."""
        hosts = {name for name, runs in self._runs.items() if any(run.length == ENDLESS for run in runs)}
        in_a_row, enough = 0, _SETTLING_ROUNDS * len(hosts) if Spread(self._cycle).is_hard else 1
        for placement in self if hosts else ():
            in_a_row = in_a_row + 1 if placement.host in hosts else 0
            if in_a_row >= enough:
                return placement
        return None

    def _fill(self, host: HostView) -> Iterator[_Run]:
        """A machine that is bound to NUMA nodes is a run of its own, since the next may be bound to others."""
        placement = self._offer(host)
        if placement and not placement.pci_mappings and self._passes(self._with(host, placement, ENDLESS)):
            yield _Run(placement, ENDLESS)
            return
        while placement:
            count = 1 if placement.numa and placement.numa.nodes else self._longest_run(host, placement)
            yield _Run(placement, count)
            host = self._with(host, placement, count)
            placement = self._offer(host)

    def _longest_run(self, host: HostView, placement: Placement) -> int:
        """Returns how many fit, by doubling and then halving. One does."""
        fits, too_many = 1, 2
        while self._passes(self._with(host, placement, too_many - 1)):
            fits, too_many = too_many, 2 * too_many
        while too_many - fits > 1:
            middle = (fits + too_many) // 2
            fits, too_many = (
                (middle, too_many) if self._passes(self._with(host, placement, middle - 1)) else (fits, middle)
            )
        return fits

    def _offer(self, host: HostView) -> Placement | None:
        if not (rules := self._passes(host)):
            return None
        placement = Placement(host=host.name, size=self._cycle.vm(host).size)
        for rule in rules:
            placement = rule.complete(placement, host)
        return placement

    def _passes(self, host: HostView) -> list[Rule]:
        """Returns the rules if none refuses the host. A rule may cache by host, so each try of a host gets new ones."""
        number = self._tries[host.name] = self._tries.get(host.name, -1) + 1
        if number == len(self._rules_by_try):
            self._rules_by_try.append([rule for rule in rules_for(self._cycle) if not isinstance(rule, Spread)])
            for rule in self._rules_by_try[number]:
                rule.check()
        rules = self._rules_by_try[number]
        return [] if any(rule.filter(host) for rule in rules) else rules

    def _with(self, host: HostView, placement: Placement, count: int) -> HostView:
        charge = PlacedMachine(self._cycle.request.member, times(placement, count)).charge({})
        return replace(host, tally=host.tally.plus(charge, 1))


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
