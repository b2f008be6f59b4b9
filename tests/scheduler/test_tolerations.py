import pytest

from capmox_py.api.hints import Toleration
from capmox_py.api.host import Taint
from capmox_py.scheduler.tolerations import toleration_seconds
from tests.scheduler.builders import a_taint


@pytest.mark.parametrize(
    ("taints", "tolerated", "expected"),
    [
        pytest.param([], [], None, id="no taint"),
        pytest.param(["a:NoSchedule", "b:PreferNoSchedule"], [], None, id="other effects evict nobody"),
        pytest.param(["a:NoExecute", "b:NoExecute"], [("a", None)], 0, id="an untolerated taint evicts at once"),
        pytest.param(["a:NoExecute"], [("a", None)], None, id="unset is for ever"),
        pytest.param(["a:NoExecute", "b:NoExecute"], [("a", 600), ("b", None)], 600, id="the shortest wins"),
        pytest.param(["a:NoExecute"], [("a", 600), ("a", 60)], 600, id="the first match counts"),
        pytest.param(["a:NoExecute"], [("a", -5)], 0, id="negative is now"),
    ],
)
def test_toleration_seconds(taints, tolerated, expected):
    tolerations = [Toleration(key=key, effect="NoExecute", toleration_seconds=seconds) for key, seconds in tolerated]

    assert toleration_seconds([Taint(**a_taint(text)) for text in taints], tolerations) == expected
