import pytest

from capmox_py.api.placement import Binding
from tests.scheduler.builders import a_datacenter, a_request, host_of, numa_nodes, refusals, scores

POLICIES = ("best-effort", "restricted", "single-numa-node")


def a_host(nodes=2, distances=None, **host):
    """Declared NUMA nodes of 16 threads and 64 GiB each."""
    return a_datacenter(gib=64 * nodes, threads=16 * nodes, numaNodes=numa_nodes(nodes, 64, 16, distances), **host)


def numa(policy="best-effort", hints=None, **fields):
    return {"numa": {"policy": policy, **fields}} | (hints or {})


def mask(lab, hints=None, **request):
    return lab.decide(a_request(hints=hints or numa(), **request)).placement.numa.nodes


@pytest.mark.parametrize(
    ("gib", "free_cpus", "free_gib", "nodes", "score", "admitted_by"),
    [
        pytest.param(24, (4, 12), (40, 30), [1], 100, POLICIES, id="one node has room for both"),
        pytest.param(24, (12, 4), (10, 50), [], 0, POLICIES[:1], id="no mask is too small for the memory"),
        pytest.param(24, (12, 4), (12, 50), [0, 1], 50, POLICIES[:1], id="wider than it could be"),
        pytest.param(96, (16, 16), (64, 64), [0, 1], 100, POLICIES[:2], id="as narrow as the whole VM can be"),
    ],
)
def test_eight_vcpus_on_two_nodes(gib, free_cpus, free_gib, nodes, score, admitted_by):
    lab = a_host()
    for node in (0, 1):
        if free_gib[node] < 64:
            lab.bound_guest("pve1", node, 64 - free_gib[node], 16 - free_cpus[node])

    decisions = {p: lab.decide(a_request(gib=gib, vcpus=8, hints=numa(p, {"cpuAdjustment": 100}))) for p in POLICIES}

    for policy, decision in decisions.items():
        if policy in admitted_by:
            assert (decision.placement.numa.nodes, scores(decision, "numa")) == (nodes, [score])
        else:
            assert decision.rules == {"numa"}
    assert [each.reason for each in decisions["best-effort"].warnings] == ([] if nodes else ["NumaUnbound"])


def test_refusals_have_the_numbers():
    lab = a_host().bound_guest("pve1", 0, 50).bound_guest("pve1", 1, 44)

    assert refusals(lab.decide(a_request(gib=24, hints=numa("restricted"))))["pve1"] == (
        "numa: restricted: needs 24576 MiB and 2 CPUs on one NUMA node; left: 14336 MiB on node 0, 20480 MiB on node 1"
    )
    assert refusals(lab.decide(a_request(vcpus=20, hints=numa("single-numa-node"))))["pve1"] == (
        "numa: single-numa-node: the VM needs 2 NUMA nodes even on an empty host"
    )


@pytest.mark.parametrize(
    ("shared", "own", "binding"),
    [
        pytest.param(None, None, None, id="no hint is none"),
        pytest.param({}, None, Binding(nodes=[0]), id="an empty hint is best-effort"),
        pytest.param({}, {"policy": "none"}, None, id="the machine's replaces the cluster's"),
        pytest.param({"policy": "restricted", "pinCPUs": True}, {}, Binding(nodes=[0]), id="as a whole"),
    ],
)
def test_hints(shared, own, binding):
    decision = a_host().decide(a_request(hints={"numa": shared}, schedulerHints={"numa": own}))

    assert (decision.placement.numa, scores(decision, "numa")) == (binding, [100])


@pytest.mark.parametrize("policy", POLICIES)
def test_memory_is_bound_strictly_only_on_a_declared_topology(policy):
    declared, estimated = (lab.put("pve1", hints=numa(policy)).numa for lab in (a_host(), a_datacenter(sockets=2)))

    assert (declared.policy, estimated.policy) == ("preferred" if policy == "best-effort" else "bind", "preferred")


@pytest.mark.parametrize("policy", POLICIES)
def test_a_single_node_needs_no_binding(policy):
    decision = a_datacenter(sockets=1).decide(a_request(hints=numa(policy)))

    assert (decision.placement.numa.nodes, scores(decision, "numa"), decision.warnings) == ([], [100], ())


@pytest.mark.parametrize(("host", "why"), [({"sockets": 9}, "it has 9 NUMA nodes"), ({"sockets": None}, "is unknown")])
def test_hosts_that_offer_no_mask(host, why):
    lab = a_datacenter(**host)
    lenient, strict = (lab.decide(a_request(hints=numa(policy))) for policy in POLICIES[:2])

    assert (lenient.placement.numa.nodes, scores(lenient, "numa")) == ([], [0])
    assert why in lenient.warnings[0].message
    assert why in refusals(strict)["pve1"]


def test_the_least_loaded_node_is_taken_and_then_the_lowest():
    lab = a_host(4).bound_guest("pve1", 0, 1)

    assert [lab.put("pve1", gib=8, hints=numa()).numa.nodes for _ in range(5)] == [[1], [2], [3], [0], [1]]


def test_closeness_goes_before_load_when_asked_for():
    distances = [[10, 32, 32, 12], [32, 10, 12, 32], [32, 12, 10, 32], [12, 32, 32, 10]]
    lab = a_host(4, distances)

    assert mask(lab, gib=96) == [0, 1]
    assert mask(lab, numa(preferClosest=True), gib=96) == [1, 2]  # as close as {0, 3}, and the lower mask
    lab.bound_guest("pve1", 2, 8).bound_guest("pve1", 3, 4)
    assert mask(lab, numa(preferClosest=True), gib=96) == [0, 3]


def test_an_adjustment_of_zero_keeps_the_physical_test():
    lab, hints = a_host().bound_guest("pve1", 0, 500).bound_guest("pve1", 1, 400), numa(hints={"memoryAdjustment": 0})

    assert [mask(lab, hints, gib=gib) for gib in (64, 65, 129)] == [[1], [0, 1], []]


def test_the_budget_holds_the_request_and_the_node_holds_the_limit():
    lab = a_host().bound_guest("pve1", 0, 40).bound_guest("pve1", 1, 44)
    quarter = {"resourceOverride": {"memoryRequestToLimitPercent": 25}}

    assert [mask(lab, gib=gib, cluster=quarter) for gib in (64, 68)] == [[0], [0, 1]]


def test_a_vm_that_an_empty_nodes_budget_cannot_hold_is_preferred_on_two():
    lab = a_host(reservedMemoryMiB=16384)

    assert [mask(lab, numa("restricted"), gib=gib) for gib in (56, 57)] == [[0], [0, 1]]


def test_a_mask_has_no_more_nodes_than_the_vm_has_vcpus():
    assert mask(a_host(), gib=96, vcpus=1) == []


def test_a_node_without_cpus_is_never_used():
    nodes = [{"id": 0, "cpus": "", "memoryMiB": 32768}, {"id": 2, "cpus": "0-31", "memoryMiB": 32768}]

    assert mask(a_datacenter(numaNodes=nodes)) == [2]


def test_a_host_where_the_vm_is_aligned_beats_an_emptier_one():
    lab = a_datacenter(2, gib=128, sockets=2).guest("pve1", 60).bound_guest("pve2", 0, 64)

    assert host_of(lab.decide(a_request(gib=40, hints=numa()))) == "pve2"


def test_pinning_names_the_cpus_of_the_mask():
    nodes = [{"id": 0, "cpus": "0-7,16-23", "memoryMiB": 32768}, {"id": 1, "cpus": "8-15,24-31", "memoryMiB": 32768}]
    lab = a_datacenter(numaNodes=nodes).host("pve2", sockets=2).bound_guest("pve1", 0, 8)

    decision = lab.decide(a_request(hints=numa(pinCPUs=True), root_login=True))

    assert decision.placement.numa == Binding(nodes=[1], affinity="8-15,24-31")
    assert refusals(decision)["pve2"].startswith("numa: pinCPUs needs numaNodes")


def test_pinning_needs_roots_password():
    decision = a_host().decide(a_request(hints=numa(pinCPUs=True)))

    assert decision.reason == "InvalidConfiguration"
    assert "root@pam" in decision.message
