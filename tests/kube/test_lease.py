import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from capmox_py.kube.lease import LeaderElection, Renewals
from capmox_py.kube.objects import Key
from capmox_py.kube.resources import LEASE
from tests.waiting import eventually


@pytest.fixture
def key(namespace):
    return Key(namespace, "leader")


@pytest.fixture
def stop():
    stop = threading.Event()
    timer = threading.Timer(30, stop.set)
    timer.start()
    yield stop
    timer.cancel()


def candidate(kube, key, name, lost, lease_seconds=60, deadline_seconds=30):
    return LeaderElection(
        kube,
        key,
        name,
        lease_seconds=lease_seconds,
        renew_deadline_seconds=deadline_seconds,
        retry_seconds=0.1,
        on_lost=lambda: lost.append(name),
    )


def test_a_released_lease_passes_on_without_running_out(kube, key, stop):
    lost = []
    first, second = candidate(kube, key, "first", lost), candidate(kube, key, "second", lost)
    assert first.acquire(stop)
    with ThreadPoolExecutor() as pool:
        succession = pool.submit(second.acquire, stop)
        assert Renewals().holder(kube.get(LEASE, key)) == "first"
        assert not succession.done()
        first.release()
        assert succession.result()
    second.release()
    assert (Renewals().holder(kube.get(LEASE, key)), lost) == (None, [])


def test_a_leader_behind_a_frozen_server_stops_before_the_next_starts(api_server, kube, key, stop):
    lost = []
    first, second = candidate(kube, key, "first", lost, 3, 1.5), candidate(kube, key, "second", lost)
    assert first.acquire(stop)
    with ThreadPoolExecutor() as pool:
        succession = pool.submit(second.acquire, stop)
        with api_server.frozen():
            eventually(lambda: lost)
            assert not succession.done()
        assert succession.result()
    assert (kube.get(LEASE, key)["spec"]["holderIdentity"], lost) == ("second", ["first"])
    second.release()


def test_a_leader_whose_lease_is_taken_stops(kube, key, stop):
    lost = []
    assert candidate(kube, key, "first", lost).acquire(stop)
    kube.patch(LEASE, key, {"spec": {"holderIdentity": "usurper"}})
    eventually(lambda: lost == ["first"], timeout=20)
