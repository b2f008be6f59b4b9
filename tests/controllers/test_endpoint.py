"""The API server's address, from a pool."""

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from capmox_py.kube.objects import is_deleting
from tests.controllers.backup import back_up, restore, wipe
from tests.controllers.test_move import move
from tests.waiting import eventually

FROM_POOL = {"controlPlaneEndpoint": None, "controlPlaneEndpointFrom": {}}
ENDPOINT = {"host": "192.0.2.20", "port": 6443}


def endpoint(rig, resource=PROXMOX_CLUSTER):
    return rig.get("c", resource)["spec"].get("controlPlaneEndpoint")


def is_provisioned(rig):
    rig.reaches("Provisioned", "c", resource=PROXMOX_CLUSTER)


@pytest.mark.servers
def test_the_endpoint_is_claimed_told_to_guests_and_released_with_the_cluster(rig):
    rig.start()
    rig.cluster(**FROM_POOL)

    machine = rig.provisioned(rig.machine())
    assert endpoint(rig) == endpoint(rig, capi.CLUSTER) == ENDPOINT
    assert machine["status"]["addresses"][1]["address"] == "192.0.2.21"
    assert rig.seed(file="meta-data")["control_plane_host"] == "192.0.2.20"
    assert "AddressConflict" not in dict(rig.events("c"))
    rig.delete("c", capi.CLUSTER)
    rig.gone("c", PROXMOX_CLUSTER)
    rig.assert_nothing_left()


def test_the_cluster_waits_for_the_pool_that_is_named(rig):
    rig.start()
    pool = {"apiGroup": capi.IPAM_GROUP, "kind": "InClusterIPPool", "name": "vips"}
    rig.cluster(**FROM_POOL | {"controlPlaneEndpointFrom": {"poolRef": pool, "port": 443}})

    rig.reaches("AddressPoolNotFound", "c", saying="vips", resource=PROXMOX_CLUSTER)
    assert "initialization" not in rig.get("c", PROXMOX_CLUSTER)["status"]
    rig.create(capi.IN_CLUSTER_IP_POOL, "vips", spec={"addresses": ["198.51.100.7"], "prefix": 24})
    is_provisioned(rig)
    assert endpoint(rig) == {"host": "198.51.100.7", "port": 443}


def restored(rig):
    backup = back_up(rig)
    rig.stop_controller()
    wipe(rig)
    restore(rig, backup)
    rig.start_controller()


def stripped(rig):
    rig.patch("c", {"spec": {"controlPlaneEndpoint": None}}, PROXMOX_CLUSTER)


@pytest.mark.parametrize("mishap", [lambda rig: rig.restart_controller(), restored, move, stripped])
def test_the_address_never_changes(rig, mishap):
    rig.start()
    rig.cluster(**FROM_POOL)
    eventually(lambda: endpoint(rig, capi.CLUSTER))

    mishap(rig)
    assert rig.provisioned(rig.machine())["status"]["addresses"][1]["address"] == "192.0.2.21"
    assert eventually(lambda: endpoint(rig)) == ENDPOINT
    rig.delete("c", capi.CLUSTER)
    rig.gone("c", PROXMOX_CLUSTER)
    eventually(lambda: all(map(is_deleting, rig.list(capi.IP_ADDRESS_CLAIM))))


def test_no_address_is_claimed_beside_an_endpoint_that_is_set(rig):
    rig.start()
    rig.cluster(controlPlaneEndpointFrom={})

    is_provisioned(rig)
    assert (endpoint(rig)["host"], rig.list(capi.IP_ADDRESS_CLAIM)) == ("192.0.2.10", [])


def test_a_hosted_control_plane_brings_its_own_and_may_set_it_on_the_cluster_alone(rig):
    rig.start()
    rig.cluster(**FROM_POOL, externalManagedControlPlane=True)
    rig.reaches("MissingControlPlaneEndpoint", "c", saying="control-plane provider", resource=PROXMOX_CLUSTER)

    rig.patch("c", {"spec": {"controlPlaneEndpoint": {"host": "api.example.com", "port": 443}}}, capi.CLUSTER)
    is_provisioned(rig)
    assert (endpoint(rig), rig.list(capi.IP_ADDRESS_CLAIM)) == (None, [])


def test_a_cluster_without_a_pool_is_told_to_name_one(rig):
    rig.start()
    with pytest.raises(Exception, match=r"controlPlaneEndpointFrom\.poolRef: is required"):
        rig.cluster(**FROM_POOL, ipv4Config=None)


def test_no_machine_takes_an_endpoint_that_no_claim_holds(rig):
    """That is what an exported ProxmoxCluster gives, when it is applied without its claim."""
    rig.start()
    rig.cluster(controlPlaneEndpoint=ENDPOINT, controlPlaneEndpointFrom={})

    assert rig.provisioned(rig.machine())["status"]["addresses"][1]["address"] == "192.0.2.21"
    eventually(lambda: len([claim for claim in rig.list(capi.IP_ADDRESS_CLAIM) if not is_deleting(claim)]) == 1)


@pytest.mark.parametrize("is_taken", [False, True])
def test_an_endpoint_whose_claim_is_deleted_is_claimed_again_with_a_warning(rig, is_taken):
    rig.start()
    pool = {"apiGroup": capi.IPAM_GROUP, "kind": "InClusterIPPool", "name": "vips"}
    rig.create(capi.IN_CLUSTER_IP_POOL, "vips", spec={"addresses": ["198.51.100.7-198.51.100.9"], "prefix": 24})
    rig.cluster(**FROM_POOL | {"controlPlaneEndpointFrom": {"poolRef": pool}})
    is_provisioned(rig)

    rig.stop_controller()
    rig.delete("c-endpoint", capi.IP_ADDRESS_CLAIM)
    rig.gone("c-endpoint", capi.IP_ADDRESS_CLAIM)
    if is_taken:
        rig.create(capi.IP_ADDRESS_CLAIM, "another", spec={"poolRef": pool})
        eventually(lambda: rig.list(capi.IP_ADDRESS))
    rig.start_controller()

    def warnings():
        return " ".join(message for reason, message in rig.events("c") if reason == "AddressLost")

    address = eventually(lambda: rig.kube.find(capi.IP_ADDRESS, rig.key("c-endpoint")))["spec"]["address"]
    eventually(lambda: "the claim c-endpoint, which held 198.51.100.7, was deleted" in warnings())
    rig.polls()
    assert (address, "now holds" in warnings()) == ("198.51.100.8" if is_taken else "198.51.100.7", is_taken)
    assert (endpoint(rig)["host"], rig.condition("c", resource=PROXMOX_CLUSTER)["status"]) == ("198.51.100.7", "True")
