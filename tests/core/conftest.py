import pytest

from capmox_py.lab.core import Core
from capmox_py.lab.core.crds import crd_for
from tests.core.world import KINDS, World
from tests.stepped.kubernetes import TEST_NAMESPACE
from tests.stepped.world import stepped_world, wants_servers


@pytest.fixture(scope="session")
def fake_kinds(api_server):
    api_server.install(crd_for(resource, {}) for resource in KINDS)


@pytest.fixture
def world(request):
    """It is stepped, unless the test is marked `servers`."""
    if wants_servers(request.node):
        request.getfixturevalue("fake_kinds")
        yield from running(*map(request.getfixturevalue, ("kube", "namespace")))
        return
    with stepped_world() as stepped:
        stepped.api.install(crd_for(resource, {}) for resource in KINDS)
        yield from running(stepped.api.client(), TEST_NAMESPACE)


def running(kube, namespace):
    world = World(kube, namespace, Core(kube, namespace))
    world.start()
    yield world
    world.stop()
