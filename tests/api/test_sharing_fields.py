"""The fields for sharing a fleet, which v1alpha1 lacks."""

from capmox_py.api.v1alpha1.conversion import convert
from tests.api.builders import NEW, OLD, a_cluster, a_machine


def test_priorities_survive_an_edit_in_v1alpha1():
    hints = {"priority": 100, "preemptible": True}
    machine = a_machine(schedulerHints=hints) | {"status": {"interruptible": True}}
    old_cluster = convert(a_cluster(schedulerHints=hints | {"maxMemoryUsePercent": 90}), OLD)
    old_cluster["spec"].setdefault("schedulerHints", {})["memoryAdjustment"] = 80

    assert convert(old_cluster, NEW)["spec"]["schedulerHints"] == hints | {
        "maxMemoryUsePercent": 90,
        "memoryAdjustment": 80,
    }
    again = convert(convert(machine, OLD), NEW)
    assert (again["spec"]["schedulerHints"], again["status"]["interruptible"]) == (hints, True)
