import pytest

from capmox_py.kube.capi import GLOBAL_IN_CLUSTER_IP_POOL, IN_CLUSTER_IP_POOL, IP_ADDRESS, IP_ADDRESS_CLAIM
from capmox_py.kube.objects import dig, finalizers_of
from capmox_py.lab.core.pools import Pool
from tests.core.world import reference
from tests.waiting import eventually


@pytest.mark.parametrize(
    ("spec", "size", "lowest"),
    [
        pytest.param({"addresses": ["10.0.0.0/24"]}, 254, "10.0.0.1", id="network and broadcast are reserved"),
        pytest.param(
            {"addresses": ["10.0.0.0/24"], "allocateReservedIPAddresses": True}, 256, "10.0.0.0", id="unless asked for"
        ),
        pytest.param({"addresses": ["10.0.0.1-10.0.0.9"], "gateway": "10.0.0.1"}, 8, "10.0.0.2", id="gateway"),
        pytest.param(
            {"addresses": ["10.0.0.1-10.0.0.9"], "excludedAddresses": ["10.0.0.0/30"]}, 6, "10.0.0.4", id="excluded"
        ),
        pytest.param({"addresses": ["10.0.0.7", "10.0.0.5-10.0.0.8"]}, 4, "10.0.0.5", id="overlap counts once"),
        pytest.param(
            {"addresses": ["2001:db8::/64"], "prefix": 64}, 2**64 - 1, "2001:db8::1", id="IPv6 has no broadcast"
        ),
    ],
)
def test_what_a_pool_offers(spec, size, lowest):
    pool = Pool({"prefix": 24} | spec)
    assert (pool.size, pool.lowest_free(lambda number: False)) == (size, lowest)


def claim(world, name, pool="pool", kind=IN_CLUSTER_IP_POOL):
    world.create(IP_ADDRESS_CLAIM, name, {"poolRef": reference(kind, pool)})


def address_of(world, name):
    filled = eventually(lambda: world.get(IP_ADDRESS_CLAIM, name)["status"]["addressRef"])
    return world.get(IP_ADDRESS, filled["name"])["spec"]["address"]


def test_a_full_pool_leaves_a_claim_unfilled_until_an_address_comes_back(world):
    world.create(IN_CLUSTER_IP_POOL, "pool", {"addresses": ["10.0.0.1-10.0.0.3"], "prefix": 24, "gateway": "10.0.0.1"})
    for name, address in [("a", "10.0.0.2"), ("b", "10.0.0.3")]:
        claim(world, name)
        assert address_of(world, name) == address
    claim(world, "c")
    eventually(lambda: finalizers_of(world.get(IP_ADDRESS_CLAIM, "c")))
    eventually(lambda: world.get(IN_CLUSTER_IP_POOL, "pool")["status"]["ipAddresses"]["free"] == 0)
    assert dig(world.get(IP_ADDRESS_CLAIM, "c"), "status", "addressRef") is None
    world.delete(IP_ADDRESS_CLAIM, "a")
    assert address_of(world, "c") == "10.0.0.2"


def test_a_claim_waits_for_its_global_pool(world):
    claim(world, "a", world.namespace, GLOBAL_IN_CLUSTER_IP_POOL)
    world.create(GLOBAL_IN_CLUSTER_IP_POOL, world.namespace, {"addresses": ["2001:db8::/64"], "prefix": 64})
    assert address_of(world, "a") == "2001:db8::1"


def test_a_moved_claim_regains_its_address(world):
    spec = {
        "address": "10.0.0.9",
        "prefix": 24,
        "claimRef": {"name": "a"},
        "poolRef": reference(IN_CLUSTER_IP_POOL, "pool"),
    }
    world.create(IP_ADDRESS, "a", spec)
    claim(world, "a")
    world.create(IN_CLUSTER_IP_POOL, "pool", {"addresses": ["10.0.0.0/24"], "prefix": 24})
    assert address_of(world, "a") == "10.0.0.9"
