import pytest

from capmox_py.api import names
from capmox_py.findings.addresses import Cluster, Demand, conflicts, shortages, stray_gateways, with_named_pools
from capmox_py.findings.ranges import Ranges
from tests.scheduler.builders import a_cluster, a_machine

OWN_POOL = [{"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "own"}]


def pool(*addresses, prefix=24, gateway="192.0.2.1"):
    return {"addresses": list(addresses), "prefix": prefix, "gateway": gateway}


def cluster(name="a/one", endpoint="192.0.2.2", port=6443, **spec):
    return Cluster(name, a_cluster(controlPlaneEndpoint={"host": endpoint, "port": port}, **spec))


def zone(name, config):
    return {"zone": name, "ipv4Config": config, "dnsServers": ["192.0.2.1"]}


def messages(warnings):
    return [each.message for each in warnings]


@pytest.mark.parametrize(
    ("left", "right", "shared"),
    [
        (["10.0.0.1-10.0.0.9"], ["10.0.0.10-10.0.0.20"], ""),
        (["10.0.0.0/28", "10.0.0.8-10.0.0.20"], ["10.0.0.20/30", "10.0.0.3"], "10.0.0.3, 10.0.0.20"),
        (["2001:db8::/64"], ["2001:DB8::5-2001:db8::9"], "2001:db8::5-2001:db8::9"),
        (["::/64", "no address"], ["0.0.0.0/0"], ""),
    ],
)
def test_what_two_pools_share(left, right, shared):
    assert str(Ranges.parse(left) & Ranges.parse(right)) == str(Ranges.parse(right) & Ranges.parse(left)) == shared


def test_each_of_two_clusters_hears_of_what_they_share():
    one = cluster(ipv4Config=pool("192.0.2.10-192.0.2.30"))
    two = cluster("b/one", "192.0.2.15", ipv4Config=pool("192.0.2.25-192.0.2.40"))

    assert messages(conflicts(one, [one, two])) == [
        "ipv4Config has 192.0.2.15, the controlPlaneEndpoint of the ProxmoxCluster b/one, so a machine could be "
        "given it",
        "ipv4Config shares 192.0.2.25-192.0.2.30 with the ProxmoxCluster b/one, so two machines could get one address",
    ]
    assert messages(conflicts(two, [one, two]))[0].startswith(
        "controlPlaneEndpoint 192.0.2.15 lies in ipv4Config of the ProxmoxCluster a/one"
    )


@pytest.mark.parametrize(
    ("first", "second", "port", "count"),
    [
        ("192.0.2.2", "192.0.2.2", 6443, 1),
        ("API.example.com", "api.example.com", 6443, 1),
        ("2001:db8::1", "2001:db8:0::1", 6443, 1),
        ("192.0.2.2", "192.0.2.2", 6444, 0),
        ("192.0.2.2", "192.0.2.3", 6443, 0),
    ],
)
def test_one_endpoint_serves_one_cluster(first, second, port, count):
    assert len(conflicts(cluster(endpoint=first), [cluster("a/two", second, port)])) == count


def test_a_clusters_own_zones_can_overlap_each_other_and_its_endpoint():
    one = cluster(ipv4Config=pool("192.0.2.10-192.0.2.30"), zoneConfig=[zone("b", pool("192.0.2.2-192.0.2.10"))])

    assert messages(conflicts(one, [])) == [
        "controlPlaneEndpoint 192.0.2.2 lies in ipv4Config of the zone b, so a machine could be given it",
        "ipv4Config and ipv4Config of the zone b both have 192.0.2.10, so two machines could get one address",
    ]


def test_many_copies_of_a_cluster_give_few_warnings():
    assert len(conflicts(cluster(), [cluster(f"a/{number}") for number in range(50)])) == 5


@pytest.mark.parametrize(
    ("config", "count"),
    [
        (pool("192.0.2.10"), 0),
        (pool("192.0.2.130", prefix=25), 1),
        (pool("2001:db8::10", prefix=64, gateway="fe80::1"), 0),
        (pool("2001:db8::10", prefix=64, gateway="2001:db8:1::1"), 1),
    ],
)
def test_a_gateway_outside_the_subnet(config, count):
    assert len(list(stray_gateways(cluster(ipv4Config=config)))) == count


@pytest.mark.parametrize(
    ("nic", "domain", "machines", "short"),
    [
        pytest.param({}, None, 253, None, id="all but the gateway and the subnet's two ends"),
        pytest.param({}, None, 254, "ipv4Config has addresses for 253 of 254 machines", id="one more"),
        pytest.param({}, "b", 2, "ipv4Config of the zone b has addresses for 1 of 2 machines", id="by failure domain"),
        pytest.param({"dhcp4": True}, None, 254, None, id="DHCP"),
        pytest.param({"ipPoolRef": OWN_POOL}, None, 254, None, id="a pool of its own"),
    ],
)
def test_too_few_addresses(nic, domain, machines, short):
    one = cluster(ipv4Config=pool("192.0.2.0/24"), zoneConfig=[zone("b", pool("198.51.100.7"))])
    network = a_machine(network={"networkDevices": [nic]}).network

    found = messages(shortages(one, [Demand(network, domain, machines)]))

    assert [each.partition(";")[0] for each in found] == [short] * bool(short)


def with_own_pool(spec, machines=1, references=OWN_POOL, metadata=None):
    """Returns a cluster whose machines' second NIC names a pool with that spec, and their demands."""
    network = {"networkDevices": [{"name": "net0"}, {"name": "net1", "ipPoolRef": references}]}
    demands = [Demand(a_machine(network=network).network, None, machines)]
    pools = {("InClusterIPPool", "own"): {"metadata": metadata or {}, "spec": spec}}
    bare = cluster(ipv4Config=pool("192.0.2.10-192.0.2.30"))
    return with_named_pools(bare, demands, lambda *key: pools.get(key)), demands


@pytest.mark.parametrize(
    ("more", "usable"),
    [
        ({}, 6),
        ({"allocateReservedIPAddresses": True}, 7),
        ({"excludedAddresses": ["10.0.0.0/30", "10.0.0.7", "2001:db8::/64"]}, 3),
    ],
)
def test_a_named_pool_runs_out_of_what_it_does_not_hold_back(more, usable):
    spec = pool("10.0.0.0/29", gateway="10.0.0.1") | more

    assert messages(shortages(*with_own_pool(spec, usable))) == []
    assert messages(shortages(*with_own_pool(spec, usable + 1))) == [
        f"the InClusterIPPool own has addresses for {usable} of {usable + 1} machines; add some, or the rest will wait"
    ]


def test_a_named_pool_is_held_against_its_cluster_and_its_own_gateway():
    one, _ = with_own_pool(pool("192.0.2.2", "192.0.2.30-192.0.2.40", gateway="10.0.0.1"))

    assert messages([*conflicts(one, [one]), *stray_gateways(one)]) == [
        "controlPlaneEndpoint 192.0.2.2 lies in the InClusterIPPool own, so a machine could be given it",
        "ipv4Config and the InClusterIPPool own both have 192.0.2.30, so two machines could get one address",
        "the gateway 10.0.0.1 of the InClusterIPPool own is outside its subnet 192.0.2.0/24; check gateway and prefix",
    ]


def test_a_pool_is_left_out_if_it_is_a_clusters_own_or_invalid_or_another_providers():
    spec, owner = pool("192.0.2.10"), {"apiVersion": names.API_VERSION, "kind": "ProxmoxCluster", "name": "one"}

    assert len(with_own_pool(spec)[0].pools) == 2
    assert len(with_own_pool(spec, metadata={"ownerReferences": [owner]})[0].pools) == 1
    assert len(with_own_pool(spec | {"prefix": "${PREFIX}"})[0].pools) == 1
    assert len(with_own_pool(spec, references=[OWN_POOL[0] | {"apiGroup": "ipam.example.com"}])[0].pools) == 1


def test_an_endpoint_that_is_claimed_from_a_named_pool_is_no_conflict():
    one, _ = with_own_pool(pool("10.0.0.0/29"))
    typed = cluster("b/two", "10.0.0.5")
    claimed = cluster("b/two", "10.0.0.5", controlPlaneEndpointFrom={"poolRef": OWN_POOL[0]})

    assert (len(conflicts(one, [typed])), conflicts(one, [claimed])) == (1, [])
