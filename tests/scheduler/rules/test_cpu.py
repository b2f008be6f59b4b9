import pytest

from tests.scheduler.builders import a_datacenter, a_request, refusals

QUARTER = {"resourceOverride": {"cpuRequestToLimitPercent": 25}}


@pytest.mark.parametrize(
    ("host", "request_", "message"),
    [
        pytest.param({}, {"vcpus": 8}, None, id="no budget by default"),
        pytest.param({}, {"vcpus": 9}, "needs 9 vCPUs; has 8 threads", id="never more vCPUs than threads"),
        pytest.param({}, {"vcpus": 9, "cluster": QUARTER}, "needs 9 vCPUs; has 8 threads", id="whatever the request"),
        pytest.param({}, {"vcpus": 2, "hints": {"cpuAdjustment": 400}}, None, id="exactly the budget"),
        pytest.param(
            {}, {"vcpus": 3, "hints": {"cpuAdjustment": 400}}, "needs 3 CPUs; 2 of 32 left at 400%", id="over"
        ),
        pytest.param({}, {"vcpus": 8, "hints": {"cpuAdjustment": 400}, "cluster": QUARTER}, None, id="by request"),
        pytest.param({"cpuAdjustment": 380}, {"vcpus": 1}, "needs 1 CPUs; 0.4 of 30.4 left at 380%", id="the host's"),
        pytest.param({}, {"hints": {"cpuAdjustment": 100, "countStoppedGuests": False}}, None, id="stopped guests"),
    ],
)
def test_eight_threads_with_thirty_vcpus_charged(host, request_, message):
    decision = a_datacenter(threads=8, **host).guest("pve1", vcpus=30, status="stopped").decide(a_request(**request_))

    assert refusals(decision) == ({"pve1": f"cpu: {message}"} if message else {})
