"""Scores a host by how loaded it would be: the mean over memory and CPU, against its physical size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from operator import attrgetter

from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import MAX_SCORE, Rule


@dataclass(eq=False, slots=True)  # hashed by identity, which is quick
class _Load:
    """Both fractions of a host, over one denominator."""

    memory: int
    cpu: int
    whole: int
    peak: float  # it only finds the fullest host, so no score depends on its rounding


class Fit(Rule):
    name = "fit"
    weight = 1

    def measure(self, host: HostView) -> _Load:
        used, size = host.charged(self.request.count_stopped_guests) + self.cycle.vm(host).charge, host.capacity
        memory, cpu = used.memory_mib * size.cpu_milli, used.cpu_milli * size.memory_mib
        whole = size.memory_mib * size.cpu_milli
        return _Load(memory, cpu, whole, max(memory, cpu) / whole)

    def score(self, measures: Sequence[_Load]) -> Iterable[int]:
        """Scales all loads down together until the highest is 100%, and then applies Kubernetes' formula.

        That formula alone gives every host over 100% the same score, and that is where most Proxmox hosts run.
        """
        fullest = max(measures, key=attrgetter("peak"))
        highest = (max(fullest.memory, fullest.cpu), fullest.whole) if fullest.peak > 1 else (1, 1)
        return map(_score, measures, repeat((*highest, self.request.packs)))


@lru_cache(maxsize=4096)  # from one decision to the next, most hosts have the same load
def _score(load: _Load, scale: tuple[int, int, bool]) -> int:
    numerator, denominator, packs = scale
    size, uses = load.whole * numerator, (load.memory * denominator, load.cpu * denominator)
    return sum((used if packs else size - used) * MAX_SCORE // size for used in uses) // 2
