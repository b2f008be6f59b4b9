from dataclasses import replace

import pytest

from capmox_py.bootstrap.errors import BootstrapError
from tests.bootstrap.builders import SECOND_V4, V4, V6, a_network

NEIGHBOUR = replace(V4, ip="192.0.2.11")
NO_GATEWAY = replace(V4, gateway=None)
LINK_LOCAL = replace(V6, gateway="fe80::1")
BLUE = {"name": "blue", "table": 500, "interfaces": ["net1"]}


def routes(network):
    return [f"{nic.name} {r.to} {r.via} {r.metric}" for nic in network.interfaces for r in nic.routes]


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        pytest.param(
            {"net0": [V4, V6]}, ["eth0 0.0.0.0/0 192.0.2.1 100", "eth0 ::/0 2001:db8::1 100"], id="one for each family"
        ),
        pytest.param({"net0": [V4, NEIGHBOUR]}, ["eth0 0.0.0.0/0 192.0.2.1 100"], id="one pool twice gives one"),
        pytest.param(
            {"net0": [V4], "net1": [NEIGHBOUR]}, ["eth0 0.0.0.0/0 192.0.2.1 100"], id="one pool on two NICs gives one"
        ),
        pytest.param(
            {"net0": [V4], "net1": [SECOND_V4]},
            ["eth0 0.0.0.0/0 192.0.2.1 100", "eth1 0.0.0.0/0 198.51.100.1 200"],
            id="metrics tell two gateways apart",
        ),
        pytest.param(
            {"net0": [NO_GATEWAY], "net1": [SECOND_V4]}, ["eth1 0.0.0.0/0 198.51.100.1 200"], id="no gateway, no route"
        ),
    ],
)
def test_default_routes(addresses, expected):
    assert routes(a_network({}, {}, **addresses)) == expected


def test_a_vrf_has_its_own_default_route():
    network = a_network({}, {}, vrfs=[BLUE], net0=[V4], net1=[NEIGHBOUR])
    assert routes(network) == ["eth0 0.0.0.0/0 192.0.2.1 100", "eth1 0.0.0.0/0 192.0.2.1 100"]


def test_a_route_of_the_spec_can_be_the_default_one():
    network = a_network({"routes": [{"to": "default", "via": "192.0.2.7"}]}, net0=[NO_GATEWAY])
    assert routes(network) == ["eth0 0.0.0.0/0 192.0.2.7 None"]


@pytest.mark.parametrize("family", ["dhcp4", "dhcp6"])
def test_dhcp_needs_no_default_route(family):
    assert routes(a_network({family: True})) == []


@pytest.mark.parametrize(
    ("address", "on_link"),
    [(V4, False), (replace(V4, prefix=32), True), (LINK_LOCAL, False), (replace(V6, prefix=128), True)],
)
def test_a_gateway_outside_the_subnet_is_declared_on_link(address, on_link):
    assert a_network(net0=[address]).interfaces[0].routes[0].on_link is on_link


@pytest.mark.parametrize(
    ("route", "destination"),
    [
        ({"to": "10.1.2.3"}, "10.1.2.3/32"),
        ({"to": "2001:db8:1::3"}, "2001:db8:1::3/128"),
        ({"to": "10.1.2.3/16"}, "10.1.0.0/16"),
        ({"to": "default", "via": "192.0.2.9"}, "0.0.0.0/0"),
        ({"to": "all", "via": "2001:db8::9"}, "::/0"),
        ({"to": "default", "is6": True}, "::/0"),
        ({"to": "default", "is6": False}, "0.0.0.0/0"),
    ],
)
def test_route_destinations(route, destination):
    assert str(a_network({"routes": [route]}, net0=[V4]).interfaces[0].routes[1].to) == destination


@pytest.mark.parametrize(
    ("rule", "ends"),
    [
        ({"from": "192.0.2.10"}, ("None", "192.0.2.10/32")),
        ({"to": "all", "from": "2001:db8::/64"}, ("::/0", "2001:db8::/64")),
        ({"to": "10.0.0.0/8", "from": "default"}, ("10.0.0.0/8", "0.0.0.0/0")),
        ({"from": "all", "is6": True}, ("None", "::/0")),
    ],
)
def test_rule_ends(rule, ends):
    (planned,) = a_network({"routingPolicy": [rule | {"table": 7}]}, net0=[V4]).interfaces[0].rules
    assert (str(planned.to), str(planned.source)) == ends


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param({"net0": [NO_GATEWAY]}, "no default route", id="no way out"),
        pytest.param(
            {"net0": [V4], "net1": [replace(SECOND_V4, metric=100)]},
            "metric 100: via 192.0.2.1 on net0 and via 198.51.100.1 on net1",
            id="two gateways with one metric",
        ),
        pytest.param(
            {"net0": [replace(V4, metric=None)], "net1": [replace(SECOND_V4, metric=0)]},
            "have the metric 0",
            id="no metric is 0",
        ),
        pytest.param(
            {"net0": [LINK_LOCAL], "net1": [replace(LINK_LOCAL, ip="2001:db8:1::10")]},
            "via fe80::1 on net0 and via fe80::1 on net1",
            id="a link-local gateway is another router on each link",
        ),
        pytest.param(
            {
                "net1": [SECOND_V4],
                "vrfs": [BLUE | {"routes": [{"to": "default", "via": "198.51.100.2", "metric": 200}]}],
            },
            "in table 500",
            id="a VRF's route against its NIC's",
        ),
        pytest.param({"net0": [replace(V4, gateway="2001:db8::1")]}, "other family", id="mixed families"),
        pytest.param({"net0": [replace(V4, prefix=64)]}, "192.0.2.10/64", id="impossible prefix"),
        pytest.param({"net0": [V4], "dns": ["dns.example.com"]}, "'dns.example.com'", id="name server by name"),
        pytest.param({"net0": [V4], "dns": ["fe80::1%a\nDHCP=yes"]}, "has a zone", id="text after an IPv6 address"),
        pytest.param({"net0": [V4], "macs": {"net0": "BC:24:11:00:00:01"}}, "no MAC address for net1", id="no NIC"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(BootstrapError, match=message):
        a_network({}, {}, **arguments)
