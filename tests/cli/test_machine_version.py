"""`plan` and `doctor` look for the template of a machine's Kubernetes version."""

import json

import pytest

from capmox_py.kube import capi
from capmox_py.kube.objects import key_of
from tests.cli.builders import a_cluster, a_deployment, a_template, an_object, placed, plan, run

BY_VERSION = {"templateSelector": {"matchTags": ["k8s"], "useMachineVersion": True}}


def a_template_by_version():
    template = a_template(**BY_VERSION)
    del template["spec"]["template"]["spec"]["sourceNode"], template["spec"]["template"]["spec"]["templateID"]
    return template


@pytest.fixture
def env(pve):
    pve.edit_guest(800, tags="k8s;v1.34.3")
    pve.refresh_listing()
    return pve.env()


def test_plan_places_only_the_version_that_has_a_template(env):
    groups = [a_deployment("now", version="v1.34.3"), a_deployment("next", version="v1.35.0")]
    result = plan(env, [a_cluster(), a_template_by_version(), *groups])
    assert {name: bool(host) for name, host in placed(result).items()} == {"now-0": True, "next-0": False}
    assert "no template has the tags k8s, v1.35.0" in result.stdout


@pytest.mark.parametrize(("version", "is_missing"), [("v1.34.3", False), ("v1.35.0", True)])
@pytest.mark.slow
def test_doctor_names_a_version_in_use_that_has_no_template(env, version, is_missing, api_server, kube, namespace):
    template = a_template_by_version()
    cloned = {"cluster.x-k8s.io/cloned-from-name": "nodes"}
    reference = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "ProxmoxMachine", "name": "m"}
    owner = {
        "clusterName": "shop",
        "version": version,
        "infrastructureRef": reference,
        "bootstrap": {"dataSecretName": "data"},
    }
    objects = [
        (capi.infrastructure("ProxmoxMachineTemplate"), template),
        (
            capi.infrastructure("ProxmoxMachine"),
            an_object("ProxmoxMachine", "m", template["spec"]["template"]["spec"], annotations=cloned),
        ),
        (capi.MACHINE, an_object("Machine", "m", owner, "cluster.x-k8s.io/v1beta2")),
    ]
    for resource, obj in objects:
        obj["metadata"]["namespace"] = namespace
        kube.create(resource, obj)
    try:
        result = run(env, "doctor", "-o", "json", "--kubeconfig", api_server.kubeconfig)
    finally:  # other tests read every namespace
        for resource, obj in objects:
            kube.delete(resource, key_of(obj))

    checks = [each for each in json.loads(result.stdout)["checks"] if f"{namespace}/nodes" in each["message"]]
    assert [f"no template has the tags k8s, {version}" in each["message"] for each in checks] == [True] * is_missing
