import subprocess
from contextlib import closing

import pytest

from capmox_py.kube.client import Client
from capmox_py.lab.kubernetes.server import ApiServer
from tests.release.files import IMAGE, PROJECT, of_kind, read, resource_of


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of a release that was asked for by a relative path, from outside the project."""
    folder = tmp_path_factory.mktemp("release")
    printed = subprocess.check_output([PROJECT / "hack/release", "my repo", "--image", IMAGE], cwd=folder, text=True)
    (components,) = (folder / "my repo").glob("*/*/infrastructure-components.yaml")
    assert printed == f"{components}\n"
    return components.parent


@pytest.fixture(scope="session")
def components(release):
    return read(release / "infrastructure-components.yaml")


@pytest.fixture(scope="session")
def installed(components, tmp_path_factory):
    """A server of its own, since the real CRDs replace the lab's. It has all that needs no cert-manager or pod."""
    server = ApiServer(tmp_path_factory.mktemp("installed"))
    server.start(of_kind(components, "CustomResourceDefinition"))
    try:
        for kind in ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"):
            for obj in of_kind(components, kind):
                server.client.create(resource_of(obj), obj)
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def strict(installed):
    """An admin's client, to which the server refuses unknown fields."""
    with closing(Client.connect(installed.kubeconfig, strict=True)) as client:
        yield client
