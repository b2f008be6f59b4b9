import json

import pytest

from tests.cli.builders import run
from tests.cli.test_live import live  # noqa: F401


@pytest.mark.slow
def test_a_live_group_whose_object_cannot_be_read_is_taken_to_be_like_its_machines(live):  # noqa: F811
    env, arguments = live
    (group,) = json.loads(run(env, "capacity", "-o", "json", *arguments).stdout)["groups"]
    assert (group["name"], group["machines"], group["byHost"]) == ("workers", 2, {"ash": 8, "elm": 20, "oak": 11})
    scenarios = json.loads(run(env, "survive", "-o", "json", *arguments).stdout)["scenarios"]
    assert [each["lost"] for each in scenarios if each["problems"]] == ["oak"]  # it has the only template
