import tracemalloc
from dataclasses import replace

import pytest

from benchmarks.decisions import Fleet, Scenario
from capmox_py.api.names import HOSTNAME_LABEL
from capmox_py.api.placement import Binding, Placement, Size, Source
from capmox_py.datacenter.inventory import Guest, Needs
from capmox_py.scheduler.amounts import Amount
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.schedule import schedule
from tests.scheduler.builders import a_config, a_datacenter, a_host_object, a_member, a_request, host_of, numa_nodes

SIZE = Size(memory_mib=8192, sockets=1, cores=4, memory_request_mib=4096, cpu_request_milli=1000)
MEMBER = a_member("ours")


def a_placed(host="pve1", nodes=(), **fields):
    return PlacedMachine(MEMBER, Placement(host=host, size=SIZE, numa=Binding(nodes=list(nodes))), **fields)


def charged_gib(snapshot, **options):
    return [host.charged(**options).memory_mib / 1024 for host in snapshot.hosts()]


def node_gib(view, **options):
    return [node.charged.memory_mib / 1024 for node in view.numa_nodes(**options)]


def test_guests_and_containers_are_charged_and_templates_are_free():
    host = (
        a_datacenter()
        .guest("pve1", 8, 4)
        .guest("pve1", 1, 1, container=True)
        .guest("pve1", 2, 2, "stopped")
        .view("pve1")
    )

    assert (host.charged(), host.charged(count_stopped=False)) == (Amount(11264, 7000), Amount(9216, 5000))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, [4, 8], id="a row not known to be ours is someone else's"),
        pytest.param({"vmid": 100}, [4, 0], id="a clone on its way is charged where it is bound for"),
        pytest.param({"vmid": 100, "arrived": True}, [0, 4], id="a migrated VM is charged where it is"),
        pytest.param({"vmid": 555, "arrived": True}, [4, 8], id="a VM that is not listed stays where it was placed"),
    ],
)
def test_a_machine_is_charged_its_request_once(fields, expected):
    snapshot = a_datacenter(2).guest("pve2", 8, vmid=100).observed()

    snapshot = snapshot.with_machine(a_placed()).with_machine(a_placed(**fields))

    assert charged_gib(snapshot) == expected
    assert snapshot.machines() == [snapshot.machine(MEMBER.id)] == [a_placed(**fields)]
    forgotten = snapshot.forget(MEMBER.id)
    assert (forgotten.machine(MEMBER.id), forgotten.forget(MEMBER.id)) == (None, forgotten)
    assert charged_gib(forgotten) == [0, 8]


def test_our_own_stopped_machine_always_counts():
    snapshot = a_datacenter().guest("pve1", 8, status="stopped", vmid=100).observed()
    snapshot = snapshot.with_machine(a_placed(vmid=100, arrived=True))

    assert charged_gib(snapshot, count_stopped=False) == [4]


def test_a_migration_takes_the_binding_along_as_far_as_it_can():
    lab = a_datacenter(sockets=4).host("pve2", sockets=2).guest("pve1", 8, vmid=100)
    lab.assume(a_placed(nodes=[1, 3], vmid=100, arrived=True))
    assert node_gib(lab.view("pve1")) == [0, 2, 0, 2]

    lab.guest("pve2", 8, vmid=100)

    assert (node_gib(lab.view("pve1")), node_gib(lab.view("pve2"))) == ([0, 0, 0, 0], [1, 3])
    assert [host.machines for host in lab.snapshot.hosts()] == [0, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param({}, [6, 2], id="unbound, by node size"),
        pytest.param({"numa": 1, "numa0": "cpus=0-1,hostnodes=1,memory=8192,policy=bind"}, [0, 8], id="bound"),
        pytest.param({"numa0": "cpus=0-1,hostnodes=1,memory=8192,policy=bind"}, [6, 2], id="ignored without numa=1"),
        pytest.param({"numa": 1, "numa0": "cpus=0;1,hostnodes=0-1,memory=8192,policy=bind"}, [4, 4], id="to several"),
        pytest.param(
            {"numa": 1, "numa0": "cpus=0,memory=4096", "numa3": "cpus=1,hostnodes=1,memory=4096,policy=bind"},
            [3, 5],
            id="in part",
        ),
    ],
)
def test_an_8_gib_guest_on_nodes_of_48_and_16_gib(options, expected):
    nodes = [{"id": 1, "cpus": "16-31", "memoryMiB": 16384}, {"id": 0, "cpus": "0-15", "memoryMiB": 49152}]
    view = a_datacenter(numaNodes=nodes).guest("pve1", 8, 2, "stopped", **options).view("pve1")

    assert (node_gib(view), node_gib(view, count_stopped=False)) == (expected, [0, 0])


def test_a_nodes_budget_follows_the_hosts_formula():
    view = a_datacenter(numaNodes=numa_nodes(2), reservedMemoryMiB=8192).view("pve1")
    budgets = [view.budget(150, 400), view.numa_nodes(150, 400)[0].budget, view.budget(0)]

    assert [(each.memory_mib, each.cpu_milli) for each in budgets] == [(86016, 128000), (43008, 64000), (None, None)]


@pytest.mark.parametrize(
    ("lock", "config", "host"),
    [
        pytest.param(None, {"memory": 8192}, None, id="its config stands in"),
        pytest.param(None, {"memory": 8192, "template": 1}, "pve1", id="a new template is free"),
        pytest.param(None, None, "pve1", id="without a config it costs nothing yet"),
        pytest.param("clone", {"memory": 8192}, "pve1", id="a clone under way is not asked"),
    ],
)
def test_a_row_without_a_size(lock, config, host):
    lab = a_datacenter(gib=8)
    lab.guests[100] = Guest(100, "pve1", lock=lock)
    if config:
        lab.configs[100] = a_config(**config)

    assert host_of(lab.decide(a_request())) == host


def test_logins_that_see_different_guests_can_take_turns():
    lab = a_datacenter()
    blind = lab.inventory()
    seeing = lab.guest("pve1", 16).inventory()
    found = []
    for step in (lambda: None, lambda: lab.assume(a_placed()), lambda: lab.forget(MEMBER)):
        step()
        for inventory in (blind, seeing):
            lab.snapshot = lab.snapshot.observe(inventory, [])
            found += charged_gib(lab.snapshot)

    assert found == [0, 16, 4, 20, 0, 16]


def test_a_config_that_is_read_later_moves_the_charge():
    lab = a_datacenter(sockets=2).bound_guest("pve1", 1, 8)
    listing = lab.listing()

    lab.snapshot = lab.snapshot.observe(lab.inventory(listing, Needs(sockets=frozenset({"pve1"}))), [])
    assert node_gib(lab.snapshot.hosts()[0]) == [4, 4]
    lab.snapshot = lab.snapshot.observe(lab.inventory(listing), [])
    assert node_gib(lab.snapshot.hosts()[0]) == [0, 8]


@pytest.mark.parametrize(
    ("datacenters", "chosen"),
    [
        ({"a": None}, "a"),
        ({"a": "other"}, None),
        ({"a": None, "b": "lab", "c": None}, "b"),
        ({"b": None, "a": None}, "a"),
    ],
)
def test_which_proxmox_host_applies(datacenters, chosen):
    lab = a_datacenter()
    lab.host_objects = [
        a_host_object(name, {"from": name}, node="pve1", datacenter=dc) for name, dc in datacenters.items()
    ]

    assert lab.view("pve1").labels.get("from") == chosen


def test_the_datacenters_name_is_kept_for_logins_that_cannot_see_it():
    lab = a_datacenter(datacenter="lab", unschedulable=True)

    lab.snapshot = lab.observed().observe(replace(lab.inventory(), datacenter=None), lab.host_objects)

    assert lab.snapshot.hosts()[0].settings.unschedulable


def test_the_largest_guests_include_our_machines():
    lab = a_datacenter().guest("pve1", 2, name="dns").guest("pve1", 16, name="database")
    lab.assume(a_placed())

    assert [(each.name, each.is_machine) for each in lab.observed().charges()["pve1"][:2]] == [
        ("database", False),
        ("ours", True),
    ]


@pytest.mark.parametrize(
    ("row", "arrived", "expected"),
    [
        pytest.param((28, 6, "running"), True, Amount(24576, 3000), id="the excess is added to the request"),
        pytest.param((28, 2, "stopped"), True, Amount(24576, 1000), id="also while it is stopped"),
        pytest.param((28, 4, "running"), False, Amount(24576, 1000), id="also while it boots"),
        pytest.param((2, 1, "running"), True, Amount(4096, 1000), id="a smaller VM gets no discount"),
        pytest.param((32, 16, "stopped"), False, Amount(4096, 1000), id="a fresh clone has its template's size"),
        pytest.param((32, 16, "stopped"), True, Amount(4096, 1000), id="and its row may lag behind its start"),
    ],
)
def test_a_vm_that_is_larger_than_its_record_says(row, arrived, expected):
    lab = a_datacenter().template(memory=32768, cores=16).guest("pve1", 8, 4, vmid=100)
    placement = Placement(host="pve1", size=SIZE, source=Source(vmid=9000, host="pve1", route="local"))
    lab.observed()
    lab.assume(PlacedMachine(MEMBER, placement, vmid=100, arrived=arrived))

    assert lab.guest("pve1", *row, vmid=100).view("pve1").charged() == expected
    assert lab.guest("pve1", 8, 4, vmid=100).view("pve1").charged() == Amount(4096, 1000)


def test_a_fork_leaves_the_original_and_its_views_as_they_were():
    lab = a_datacenter(2).guest("pve1", 8, vmid=100).guest("pve1", 2)
    original = lab.observed().with_machine(a_placed(vmid=100, arrived=True))
    view, request = original.hosts()[0], a_request()
    before = schedule(request, original)

    forks = [
        original.with_machine(replace(a_placed("pve2"), member=replace(MEMBER, supposed=1))),
        original.without_machine(MEMBER.id),
        original.forget(MEMBER.id),
        original.without_host("pve2"),
        original.with_host("pve3", like=view),
        original.observe(lab.guest("pve2", 16).inventory()),
    ]

    assert list(map(charged_gib, forks)) == [[6, 4], [2, 0], [10, 0], [6], [6, 0, 0], [6, 16]]
    assert (charged_gib(original), view.charged().memory_mib, schedule(request, original)) == ([6, 0], 6144, before)


def test_an_added_host_is_like_its_model_and_a_lost_host_takes_its_template_along():
    lab = a_datacenter(gib=8, labels={"tier": "fast"}, reservedMemoryMiB=1024).guest("pve1", 8)
    lab.pci_devices = {"gpu": {"pve1": 1}}
    request = a_request(hints={"hostSelector": {"matchLabels": {"tier": "fast"}}}, pciDevices=[{"mapping": "gpu"}])

    grown = lab.observed().with_host("new", like=lab.view("pve1"))

    assert host_of(schedule(request, grown)) == "new"
    assert (grown.host("new").budget().memory_mib, grown.host("new").labels[HOSTNAME_LABEL]) == (7168, "new")
    assert "that host is gone" in schedule(request, grown.without_host("pve1")).message


def test_a_fork_allocates_little_however_large_the_fleet_is():
    snapshot = Scenario(Fleet(hosts=32, numa_nodes=2, guests=10_000)).snapshot
    old = snapshot.machines()[0]

    tracemalloc.start()
    snapshot.without_machine(old.member.id).with_machine(a_placed()).hosts()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 100_000  # one copy of the 4,000 machines' index alone takes 150 kB
