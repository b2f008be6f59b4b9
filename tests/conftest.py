"""A real Kubernetes API for tests that ask for one: a server for each pytest process, a namespace for each test."""

import os
import uuid
from pathlib import Path

import pytest
import yaml

from capmox_py.cli.labs.assembly import WEBHOOKS
from capmox_py.kube.client import Client
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.core import core_crds
from capmox_py.lab.kubernetes import ApiServer


def cluster_api_crds():
    """The real ones if CAPMOX_UPSTREAM has them, in their storage versions, since nothing here converts them."""
    if not (upstream := os.environ.get("CAPMOX_UPSTREAM")):
        return core_crds()
    files = [file for folder in ("capi-crds", "capi-more") for file in Path(upstream, folder).glob("*.x-k8s.io_*.yaml")]
    real = [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]
    for crd in real:
        crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["storage"]]
    return real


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
