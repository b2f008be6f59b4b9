import pytest

from capmox_py.scheduler.domains import failure_domains, next_domains
from tests.scheduler.builders import a_cluster, a_datacenter, a_machine, a_taint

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

    assert list(failure_domains(a_cluster(**{"failureDomainKey": "zone"} | cluster), None, lab.observed())) == expected


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        pytest.param(None, ["b"], id="no machine yet"),
        pytest.param({}, ["b"], id="no toleration"),
        pytest.param({"schedulerHints": {"tolerations": [{"key": "gpu"}]}}, ["a", "b"], id="its own toleration"),
        pytest.param({"schedulerHints": {"hostSelector": {"matchLabels": {"zone": "a"}}}}, [], id="its own selector"),
        pytest.param({"allowedNodes": ["pve3"]}, [], id="its own hosts"),
    ],
)
def test_a_control_plane_is_offered_only_domains_that_admit_it(machine, expected):
    lab = a_datacenter(2, labels={"zone": "b"}).host("pve3", labels={"zone": "a"}, taints=[a_taint("gpu:NoSchedule")])
    spec = None if machine is None else a_machine(**machine)

    domains = failure_domains(a_cluster(failureDomainKey="zone"), spec, lab.observed())

    assert [name for name, admits in domains.items() if admits] == expected


@pytest.mark.parametrize(
    ("offered", "taken", "expected"),
    [("abc", "a", ["b", "c"]), ("ab", ["a", "b", "b", None, "gone"], ["a"]), ("", "a", [None])],
)
def test_a_control_planes_next_machine_may_get_any_of_the_emptiest_domains(offered, taken, expected):
    assert next_domains(offered, taken) == expected
