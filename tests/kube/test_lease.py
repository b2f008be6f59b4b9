import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from capmox_py.kube.lease import LeaderElection, live_holder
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
        assert live_holder(kube, key, poll_seconds=0.1) == "first"
        assert not succession.done()
        first.release()
        assert succession.result()
    second.release()
    assert (live_holder(kube, key), lost) == (None, [])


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


@pytest.mark.parametrize(
    ("age", "lease_seconds", "least_wait"),
    [
        pytest.param(timedelta(days=1), 3600, 0, id="long abandoned: no wait"),
        pytest.param(timedelta(minutes=1), 1, 1, id="perhaps a slow clock: waited out"),
    ],
)
def test_a_lease_that_is_not_renewed_has_no_live_holder(kube, key, stop, age, lease_seconds, least_wait):
    renewed = (datetime.now(UTC) - age).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "other", "leaseDurationSeconds": lease_seconds, "renewTime": renewed}
    kube.create(LEASE, {"metadata": key._asdict(), "spec": spec})
    started = time.monotonic()
    assert live_holder(kube, key, stop, poll_seconds=0.1) is None
    assert time.monotonic() - started >= least_wait
