"""A real Kubernetes API for tests that ask for one: a server for each pytest process, a namespace for each test."""

import gc
import ssl
import uuid

import pytest
import structlog

from capmox_py.cli.labs.assembly import WEBHOOKS
from capmox_py.kube.client import Client
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.kubernetes import ApiServer
from tests.stepped.world import wants_servers
from tests.upstream import cluster_api_crds

gc.set_threshold(100_000)  # by default, a twentieth of the time goes into searching for garbage
# By default, each traceback that is logged takes seconds to colour.
_PLAIN = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
structlog.configure([*structlog.get_config()["processors"][:-1], _PLAIN])


def pytest_addoption(parser):
    parser.addoption("--servers", action="store_true", help="give every `rig` real servers, to check the stepped world")


def pytest_collection_modifyitems(config, items):
    """Puts the tests of the shared API server first. One process then gets them all, and only it starts a server."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda test: not _uses_api_server(test))


def _uses_api_server(test):
    has_real_rig = "rig" in test.fixturenames and test.path.parent.name != "controllers"
    return wants_servers(test) or has_real_rig


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, and need not be searched for garbage


@pytest.fixture(autouse=True)
def _no_system_cas(monkeypatch):
    """Reading them takes each new client longer than its calls do. A test that needs them overrides this fixture."""
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    server = ApiServer(tmp_path_factory.mktemp("api-server"))
    server.start(cluster_api_crds(), WEBHOOKS)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def kube(api_server):
    """An admin's client, whose writes fail on a field that the schema does not know."""
    client = Client.connect(api_server.kubeconfig, pool_size=64, strict=True)
    yield client
    client.close()


@pytest.fixture
def namespace(kube):
    """Left behind, since deleting one takes seconds."""
    name = f"test-{uuid.uuid4().hex[:10]}"
    kube.create(NAMESPACE, {"metadata": {"name": name}})
    return name
