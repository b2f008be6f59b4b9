import json
import re

import pytest

from tests.cli.builders import (
    SAMPLES,
    a_cluster,
    a_deployment,
    a_host,
    a_reference,
    a_spec,
    a_template,
    an_object,
    error_of,
    placed,
    plan,
    run,
)

CORE = "cluster.x-k8s.io/v1beta2"
ZONES = [a_host("oak", "a"), a_host("elm", "a"), a_host("ash", "b")]


@pytest.mark.parametrize(("ends", "machines"), [(["min", "max"], 2), (["min"], 1)])
def test_the_autoscalers_minimum_counts_only_beside_its_maximum(env, ends, machines):
    deployment = a_deployment(replicas=None)
    sizes = {f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size": "2" for end in ends}
    deployment["metadata"]["annotations"] = sizes
    assert len(placed(plan(env, [a_cluster(), a_template(), deployment]))) == machines


def test_the_sample_as_json():
    """At 90%, oak has 65.2 GiB left, elm 70.4 and ash 25.6. After 8 GiB each, oak and elm hold one 40 GiB VM."""
    result = run({}, "plan", "-f", SAMPLES / "cluster.yaml", "--simulate", SAMPLES / "lab.yaml", "-o", "json")
    machines = json.loads(result.stdout)["machines"]
    assert result.exit_code == 1
    assert [each["name"] for each in machines] == [f"{name}-{n}" for name in ("control", "batch") for n in range(3)]
    assert sorted(each["host"] for each in machines[:3]) == ["ash", "elm", "oak"]

    on_oak = next(each for each in machines[3:] if each["host"] == "oak")
    assert on_oak.keys() == {"name", "host", "numaNodes", "config", "hosts"}
    assert on_oak["numaNodes"] == [1]  # the database fills node 0
    binding = {"numa": 1, "numa0": "cpus=0-7,hostnodes=1,memory=40960,policy=preferred"}
    assert on_oak["config"] == {"memory": 40960, "sockets": 1, "cores": 8, **binding}
    ash, _, oak, yew = on_oak["hosts"]
    assert ash["refusal"] == {"rule": "memory", "message": "needs 40960 MiB; 18022 MiB of 58982 left at 90%"}
    assert (list(oak["scores"]), yew["refusal"]["rule"]) == (["taints", "spread", "numa", "fit"], "state")

    waiting = machines[5]
    assert (waiting["host"], waiting["numaNodes"]) == (None, [])
    assert waiting["config"] == {"memory": 40960, "sockets": 1, "cores": 8}
    assert waiting["message"].startswith("0/4 hosts fit: 3 memory, 1 state")


def test_the_sample_as_tables(env):
    plain, explained = (run(env, "plan", "-f", SAMPLES / "cluster.yaml", *more).stdout for more in ([], ["--explain"]))
    assert "batch-2 waits - 40 GiB 8" in " ".join(plain.split())
    assert "5 of 6 machines placed" in plain
    assert "score" not in plain
    assert "yew state is in HA maintenance" in " ".join(explained.split())
    assert "taints 100, spread 100, numa 100, fit" in explained


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("KubeadmControlPlane", {"machineTemplate": {"spec": {"infrastructureRef": a_reference()}}}),
        ("KThreesControlPlane", {"machineTemplate": {"infrastructureRef": a_reference()}}),
        ("TalosControlPlane", {"infrastructureTemplate": a_reference(), "controlPlaneConfig": {}}),
        ("RKE2ControlPlane", {"infrastructureRef": a_reference()}),
    ],
)
def test_a_control_plane_goes_round_the_failure_domains(env, kind, spec):
    control = an_object(kind, "cp", spec | {"replicas": 4}, "controlplane.cluster.x-k8s.io/v1beta1")
    result = plan(env, [a_cluster(failureDomainKey="zone"), *ZONES, a_template(), control])
    assert [each["failureDomain"] for each in json.loads(result.stdout)["machines"]] == ["a", "b", "a", "b"]
    assert sorted(placed(result).values()) == ["ash", "ash", "elm", "oak"]


def test_a_deployment_keeps_to_its_failure_domain(env):
    objects = [a_cluster(failureDomainKey="zone"), *ZONES, a_template(), a_deployment(replicas=2, failureDomain="b")]
    assert placed(plan(env, objects)) == {"workers-0": "ash", "workers-1": "ash"}


def test_clusters_share_the_hosts_and_keep_their_own_hints(env):
    """ash has 32 GiB left at 100%, and 64 at 150%."""
    loose = a_cluster("loose", allowedNodes=["ash"], schedulerHints={"memoryAdjustment": 150})
    deployments = [a_deployment("a", 2, "loose"), a_deployment("b", 1, "tight")]
    result = plan(env, [a_cluster("tight", allowedNodes=["ash"]), loose, a_template(memory_gib=20), *deployments])
    assert placed(result) == {"a-0": "ash", "a-1": "ash", "b-0": None}


def test_machines_of_one_name_are_each_charged(env):
    machine = an_object("ProxmoxMachine", "workers-0", a_spec(20))
    result = plan(env, [a_cluster(allowedNodes=["ash"]), machine, a_template(memory_gib=20), a_deployment()])
    assert [each["host"] for each in json.loads(result.stdout)["machines"]] == ["ash", None]


def test_only_a_template_that_nothing_refers_to_counts_once(env):
    result = plan(env, [a_cluster(), a_template(), a_template("spare"), a_deployment(replicas=0)])
    assert (list(placed(result)), result.exit_code) == (["spare"], 0)


def test_a_template_between_two_clusters_is_not_guessed_at(env):
    assert "could belong to a or b" in error_of(plan(env, [a_cluster("a"), a_cluster("b"), a_template()]))


def test_exported_machines_count_among_their_deployments_replicas(env):
    labels = {"cluster.x-k8s.io/cluster-name": "shop", "cluster.x-k8s.io/deployment-name": "workers"}
    running = an_object("ProxmoxMachine", "search", a_spec(virtualMachineID=202), labels=labels)
    waiting = an_object("ProxmoxMachine", "workers-xyz", a_spec(), labels=labels)
    result = plan(env, [a_cluster(), a_template(), a_deployment(replicas=3), running, waiting])
    assert placed(result) == {"workers-2": "oak", "workers-xyz": "ash"}  # `search` is on elm


def test_a_topology_is_said_to_be_out_of_reach(env):
    cluster = an_object("Cluster", "shop", {"topology": {"classRef": {"name": "std"}}}, CORE)
    cluster_class = an_object(
        "ClusterClass", "std", {"controlPlane": {"machineInfrastructure": {"ref": a_reference()}}}, CORE
    )
    assert "Cluster shop: plan cannot expand" in error_of(plan(env, [cluster, cluster_class, a_template()]))
    result = plan(env, [cluster, a_cluster(), a_template()])
    assert "cannot expand" in result.stderr
    assert list(placed(result)) == ["nodes"]


def test_a_machine_outside_the_limit_range_waits_and_shows_its_size(env):
    result = plan(env, [a_cluster(limitRange={"max": {"memoryMiB": 1024}}), a_template()])
    (machine,) = json.loads(result.stdout)["machines"]
    assert (result.exit_code, machine["config"]) == (1, {"memory": 4096, "sockets": 1, "cores": 2})
    assert "above limitRange.max" in machine["message"]


def test_the_schedulers_warnings_are_shown(env):
    """No NUMA node of oak holds 120 GiB, and node 0 has no room for half of that."""
    cluster = a_cluster(allowedNodes=["oak"], schedulerHints={"memoryAdjustment": 140, "numa": {}})
    (machine,) = json.loads(plan(env, [cluster, a_template(memory_gib=120)]).stdout)["machines"]
    assert "NumaUnbound" in [warning["reason"] for warning in machine["warnings"]]


def test_a_proxmox_host_for_no_host_is_pointed_out(env):
    result = plan(env, [a_cluster(), a_template(), a_host("oka", unschedulable=True)])
    assert "ProxmoxHost oka: applies to no host of shop (ash, elm, oak, yew)" in result.stderr


def test_the_manuals_examples(env, tmp_path):
    manual = "".join((SAMPLES.parent / "docs" / page).read_text() for page in ("command-line.md", "lab-files.md"))
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL)))  # the first of each language
    (lab := tmp_path / "lab.yaml").write_text(blocks["yaml"])
    assert "build 16 GiB (stopped)" in run({}, "hosts", "--simulate", lab).stdout

    (shown,) = json.loads(blocks["json"])["machines"]
    real = json.loads(run(env, "plan", "-f", SAMPLES / "cluster.yaml", "-o", "json").stdout)["machines"][3]
    assert shown == real | {"hosts": [host for host in real["hosts"] if host["name"] in ("ash", "oak")]}


@pytest.mark.parametrize(
    ("cluster", "machine", "warning", "count"),
    [
        ({"allowedNodes": ["oak", "eml"]}, {}, "allowedNodes has eml, which Proxmox does not list", 3),
        ({"ipv4Config": None}, {}, "no NIC would get an address", 0),
        ({}, {"vmIDRange": {"start": 800, "end": 802}}, "vmIDRange 800 to 802 has too few free VMIDs", 1),
        ({}, {"templateID": 801}, "template 801 has the QEMU guest agent turned off", 0),
    ],
)
def test_it_warns_once_of_what_is_wrong_with_machines_that_a_host_has_room_for(pve, cluster, machine, warning, count):
    pve.add_guest(801, "oak", {"template": 1, "agent": 0})

    result = plan(pve.env(), [a_cluster(**cluster), a_template(**machine), a_deployment(replicas=3)])

    assert [bool(host) for host in placed(result).values()] == [number < count for number in range(3)]
    assert result.exit_code == (count < 3)
    assert result.stderr.count(warning) == result.stderr.count("warning:") == 1


def test_a_missing_template_is_bad_input_and_the_other_machines_are_still_shown(env):
    lost = a_template("lost", templateID=801)

    result = plan(env, [a_cluster(allowedNodes=["ash"]), lost, a_template()])

    assert (result.exit_code, placed(result)) == (2, {"lost": None, "nodes": "ash"})
    assert "error: stdin: ProxmoxMachineTemplate lost: there is no VM 801" in result.stderr
    assert "there is no VM 801" in error_of(plan(env, [a_cluster(), lost]))


def a_control_plane(replicas):
    spec = {"replicas": replicas, "machineTemplate": {"spec": {"infrastructureRef": a_reference()}}}
    return an_object("KubeadmControlPlane", "cp", spec, "controlplane.cluster.x-k8s.io/v1beta2")


def test_a_control_plane_needs_room_in_every_domain_that_it_might_choose(env):
    """Domain b is ash alone, which has 32 GiB left."""
    result = plan(env, [a_cluster(failureDomainKey="zone"), *ZONES, a_template(memory_gib=40), a_control_plane(1)])

    (machine,) = json.loads(result.stdout)["machines"]
    assert (machine["host"], machine["failureDomain"]) == (None, "b")


def test_a_control_plane_machine_counts_for_its_machines_domain_wherever_its_vm_is_now(env):
    labels = {"cluster.x-k8s.io/cluster-name": "shop", "cluster.x-k8s.io/control-plane": ""}
    on_elm = an_object("ProxmoxMachine", "search", a_spec(virtualMachineID=202), labels=labels)
    spec = {"failureDomain": "b", "infrastructureRef": {"kind": "ProxmoxMachine", "name": "search"}}
    objects = [a_cluster(failureDomainKey="zone"), *ZONES, a_template(), a_control_plane(2), on_elm]

    result = plan(env, [*objects, an_object("Machine", "search", spec, CORE)])

    assert [each["failureDomain"] for each in json.loads(result.stdout)["machines"]] == ["a"]


def test_a_zone_that_the_cluster_lacks_is_an_error(env):
    template = a_template(network={"zone": "b", "networkDevices": [{"name": "net0", "bridge": "vmbr0"}]})

    assert "network.zone is b, but the ProxmoxCluster's zones are default" in error_of(
        plan(env, [a_cluster(), template])
    )
