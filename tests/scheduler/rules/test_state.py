import pytest

from tests.scheduler.builders import a_datacenter, a_request, refusals


@pytest.mark.parametrize(
    ("host", "message"),
    [
        ({"state": "offline", "gib": None, "threads": None}, "is offline"),
        ({"state": "maintenance"}, "is in HA maintenance"),
        ({"state": "unknown"}, "is in an unknown state; check pvestatd there"),
        ({"state": "unresponsive"}, "does not answer"),
        ({"unschedulable": True}, "is marked unschedulable"),
        ({"gib": None, "threads": None}, "has a size that is hidden from this login; grant Sys.Audit on /nodes/pve2"),
    ],
)
def test_a_host_that_takes_no_machines_is_refused_even_without_a_memory_check(host, message):
    decision = a_datacenter().host("pve2", **host).decide(a_request(hints={"memoryAdjustment": 0}))

    assert refusals(decision) == {"pve2": f"state: {message}"}
