"""When CAPMOX's Lease holds work up, and for how long."""

import threading
from datetime import timedelta

import pytest

from capmox_py.controllers.predecessor import Predecessor
from tests.clock import ManualClock

YEAR_ZERO = "0000-01-01T00:00:00.000000Z"  # the API server admits it


class World:
    def __init__(self):
        self.clock, self.leases = ManualClock(), []
        self.predecessor = Predecessor(self, 10, threading.Event(), self.clock)

    def list(self, _, field_selector):
        return self.leases

    def write(self, renewed, seconds):
        if isinstance(renewed, timedelta):
            renewed = (self.clock.now() - renewed).isoformat()
        spec = {"holderIdentity": "x", "leaseDurationSeconds": seconds} | ({"renewTime": renewed} if renewed else {})
        self.leases = [{"metadata": {"namespace": "ns", "name": "lease"}, "spec": spec}]

    def blocks(self, after=0):
        self.clock.advance(after)
        self.predecessor.step()
        return self.predecessor.is_running


@pytest.mark.parametrize(
    ("renewed", "lease_seconds", "wait"),
    [
        pytest.param(timedelta(days=1), 3600, 0, id="long abandoned: no wait"),
        pytest.param(timedelta(minutes=1), 15, 15, id="perhaps a slow clock: waited out"),
        pytest.param(timedelta(0), 86400, 60, id="a day's duration is not waited out"),
        pytest.param(None, 86400, 0, id="never renewed"),
        pytest.param(YEAR_ZERO, 15, 0, id="a time that is none"),
    ],
)
def test_a_lease_that_is_not_renewed_holds_work_up_briefly_and_not_in_silence(logs, renewed, lease_seconds, wait):
    world = World()
    world.write(renewed, lease_seconds)
    assert [world.blocks(after=1) for _ in range(100)] == [True] * wait + [False] * (100 - wait)
    assert ["ns/lease" in line["cause"] for line in logs] == [True] * bool(wait)


def test_a_lease_that_is_renewed_holds_work_up_whatever_its_clock_says_until_it_is_deleted():
    world = World()
    world.write(timedelta(days=1), 15)
    assert not world.blocks()
    for renewed in (*[timedelta(days=1)] * 10, YEAR_ZERO):
        world.clock.advance(10)
        world.write(renewed, 15)
        assert world.blocks()
    world.leases = []
    assert not world.blocks()
