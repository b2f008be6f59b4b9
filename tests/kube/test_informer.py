import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Conflict, Expired, Forbidden
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, is_deleting, key_of
from capmox_py.kube.resources import SECRET, Resource
from capmox_py.lab.core.crds import crd_for
from tests.waiting import eventually

WIDGET = Resource("example.com", "v1beta2", "Widget", "widgets")


@pytest.fixture
def start(namespace):
    informers = []

    def start(client, resource=SECRET, **options):
        informers.append(Informer(client, resource, namespace=namespace, **options))
        informers[-1].start()
        return informers[-1]

    yield start
    for informer in informers:
        informer.stop()


def named(namespace, name, **metadata):
    return {"metadata": {"namespace": namespace, "name": name} | metadata}


def test_its_own_writes_show_at_once(kube, namespace, start):
    informer, key = start(kube), Key(namespace, "a")
    created = informer.create(named(namespace, "a", finalizers=["example.com/hold"]))
    assert informer.get(key) == created
    assert "managedFields" not in created["metadata"]
    informer.delete(created)
    assert is_deleting(informer.get(key))
    with pytest.raises(Conflict):
        informer.patch(created, {"metadata": {"finalizers": None}}, precondition=True)
    informer.patch(informer.get(key), {"metadata": {"finalizers": None}}, precondition=True)
    assert informer.get(key) is None


def test_it_says_that_a_crd_is_missing_and_heals(api_server, kube, namespace, start):
    informer = start(kube, WIDGET, trim=lambda obj: {"metadata": obj["metadata"]})
    assert "widgets.example.com v1beta2 is not served" in eventually(lambda: informer.error).message
    api_server.install([crd_for(WIDGET, {})])
    kube.create(WIDGET, named(namespace, "a") | {"spec": {"large": True}})
    assert list(eventually(lambda: informer.get(Key(namespace, "a")))) == ["metadata"]
    eventually(lambda: informer.error is None)


def test_an_optional_kind_counts_as_empty_without_its_crd(kube, start):
    informer = start(kube, Resource("example.com", "v1", "Gadget", "gadgets"), optional=True)
    assert informer.wait_synced(30)
    assert informer.list() == []


def test_it_says_that_a_right_is_missing(api_server, namespace, start):
    informer = start(Client.connect(api_server.kubeconfig_for(namespace, "nobody")))
    eventually(lambda: isinstance(informer.error, Forbidden))
    assert f"system:serviceaccount:{namespace}:nobody" in informer.error.message
    assert not informer.wait_synced(0)


def test_it_outlasts_a_freeze_and_stops_during_one(api_server, kube, namespace, start):
    with api_server.frozen():
        informer = start(kube.with_timeout(0.5))
        eventually(lambda: informer.error)
    before = set(threading.enumerate())
    other = start(kube)
    kube.create(SECRET, named(namespace, "a"))
    eventually(lambda: informer.keys() and other.keys())
    with api_server.frozen():
        other.stop()
        eventually(lambda: not [t for t in set(threading.enumerate()) - before if t.name == "informer-secrets"])


@pytest.mark.slow
def test_it_catches_up_after_a_restart_that_expired_its_version(api_server, kube, namespace, start, monkeypatch):
    kube.create(SECRET, named(namespace, "old"))
    client, resume = kube.with_timeout(30), threading.Event()
    monkeypatch.setattr(client, "watch", lambda *arguments: resume.wait() and kube.watch(*arguments))
    behind, following, heard = start(client), start(kube), []
    assert behind.wait_synced(30)
    behind.subscribe(lambda old, new: heard.append((key_of(new or old).name, new is not None)))
    kube.delete(SECRET, Key(namespace, "old"))
    api_server.restart()
    kube.create(SECRET, named(namespace, "new"))
    with pytest.raises(Expired):
        list(kube.watch(SECRET, namespace, str(behind.position), seconds=5))
    resume.set()
    eventually(lambda: heard == [("old", True), ("new", True), ("old", False)])
    eventually(lambda: following.keys() == [Key(namespace, "new")])


@pytest.mark.parametrize(("served", "starts"), [("gadgets", True), ("widgets", False)])
def test_an_optional_kind_needs_no_right_until_its_crd_is_installed(served, starts):
    def send(method, path, *_):  # an API server checks the rights first, whether or not it knows the kind
        if path != "/apis/example.com/v1beta2":
            raise Forbidden(403, "widgets is forbidden")
        return SimpleNamespace(json=lambda: {"resources": [{"name": served}]})

    transport = SimpleNamespace(send=send, translating_errors=nullcontext)
    informer = Informer(Client(transport, strict=False, timeout_seconds=1), WIDGET, optional=True)
    informer.start()
    message = eventually(lambda: informer.error).message
    informer.stop()

    assert (informer.wait_synced(0), "install its CRD" in message) == (starts, starts)
