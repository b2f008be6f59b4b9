"""How evenly a mixed fleet ends up loaded, beside CAPMOX's rule.

The figure is the highest vCPU ratio (a host's vCPUs over its threads) divided by the lowest; 1 is perfect.
"""

import random
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from benchmarks import fleets
from capmox_py.datacenter.inventory import Host, Inventory
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot

_HOST_KINDS = [(64, 504)] * 10 + [(32, 661)] * 2 + [(32, 504)] * 8  # threads and GiB
_VM_SIZES = [(2, 4), (4, 8), (4, 16), (8, 16), (8, 32), (16, 32), (16, 64)]  # vCPUs and GiB
VMS = 229
TARGET = 1.35
HOSTS = [Host(f"pve{n:02}", "online", gib * 1024, threads) for n, (threads, gib) in enumerate(_HOST_KINDS, 1)]


@dataclass(frozen=True)
class Vm:
    member: Member
    vcpus: int
    memory_gib: int


@dataclass(frozen=True)
class Ratios:
    """One for each workload."""

    each: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.each)

    @property
    def worst(self) -> float:
        return max(self.each)

    @property
    def on_target(self) -> int:
        return sum(ratio <= TARGET for ratio in self.each)


@dataclass(frozen=True)
class Quality:
    ours: Ratios
    baseline: Ratios


def workload(seed: int) -> Iterator[Vm]:
    """Deployments of 3 to 12 equal machines."""
    rng = random.Random(seed)
    for deployment in count():
        vcpus, memory_gib = rng.choice(_VM_SIZES)
        for index in range(rng.randint(3, 12)):
            yield Vm(fleets.worker(f"pool{deployment}", index), vcpus, memory_gib)


def our_hosts(vms: Sequence[Vm]) -> Iterator[str]:
    snapshot, cluster = Snapshot(), fleets.cluster({"memoryAdjustment": 0})
    snapshot = snapshot.observe(Inventory(fleets.listing(HOSTS), configs={fleets.TEMPLATE: fleets.TEMPLATE_CONFIG}))
    for vm in vms:
        placement = schedule(Request(vm.member, fleets.machine(vm.memory_gib, vm.vcpus), cluster), snapshot).placement
        assert placement
        snapshot = snapshot.with_machine(PlacedMachine(vm.member, placement))
        yield placement.host


def baseline_hosts(vms: Sequence[Vm]) -> Iterator[str]:
    """CAPMOX's rule, restated: the host with the fewest of the cluster's workers, then the one with the most memory
    left. At `memoryAdjustment: 0`, that is its total memory."""
    workers: Counter[str] = Counter()
    for _ in vms:
        host = min(HOSTS, key=lambda host: (workers[host.name], -(host.memory_mib or 0)))
        workers[host.name] += 1
        yield host.name


def ratio_of(vms: Sequence[Vm], hosts: Iterator[str]) -> float:
    vcpus: Counter[str] = Counter()
    for vm, host in zip(vms, hosts, strict=True):
        vcpus[host] += vm.vcpus
    ratios = [vcpus[host.name] / (host.threads or 1) for host in HOSTS]
    return max(ratios) / min(ratios)


def measure(workloads: int = 20) -> Quality:
    """The result depends on the order in which sizes arrive, so there are several workloads, seeded 0, 1, 2..."""
    samples = [list(islice(workload(seed), VMS)) for seed in range(workloads)]
    return Quality(
        Ratios(tuple(ratio_of(vms, our_hosts(vms)) for vms in samples)),
        Ratios(tuple(ratio_of(vms, baseline_hosts(vms)) for vms in samples)),
    )


def main() -> None:
    quality = measure()
    for name, ratios in (("capmox-py", quality.ours), ("CAPMOX's rule (baseline)", quality.baseline)):
        print(
            f"{name:24}  median {ratios.median:.2f}, worst {ratios.worst:.2f}, "
            f"at most {TARGET} in {ratios.on_target} of {len(ratios.each)} workloads"
        )
