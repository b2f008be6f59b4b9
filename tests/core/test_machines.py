import base64

import pytest

from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import annotations_of, dig, is_deleting, key_of, labels_of, owners_of
from capmox_py.kube.resources import SECRET
from capmox_py.lab.core.contract import CLUSTER_NAME, CONTROL_PLANE_LABEL, DEPLOYMENT_NAME, REMEDIATE, SET_NAME
from capmox_py.lab.core.crds import CONFIG_TEMPLATE, CONTROL_PLANE
from tests.core.world import FAKE_CLUSTER, FAKE_MACHINE, reference
from tests.waiting import eventually


def names(objects):
    return {key_of(obj).name for obj in objects}


@pytest.mark.servers
def test_a_cluster_comes_up_and_goes_down_in_order(world):
    world.core.hold_nodes()
    world.add_deployment(2)
    world.add_cluster(control_planes=3, domains=["a", "b", "c"])

    def phases():
        return sorted(machine["status"]["phase"] for machine in world.list(capi.MACHINE))

    eventually(lambda: phases() == ["Pending", "Pending", "Provisioned"])
    world.core.release_nodes()
    world.running(5)
    assert sorted(cp["spec"]["failureDomain"] for cp in world.list(capi.MACHINE, CONTROL_PLANE_LABEL)) == list("abc")
    assert world.get(capi.CLUSTER, "c")["spec"]["controlPlaneEndpoint"] == {"host": "192.0.2.1", "port": 6443}

    world.patch(FAKE_CLUSTER, "c", {"metadata": {"finalizers": ["example.com/hold"]}})
    world.delete(capi.CLUSTER, "c")
    eventually(lambda: is_deleting(world.get(FAKE_CLUSTER, "c")))
    assert world.list(capi.MACHINE) == world.list(FAKE_MACHINE) == world.list(CONTROL_PLANE) == []
    eventually(lambda: world.comings_and_goings() == "+++++-----")
    assert [CONTROL_PLANE_LABEL in labels_of(old) for old, new in world.history if not new] == [False] * 2 + [True] * 3
    assert is_deleting(world.get(capi.CLUSTER, "c"))
    world.patch(FAKE_CLUSTER, "c", {"metadata": {"finalizers": None}})
    eventually(lambda: not world.list(capi.CLUSTER))


def test_a_deployments_machine_looks_as_core_would_make_it(world):
    world.create(CONFIG_TEMPLATE, "md", {"template": {"spec": {"format": "ignition"}}})
    world.add_cluster()
    world.add_deployment(1)
    [machine] = world.running(1)
    name = key_of(machine).name
    fake = world.get(FAKE_MACHINE, name)
    assert [(owner["kind"], owner["controller"]) for owner in owners_of(fake)] == [("Machine", True)]
    assert labels_of(fake).items() >= {CLUSTER_NAME: "c", DEPLOYMENT_NAME: "md", SET_NAME: name[:-6]}.items()
    assert annotations_of(fake)["cluster.x-k8s.io/cloned-from-name"] == "v1"
    assert machine["spec"]["providerID"] == f"fake://{name}"
    assert machine["status"]["addresses"] == [{"type": "InternalIP", "address": "192.0.2.7"}]
    assert base64.b64decode(world.get(SECRET, name)["data"]["format"]) == b"ignition"


def test_a_deployment_scales_and_rolls_with_a_surge_of_one(world):
    world.add_cluster()
    world.add_deployment(3)
    world.running(3)
    world.patch(capi.MACHINE_DEPLOYMENT, "md", {"spec": {"replicas": 2}}, subresource="scale")
    old = world.running(2)
    world.core.hold_nodes()
    world.patch(capi.MACHINE_DEPLOYMENT, "md", {"spec": {"template": {"spec": {"infrastructureRef": {"name": "v2"}}}}})
    eventually(lambda: len(world.list(capi.MACHINE)) == 3)
    assert [find_condition(world.get(capi.MACHINE, name), "UpToDate")["status"] for name in names(old)] == ["False"] * 2
    world.core.release_nodes()
    world.running(2, image="v2")
    eventually(lambda: world.comings_and_goings() == "+++-+-+-")


def test_a_control_plane_rolls_one_machine_at_a_time(world):
    world.add_cluster(control_planes=3, domains=["a", "b", "c"])
    world.running(3)
    world.patch(CONTROL_PLANE, "cp", {"spec": {"machineTemplate": {"spec": {"infrastructureRef": {"name": "v2"}}}}})
    assert sorted(machine["spec"]["failureDomain"] for machine in world.running(3, image="v2")) == list("abc")
    eventually(lambda: world.comings_and_goings() == "++++-+-+-")


def test_remediation_lies_dormant_until_a_health_check_selects_the_machine(world):
    world.add_cluster()
    world.add_deployment(1)
    [sick] = names(world.running(1))
    world.patch(capi.MACHINE, sick, {"metadata": {"annotations": {REMEDIATE: ""}}})
    world.create(capi.MACHINE_HEALTH_CHECK, "other", {"clusterName": "c", "selector": {"matchLabels": {"a": "b"}}})
    world.patch(capi.MACHINE_DEPLOYMENT, "md", {"spec": {"replicas": 2}})
    assert sick in names(world.running(2))
    selector = {"matchExpressions": [{"key": DEPLOYMENT_NAME, "operator": "In", "values": ["md"]}]}
    world.create(capi.MACHINE_HEALTH_CHECK, "md", {"clusterName": "c", "selector": selector})
    eventually(lambda: sick not in names(world.running(2)))


def test_a_hand_written_machine_waits_for_unpausing_and_for_its_provider(world):
    world.add_cluster(paused=True)
    world.create(FAKE_MACHINE, "vm", {"image": "v1"}, finalizers=["example.com/hold"])
    spec = {
        "clusterName": "c",
        "bootstrap": {"dataSecretName": "mine"},
        "infrastructureRef": reference(FAKE_MACHINE, "vm"),
    }
    world.create(capi.MACHINE, "m", spec)
    eventually(lambda: dig(world.get(FAKE_MACHINE, "vm"), "status", "initialization"))
    assert owners_of(world.get(FAKE_MACHINE, "vm")) == owners_of(world.get(FAKE_CLUSTER, "c")) == []
    world.patch(capi.CLUSTER, "c", {"spec": {"paused": False}})
    world.running(1)
    assert world.list(SECRET) == []

    ready = {"type": "Ready", "status": "False", "reason": "Stopped", "message": "the VM has stopped"}
    world.patch(FAKE_MACHINE, "vm", {"status": {"conditions": [ready]}}, subresource="status")
    eventually(lambda: find_condition(world.get(capi.MACHINE, "m"), "InfrastructureReady")["reason"] == "Stopped")

    world.delete(capi.MACHINE, "m")
    eventually(lambda: is_deleting(world.get(FAKE_MACHINE, "vm")))
    assert world.get(capi.MACHINE, "m")["status"]["phase"] == "Deleting"
    world.patch(FAKE_MACHINE, "vm", {"metadata": {"finalizers": None}})
    eventually(lambda: not world.list(capi.MACHINE))
