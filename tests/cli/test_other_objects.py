"""With --kubeconfig, on a management cluster that holds whatever a test gives it, as CAPMOX's CRDs may."""

import json
from types import SimpleNamespace

import pytest
import yaml

from capmox_py.api.record import RECORD_ANNOTATION, iso_volume
from capmox_py.kube.client import Client
from tests.cli.builders import (
    a_cluster,
    a_deployment,
    a_host,
    a_spec,
    a_template,
    an_object,
    error_of,
    placed,
    plan,
    run,
)
from tests.cli.test_live import a_machine, a_record


@pytest.fixture
def objects(monkeypatch):
    """The management cluster's objects, for a test to add to."""
    stored = []

    def of_kind(resource):
        found = (each for each in stored if each["kind"] == resource.kind)
        return [each | {"metadata": {"namespace": "default"} | each["metadata"]} for each in found]

    monkeypatch.setattr("kubernetes.config.list_kube_config_contexts", lambda _: ([], {}))
    monkeypatch.setattr(Client, "connect", lambda _: SimpleNamespace(list=of_kind, find=lambda *_: None))
    return stored


def ask(env, *arguments):
    result = run(env, *arguments, "--kubeconfig", "management", "-o", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_a_machine_that_is_made_while_doctor_runs_has_no_orphan(pve, objects):
    record = a_record(pve, "new", 300, "oak", "aa11")

    def provision(_):
        objects.append(a_machine("new", a_spec(), {RECORD_ANNOTATION: record.model_dump_json(by_alias=True)}))
        pve.add_iso("oak", iso_volume("local", record.vmid, record.token))

    pve.faults.before("GET", "*/content", provision)

    found = [each["message"] for each in ask(pve.env(), "doctor")["checks"] if each["check"] == "orphans"]

    assert found == ["there are 0 VMs and 1 ISO of capmox-py, and machines own them all"]


def test_doctor_lists_the_objects_that_it_cannot_read_and_goes_on(env, objects):
    objects += [a_cluster("odd", allowedNodes="oak") | {"status": {"ready": True}}, a_template("odd", numCores="many")]

    found = {each["message"].partition(":")[0]: each["objects"] for each in ask(env, "doctor")["checks"]}

    assert found["stricter checks"] == ["ProxmoxCluster default/odd", "ProxmoxMachineTemplate default/odd"]


def test_another_teams_invalid_cluster_stops_no_command(env, objects):
    objects += [a_cluster("odd", allowedNodes="oak"), a_cluster(schedulerHints={"memoryAdjustment": 150})]

    assert {each["memoryAdjustment"] for each in ask(env, "hosts")["hosts"]} == {150}
    assert [each["cluster"] for each in ask(env, "capacity", "--size", "64Gi,2")["groups"]] == ["shop"]


@pytest.mark.parametrize("kind", ["InClusterIPPool", "GlobalInClusterIPPool"])
def test_a_pool_that_a_nic_names_is_examined_in_the_files_and_in_the_cluster(env, objects, kind):
    spec = {"addresses": ["203.0.113.8/31"], "prefix": 24, "gateway": "192.0.2.1"}
    pool = an_object(kind, "edge", spec, "ipam.cluster.x-k8s.io/v1alpha2")
    nic = {"bridge": "vmbr0", "ipPoolRef": [{"apiGroup": "ipam.cluster.x-k8s.io", "kind": kind, "name": "edge"}]}
    files = [a_cluster(), a_template(network={"networkDevices": [nic]}), a_deployment(replicas=3)]
    shortage = f"the {kind} edge has addresses for 2 of 3 machines"

    assert shortage in plan(env, [*files, pool]).stderr
    objects.append(pool)
    assert shortage in plan(env, files, "--kubeconfig", "management").stderr
    counted = run(env, "capacity", "-f", "-", "--kubeconfig", "management", stdin=yaml.safe_dump_all(files))
    assert f"the {kind} edge has addresses for only 2 machines" in counted.stderr
    objects += [a_cluster(), a_machine("m", a_spec(network={"networkDevices": [nic]}))]
    assert any(f"of the {kind} edge is outside its subnet" in each["message"] for each in ask(env, "doctor")["checks"])


def test_files_with_only_settings_are_tried_on_the_live_machines_that_wait(env, objects):
    objects += [a_cluster(allowedNodes=["oak", "ash"]), a_machine("waits", a_spec())]
    live = "--kubeconfig", "management"

    assert placed(plan(env, [a_host("oak", unschedulable=True)], *live)) == {"waits": "ash"}
    assert placed(plan(env, [a_host("ash", unschedulable=True)], *live)) == {"waits": "oak"}
    assert "ask for no machine" in error_of(plan(env, [a_host("oak")]))
    assert "ask for no machine" in error_of(plan(env, [an_object("ConfigMap", "other", {}, "v1")], *live))
