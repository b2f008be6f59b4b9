import pytest

from capmox_py.kube.capi import infrastructure
from capmox_py.kube.objects import Key, owner_reference
from capmox_py.kube.resources import NAMESPACE, SECRET, Resource
from capmox_py.lab.kubernetes import ApiServer, LabError
from tests.waiting import eventually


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
