import pytest

from capmox_py.lab.core.rollout import Member, Step, control_plane_step, deployment_step, pace_of

OLD = [Member("b", created="1", outdated=True), Member("a", created="2", outdated=True)]


@pytest.mark.parametrize(
    ("members", "step"),
    [
        pytest.param([], Step(create=2), id="all at once"),
        pytest.param(OLD, Step(create=1), id="surge first"),
        pytest.param([*OLD, Member("n", ready=False)], Step(), id="the old stay until the new one is ready"),
        pytest.param([*OLD, Member("n")], Step(delete=("b",)), id="then the oldest goes"),
        pytest.param([Member("a"), Member("b", deleting=True)], Step(), id="a successor waits for the place"),
        pytest.param([Member("a"), Member("b"), Member("c", delete_first=True)], Step(delete=("c",)), id="volunteer"),
    ],
)
def test_a_deployment_of_two(members, step):
    assert deployment_step(members, replicas=2) == step


@pytest.mark.parametrize(
    ("members", "replicas", "step"),
    [
        pytest.param([], 3, Step(create=1), id="one at a time"),
        pytest.param([Member("a", ready=False)], 3, Step(), id="the next waits for the node"),
        pytest.param([Member("a", unhealthy=True)], 1, Step(), id="a lone one is not remediated"),
        pytest.param([Member("a"), Member("b", unhealthy=True)], 2, Step(delete=("b",)), id="one of several is"),
        pytest.param([*OLD, Member("n")], 2, Step(delete=("b",)), id="the oldest goes first"),
    ],
)
def test_a_control_plane(members, replicas, step):
    assert control_plane_step(members, replicas) == step


def test_percentages_round_the_surge_up_and_the_unavailable_down():
    strategy = {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    assert pace_of({"spec": {"rollout": {"strategy": strategy}}}, replicas=10) == (3, 2)
