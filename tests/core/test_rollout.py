import pytest

from capmox_py.lab.core.rollout import Member, Pace, SetSize, Step, control_plane_step, pace_of, resize, set_step

OLD = [Member("b", created="1", outdated=True), Member("a", created="2", outdated=True)]


@pytest.mark.parametrize(
    ("new", "old", "pace", "sizes"),
    [
        pytest.param((0, 0, 0), [], Pace(), [2], id="all at once"),
        pytest.param((0, 0, 0), [(2, 2, 2)], Pace(), [1, 2], id="surge first"),
        pytest.param((1, 1, 0), [(2, 2, 2)], Pace(), [1, 2], id="the old stay until the new one is ready"),
        pytest.param((1, 1, 1), [(2, 2, 2)], Pace(), [1, 1], id="then one goes"),
        pytest.param((1, 1, 1), [(1, 2, 1)], Pace(), [1, 1], id="a Machine that is deleting uses up the surge"),
        pytest.param((0, 0, 0), [(2, 2, 2)], Pace(0, 1), [0, 1], id="without a surge, one goes first"),
        pytest.param((0, 0, 0), [(1, 1, 1)], Pace(0, 1), [1, 1], id="and its successor comes when it is gone"),
        pytest.param((0, 0, 0), [(2, 2, 2)], Pace(2, 1), [2, 1], id="both at once"),
        pytest.param((0, 0, 0), [(2, 2, 2), (1, 1, 0)], Pace(), [0, 2, 0], id="a failed revision makes way"),
        pytest.param((1, 1, 1), [(2, 2, 1)], Pace(), [1, 1], id="a broken old Machine does not halt it"),
        pytest.param((3, 3, 3), [], Pace(), [2], id="scaling down"),
        pytest.param((0, 0, 0), [(2, 2, 2)], Pace(on_delete=True), [0, 2], id="OnDelete waits"),
        pytest.param(
            (0, 0, 0), [(2, 1, 1)], Pace(on_delete=True), [0, 1], id="OnDelete gives up a deleted one's place"
        ),
    ],
)
def test_a_deployment_of_two(new, old, pace, sizes):
    assert resize(SetSize(*new), [SetSize(*each) for each in old], 2, pace) == sizes


@pytest.mark.parametrize(
    ("members", "step"),
    [
        pytest.param([], Step(create=2), id="all at once"),
        pytest.param([Member("a"), Member("b", deleting=True)], Step(), id="a successor waits for the place"),
        pytest.param([Member("a"), Member("b"), Member("c", deleting=True)], Step(), id="one that is going counts"),
        pytest.param([Member("a"), Member("b"), Member("c", delete_first=True)], Step(delete=("c",)), id="volunteer"),
        pytest.param([Member("a"), Member("b", ready=False), Member("c")], Step(delete=("b",)), id="no node"),
        pytest.param([Member("a"), Member("b", unhealthy=True)], Step(delete=("b",)), id="remediation"),
    ],
)
def test_a_set_of_two(members, step):
    assert set_step(members, replicas=2) == step


@pytest.mark.parametrize(("order", "name"), [("Oldest", "b"), ("Newest", "c"), ("Random", "a")])
def test_the_deletion_order(order, name):
    assert set_step([*OLD, Member("c", created="3")], 2, order) == Step(delete=(name,))


def test_a_remediated_machine_is_in_flight_until_it_is_gone():
    members = [Member("a", unhealthy=True, deleting=True), Member("b", unhealthy=True), Member("c", unhealthy=True)]
    assert [set_step(members, 3, max_in_flight=limit).delete for limit in (1, 2, None)] == [(), ("b",), ("b", "c")]


@pytest.mark.parametrize(
    ("members", "replicas", "step"),
    [
        pytest.param([], 3, Step(create=1), id="one at a time"),
        pytest.param([Member("a", ready=False)], 3, Step(), id="the next waits for the node"),
        pytest.param([Member("a", unhealthy=True)], 1, Step(), id="a lone one is not remediated"),
        pytest.param([Member("a"), Member("b", unhealthy=True)], 2, Step(delete=("b",)), id="one of several is"),
        pytest.param([*OLD, Member("n")], 2, Step(delete=("b",)), id="the oldest goes first"),
        pytest.param([*OLD, Member("n", delete_first=True)], 2, Step(delete=("n",)), id="unless one volunteers"),
        pytest.param(
            [Member(name, created=name, failure_domain=domain) for name, domain in zip("123", "xyy", strict=True)],
            2,
            Step(delete=("2",)),
            id="from the fullest domain",
        ),
    ],
)
def test_a_control_plane(members, replicas, step):
    assert control_plane_step(members, replicas) == step


def test_percentages_round_the_surge_up_and_the_unavailable_down():
    strategy = {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    assert pace_of({"spec": {"rollout": {"strategy": strategy}}}, replicas=10) == Pace(3, 2)
