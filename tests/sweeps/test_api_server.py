"""The API server fails while machines are on their way. It comes back, and so do they."""

import threading
from contextlib import closing

import pytest

from capmox_py.kube import capi
from capmox_py.kube.errors import Expired
from capmox_py.kube.objects import key_of
from tests.controllers.rig import a_lab
from tests.sweeps.invariants import Witness
from tests.waiting import eventually

NAMES = ["m0", "m1", "m2"]


@pytest.fixture
def clones(rig, logs):
    """Holds three machines in their clones until it is released. After the test, they must finish their lives."""
    rig.controller_kube = rig.controller_kube.with_timeout(2)
    rig.start(a_lab(hosts=1), clones_per_storage=3)
    with closing(Witness(rig)) as witness:
        held = rig.pve.faults.hold_task("qmclone", times=3)
        rig.cluster()
        for name in NAMES:
            rig.machine(name, memoryMiB=20480)
        held.wait(3)
        eventually(lambda: len(rig.list(capi.IP_ADDRESS)) == 3)
        rig.polls()
        yield held
        for machine in rig.all_provisioned(3):
            witness.check_provisioned(machine)
            witness.delete(key_of(machine).name)
        eventually(lambda: not rig.list(), timeout=60)
        assert witness.violations(str(logs)) == []


def failed_requests(logs):
    return [entry for entry in logs if entry["event"] == "a request to Kubernetes failed"]


def test_machines_outlast_a_freeze_in_which_writes_time_out_and_land_later(api_server, rig, logs, clones):
    with api_server.frozen():
        clones.release()
        eventually(lambda: failed_requests(logs))
        assert {write.action for write in rig.writes()} == {"clone"}  # nothing else before the UUID is recorded


def test_machines_outlast_a_restart_after_which_their_watch_gets_410(api_server, rig, clones, monkeypatch):
    may_watch, expired = threading.Event(), set()
    watch = rig.controller_kube.watch

    class LateWatch:
        def __init__(self, resource, *arguments):
            may_watch.wait()
            self._kind, self._watch = resource.kind, watch(resource, *arguments)
            self.interrupt = self._watch.interrupt

        def __iter__(self):
            try:
                yield from self._watch
            except Expired:
                expired.add(self._kind)
                raise

    monkeypatch.setattr(rig.controller_kube, "watch", LateWatch)
    rig.secret("unrelated", key="moves the server past what the controller has seen")
    api_server.restart()
    clones.release()
    eventually(lambda: len(rig.writes("start")) == 3)  # on a cache that hears of nothing but its own writes
    may_watch.set()
    eventually(lambda: "ProxmoxMachine" in expired)
