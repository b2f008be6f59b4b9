import pytest

from capmox_py.lab.core.contract import REMEDIATE
from capmox_py.lab.core.health import allows_remediation, first_failure


def since(minute, type, status="True"):
    return {"type": type, "status": status, "lastTransitionTime": f"2026-01-01T00:{minute:02}:00Z"}


def a_machine(*conditions, annotations=None, **status):
    metadata = {"creationTimestamp": "2026-01-01T00:02:00Z", "annotations": annotations}
    return {"metadata": metadata, "status": {"conditions": conditions, **status}}


UP = {"status": {"conditions": [since(0, "InfrastructureReady"), since(1, "ControlPlaneInitialized")]}}
JOINED = {"nodeRef": {"name": "n"}}
STOPPED = {"unhealthyMachineConditions": [{"type": "InfrastructureReady", "status": "False", "timeoutSeconds": 60}]}


@pytest.mark.parametrize(
    ("check", "cluster", "machine", "failure"),
    [
        pytest.param({}, UP, a_machine(**JOINED), None, id="healthy"),
        pytest.param({}, UP, a_machine(), (12, "NodeStartupTimeout"), id="the clock runs while it waits for room"),
        pytest.param(
            {}, UP, a_machine(since(5, "InfrastructureReady")), (15, "NodeStartupTimeout"), id="and starts again"
        ),
        pytest.param({"checks": {"nodeStartupTimeoutSeconds": 0}}, UP, a_machine(), None, id="no timeout"),
        pytest.param({"nodeStartupTimeout": "20m0s"}, UP, a_machine(), (22, "NodeStartupTimeout"), id="v1beta1"),
        pytest.param({}, {}, a_machine(), None, id="not before the cluster is up"),
        pytest.param(
            {}, {}, a_machine(annotations={REMEDIATE: ""}), (2, "HasRemediateAnnotation"), id="except on request"
        ),
        pytest.param(
            {"checks": STOPPED},
            UP,
            a_machine(since(7, "InfrastructureReady", "False"), **JOINED),
            (8, "UnhealthyMachine"),
            id="a condition",
        ),
    ],
)
def test_when_a_machine_fails(check, cluster, machine, failure):
    found = first_failure(check, cluster, machine)
    assert (found and (found.due.minute, found.reason)) == failure


@pytest.mark.parametrize(
    ("check", "allowed"),
    [
        ({}, [1, 2, 3, 4, 5]),
        ({"remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": "50%"}}}, [1, 2]),
        ({"remediation": {"triggerIf": {"unhealthyInRange": "[2-3]"}}}, [2, 3]),
        ({"maxUnhealthy": 0}, []),
    ],
)
def test_the_threshold_of_five_machines(check, allowed):
    assert [count for count in range(1, 6) if allows_remediation(check, count, 5)] == allowed
