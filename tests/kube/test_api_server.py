import fcntl
import subprocess
import sys

import pytest

from capmox_py.kube.capi import infrastructure
from capmox_py.kube.objects import Key, owner_reference
from capmox_py.kube.resources import NAMESPACE, SECRET, Resource
from capmox_py.lab.kubernetes import ApiServer, LabError
from tests.waiting import eventually

LAB = """
import pathlib, sys
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.kubernetes import ApiServer
server = ApiServer(pathlib.Path(sys.argv[1]), keep=True)
server.start()
server.client.create(NAMESPACE, {"metadata": {"name": "kept"}})
server.freeze()
print(server.url, flush=True)
input()
"""


def is_unlocked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_killed_lab_leaves_its_state_and_no_process(tmp_path):
    with subprocess.Popen([sys.executable, "-c", LAB, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lab:
        assert lab.stdout.readline().startswith(b"https://127.0.0.1:")
        lab.kill()
    eventually(lambda: is_unlocked(tmp_path / "kubernetes" / "lock"))
    server = ApiServer(tmp_path, keep=True)
    server.start()  # a surviving etcd would still hold its data
    try:
        assert server.client.find(NAMESPACE, Key("", "kept"))
    finally:
        server.stop()


def test_a_folder_in_use_is_refused(api_server, kube):
    with pytest.raises(LabError, match="another lab is using"):
        ApiServer(api_server.kubeconfig.parent).start()
    assert kube.find(NAMESPACE, Key("", "default"))


def test_assets_without_the_programs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    with pytest.raises(LabError, match="has no etcd or kube-apiserver"):
        ApiServer(tmp_path).start()


def test_secrets_are_private(api_server):
    files = [api_server.kubeconfig, api_server.credentials.key_file, api_server.credentials.tokens_file]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_conversion_is_served(kube, namespace):
    new = infrastructure("ProxmoxMachineTemplate")
    spec = {"template": {"spec": {"sourceNode": "pve1", "templateID": 9000}}}
    old = Resource(new.group, "v1alpha1", new.kind, new.plural)
    kube.create(old, {"metadata": {"namespace": namespace, "name": "a"}, "spec": spec})
    assert kube.get(new, Key(namespace, "a"))["spec"]["template"]["spec"]["templateID"] == 9000


def test_garbage_is_collected(api_server, kube, namespace):
    if not api_server.has_garbage_collector:
        pytest.skip("KUBEBUILDER_ASSETS has no kube-controller-manager")
    owner = kube.create(SECRET, {"metadata": {"namespace": namespace, "name": "owner"}})
    owned = {"namespace": namespace, "name": "owned", "ownerReferences": [owner_reference(owner, controller=True)]}
    kube.create(SECRET, {"metadata": owned})
    kube.delete(SECRET, Key(namespace, "owner"))
    eventually(lambda: not kube.list(SECRET, namespace), timeout=60)
