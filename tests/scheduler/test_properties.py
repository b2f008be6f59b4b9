"""What must hold for any datacenter and any sequence of machines."""

from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capmox_py.datacenter import properties
from capmox_py.scheduler.options import vm_options
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot
from tests.scheduler.builders import Datacenter, a_datacenter, a_member, a_request, feasible

seeded = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

hosts = st.lists(
    st.fixed_dictionaries(
        {
            "gib": st.sampled_from([16, 61, 128]),
            "threads": st.sampled_from([8, 14, 64]),
            "sockets": st.sampled_from([1, 2, 3, 8, 9]),
            "reservedMemoryMiB": st.sampled_from([0, 3001]),
        }
    ),
    min_size=1,
    max_size=4,
)
guests = st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 2), st.integers(1, 24)), max_size=5)
sizes = st.fixed_dictionaries({"memoryMiB": st.integers(2, 5000).map(lambda n: n * 8), "vcpus": st.integers(1, 15)})
machines = st.lists(sizes, min_size=3, max_size=10)
hints = st.fixed_dictionaries(
    {
        "memoryAdjustment": st.sampled_from([95, 100, 300, 0]),
        "cpuAdjustment": st.sampled_from([0, 100, 250]),
        "strategy": st.sampled_from(["LeastAllocated", "MostAllocated"]),
        "numa": st.sampled_from(
            [{"policy": each} for each in ("best-effort", "restricted", "single-numa-node", "none")]
        ),
    }
)


def build(hosts, guests):
    lab = Datacenter().template()
    for number, host in enumerate(hosts, 1):
        lab.host(f"pve{number}", **host)
    for index, node, gib in guests:
        name = f"pve{index % len(hosts) + 1}"
        lab.guest(name, gib, 2) if node is None else lab.bound_guest(name, node, gib, 2)
    return lab


@seeded
@given(hosts, guests, machines, hints, st.sampled_from([100, 33]))
def test_no_sequence_of_placements_exceeds_a_budget(hosts, guests, machines, hints, percent):
    lab = build(hosts, guests)
    memory, cpu = hints["memoryAdjustment"], hints["cpuAdjustment"]
    cluster = {"resourceOverride": {"memoryRequestToLimitPercent": percent}}
    used = {
        name: [(row.memory_mib, row.vcpus) for row in lab.guests.values() if row.host == name and not row.is_template]
        for name in lab.hosts
    }

    for machine in machines:
        if not (placement := lab.place(a_request(hints=hints, cluster=cluster, **machine)).placement):
            continue
        used[placement.host].append((machine["memoryMiB"] * percent // 100, machine["vcpus"]))
        host = hosts[list(lab.hosts).index(placement.host)]
        memory_mib, vcpus = map(sum, zip(*used[placement.host], strict=True))
        assert not memory or memory_mib * 100 <= (host["gib"] * 1024 - host["reservedMemoryMiB"]) * memory
        assert not cpu or vcpus * 100 <= host["threads"] * cpu
        nodes = lab.view(placement.host).numa_nodes(memory, cpu)
        assert all(
            nodes[node].budget.covers(nodes[node].charged) for node in (placement.numa.nodes if placement.numa else ())
        )


@seeded
@given(hosts, guests, machines, hints, st.randoms(use_true_random=True))
def test_the_order_in_which_things_are_listed_does_not_matter(hosts, guests, machines, hints, random):
    one, other = build(hosts, guests), build(hosts, guests)
    for field in ("hosts", "guests", "storages"):
        rows = list(getattr(other, field).items())
        setattr(other, field, dict(random.sample(rows, len(rows))))
    other.host_objects.reverse()

    for machine in machines:
        request = a_request(hints=hints, **machine)
        assert one.place(request) == other.place(request)


@seeded
@given(hosts, guests, machines, hints)
def test_best_effort_never_refuses_what_none_places(hosts, guests, machines, hints):
    lab = build(hosts, guests)

    for machine in machines:
        without = lab.decide(a_request(hints=hints | {"numa": None}, **machine))
        assert feasible(lab.place(a_request(hints=hints | {"numa": {}}, **machine))) == feasible(without)


@seeded
@given(st.integers(2, 8), st.integers(2, 8192), st.integers(1, 3), st.integers(1, 21))
def test_a_bindings_memory_and_vcpus_add_up_exactly(nodes, eighths, sockets, cores):
    lab = a_datacenter(gib=128, threads=128, sockets=nodes).template(numa=1, numa7="cpus=0-1,memory=2048")
    request = a_request(memoryMiB=eighths * 8, numSockets=sockets, numCores=cores, hints={"numa": {}})
    placement = lab.decide(request).placement
    options = vm_options(placement, request.machine, lab.configs[9000])

    entries = [properties.parse(options[f"numa{index}"]) for index in range(len(placement.numa.nodes))]

    assert options["numa7"] is None or len(entries) == 8
    assert [int(entry["hostnodes"]) for entry in entries] == placement.numa.nodes
    if entries:
        assert sum(int(entry["memory"]) for entry in entries) == eighths * 8
        assert [cpu for entry in entries for cpu in properties.parse_ranges(entry["cpus"])] == [*range(sockets * cores)]
    else:
        assert sockets * cores < nodes  # the only cause on an empty host of twice the VM's size


@seeded
@given(
    hosts, guests, st.lists(st.tuples(st.sampled_from(["place", "claim", "forget", "move", "drop"]), st.integers(0, 4)))
)
def test_a_snapshot_that_kept_up_equals_one_made_afresh(hosts, guests, steps):
    lab, hints = build(hosts, guests), {"numa": {}, "memoryAdjustment": 0}
    for step, number in steps:
        member, vmid = a_member(f"machine-{number}"), 101 + number
        if step == "place":
            lab.place(a_request(member, hints))
        elif step == "claim" and (placed := lab.snapshot.machine(member.id)):
            lab.assume(replace(placed, vmid=101 + number % 3, arrived=True))
        elif step == "forget":
            lab.forget(member)
        elif step == "move":
            lab.bound_guest(list(lab.hosts)[-1], 1, 3, vmid=vmid)
        elif step == "drop":
            lab.guests.pop(vmid, None)
        lab.observed()

    fresh = Snapshot()
    for placed in lab.snapshot.machines():
        fresh = fresh.with_machine(placed)
    fresh = fresh.observe(lab.inventory(), lab.host_objects)
    request = a_request(hints=hints)

    assert [(host.charged(), host.numa_nodes(), host.machines) for host in lab.observed().hosts()] == [
        (host.charged(), host.numa_nodes(), host.machines) for host in fresh.hosts()
    ]
    assert schedule(request, lab.snapshot) == schedule(request, fresh)
