import json
from copy import deepcopy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capmox_py.api import names
from capmox_py.api.kinds import MODELS
from capmox_py.api.schema import crd_schema
from capmox_py.api.v1alpha1.conversion import ConversionError, convert
from tests.api.builders import NEW, OLD, a_cluster, a_host, a_machine, a_pool_ref, as_template, nics

OTHER = {OLD: NEW, NEW: OLD}
EVERY_MODEL = pytest.mark.parametrize(("version", "kind"), [(v, kind) for v in OTHER for kind in MODELS[OLD]])
SEEDED = settings(
    max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
WORDS = ["", "net0", "net1", "pve1", "pool-inet6"]


def value_for(schema, random):
    """A value of the right types, often incomplete or invalid. Few words, so that they collide."""
    if "properties" in schema:
        return {name: value_for(field, random) for name, field in schema["properties"].items() if random.random() < 0.7}
    if "additionalProperties" in schema:
        return {word: value_for(schema["additionalProperties"], random) for word in random.sample(WORDS, 2)}
    if "items" in schema:
        return [value_for(schema["items"], random) for _ in range(random.randrange(4))]
    return random.choice({"boolean": [False, True], "integer": [0, 1, 8]}.get(schema.get("type"), WORDS))


def any_object(version, kind, random):
    schema = crd_schema(MODELS[version][kind])["properties"]
    body = {part: value_for(schema[part], random) for part in ("spec", "status") if part in schema}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "x", "annotations": {"mine": "kept"}}} | body


def body_of(obj):
    return obj.get("spec"), obj.get("status")


@EVERY_MODEL
@SEEDED
@given(random=st.randoms(use_true_random=True))
def test_a_round_trip_loses_nothing(version, kind, random):
    obj = any_object(version, kind, random)
    before = deepcopy(obj)
    assert convert(convert(obj, OTHER[version]), version) == before
    assert obj == before


@EVERY_MODEL
@SEEDED
@given(random=st.randoms(use_true_random=True))
def test_any_edit_in_the_other_version_is_read_back(version, kind, random):
    metadata = convert(any_object(version, kind, random), OTHER[version])["metadata"]
    edited = any_object(OTHER[version], kind, random) | {"metadata": metadata}
    assert body_of(convert(convert(edited, version), OTHER[version])) == body_of(edited)


def edited(obj, edit):
    """The spec, after `edit` has changed it in the other version."""
    other = convert(obj, OTHER[obj["apiVersion"]])
    edit(other["spec"])
    return convert(other, obj["apiVersion"])["spec"]


def test_an_edit_wins_and_our_own_fields_stay():
    cluster = a_cluster(schedulerHints={"memoryAdjustment": 95, "numa": {"policy": "restricted"}})
    spec = edited(cluster, lambda spec: spec["schedulerHints"].update(memoryAdjustment=300))
    assert spec["schedulerHints"] == {"memoryAdjustment": 300, "numa": {"policy": "restricted"}}


def test_the_timeout_for_lost_hosts_survives_an_edit_in_the_old_version():
    spec = edited(a_cluster(lostHostTimeoutSeconds=600), lambda spec: spec.update(allowedNodes=["pve9"]))
    assert (spec["lostHostTimeoutSeconds"], spec["allowedNodes"]) == (600, ["pve9"])


def test_a_nic_keeps_its_own_fields_when_another_is_removed():
    devices = [{"dhcp4": True}, {"queues": 2}, {"name": "net2", "queues": 4}]
    spec = edited(a_machine(network=nics(*devices)), lambda spec: spec["network"]["additionalDevices"].pop(0))
    assert spec["network"] == nics(devices[0], devices[2])


def test_editing_one_route_keeps_the_family_of_another():
    machine = a_machine(network=nics({}, {"routes": [{"to": "10.0.0.0/8"}, {"to": "default", "is6": True}]}))
    spec = edited(machine, lambda spec: spec["network"]["additionalDevices"][0]["routes"][0].update(metric=5))
    routes = spec["network"]["networkDevices"][1]["routes"]
    assert routes == [{"to": "10.0.0.0/8", "metric": 5}, {"to": "default", "is6": True}]


def test_a_third_pool_survives_an_edit_of_the_first():
    machine = a_machine(network=nics({"ipPoolRef": [a_pool_ref(name) for name in "abc"]}))
    spec = edited(machine, lambda spec: spec["network"]["default"]["ipv4PoolRef"].update(name="d"))
    assert [pool["name"] for pool in spec["network"]["networkDevices"][0]["ipPoolRef"]] == ["d", "b", "c"]


def test_target_becomes_the_only_allowed_host_until_that_list_is_edited():
    machine = a_machine(OLD, target="pve2", allowedNodes=["pve1"])
    assert convert(machine, NEW)["spec"]["allowedNodes"] == ["pve2"]
    spec = edited(machine, lambda spec: spec.update(allowedNodes=["pve3"]))
    assert (spec.get("target"), spec["allowedNodes"]) == (None, ["pve3"])


def test_a_pool_on_the_default_nic_replaces_the_clusters():
    machine = a_machine(OLD, network={"default": {"bridge": "vmbr0", "ipv4PoolRef": a_pool_ref("own")}})
    expected = nics({"ipPoolRef": [a_pool_ref("own")], "defaultIPv4": False, "defaultIPv6": True})
    assert convert(machine, NEW)["spec"]["network"] == expected


def test_no_network_is_one_nic_on_vmbr0():
    expected = nics({"model": "virtio", "defaultIPv4": True, "defaultIPv6": True})
    assert convert(a_machine(OLD, network=None), NEW)["spec"]["network"] == expected


def test_a_plain_object_gets_no_annotation():
    assert convert(a_machine(OLD), NEW)["metadata"] == {"name": "sample"}


def test_status_is_renamed():
    status = {
        "initialization": {"provisioned": True},
        "ipAddresses": [{"net": "net0", "ipv4": ["10.0.0.1", "10.0.0.2"]}],
    }
    old = convert(a_machine() | {"status": status}, OLD)
    assert old["status"] == {"ready": True, "ipAddresses": {"net0": {"ipv4": "10.0.0.1"}}}


def test_an_old_cluster_class_finds_the_path_that_it_patches():
    spec = convert(as_template(a_cluster()), OLD)["spec"]["template"]["spec"]
    assert "sourceNode" in spec["cloneSpec"]["machineSpec"]["controlPlane"]


def annotated(obj, text):
    return obj | {"metadata": {"annotations": {names.CONVERSION_DATA_ANNOTATION: text}}}


def test_the_annotation_of_capmox_is_honoured_and_removed():
    flags = {"model": "virtio", "defaultIPv4": False, "defaultIPv6": True, "queues": 4}
    left = json.dumps({"spec": a_machine(numCores=2, network=nics(flags, zone="a"))["spec"]})
    machine = convert(annotated(a_machine(OLD, numCores=8), left), NEW)
    assert machine["spec"] == a_machine(numCores=8, network=nics(flags, zone="a"))["spec"]
    assert machine["metadata"] == {}


@pytest.mark.parametrize(
    "text", ["{", "5", "[]", '{"original": 1}', '{"spec": {"network": 1}}', '{"lossy": {}, "original": {"status": 1}}']
)
def test_a_mangled_annotation_does_not_make_the_object_unreadable(text):
    assert body_of(convert(annotated(a_machine(OLD), text), NEW)) == body_of(convert(a_machine(OLD), NEW))


def test_a_kind_that_the_version_lacks_is_named():
    with pytest.raises(ConversionError, match="no kind 'ProxmoxHost'"):
        convert(a_host(), OLD)
