import pytest

from tests.scheduler.builders import a_datacenter, a_request, a_taint, host_of, refusals, scores


@pytest.mark.parametrize(
    ("toleration", "taint", "matches"),
    [
        ({"key": "gpu", "operator": "Exists"}, "gpu=a100:NoSchedule", True),
        ({"key": "gpu", "operator": "Exists"}, "gpu:NoExecute", True),
        ({"key": "gpu"}, "gpu=a100:NoSchedule", False),
        ({"key": "gpu"}, "gpu:NoExecute", True),
        ({"key": "gpu", "operator": "", "value": "a100", "effect": ""}, "gpu=a100:NoSchedule", True),
        ({"key": "gpu", "value": "h100"}, "gpu=a100:NoSchedule", False),
        ({"key": "ssd", "operator": "Exists"}, "gpu:NoSchedule", False),
        ({"operator": "Exists"}, "gpu=a100:NoExecute", True),
        ({"operator": "Exists", "effect": "NoSchedule"}, "gpu:NoExecute", False),
        ({"key": "gpu", "effect": "NoExecute", "tolerationSeconds": 0}, "gpu:NoExecute", True),
    ],
)
def test_matching(toleration, taint, matches):
    decision = a_datacenter(taints=[a_taint(taint)]).decide(a_request(hints={"tolerations": [toleration]}))

    assert refusals(decision) == ({} if matches else {"pve1": f"taints: needs a toleration for {taint}"})


def test_a_machines_tolerations_add_to_the_clusters():
    lab = a_datacenter(taints=[a_taint("a:NoSchedule"), a_taint("b:NoSchedule")])
    shared, own = {"tolerations": [{"key": "a"}]}, {"tolerations": [{"key": "b"}]}

    assert host_of(lab.decide(a_request(hints=shared))) is None
    assert host_of(lab.decide(a_request(hints=shared, schedulerHints=own))) == "pve1"


def test_soft_taints_lower_the_score():
    lab = a_datacenter().host("pve2", taints=[a_taint("a:PreferNoSchedule")])
    lab.host("pve3", taints=[a_taint(f"{key}:PreferNoSchedule") for key in "abc"])

    assert scores(lab.decide(a_request()), "taints") == [100, 67, 0]
    assert scores(lab.decide(a_request(hints={"tolerations": [{"key": "a"}]})), "taints") == [100, 100, 0]
