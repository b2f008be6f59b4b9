"""How long one decision takes with every rule at work."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from benchmarks import baseline, fleets
from capmox_py.api import names
from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Host, Inventory
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot

_ZONE = "topology.kubernetes.io/zone"
_THREADS = 128
_MEMORY_MIB = 2**20
_DEPLOYMENT_SIZE = 10
_SIZE = Size(memory_mib=2048, sockets=1, cores=2, memory_request_mib=1024, cpu_request_milli=500)


@dataclass(frozen=True)
class Fleet:
    hosts: int
    numa_nodes: int
    guests: int  # two in five are our machines


@dataclass(frozen=True)
class Times:
    """Medians of CPU time, in milliseconds."""

    first_ms: float  # with nothing remembered
    next_ms: float  # once a sibling has been placed
    needs_ms: float
    snapshot_ms: float  # paid once for each poll, not for each decision


FLEETS = (
    Fleet(32, 2, 500),
    Fleet(32, 2, 5_000),
    Fleet(32, 8, 5_000),
    Fleet(32, 2, 50_000),
    Fleet(320, 2, 50_000),
    Fleet(320, 8, 50_000),
)


class Scenario:
    """A fleet on which every host passes every filter, which is the slowest case, in the middle of a rollout."""

    def __init__(self, fleet: Fleet) -> None:
        rng = random.Random(1)
        scale = max(fleet.guests // fleet.hosts // 150, 1)  # more crowded hosts are larger, so that there is room
        self.hosts = [Host(f"pve{n}", "online", _MEMORY_MIB * scale, _THREADS) for n in range(fleet.hosts)]
        self.host_objects = [_host_object(index, host, fleet.numa_nodes) for index, host in enumerate(self.hosts)]
        self.guests: list[Guest] = []
        self.configs = {fleets.TEMPLATE: fleets.TEMPLATE_CONFIG}
        self.snapshot = Snapshot()
        for index in range(fleet.guests):
            host, node, vmid = rng.choice(self.hosts).name, rng.randrange(fleet.numa_nodes), 1000 + index
            status = "stopped" if index % 10 == 0 else "running"
            self.guests.append(Guest(vmid, host, name=f"vm-{vmid}", status=status, memory_mib=2048, vcpus=2))
            if index < fleet.guests * 2 // 5:
                member = fleets.worker(f"pool{index // _DEPLOYMENT_SIZE}", index, "old", "2026-01-01T00:00:00Z")
                placement = Placement(host=host, size=_SIZE, numa=Binding(nodes=[node]))
                self.snapshot = self.snapshot.with_machine(PlacedMachine(member, placement, vmid, arrived=True))
            else:
                self.configs[vmid] = _config(node if index % 2 else None)
        self.request = _request(cpu_adjustment=800 * scale)
        self.fetch()
        self.observe()

    def fetch(self) -> None:
        """What a poll brings: new rows, of which one in a hundred has changed."""
        self.guests = [
            replace(guest, lock=None if guest.lock else "backup") if index % 100 == 0 else replace(guest)
            for index, guest in enumerate(self.guests)
        ]
        devices = {"gpu": {host.name: 4 for host in self.hosts}}
        self.inventory = Inventory(fleets.listing(self.hosts, self.guests), "bench", self.configs, {}, devices)

    def observe(self) -> None:
        self.snapshot = self.snapshot.observe(self.inventory, self.host_objects)

    def forget(self) -> None:
        self.snapshot.memo(self.request.signature).clear()

    def decide(self) -> None:
        self.decision = schedule(self.request, self.snapshot)
        assert self.decision.placement, self.decision.message
        assert not self.decision.rules, self.decision.rules

    @contextmanager
    def after_placing(self) -> Iterator[None]:
        """Places the machine for a while, during which its sibling asks."""
        before = self.snapshot, self.request
        self.snapshot = self.snapshot.with_machine(PlacedMachine(self.request.member, self.decision.placement))
        self.request = replace(self.request, member=replace(self.request.member, name="sibling"))
        yield
        self.snapshot, self.request = before

    def ask_needs(self) -> None:
        needs(self.request, self.snapshot)


def _config(node: int | None) -> VmConfig:
    binding = {} if node is None else {"numa": "1", "numa0": f"cpus=0-1,hostnodes={node},memory=2048,policy=bind"}
    return VmConfig({"memory": "2048", "cores": "2", **binding})


def _host_object(index: int, host: Host, numa_nodes: int) -> ProxmoxHost:
    threads = _THREADS // numa_nodes
    nodes = [
        {
            "id": node,
            "cpus": f"{node * threads}-{(node + 1) * threads - 1}",
            "memoryMiB": (host.memory_mib or 0) // numa_nodes,
            "distances": [10 + 6 * abs(node - other) for other in range(numa_nodes)],
        }
        for node in range(numa_nodes)
    ]
    taints = [{"key": "dedicated", "effect": "NoSchedule"}]
    taints += [{"key": "old", "effect": "PreferNoSchedule"}] if index % 4 == 0 else []
    return ProxmoxHost.model_validate(
        {
            "metadata": {"name": host.name, "labels": {_ZONE: f"rack-{index % 4}", "tier": "fast"}},
            "spec": {"reservedMemoryMiB": 8192, "taints": taints, "numaNodes": nodes},
        }
    )


def _request(cpu_adjustment: int) -> Request:
    """The VM is half as wide as a host, which on eight NUMA nodes gives the most masks to choose from."""
    selector = {"matchLabels": {names.DEPLOYMENT_NAME_LABEL: "pool0"}}
    hints = {
        "memoryAdjustment": 150,
        "cpuAdjustment": cpu_adjustment,
        "hostSelector": {"matchLabels": {"tier": "fast"}},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "numa": {"policy": "restricted", "preferClosest": True, "pinCPUs": True},
        "topologySpreadConstraints": [
            {"topologyKey": _ZONE, "maxSkew": 20, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector},
            {"topologyKey": names.HOSTNAME_LABEL, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
        ],
    }
    cluster = fleets.cluster(
        hints,
        failureDomainKey=_ZONE,
        resourceOverride={"memoryRequestToLimitPercent": 50, "cpuRequestToLimitPercent": 25},
        limitRange={"max": {"cpu": 64}},
    )
    disks = {"bootVolume": {"disk": "scsi0", "sizeGb": 100}}
    machine = fleets.machine(64, _THREADS // 2, pciDevices=[{"mapping": "gpu"}], disks=disks)
    return Request(fleets.worker("pool0", -1, "new"), machine, cluster, root_login=True)


def measure(sizes: tuple[Fleet, ...] = FLEETS, rounds: int = 50) -> dict[Fleet, Times]:
    """The fleets take turns, so that a busy moment on the machine weighs on all alike."""
    scenarios = {fleet: Scenario(fleet) for fleet in sizes}
    samples: dict[Fleet, tuple[list[float], ...]] = {fleet: ([], [], [], []) for fleet in sizes}
    for turn in range(rounds):
        for fleet, scenario in scenarios.items():
            firsts, nexts, asks, listings = samples[fleet]
            if turn % 25 == 0:
                scenario.fetch()
                listings.append(_milliseconds(scenario.observe))
            scenario.forget()
            firsts.append(_milliseconds(scenario.decide))
            with scenario.after_placing():
                asks.append(_milliseconds(scenario.ask_needs))
                nexts.append(_milliseconds(scenario.decide))
    return {fleet: Times(*map(statistics.median, samples[fleet])) for fleet in sizes}


def _milliseconds(step: Callable[[], None]) -> float:
    start = time.process_time()
    step()
    return (time.process_time() - start) * 1000


def _baseline_ms() -> list[float]:
    """Runs the baseline's own benchmark, which has the same fleets. It remembers nothing between two decisions."""
    program = "from benchmarks.decisions import *; print(*(each.decision_ms for each in measure(rounds=50).values()))"
    return list(map(float, subprocess.check_output([*baseline.python(), "-c", program]).split()))


def main() -> None:
    print("hosts  NUMA nodes  guests  baseline ms  first ms  next ms  times as fast  needs ms  snapshot ms")
    for (fleet, times), old_ms in zip(measure().items(), _baseline_ms(), strict=True):
        print(
            f"{fleet.hosts:5}  {fleet.numa_nodes:10}  {fleet.guests:6}  {old_ms:11.2f}  {times.first_ms:8.2f}  "
            f"{times.next_ms:7.2f}  {old_ms / times.next_ms:13.1f}  {times.needs_ms:8.2f}  {times.snapshot_ms:11.1f}"
        )
