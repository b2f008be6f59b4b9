import re

import pytest
from pydantic import ValidationError

from capmox_py.lab.pve import LabSpec, Simulator, sample_lab
from tests.simulator.lab import GIB, Api, a_spec


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hosts": []}, "at least 1 item"),
        ({"host": []}, "Extra inputs are not permitted"),
        ({"timing": {"tasks": {"qmfly": 1}}}, "timing.tasks.qmfly"),
        ({"guests": [{"vmid": 100, "host": "c"}]}, "guest 100 names host 'c', which is not in hosts"),
        ({"guests": [{"vmid": 100, "host": "a"}] * 2}, "guest 100 is listed 2 times"),
        ({"guests": [{"vmid": 100, "host": "a", "pool": "x"}]}, "pool 'x', which is not in pools"),
        ({"guests": [{"vmid": 100, "host": "a", "config": {"ram": 1}}]}, "config option ram: no such option"),
        ({"guests": [{"vmid": 100, "host": "a", "config": {"scsi0": "nas:d"}}]}, "storage 'nas', which host a lacks"),
        ({"standalone": True}, "exactly one host"),
    ],
)
def test_a_bad_lab_file_names_the_cause(keys, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        a_spec(**keys)


def test_one_host_is_enough_and_alone_it_has_no_cluster_name():
    spec = LabSpec.model_validate({"standalone": True, "hosts": [{"name": "pve", "memoryGiB": 8, "cpus": 4}]})
    with Simulator(spec) as pve:
        assert [(row["type"], row["name"]) for row in Api(pve.env()).get("/cluster/status")] == [("node", "pve")]


def test_the_sample_has_the_room_that_it_claims():
    with Simulator(sample_lab()) as pve:
        rows = Api(pve.env()).rows()
    free = {row["node"]: row["maxmem"] for row in rows.values() if row["type"] == "node"}
    for row in rows.values():
        if "vmid" in row and not row["template"]:
            free[row["node"]] -= row["maxmem"]
    assert [free[host] // (16 * GIB) for host in ("pve1", "pve2", "pve3")] == [5, 6, 3]
    assert rows["node/pve4"]["hastate"] == "maintenance"
