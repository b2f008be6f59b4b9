from datetime import UTC, datetime

import pytest

from capmox_py.kube.conditions import MAX_MESSAGE_BYTES, set_condition
from capmox_py.kube.patches import merge_patch

NOON, LATER = (datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (12, 13))


@pytest.mark.parametrize(
    ("old", "new", "patch"),
    [
        pytest.param({"a": {"b": [1]}}, {"a": {"b": [1]}}, {}, id="equal"),
        pytest.param({"a": {"b": 1, "c": 1}}, {"a": {"b": 2, "c": 1}}, {"a": {"b": 2}}, id="only what changed"),
        pytest.param({"a": 1}, {}, {"a": None}, id="removed"),
        pytest.param({}, {"a": None}, {}, id="null is absent"),
        pytest.param({"a": [1]}, {"a": [1, 2]}, {"a": [1, 2]}, id="lists go whole"),
    ],
)
def test_merge_patch(old, new, patch):
    assert merge_patch(old, new) == patch


@pytest.mark.parametrize(("status", "since"), [(False, "2026-01-01T12:00:00Z"), (True, "2026-01-01T13:00:00Z")])
def test_a_condition_keeps_its_time_while_its_status_stands(status, since):
    before = set_condition([], "Ready", False, "Cloning", "", 1, NOON)
    [after] = set_condition(before, "Ready", status, "Other", "é" * MAX_MESSAGE_BYTES, 2, LATER)
    assert (after["status"], after["reason"], after["lastTransitionTime"]) == (str(status), "Other", since)
    assert len(after["message"].encode()) <= MAX_MESSAGE_BYTES
