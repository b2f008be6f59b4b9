import pytest

from capmox_py.scheduler.control_plane import crowding

RACKS = {"a1": "a", "a2": "a", "b1": "b", "c1": "c"}


@pytest.mark.parametrize(
    ("hosts", "domains", "found"),
    [
        pytest.param(["a1", "b1", "c1"], "abc", None, id="one in each rack"),
        pytest.param(["a1", "a1", "b1"], "abc", ("SameHost", "a1", 2, 3), id="the host is named before its rack"),
        pytest.param(["a1", "a2", "b1"], "abc", ("SameFailureDomain", "a", 2, 3), id="two in one of three racks"),
        pytest.param(["a1", "a2", "b1"], "ab", None, id="two racks leave no choice"),
        pytest.param(["a1", "a1"], "abc", None, id="two machines cannot be spread"),
        pytest.param(["a1", "a1", "b1", "c1"], "abc", None, id="half is no majority"),
        pytest.param(["a1", None, None], "abc", None, id="waiting machines are nowhere"),
        pytest.param(["a1", "a1", None], "abc", ("SameHost", "a1", 2, 3), id="a waiting machine mends nothing"),
        pytest.param(["x", "y", "a1"], "abc", None, id="hosts without the label are no domain"),
    ],
)
def test_crowding(hosts, domains, found):
    assert crowding(hosts, RACKS, domains) == found
