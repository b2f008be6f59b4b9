"""The forecasts come true: on random fleets, the controller does what `capacity` and `plan --rollout` have said."""

import json
import random
from collections import Counter

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import annotations_of, dig, labels_of
from tests.cli.builders import SAMPLES, run
from tests.controllers.rig import CONTROL_PLANE, a_lab, a_template
from tests.waiting import eventually, let_pass

SEEDS = range(4)


@pytest.fixture
def ask(rig, monkeypatch):
    """Runs a command on the rig's Proxmox and Kubernetes, and checks that it writes to neither."""
    if not hasattr(rig, "world"):
        pytest.skip("the commands read every namespace, and the real API server is shared")
    groups = [names.GROUP, capi.GROUP, CONTROL_PLANE.group]
    reader = rig.world.api.client([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}])
    monkeypatch.setattr("kubernetes.config.list_kube_config_contexts", lambda _: ([], {}))
    monkeypatch.setattr(Client, "connect", lambda *_: reader)

    def ask(*arguments):
        writes = len(rig.pve.calls.matching("WRITE", "*"))
        result = run(rig.pve.env(), *arguments, "--kubeconfig", "stepped", "-o", "json")
        assert result.exit_code in (0, 1), result.stderr
        assert len(rig.pve.calls.matching("WRITE", "*")) == writes
        return json.loads(result.stdout)

    return ask


def start_fleet(rig, rng):
    """Three or four unequal hosts in three racks, with other people's guests, and a cluster with random hints."""
    hosts = [
        {"name": f"pve{n + 1}", "memoryGiB": rng.choice([32, 48, 64]), "cpus": 16, "sockets": rng.choice([1, 2])}
        for n in range(rng.choice([3, 4]))
    ]
    strangers = [
        {"vmid": 500 + n, "host": host["name"], "config": {"memory": rng.choice([2, 4, 8]) * 1024}}
        for n, host in enumerate(hosts)
    ]
    rig.start(a_lab(hosts, guests=[a_template(), *strangers]))
    for number, host in enumerate(hosts):
        rig.host(host["name"], {"rack": f"r{number % 3}"})
        rig.reaches("TakesMachines", host["name"], resource=PROXMOX_HOST)
    spread = {"topologyKey": "rack", "maxSkew": rng.choice([1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
    choices = {
        "memoryAdjustment": rng.choice([90, 110]),
        "cpuAdjustment": 50,
        "numa": {"policy": "restricted"},
        "topologySpreadConstraints": [spread],
        "strategy": "MostAllocated",
    }
    rig.cluster(control_plane="cp", schedulerHints=dict(rng.sample(sorted(choices.items()), 2)))
    rig.control_plane("cp", 3, memoryMiB=4096)
    rig.all_provisioned(3)


def workers(rig):
    return [each for each in rig.list() if labels_of(each).get(names.DEPLOYMENT_NAME_LABEL) == "workers"]


def hosts_of_workers(rig):
    return Counter(dig(each, "status", "proxmoxNode") for each in workers(rig))


def scale(rig, replicas):
    rig.patch("workers", {"spec": {"replicas": replicas}}, capi.MACHINE_DEPLOYMENT)


def waiting_message(rig):
    conditions = (find_condition(each, "Ready") or {} for each in rig.list())
    return next((each["message"] for each in conditions if each.get("reason") == "WaitingForHost"), None)


def group(answer, key, name="workers"):
    return next(each for each in answer[key] if each["name"] == name)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_scaling_by_more_provisions_all_and_one_more_waits_for_the_reason_given(rig, ask, seed):
    rng = random.Random(seed)
    start_fleet(rig, rng)
    rig.deployment("workers", 1, memoryMiB=rng.choice([10, 12, 16]) * 1024)
    rig.all_provisioned(4)
    before, said = hosts_of_workers(rig), group(ask("capacity"), "groups")

    scale(rig, 1 + said["more"])
    rig.all_provisioned(4 + said["more"])
    assert hosts_of_workers(rig) - before == said["byHost"]

    scale(rig, 2 + said["more"])
    assert eventually(lambda: waiting_message(rig)).split(". ")[:2] == said["message"].split(". ")[:2]
    assert ask("plan")["machines"][0]["message"] == waiting_message(rig)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_a_rollout_completes_or_stalls_as_was_said(rig, ask, seed):
    """The fleet is filled to within a machine. Odd seeds leave a surge no room, until the advice is followed."""
    rng = random.Random(seed)
    start_fleet(rig, rng)
    rig.deployment("workers", 1, memoryMiB=(memory_mib := rng.choice([12, 16]) * 1024))
    rig.all_provisioned(4)
    replicas = max(group(ask("capacity"), "groups")["more"] + seed % 2, 1)
    scale(rig, replicas)
    rig.all_provisioned(3 + replicas)
    said = group(ask("plan", "--rollout"), "rollouts")

    def updated():
        ready = (each for each in workers(rig) if dig(find_condition(each, "Ready"), "status") == "True")
        return sum(annotations_of(each)[names.CLONED_FROM_ANNOTATION] == "next" for each in ready)

    machine = {"infrastructureRef": rig.template("next", memoryMiB=memory_mib)}
    rig.patch("workers", {"spec": {"template": {"spec": machine}}}, capi.MACHINE_DEPLOYMENT)
    if not said["completes"]:
        eventually(lambda: waiting_message(rig) and updated() == said["updated"], 120)
        let_pass(10)
        assert (updated(), waiting_message(rig).split(". ")[0] in said["message"]) == (said["updated"], True)
        assert said["message"].endswith("set maxSurge: 0 and maxUnavailable: 1")
        pace = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
        rig.patch("workers", {"spec": {"rollout": pace}}, capi.MACHINE_DEPLOYMENT)
    eventually(lambda: updated() == len(workers(rig)) == replicas, 300)
    assert said["completes"] == (seed % 2 == 0)


def test_a_control_planes_rollout_stalls_and_then_completes_as_advised(rig, ask):
    rig.start(a_lab())
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 3, memoryMiB=40960)
    rig.all_provisioned(3)
    said = group(ask("plan", "--rollout"), "rollouts", "cp")
    assert (said["completes"], said["message"].endswith("set maxSurge: 0")) == (False, True)

    pace = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0}}}
    rig.patch("cp", {"spec": {"rollout": pace}}, CONTROL_PLANE)
    assert group(ask("plan", "--rollout"), "rollouts", "cp")["completes"]
    machine = {"spec": {"infrastructureRef": rig.template("next", memoryMiB=40960)}}
    rig.patch("cp", {"spec": {"machineTemplate": machine}}, CONTROL_PLANE)
    eventually(lambda: [annotations_of(each)[names.CLONED_FROM_ANNOTATION] for each in rig.list()] == ["next"] * 3, 120)


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.slow
def test_a_snapshot_gives_the_datacenters_own_answers(rig, ask, tmp_path, seed):
    rng = random.Random(seed)
    start_fleet(rig, rng)
    rig.deployment("workers", 2, memoryMiB=8192)
    rig.all_provisioned(5)
    rig.stop_controller()
    scale(rig, 12)
    eventually(lambda: len(workers(rig)) == 12)
    rig.pve.refresh_listing()
    (lab := tmp_path / "lab.json").write_text(json.dumps(ask("snapshot")))

    assert rig.record(workers_with_hosts(rig)[0])["token"] not in lab.read_text()
    for question in (["plan", "--rollout"], ["capacity"], ["survive"]):
        assert ask(*question, "--simulate", lab) == ask(*question)


def workers_with_hosts(rig):
    return [each["metadata"]["name"] for each in workers(rig) if dig(each, "status", "proxmoxNode")]


def test_the_live_machines_of_a_host_that_is_supposed_gone_are_placed_again(rig, ask):
    rig.start(a_lab())
    rig.cluster()
    rig.deployment("workers", 3, memoryMiB=24576)
    rig.all_provisioned(3)
    assert [each["host"] for each in ask("plan", "--without-host", "pve3")["machines"]] == ["pve1"]
    assert group(ask("capacity", "--without-host", "pve3"), "groups")["byHost"] == {"pve2": 1}


@pytest.mark.parametrize("is_removed", [False, True])
def test_the_machines_of_a_host_that_is_offline_need_room_in_every_scenario(rig, ask, is_removed):
    """Of four hosts, each has one machine and only pve4 has room for another."""
    rig.start(a_lab([{"name": f"pve{n}", "memoryGiB": 64 if n == 4 else 40, "cpus": 16} for n in range(1, 5)]))
    rig.cluster()
    rig.deployment("workers", 4, memoryMiB=24576)
    rig.all_provisioned(4)
    assert hosts_of_workers(rig) == {"pve1": 1, "pve2": 1, "pve3": 1, "pve4": 1}
    rig.stop_controller()
    rig.pve.set_host("pve3", "offline")
    if is_removed:
        rig.pve.remove_host("pve3")
    rig.pve.refresh_listing()

    said = {each["lost"]: (each["machines"], each["survives"]) for each in ask("survive")["scenarios"]}
    assert (said.get("pve3"), said["pve2"]) == (None if is_removed else (1, True), (2, False))


def test_a_plain_size_is_not_counted_for_a_cluster_in_another_datacenter(rig, ask):
    rig.start(a_lab())
    rig.cluster()
    rig.provisioned(rig.machine())
    assert [each["cluster"] for each in ask("capacity", "--size", "8Gi,2")["groups"]] == ["c"]
    elsewhere = ask("capacity", "--size", "8Gi,2", "--simulate", SAMPLES / "lab.yaml")
    assert [each["cluster"] for each in elsewhere["groups"]] == [None]


def test_a_file_that_changes_a_template_is_rolled_unasked_and_a_topology_is_scaled(rig, ask, tmp_path):
    rig.start(a_lab())
    rig.cluster()
    rig.deployment("workers", 3, memoryMiB=24576)
    label = {"topology.cluster.x-k8s.io/deployment-name": "md"}
    deployment = rig.patch("workers", {"metadata": {"labels": label}}, capi.MACHINE_DEPLOYMENT)
    rig.all_provisioned(3)

    deployment["spec"]["template"]["spec"]["infrastructureRef"] = rig.template("larger", memoryMiB=49152)
    (file := tmp_path / "file.json").write_text(json.dumps(deployment))
    (said,) = ask("plan", "-f", file)["rollouts"]
    assert (said["changed"], said["completes"], "maxUnavailable: 1" in said["message"]) == (True, False, True)

    topology = {"classRef": {"name": "std"}, "workers": {"machineDeployments": [{"name": "md", "replicas": 7}]}}
    file.write_text(json.dumps(rig.get("c", capi.CLUSTER) | {"spec": {"topology": topology}}))
    assert [each["host"] for each in ask("plan", "-f", file)["machines"]] == ["pve1", "pve2", "pve3", None]


@pytest.mark.parametrize(("version", "rolls"), [("v1.34.0", False), ("1.34.0", False), ("1.35.0", True)])
def test_only_another_version_starts_a_rollout(rig, ask, tmp_path, version, rolls):
    rig.start(a_lab())
    rig.cluster()
    rig.deployment("workers", 1)
    rig.all_provisioned(1)
    deployment = rig.get("workers", capi.MACHINE_DEPLOYMENT)
    (machine,) = rig.list(capi.MACHINE)
    rig.patch(machine["metadata"]["name"], {"spec": {"version": "v1.34.0"}}, capi.MACHINE)

    deployment["spec"]["template"]["spec"]["version"] = version
    (file := tmp_path / "file.json").write_text(json.dumps(deployment))

    assert ("rollouts" in ask("plan", "-f", file)) == rolls
