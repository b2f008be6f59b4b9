"""`capacity`, `survive` and rollouts from files. On the sample, oak has 78 GiB left, elm 80 and ash 32."""

import json
import random

import pytest
import yaml

from capmox_py.cli.progress import Tracker
from capmox_py.planning import capacity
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
from tests.cli.test_plan import ZONES, a_control_plane
from tests.clock import ManualClock

HOSTS = ("ash", "elm", "oak", "yew")
UNCHECKED = {"memoryAdjustment": 0}
BY_ZONE = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}


def ask(env, command, objects, *arguments):
    return run(env, command, "-f", "-", "-o", "json", *arguments, stdin=yaml.safe_dump_all(objects))


def room(env, objects, *arguments):
    return json.loads(ask(env, "capacity", objects, *arguments).stdout)["groups"]


def problems(result):
    return {each["lost"]: [it["reason"] for it in each["problems"]] for each in json.loads(result.stdout)["scenarios"]}


def workers(replicas=0, gib=16, **spec):
    return [a_template(memory_gib=gib, **spec), a_deployment(replicas=replicas)]


def a_quota(**hard):
    return an_object("ProxmoxQuota", "all", {"namespaces": ["*"], "hard": hard})


def test_capacity_counts_after_the_files_machines_and_each_group_by_itself(env):
    first, second = room(env, [a_cluster(), *workers(3), a_deployment("others", 0)])
    assert (first["machines"], first["more"], first["byHost"]) == (3, 8, {"ash": 1, "elm": 4, "oak": 3})
    assert (second["more"], first["message"].startswith("0/4 hosts fit: 3 memory, 1 state")) == (8, True)


@pytest.mark.parametrize(
    ("hints", "others", "more"),
    [
        pytest.param({}, [], None, id="no budget"),
        pytest.param({"topologySpreadConstraints": [BY_ZONE]}, ZONES, None, id="spread over endless zones"),
        pytest.param({"topologySpreadConstraints": [BY_ZONE | {"minDomains": 3}]}, ZONES, 2, id="too few zones"),
        pytest.param({}, [a_quota(machines=150)], 150, id="a quota of machines"),
        pytest.param({}, [a_quota(cpu=401)], 200, id="a quota of CPUs"),
    ],
)
def test_more_is_null_only_if_nothing_limits_it(env, hints, others, more):
    assert room(env, [a_cluster(schedulerHints=UNCHECKED | hints), *others, *workers()])[0]["more"] == more


@pytest.mark.parametrize("seed", range(8))
def test_counting_in_bulk_gives_what_a_decision_for_each_machine_gives(env, monkeypatch, seed):
    rng = random.Random(seed)
    choices = {
        "cpuAdjustment": 200,
        "numa": {"policy": "single-numa-node"},
        "topologySpreadConstraints": [BY_ZONE],
        "maxMemoryUsePercent": 60,
    }
    cluster = a_cluster(failureDomainKey="zone", schedulerHints=dict(rng.sample(sorted(choices.items()), 2)))
    objects = [cluster, *ZONES, *workers(1, rng.choice([3, 5, 7])), a_control_plane(1)]
    objects += [a_quota(memory="60Gi")] * (seed % 3 == 0)
    one_by_one = [(each["more"], each["reason"]) for each in room(env, objects)]
    monkeypatch.setattr(capacity, "_DECISIONS_EACH", 0)
    assert [(each["more"], each["reason"]) for each in room(env, objects)] == one_by_one


def test_too_few_addresses_and_vmids_warn_and_do_not_lower_the_count(env):
    result = ask(env, "capacity", [a_cluster(), *workers(gib=2, vmIDRange={"start": 800, "end": 803})])
    assert (result.exit_code, json.loads(result.stdout)["groups"][0]["more"]) == (0, 95)
    assert "has VMIDs for only 3 more machines" in result.stderr
    assert "has addresses for only 41 machines of the 95" in result.stderr


def test_a_plain_size_needs_no_files(env):
    (group,) = json.loads(run(env, "capacity", "--size", "32Gi,24", "-o", "json").stdout)["groups"]
    assert group["byHost"] == {"elm": 2, "oak": 2}  # ash has 16 threads


def test_an_added_host_is_empty_and_a_candidate_wherever_its_model_is(env):
    selector = {"hostSelector": {"matchLabels": {"kubernetes.io/hostname": "oak"}}}
    for spec in ({"allowedNodes": ["oak"]}, {"allowedNodes": None}, {"allowedNodes": None, "schedulerHints": selector}):
        (group,) = room(env, [a_cluster(**spec), *workers()], "--add-host", "fir=oak", "--add-host", "box=elm")
        assert group["byHost"] == {"fir": 8, "oak": 4}


def test_a_host_that_is_supposed_gone_is_no_misspelt_one(env):
    result = plan(env, [a_cluster(), a_host("elm", "a"), *workers(2, 64)], "--without-host", "elm")
    assert placed(result) == {"workers-0": "oak", "workers-1": None}
    assert result.stderr == "note: elm also has search, for which no room is kept elsewhere\n"
    hosts = json.loads(run(env, "hosts", "-o", "json", "--without-host", "elm", "--add-host", "fir=elm").stdout)[
        "hosts"
    ]
    assert [(each["name"], len(each["numaNodes"])) for each in hosts][:3] == [("ash", 1), ("fir", 2), ("oak", 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["survive", "--by", "zoen"], "there is no host label zoen (did you mean zone?)"),
        (["survive", "--by", "rack"], "there is no host label rack; ProxmoxHosts give"),
        (["survive", "--without-host", "eml"], "there is no host eml (did you mean elm?)"),
        (["plan", "--add-host", "fir=oka"], "there is no host oka (did you mean oak?)"),
        (["hosts", "--add-host", "oak=elm"], "there is a host oak already"),
        (["capacity", "--add-host", "fir"], "such as pve4=pve1"),
        (["capacity", "--size", "32GB,8"], "(did you mean 32Gi,8?)"),
        (["capacity", "--size", "8Gi,2", *(f"--without-host={each}" for each in HOSTS)], "no host would be left"),
        (["capacity", "--size", "0Gi,8"], "at least 16Mi"),
    ],
)
def test_bad_options_name_the_closest_valid_one(env, arguments, message):
    assert message in error_of(ask(env, arguments[0], [a_cluster(), *ZONES, *workers()], *arguments[1:]))


def test_survive_finds_a_lost_quorum_and_a_lost_template(env):
    objects = [a_cluster(), *ZONES, a_template(), a_control_plane(3)]
    by_host, by_zone = ask(env, "survive", objects), ask(env, "survive", objects, "--by", "zone")
    assert (by_host.exit_code, problems(by_host)) == (1, {"ash": [], "elm": [], "oak": ["NoRoom"], "yew": []})
    assert problems(by_zone) == {"a": ["QuorumLost", "NoRoom"], "b": []}
    assert ["QDevice" in str(each["notes"]) for each in json.loads(by_zone.stdout)["scenarios"]] == [True, False]


def test_one_control_plane_machine_cannot_survive_and_workers_with_room_can(env):
    cluster = a_cluster(allowedNodes=["elm", "ash"])
    assert problems(ask(env, "survive", [cluster, a_template(), a_control_plane(1)]))["elm"] == ["QuorumLost"]
    assert ask(env, "survive", [cluster, *workers(2), a_quota(machines=2)]).exit_code == 0
    assert problems(ask(env, "survive", [cluster, *workers(3)]))["elm"] == ["NoRoom"]


@pytest.mark.parametrize(
    ("strategy", "completes"),
    [
        ({}, False),
        ({"rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}, True),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": "50%"}}}, True),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": "49%"}}}, False),
        ({"rollout": {"strategy": {"type": "OnDelete"}}}, True),
    ],
)
def test_a_full_datacenter_rolls_only_by_deleting_first(env, strategy, completes):
    template, deployment = workers(2, 64)
    deployment["spec"] |= strategy
    result = plan(env, [a_cluster(), template, deployment], "--rollout")
    (rollout,) = json.loads(result.stdout)["rollouts"]
    assert (rollout["completes"], result.exit_code) == (completes, not completes)
    assert completes or rollout["message"].endswith("set maxSurge: 0 and maxUnavailable: 1")


@pytest.mark.parametrize(
    ("quota", "spec", "message"),
    [([a_quota(machines=2)], {}, "ProxmoxQuota"), ([], {"vmIDRange": {"start": 700, "end": 701}}, "every VMID")],
)
def test_a_surge_also_needs_quota_and_a_vmid(env, quota, spec, message):
    (rollout,) = json.loads(plan(env, [a_cluster(), *quota, *workers(2, **spec)], "--rollout").stdout)["rollouts"]
    assert (rollout["completes"], message in rollout["message"]) == (False, True)


@pytest.mark.parametrize(("pace", "message"), [({"maxSurge": "one"}, "whole number"), ({"maxSurg": 0}, "maxSurge?")])
def test_a_bad_strategy_is_named(env, pace, message):
    template, deployment = workers(2)
    deployment["spec"]["strategy"] = {"rollingUpdate": pace}
    assert message in error_of(plan(env, [a_cluster(), template, deployment], "--rollout"))


def test_progress_shows_only_after_two_seconds(capsys):
    clock = ManualClock()
    for _ in Tracker(clock)(range(5), "counting"):
        clock.advance(0.75)
    assert capsys.readouterr().err == "note: counting: 3 of 5\n"


def test_a_machine_without_a_record_or_a_machine_object_counts_in_its_hosts_domain(env):
    labels = {"cluster.x-k8s.io/cluster-name": "shop", "cluster.x-k8s.io/control-plane": ""}
    on_elm = an_object("ProxmoxMachine", "search", a_spec(virtualMachineID=202), labels=labels)
    cluster = a_cluster(allowedNodes=["oak", "ash", "elm"], failureDomainKey="zone")
    zones = [a_host("oak", "a"), a_host("ash", "a"), a_host("elm", "b", reservedMemoryMiB=64 * 1024)]

    result = ask(env, "capacity", [cluster, *zones, a_template(), a_control_plane(1), on_elm])

    more = json.loads(result.stdout)["groups"][0]["byHost"]
    assert more["oak"] + more["ash"] == more["elm"] + 1
