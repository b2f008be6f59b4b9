import pytest

from capmox_py.kube import capi
from capmox_py.kube.objects import Key, annotations_of, key_of, labels_of, owner_reference, owners_of
from capmox_py.lab.core import Core, contract, other_providers_crds
from capmox_py.lab.core.crds import CONTROL_PLANE, OTHER_CONTROL_PLANES
from tests.core.world import FAKE_CLUSTER, FAKE_MACHINE, FAKE_TEMPLATE, reference
from tests.waiting import eventually

TO_V2 = {"template": {"spec": {"infrastructureRef": {"name": "v2"}}}}


def owners(world, resource):
    return sorted(owner["kind"] for obj in world.list(resource) for owner in owners_of(obj))


def test_a_rollout_without_a_surge_goes_through_a_new_set(world):
    world.add_cluster()
    world.add_deployment(2)
    world.running(2)
    [old] = world.list(capi.MACHINE_SET)
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    world.patch(capi.MACHINE_DEPLOYMENT, "md", {"spec": TO_V2 | {"rollout": {"strategy": strategy}}})
    machines = world.running(2, image="v2")
    eventually(lambda: world.comings_and_goings() == "++-+-+")
    [new] = eventually(lambda: len(sets := world.list(capi.MACHINE_SET)) == 1 and sets)
    assert key_of(new) != key_of(old)
    assert owners_of(new) == [owner_reference(world.get(capi.MACHINE_DEPLOYMENT, "md"), controller=True)]
    assert [owners_of(machine) for machine in machines] == [[owner_reference(new, controller=True)]] * 2


def test_the_templates_labels_reach_machines_without_a_rollout(world):
    world.add_cluster()
    world.add_deployment(1)
    name = key_of(world.running(1)[0]).name
    world.patch(capi.MACHINE, name, {"metadata": {"labels": {"mine": "stays"}}})
    for value in ("gold", None):
        metadata = {"labels": {"tier": value}, "annotations": {"note": value}}
        world.patch(capi.MACHINE_DEPLOYMENT, "md", {"spec": {"template": {"metadata": metadata}}})
        eventually(lambda value=value: labels_of(world.get(capi.MACHINE, name)).get("tier") == value)
        fake = world.get(FAKE_MACHINE, name)
        assert (labels_of(fake).get("tier"), annotations_of(fake).get("note")) == (value, value)
    assert ("mine" in labels_of(world.get(capi.MACHINE, name)), "mine" in labels_of(fake)) == (True, False)
    assert world.comings_and_goings() == "+"


def test_a_deployment_without_replicas_starts_at_the_autoscalers_minimum(world):
    world.add_cluster()
    world.add_deployment(None, annotations=dict(zip(contract.AUTOSCALER_SIZES, "24", strict=True)))
    world.running(2)
    assert world.get(capi.MACHINE_DEPLOYMENT, "md")["spec"]["replicas"] == 2


def test_objects_that_are_restored_without_owners_or_status_are_owned_again(world):
    world.add_cluster(control_planes=1)
    world.add_deployment(2)
    names = {key_of(machine) for machine in world.running(3)}
    kinds = [capi.MACHINE_DEPLOYMENT, capi.MACHINE_SET, CONTROL_PLANE, capi.MACHINE, FAKE_MACHINE, FAKE_CLUSTER]
    before = [owners(world, resource) for resource in kinds]
    world.core.stop()
    for resource in kinds:
        for obj in world.list(resource):
            world.patch(resource, key_of(obj).name, {"metadata": {"ownerReferences": None}})
            if resource in kinds[:4]:
                world.patch(resource, key_of(obj).name, {"status": None}, subresource="status")
    world.core = Core(world.kube, world.namespace)
    world.core.start()
    eventually(lambda: [owners(world, resource) for resource in kinds] == before)
    assert {key_of(machine) for machine in world.running(3)} == names
    assert world.comings_and_goings() == "+++"


def test_the_machines_of_a_released_lab_get_a_set_and_stay(world):
    world.add_cluster(paused=True)
    deployment = world.add_deployment(1)
    world.create(FAKE_MACHINE, "old", {"image": "v1"})
    labels = {contract.CLUSTER_NAME: "c", contract.DEPLOYMENT_NAME: "md"}
    labels |= {contract.SET_NAME: "md-c308f", contract.TEMPLATE_HASH: "c308f3af"}
    spec = deployment["spec"]["template"]["spec"] | {"infrastructureRef": reference(FAKE_MACHINE, "old")}
    world.create(capi.MACHINE, "old", spec, labels=labels, ownerReferences=[owner_reference(deployment, True)])
    world.patch(capi.CLUSTER, "c", {"spec": {"paused": False}})
    eventually(lambda: world.get(capi.MACHINE_DEPLOYMENT, "md")["status"]["availableReplicas"] == 1)
    assert [key_of(each).name for each in world.list(capi.MACHINE_SET)] == ["md-c308f"]
    assert (owners(world, capi.MACHINE), world.comings_and_goings()) == (["MachineSet"], "+")


def test_a_lone_set_keeps_its_machines(world):
    world.add_cluster()
    machine = {"clusterName": "c", "bootstrap": {"dataSecretName": "mine"}}
    template = {"spec": machine | {"infrastructureRef": reference(FAKE_TEMPLATE, "v1")}}
    world.create(capi.MACHINE_SET, "ms", {"clusterName": "c", "replicas": 2, "selector": {}, "template": template})
    world.running(2)
    world.delete(capi.CLUSTER, "c")
    eventually(lambda: not world.list(capi.CLUSTER))
    assert world.list(capi.MACHINE_SET) == world.list(FAKE_MACHINE) == []


@pytest.mark.parametrize(
    ("kind", "spec", "config"),
    [
        ("TalosControlPlane", {"infrastructureTemplate": reference(FAKE_TEMPLATE, "v1")}, "TalosConfig"),
        (
            "K0sControlPlane",
            {"machineTemplate": {"infrastructureRef": reference(FAKE_TEMPLATE, "v1")}},
            "K0sControllerConfig",
        ),
    ],
)
def test_another_providers_control_plane_gets_its_machines(api_server, world, kind, spec, config):
    api_server.install(crd for crd in other_providers_crds() if crd["spec"]["names"]["kind"] == kind)
    [resource] = [each for each in OTHER_CONTROL_PLANES if each.kind == kind]
    world.create(resource, "cp", spec | {"replicas": 2, "version": "v1.34.3"})
    world.add_cluster(controlPlaneRef=reference(resource, "cp"))
    assert [machine["spec"]["bootstrap"]["configRef"]["kind"] for machine in world.running(2)] == [config] * 2
    world.delete(capi.CLUSTER, "c")
    eventually(lambda: not world.list(capi.CLUSTER))
    assert world.kube.find(resource, Key(world.namespace, "cp")) is None
