"""Scores a host by how loaded it would be: the mean over memory and CPU, against its physical size."""

from fractions import Fraction

from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import MAX_SCORE, Rule

_Load = tuple[int, int]  # what is used, of what there is


class Fit(Rule):
    name = "fit"
    weight = 1

    def score(self, hosts: list[HostView]) -> list[int]:
        """Kubernetes' formula gives every host over 100% the same score, and that is where most Proxmox hosts run.
        So all loads are scaled down together until the highest is 100%."""
        loads = [self._loads(host) for host in hosts]
        highest = max(
            (Fraction(used, size) for pair in loads for used, size in pair if used > size), default=Fraction(1)
        )
        return [sum(self._score(load, highest) for load in pair) // len(pair) for pair in loads]

    def _loads(self, host: HostView) -> tuple[_Load, _Load]:
        used = host.charged(self.request.count_stopped_guests) + self.cycle.vm(host).charge
        return (used.memory_mib, host.capacity.memory_mib), (used.cpu_milli, host.capacity.cpu_milli)

    def _score(self, load: _Load, highest: Fraction) -> int:
        used, size = load[0] * highest.denominator, load[1] * highest.numerator
        return (used if self.request.packs else size - used) * MAX_SCORE // size
