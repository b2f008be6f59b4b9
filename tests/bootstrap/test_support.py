import pytest

from capmox_py.api.network import NetworkSpec
from capmox_py.bootstrap.support import ignored_by_talos, ignored_without_netplan

ROUTE = {"to": "203.0.113.0/24", "via": "192.0.2.9"}


@pytest.mark.parametrize(
    ("nic", "vrfs", "by_talos", "without_netplan"),
    [
        ({"routes": [ROUTE]}, None, [], []),
        ({"routes": [ROUTE | {"table": 7}]}, None, [], ["a route's table"]),
        ({"routingPolicy": [{"from": "192.0.2.0/24", "table": 7}]}, None, ["routingPolicy"], ["routingPolicy"]),
        ({}, [{"name": "blue", "table": 7}], ["vrfs"], ["vrfs"]),
    ],
)
def test_the_fields_that_a_guest_ignores(nic, vrfs, by_talos, without_netplan):
    spec = NetworkSpec.model_validate({"networkDevices": [{"name": "net0", **nic}], "vrfs": vrfs})
    assert (ignored_by_talos(spec), ignored_without_netplan(spec)) == (by_talos, without_netplan)
