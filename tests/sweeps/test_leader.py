"""Replicas as real processes: one works at a time, and none while CAPMOX does."""

import threading
import time
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from capmox_py.kube.objects import Key
from capmox_py.kube.resources import LEASE
from tests.controllers.conftest import ACCOUNT
from tests.controllers.rig import a_lab
from tests.sweeps.replica import free_address

OUR_LEASE = Key(ACCOUNT[0], "capmox-py-leader")
CAPMOX_LEASE = "controller-leader-elect-capmox"
GIB = 2**30


@pytest.fixture
def candidate(kube, rig, replicas):
    def start(lease_seconds, **settings):
        election = {"leader_elect_namespace": OUR_LEASE.namespace, "leader_elect_lease_seconds": lease_seconds}
        return replicas.start(rig, leader_elect=True, **election, **settings)

    rig.start(a_lab(hosts=1), controller=False)
    rig.cluster()
    yield start
    for replica in replicas:
        replica.kill()
    kube.delete(LEASE, OUR_LEASE)


def fetch(address, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}", timeout=30) as r:
        return r.read().decode()


def test_one_replica_works_and_hands_over_when_it_is_told_to_stop(rig, candidate):
    addresses = {"health_addr": free_address(), "metrics_addr": free_address()}
    leader = candidate(600)
    leader.says('"leading"')
    standby = candidate(6, **addresses)
    standby.says("holds the Lease")
    rig.joined(rig.machine("first"))
    assert standby.calls() == []
    assert [fetch(addresses["health_addr"], path) for path in ("/healthz", "/readyz")] == ["ok\n", "ok\n"]

    leader.process.terminate()
    assert leader.process.wait(60) == 0
    standby.says('"leading"')  # long before the 600 s of the Lease are over
    rig.provisioned(rig.machine("second"))
    assert [write.caller for write in rig.writes("clone")] == [leader.login, standby.login]

    rig.reaches("WaitingForHost", rig.machine("huge", memoryMiB=61440))
    families = text_string_to_metric_families(fetch(addresses["metrics_addr"], "/metrics"))
    samples = [sample for family in families for sample in family.samples]

    def values(name, **labels):
        return [s.value for s in samples if s.name == f"capmox_py_{name}" and labels.items() <= s.labels.items()]

    assert sum(values("reconciles_total", controller="machine")) >= 3
    assert len(values("queue_depth", controller="machine")) == 1
    assert values("proxmox_calls_total", path="/nodes/{node}/qemu/{vmid}/clone", result="ok") == [1]
    assert values("provision_seconds_count") == [1]
    assert values("waiting_machines", rule="memory") == [1]
    assert values("host_memory_budget_bytes", host="pve1") == [64 * GIB]
    assert values("host_memory_charged_bytes", host="pve1") == [8 * GIB]  # the first leader's machine too


def test_a_leader_that_cannot_renew_exits_before_another_starts(api_server, rig, candidate):
    leader = candidate(6)
    leader.says('"reconciling"')
    standby = candidate(6)
    standby.says("holds the Lease")
    clone = rig.pve.faults.hold_task("qmclone")
    rig.machine()
    clone.wait()

    with api_server.frozen():
        frozen_at = time.monotonic()
        clone.release()
        assert leader.process.wait(60) == 1
        assert time.monotonic() - frozen_at < 6
        assert "lost the Lease" in leader.log

    rig.provisioned()
    assert leader.calls()[-1].at < standby.calls()[0].at
    assert len(rig.writes("clone")) == 1


@contextmanager
def capmox_running(rig):
    """It leaves its Lease behind, as a pod does that is killed."""
    stopped = threading.Event()

    def spec():
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"holderIdentity": "capmox-controller-manager", "leaseDurationSeconds": 3, "renewTime": now}

    def renew():
        while not stopped.wait(0.2):
            rig.patch(CAPMOX_LEASE, {"spec": spec()}, LEASE)

    rig.create(LEASE, CAPMOX_LEASE, spec=spec())
    renewer = threading.Thread(target=renew)
    renewer.start()
    try:
        yield
    finally:
        stopped.set()
        renewer.join()


def test_nothing_is_reconciled_while_capmox_renews_its_lease(rig, replicas):
    rig.start(controller=False)
    rig.cluster()
    rig.machine()
    with capmox_running(rig):
        replica = replicas.start(rig)
        replica.says("not reconciling while CAPMOX is running")
        time.sleep(3)  # a whole duration of the Lease, in which nothing may happen
        assert replica.calls() == []
        assert "status" not in rig.get()

    rig.provisioned()
    rig.delete(CAPMOX_LEASE, LEASE)  # or every later controller would first wait for it to run out
