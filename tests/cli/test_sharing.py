"""`plan` and `hosts` with quotas and priorities."""

import json

import pytest

from tests.cli.builders import a_cluster, a_deployment, a_template, an_object, placed, plan, run


def a_quota(**spec):
    return an_object("ProxmoxQuota", "team", {"namespaces": ["default"]} | spec)


def test_the_higher_priority_is_planned_first_and_the_rest_is_over_quota(env):
    urgent = a_template("urgent", schedulerHints={"priority": 1000})
    groups = [a_deployment("first", 1), a_deployment("second", 1, template="urgent")]
    result = plan(env, [a_cluster(), a_template(), urgent, *groups, a_quota(hard={"machines": 1}, maxPriority=10)])

    second, first = json.loads(result.stdout)["machines"]
    assert (result.exit_code, second["name"], bool(placed(result)["second-0"])) == (1, "second-0", True)
    assert (first["reason"], "machines: needs 1, and 1 of 1 is used" in first["message"]) == ("OverQuota", True)
    assert "the ProxmoxQuota team changes priority from 1000 to 10" in result.stderr


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"hard": {"memmory": "1Ti"}}, "spec.hard.memmory: unknown resource; a quota counts memory, cpu"),
        ({"hard": {"cpu": -1}}, "spec.hard.cpu: must be a quantity of 0 or more"),
        ({"hard": {"memory": "1TB"}}, "spec.hard.memory: must be a quantity"),
        ({"hard": {"memory": "512m"}}, "spec.hard.memory: 512m counts in thousandths"),
        ({"hard": {"machines": "1.5"}}, "spec.hard.machines: 1.5 is no whole number"),
        ({"namespaces": []}, "spec.namespaces: must have at least 1 item"),
        ({"namespaces": None}, "spec.namespaces: is required"),
    ],
)
def test_a_bad_quota_is_refused_with_its_field_and_cause(env, spec, saying):
    result = plan(env, [a_cluster(), a_template(), a_quota(**spec)])

    assert (result.exit_code, saying in result.stderr) == (2, True), result.stderr


def test_hosts_shows_real_use_and_the_budget_under_a_quota(env, tmp_path):
    objects = [a_cluster(schedulerHints={"maxMemoryUsePercent": 50}), a_quota(maxMemoryAdjustment=80)]
    (file := tmp_path / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    rows = {each["name"]: each for each in json.loads(run(env, "hosts", "-f", file, "-o", "json").stdout)["hosts"]}

    oak = rows["oak"]  # of 128 GiB, it uses 2 itself, and its guest half of 50
    assert (oak["usedMemoryMiB"], oak["maxMemoryUsePercent"], oak["memoryAdjustment"]) == (27 * 1024, 50, 80)
    assert "27/64 GiB really used, limit 50%" in run(env, "hosts", "-f", file).stdout
