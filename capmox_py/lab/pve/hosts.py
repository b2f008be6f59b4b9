"""A simulated host: its hardware and whether it is up."""

import time
from dataclasses import dataclass, field

from capmox_py.lab.pve.properties import GIB
from capmox_py.lab.pve.spec import HostSpec, HostState

LONG_AGO_SECONDS = 9 * 24 * 3600
"""The uptime of the hosts and guests that a lab begins with."""


@dataclass
class Host:
    spec: HostSpec
    state: HostState
    booted_at: float = field(default_factory=lambda: time.monotonic() - LONG_AGO_SECONDS)
    publishes_statistics: bool = True
    busy_workers: int = 0

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_up(self) -> bool:
        return self.state != "offline"

    @property
    def memory_bytes(self) -> int:
        return int(self.spec.memory_gib * GIB)

    @property
    def uptime_seconds(self) -> int:
        return int(time.monotonic() - self.booted_at)

    @property
    def numa_nodes(self) -> int:
        return self.spec.numa_nodes or self.spec.sockets

    @property
    def threads_per_core(self) -> int:
        return 1 if self.spec.cpus % (2 * max(self.numa_nodes, self.spec.sockets)) else 2

    @property
    def cores(self) -> int:
        return self.spec.cpus // self.threads_per_core

    def cpus_of(self, numa_node: int) -> str:
        """A NUMA node's CPU list. Linux numbers the second threads after all the cores."""
        first, end = (index * self.cores // self.numa_nodes for index in (numa_node, numa_node + 1))
        spans = [(first + offset, end - 1 + offset) for offset in range(0, self.spec.cpus, self.cores)]
        if self.numa_nodes == 1:
            spans = [(0, self.spec.cpus - 1)]
        return ",".join(f"{low}-{high}" if high > low else str(low) for low, high in spans)
