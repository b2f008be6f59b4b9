import pytest

from tests.scheduler.builders import Datacenter, a_request, feasible, refusals

ZONE = "topology.kubernetes.io/zone"
NO_SELECTOR = {"hostSelector": None}
FAST = {"hostSelector": {"matchLabels": {"tier": "fast"}}}


@pytest.fixture
def lab():
    lab = Datacenter().host("pve1", labels={ZONE: "a"}).host("pve2", labels={ZONE: "b", "tier": "fast"})
    return lab.host("pve3").template("pve1")


@pytest.mark.parametrize(
    ("request_", "hosts"),
    [
        pytest.param({"hints": NO_SELECTOR}, ["pve1"], id="by default the template's host"),
        pytest.param({}, ["pve1", "pve2", "pve3"], id="an empty selector is every host"),
        pytest.param({"hints": FAST}, ["pve2"], id="a selector"),
        pytest.param(
            {"hints": FAST, "schedulerHints": {"hostSelector": {}}}, ["pve1", "pve2", "pve3"], id="own selector"
        ),
        pytest.param({"cluster": {"allowedNodes": ["pve2", "pve3"]}}, ["pve2", "pve3"], id="the cluster's list"),
        pytest.param({"cluster": {"allowedNodes": ["pve2"]}, "allowedNodes": ["pve3"]}, ["pve3"], id="own list wins"),
        pytest.param(
            {"cluster": {"allowedNodes": ["pve2"]}, "allowedNodes": []}, ["pve2"], id="an empty list is unset"
        ),
        pytest.param({"hints": FAST, "allowedNodes": ["pve1", "pve2"]}, ["pve2"], id="list and selector both apply"),
        pytest.param(
            {"hints": {"hostSelector": {"matchLabels": {"kubernetes.io/hostname": "pve3"}}}},
            ["pve3"],
            id="every host has its name as a label",
        ),
        pytest.param(
            {"hints": NO_SELECTOR, "cluster": {"failureDomainKey": ZONE}},
            ["pve1", "pve2", "pve3"],
            id="a failure domain key opens every host",
        ),
        pytest.param(
            {"failure_domain": "b"}, ["pve1", "pve2", "pve3"], id="a failure domain means nothing without a key"
        ),
    ],
)
def test_candidates(lab, request_, hosts):
    assert feasible(lab.decide(a_request(**request_))) == hosts


def test_the_machines_failure_domain_is_honoured(lab):
    decision = lab.decide(a_request(cluster={"failureDomainKey": ZONE}, failure_domain="b"))

    assert (decision.placement.host, decision.placement.failure_domain) == ("pve2", "b")
    assert refusals(decision) == {
        "pve1": "allowed: is in a, and the Machine's failure domain is b",
        "pve3": f"allowed: has no label {ZONE}, and the Machine's failure domain is b",
    }


def test_a_machine_without_a_failure_domain_reports_its_hosts(lab):
    assert lab.decide(a_request(cluster={"failureDomainKey": ZONE})).placement.failure_domain == "a"
