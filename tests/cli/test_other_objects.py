"""With --kubeconfig, on a management cluster that holds whatever a test gives it, as CAPMOX's CRDs may."""

import json
from types import SimpleNamespace

import pytest

from capmox_py.api.record import RECORD_ANNOTATION, iso_volume
from capmox_py.kube.client import Client
from tests.cli.builders import a_cluster, a_spec, a_template, run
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
