"""How far `rebalance` evens out the workloads of the placement-quality benchmark, and in how many moves."""

import statistics
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from benchmarks import fleets, quality
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.host import ProxmoxHost
from capmox_py.api.placement import Placement, Size
from capmox_py.clock import SYSTEM_CLOCK
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Host, Inventory
from capmox_py.datacenter.mobility import Mobility, Platform
from capmox_py.placement.line import Line
from capmox_py.placement.placer import Placer
from capmox_py.placement.vmids import Vmids
from capmox_py.planning.rebalance import Proposal, rebalance
from capmox_py.planning.spreads import spreads_of
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot

TARGET = 1.15
MOST_MOVES = 25
_PLATFORM = Platform("x86_64", "one model", frozenset(), (9, 0))


class Result(NamedTuple):
    before: float
    after: float
    moves: int
    second_moves: int  # that a second run proposes


def measure(seed: int) -> Result:
    vms = list(islice(quality.workload(seed), quality.VMS))
    hosts = dict(zip((vm.member.name for vm in vms), quality.our_hosts(vms), strict=True))
    before, proposals = quality.ratio_of(vms, iter(hosts.values())), _propose(vms, hosts)
    hosts |= {each.member.name: each.target for each in proposals}
    after = quality.ratio_of(vms, iter(hosts.values()))
    return Result(before, after, len(proposals), len(_propose(vms, hosts)))


def _propose(vms: Sequence[quality.Vm], hosts: Mapping[str, str]) -> Sequence[Proposal]:
    """Builds the datacenter afresh, as each run of the command does."""
    cluster = fleets.cluster({"memoryAdjustment": 0})
    moves = [
        a_move(vm.member, vm.memory_gib, vm.vcpus, cluster, vmid, hosts[vm.member.name])
        for vmid, vm in enumerate(vms, 1000)
    ]
    return rebalance(placer_with(moves, quality.HOSTS), moves, list(spreads_of(moves, {}))).proposals


def a_move(member: Member, gib: int, vcpus: int, cluster: ProxmoxClusterSpec, vmid: int, host: str) -> Move:
    size = Size(
        memory_mib=gib * 1024, sockets=1, cores=vcpus, memory_request_mib=gib * 1024, cpu_request_milli=vcpus * 1000
    )
    return Move(member, fleets.machine(gib, vcpus), cluster, vmid=vmid, placement=Placement(host=host, size=size))


def placer_with(
    moves: Sequence[Move], hosts: list[Host], others: Sequence[Guest] = (), host_objects: Sequence[ProxmoxHost] = ()
) -> Placer:
    """Returns a datacenter in which these machines run, and nothing ties their VMs to their hosts."""
    rows, mobility = list(others), {}
    for move in moves:
        host, size = move.placement.host, move.placement.size
        rows.append(Guest(move.vmid, host, status="running", memory_mib=size.memory_mib, vcpus=size.vcpus))
        mobility[move.vmid] = Mobility(host, VmConfig({"memory": str(size.memory_mib), "cores": str(size.vcpus)}))
    platforms = {host.name: _PLATFORM for host in hosts}
    inventory = Inventory(fleets.listing(hosts, rows), mobility=mobility, platforms=platforms)
    snapshot = Snapshot().observe(inventory, host_objects)
    for move in moves:
        snapshot = snapshot.with_machine(PlacedMachine(move.member, move.placement, move.vmid, arrived=True))
    return Placer(snapshot, Line(), Vmids(SYSTEM_CLOCK))


def main() -> None:
    results = [measure(seed) for seed in range(20)]
    for name, figures in (
        ("vCPU ratio before", [each.before for each in results]),
        ("vCPU ratio after", [each.after for each in results]),
        ("moves", [each.moves for each in results]),
        ("moves of a second run", [each.second_moves for each in results]),
    ):
        print(f"  {name:24}  median {statistics.median(figures):.3g}, worst {max(figures):.3g}")
    on_target = sum(each.after <= TARGET and each.moves <= MOST_MOVES for each in results)
    print(f"  at most {TARGET} in at most {MOST_MOVES} moves in {on_target} of {len(results)} workloads")
