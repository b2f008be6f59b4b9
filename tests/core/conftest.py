import pytest

from capmox_py.lab.core import Core
from capmox_py.lab.core.crds import crd_for
from tests.core.world import KINDS, World


@pytest.fixture(scope="session")
def fake_kinds(api_server):
    api_server.install(crd_for(resource, {}) for resource in KINDS)


@pytest.fixture
def world(fake_kinds, kube, namespace):
    world = World(kube, namespace, Core(kube, namespace))
    world.start()
    yield world
    world.stop()
