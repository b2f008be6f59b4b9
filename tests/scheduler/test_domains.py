import pytest

from capmox_py.scheduler.domains import failure_domains
from tests.scheduler.builders import a_cluster, a_datacenter, a_taint

DRAINING = {"taints": [a_taint("drain:NoExecute")]}


@pytest.mark.parametrize(
    ("host", "cluster", "expected"),
    [
        pytest.param({}, {}, ["a", "b"], id="the label's values, once each"),
        pytest.param({}, {"failureDomainKey": None}, [], id="no key"),
        pytest.param({"state": "offline"}, {}, ["b"], id="offline"),
        pytest.param({"unschedulable": True}, {}, ["b"], id="unschedulable"),
        pytest.param({}, {"allowedNodes": ["pve1", "pve4"]}, ["b"], id="not allowed"),
        pytest.param({}, {"hints": {"hostSelector": {"matchLabels": {"zone": "b"}}}}, ["b"], id="not selected"),
        pytest.param({"taints": [a_taint("gpu:NoSchedule")]}, {}, ["a", "b"], id="a machine may tolerate a taint"),
        pytest.param(DRAINING, {}, ["b"], id="being drained"),
        pytest.param(DRAINING, {"hints": {"tolerations": [{"key": "drain"}]}}, ["a", "b"], id="of other clusters"),
    ],
)
def test_failure_domains(host, cluster, expected):
    lab = a_datacenter(2, labels={"zone": "b"}).host("pve3", labels={"zone": "a"}, **host).host("pve4")

    assert failure_domains(a_cluster(**{"failureDomainKey": "zone"} | cluster), lab.observed()) == expected
