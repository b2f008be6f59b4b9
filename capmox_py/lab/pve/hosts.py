"""A simulated host: its hardware and whether it is up."""

import time
from dataclasses import dataclass, field

from capmox_py.lab.pve.properties import GIB
from capmox_py.lab.pve.spec import HostSpec, HostState

LONG_AGO_SECONDS = 9 * 24 * 3600
"""The uptime of the hosts and guests that a lab begins with."""
_FLAGS_BY_LEVEL = {
    1: "fpu lm vmx pdpe1gb",
    2: "aes popcnt pni sse4_1 sse4_2 ssse3",
    3: "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    4: "avx512f avx512bw avx512cd avx512dq avx512vl",
}


@dataclass
class Host:
    spec: HostSpec
    state: HostState
    version: str
    booted_at: float = field(default_factory=lambda: time.monotonic() - LONG_AGO_SECONDS)
    publishes_statistics: bool = True
    busy_workers: int = 0
    is_cut_off: bool = False  # it reaches only the other hosts that are
    awaits_quorum: bool = False  # it has been off, and has not started its guests yet

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_up(self) -> bool:
        return self.state != "offline"

    @property
    def is_healthy(self) -> bool:
        return self.state in ("online", "maintenance")

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")))

    @property
    def cpu(self) -> tuple[str, str]:
        """Returns its CPU's model and flags."""
        levels = range(1, self.spec.cpu_level + 1)
        return self.spec.cpu_model, " ".join(_FLAGS_BY_LEVEL[level] for level in levels)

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
        """Returns a NUMA node's CPU list. Linux numbers the second threads after all the cores."""
        first, end = (index * self.cores // self.numa_nodes for index in (numa_node, numa_node + 1))
        spans = [(first + offset, end - 1 + offset) for offset in range(0, self.spec.cpus, self.cores)]
        if self.numa_nodes == 1:
            spans = [(0, self.spec.cpus - 1)]
        return ",".join(f"{low}-{high}" if high > low else str(low) for low, high in spans)
