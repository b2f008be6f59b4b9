import pytest

from capmox_py.findings.addresses import Cluster, Demand, conflicts, shortages, stray_gateways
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
