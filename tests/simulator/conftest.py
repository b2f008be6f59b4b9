import pytest

from capmox_py.lab.pve import Simulator
from tests.simulator.lab import Api, a_spec


@pytest.fixture
def pve(request):
    """Parametrise it indirectly with keys of the lab file."""
    with Simulator(a_spec(**getattr(request, "param", {}))) as simulator:
        simulator.hurry()
        yield simulator


@pytest.fixture
def api(pve):
    return Api(pve.env())
