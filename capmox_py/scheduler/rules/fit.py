"""Scores a host by how loaded it would be: the mean over memory and CPU, against its physical size."""

from collections.abc import Sequence

from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import MAX_SCORE, Rule

_Load = tuple[float, int, int]  # the share that is used, which only sorts; what is used; what there is


class Fit(Rule):
    name = "fit"
    weight = 1

    def measure(self, host: HostView) -> tuple[_Load, _Load]:
        used, size = host.charged(self.request.count_stopped_guests) + self.cycle.vm(host).charge, host.capacity
        return _load(used.memory_mib, size.memory_mib), _load(used.cpu_milli, size.cpu_milli)

    def score(self, measures: Sequence[tuple[_Load, _Load]]) -> list[int]:
        """Kubernetes' formula gives every host over 100% the same score, and that is where most Proxmox hosts run.
        So all loads are scaled down together until the highest is 100%."""
        columns = list(zip(*measures, strict=True))
        _, top, bottom = max(_load(1, 1), *map(max, columns))
        base, step = (0, MAX_SCORE * bottom) if self.request.packs else (MAX_SCORE, -MAX_SCORE * bottom)
        memory, cpu = ([base + step * used // (size * top) for _, used, size in loads] for loads in columns)
        return [(one + other) // 2 for one, other in zip(memory, cpu, strict=True)]


def _load(used: int, size: int) -> _Load:
    return used / size, used, size
