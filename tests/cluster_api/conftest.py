"""One simulated Proxmox and one management cluster for all tests, and a workload cluster for each."""

import os
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from capmox_py.cli.labs import assembly
from capmox_py.controllers.settings import Settings
from capmox_py.lab.kubernetes.binaries import find_binaries
from capmox_py.lab.pve import Simulator, sample_lab
from tests.cluster_api.clusterctl import FILES, Clusterctl
from tests.cluster_api.management import Management
from tests.cluster_api.network import Network
from tests.cluster_api.nodes import Nodes
from tests.cluster_api.workload import KUBERNETES, Workload


@pytest.fixture(scope="session")
def clusterctl(tmp_path_factory):
    if not (folder := os.environ.get("CLUSTER_API_DIR")):
        pytest.skip("CLUSTER_API_DIR names no folder with Cluster API's programs; see docs/testing.md")
    if missing := [name for name in FILES if not Path(folder, name).exists()]:
        pytest.fail(f"CLUSTER_API_DIR={folder} lacks {', '.join(missing)}", pytrace=False)
    find_binaries()  # while a download is still possible
    return Clusterctl(Path(folder).resolve(), tmp_path_factory.mktemp("clusterctl"))


@pytest.fixture(scope="session")
def network(clusterctl):
    return Network()


@pytest.fixture(autouse=True)
def _in_network(network):
    with network.entered():
        yield


@pytest.fixture(scope="session")
def pve(network):
    with ExitStack() as parts:
        with network.entered():
            pve = parts.enter_context(Simulator(sample_lab()))
        pve.hurry()
        yield pve
        with network.entered():
            parts.close()


@pytest.fixture(scope="session")
def management(network, clusterctl, pve, tmp_path_factory):
    with Management(tmp_path_factory.mktemp("management"), clusterctl, pve) as management:
        with network.entered():
            management.start(CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS="true")
        yield management


@pytest.fixture(scope="session")
def lab(network, tmp_path_factory):
    """The lab, with its stand-in for Cluster API and a Proxmox of its own."""
    with ExitStack() as parts:
        with network.entered():
            pve = parts.enter_context(Simulator(sample_lab()))
            pve.hurry()
            server = parts.enter_context(assembly.management_cluster(tmp_path_factory.mktemp("lab")))
            parts.enter_context(assembly.controller(server, Settings(pve.env(), poll_seconds=1, settle_seconds=1)))
        yield SimpleNamespace(server=server, pve=pve)
        with network.entered():
            parts.close()


@pytest.fixture
def launch(management, tmp_path):
    """Returns a function that makes a workload cluster and waits until it runs. `on` names a lab to make it in."""
    with ExitStack() as parts:

        def launch(flavor="", control_planes=1, workers=1, *, on=management):
            cluster = Workload(on.server, on.pve)
            if on is management:
                cluster.nodes = parts.enter_context(Nodes(tmp_path / cluster.name, on.pve, cluster.name, KUBERNETES))
                cluster.nodes.start()
            objects = cluster.generate(management.run, flavor, control_planes, workers)
            parts.callback(cluster.delete)
            cluster.create(objects)
            cluster.running(control_planes + workers)
            return cluster

        yield launch
