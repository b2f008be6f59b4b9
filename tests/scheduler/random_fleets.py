"""Seeded random datacenters, and stories of machines that come and go in them, with every rule at work."""

import random
from dataclasses import replace

from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.request import Allowance
from capmox_py.scheduler.schedule import schedule
from tests.scheduler.builders import Datacenter, a_member, a_request, a_taint, numa_nodes

RACK = "rack"
HOSTNAME = "kubernetes.io/hostname"


def a_fleet(rng):
    lab = Datacenter()
    for number in range(1, rng.randint(3, 9)):
        gib, threads = rng.choice([(48, 16), (64, 32), (128, 24)])
        spec = {
            "taints": [a_taint(rng.choice(["old:PreferNoSchedule", "gpu:NoSchedule"]))] * (rng.random() < 0.3),
            "numaNodes": rng.choice([None, numa_nodes(2, gib // 2, threads // 2)]),
            "unschedulable": rng.random() < 0.05,
        }
        labels = {RACK: f"r{rng.randrange(3)}"} if rng.random() < 0.9 else {}
        lab.host(f"pve{number}", gib, threads, sockets=rng.choice([1, 2]), labels=labels, **spec)
    hosts = list(lab.hosts)
    for name, row in lab.hosts.items():
        lab.hosts[name] = replace(row, used_memory_mib=rng.randrange(row.memory_mib // 2))
    lab.storage("san", type="lvm", shared=True, gib=rng.choice([150, 400])).storage("lvm", type="lvm", gib=110)
    storage = rng.choice(["ceph", "ceph", "san", "lvm"])
    for vmid, host in enumerate(rng.sample(hosts, 2), 9000):
        lab.template(host, vmid, "k8s", scsi0=f"{storage}:base-{vmid},size={rng.choice([10, 20])}G")
    for _ in range(rng.randrange(6)):
        lab.guest(rng.choice(hosts), rng.randint(1, 24), rng.randint(1, 8), rng.choice(["running", "stopped"]))
    lab.pci_devices = {"gpu": {host: rng.randrange(3) for host in hosts}}
    return lab


def some_hints(rng):
    constraints = [
        {"topologyKey": key, "maxSkew": rng.randint(1, 2), "whenUnsatisfiable": when}
        for key in (RACK, HOSTNAME)
        if (when := rng.choice([None, "DoNotSchedule", "ScheduleAnyway"]))
    ]
    return {
        "memoryAdjustment": rng.choice([0, 95, 100, 300]),
        "cpuAdjustment": rng.choice([0, 0, 150]),
        "maxMemoryUsePercent": rng.choice([0, 0, 90]),
        "countStoppedGuests": rng.random() < 0.7,
        "strategy": rng.choice(["LeastAllocated", "MostAllocated"]),
        "numa": {"policy": rng.choice(["none", "none", "best-effort", "restricted", "single-numa-node"])},
        "tolerations": rng.choice([None, [{"key": "gpu", "operator": "Exists"}]]),
        "topologySpreadConstraints": constraints or None,
    }


def some_kinds(rng):
    """Returns a few requests that differ in little, since those are the ones that a cache could mistake."""
    hints, sizes = [some_hints(rng), some_hints(rng)], [(rng.randint(2, 20), rng.randint(1, 10)) for _ in range(2)]
    return [
        a_request(
            hints=rng.choice(hints),
            cluster={"failureDomainKey": RACK, "dnsServers": [f"192.0.2.{number}"]},
            templateSelector={"matchTags": ["k8s"]},
            pciDevices=[{"mapping": "gpu"}] if rng.random() < 0.15 else None,
            **dict(zip(("gib", "vcpus"), rng.choice(sizes), strict=True)),
        )
        for number in range(1, 4)
    ]


def a_next_request(rng, kinds, number, lab):
    role = rng.choice([{"control_plane": True}, {"deployment": "a"}, {"deployment": "b"}])
    member = a_member(f"m{number}", revision=f"v{number // 25}", created=f"{number:04}", **role)
    request = replace(rng.choice(kinds), member=member)
    if rng.random() < 0.7:
        return request
    holder = a_member("holder", priority=rng.randint(0, 1))
    changes = [
        {"failure_domain": f"r{rng.randrange(3)}"},
        {"max_adjustments": (80, rng.choice([None, 100]))},
        {"holders": {rng.choice(list(lab.hosts)): holder}},
        {"allowance": Allowance("team", {"storage": 40 * GIB}, {"storage": rng.choice([0, 25, 35]) * GIB})},
    ]
    return replace(request, **rng.choice(changes))


def story(seed, steps=40):
    """Yields each step's request with the snapshot to decide it on. Some steps go back to an earlier fork."""
    rng = random.Random(seed)
    lab, kinds = a_fleet(rng), some_kinds(rng)
    forks = [lab.observed()]
    for number in range(steps):
        snapshot, request = (
            rng.choice(forks) if rng.random() < 0.1 else forks[-1],
            a_next_request(rng, kinds, number, lab),
        )
        machines = sorted(snapshot.machines(), key=lambda each: each.member.name)
        if machines and rng.random() < 0.15:
            snapshot = snapshot.without_machine(rng.choice(machines).member.id)
        elif machines and rng.random() < 0.1:
            request = replace(request, member=rng.choice(machines).member)
        elif rng.random() < 0.03:
            lab.snapshot = snapshot
            snapshot = lab.guest(rng.choice(list(lab.hosts)), rng.randint(1, 24), 2).observed()
        yield request, snapshot
        placement = schedule(request, snapshot).placement
        forks.append(snapshot.with_machine(PlacedMachine(request.member, placement)) if placement else snapshot)
