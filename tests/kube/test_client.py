import pytest

from capmox_py.kube import client
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Conflict, KubeError, Unavailable
from capmox_py.kube.events import Recorder
from capmox_py.kube.objects import Key
from capmox_py.kube.resources import EVENT, SECRET


def secret(namespace, name):
    return {"metadata": {"namespace": namespace, "name": name}}


def test_lists_are_paged_and_filtered(kube, namespace, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    created = [kube.create(SECRET, secret(namespace, name)) for name in "abc"]
    assert [page.items for page in kube.pages(SECRET, namespace)] == [created[:2], created[2:]]
    assert kube.list(SECRET, namespace, field_selector="metadata.name=b") == [created[1]]


def test_preconditions_guard_writes(kube, namespace):
    key, created = Key(namespace, "a"), kube.create(SECRET, secret(namespace, "a"))
    kube.patch(SECRET, key, {"stringData": {"a": "b"}})
    with pytest.raises(Conflict):
        kube.patch(SECRET, key, {"data": None}, resource_version=created["metadata"]["resourceVersion"])
    with pytest.raises(Conflict):
        kube.delete(SECRET, key, uid="another")
    kube.delete(SECRET, key, uid=created["metadata"]["uid"])
    assert kube.find(SECRET, key) is None


def test_a_strict_client_is_refused_an_unknown_field(kube, namespace):
    with pytest.raises(KubeError, match='unknown field "dta"'):
        kube.create(SECRET, secret(namespace, "a") | {"dta": {}})


def test_a_frozen_server_is_unavailable(api_server, kube):
    with api_server.frozen(), pytest.raises(Unavailable, match="timed out"):
        kube.with_timeout(0.1).list(SECRET)


@pytest.mark.parametrize("content", [None, "", "token: [s3cret", "- a list", "current-context: nowhere"])
def test_a_bad_kubeconfig_is_one_line_without_its_secrets(tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    with pytest.raises(KubeError, match=r"\Acannot use the kubeconfig \S+: .+\Z") as raised:
        Client.connect(tmp_path / "config")
    assert "s3cret" not in raised.value.message


def test_repeated_events_are_folded_and_a_bad_one_is_dropped(kube, namespace):
    obj, recorder = kube.create(SECRET, secret(namespace, "a")), Recorder(kube, "test")
    recorder.start()
    recorder.normal({}, "Nameless", "")
    for _ in range(3):
        recorder.warning(obj, "NoRoom", "full")
    recorder.normal(obj, "Placed", "on pve1")
    recorder.stop(timeout_seconds=30)
    events = {(event["type"], event["reason"], event["count"]) for event in kube.list(EVENT, namespace)}
    assert events == {("Warning", "NoRoom", 3), ("Normal", "Placed", 1)}
