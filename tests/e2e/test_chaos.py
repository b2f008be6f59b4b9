"""The sweeps at their full size."""

import os
import random
from contextlib import closing

import pytest

from tests.controllers.rig import Rig, a_lab, a_template
from tests.sweeps.chaos import Chaos, Plan
from tests.sweeps.conftest import controller_kubeconfig, logs, replicas, sweep
from tests.sweeps.crashes import assert_all_held
from tests.sweeps.wire import Crash, When

__all__ = ["controller_kubeconfig", "logs", "replicas", "sweep"]


@pytest.fixture
def rig(kube, namespace):
    """With no controller in this process."""
    with closing(Rig(kube, None, namespace)) as rig:
        yield rig


def run(rig, replicas, capsys, **plan):
    """E2E_SEED repeats a run's draws."""
    seed = int(os.environ.get("E2E_SEED") or random.randrange(10**6))
    chaos = Chaos(rig, replicas, Plan(seed, **plan))
    with capsys.disabled():
        print(f"\nE2E_SEED={seed}")
    try:
        violations = chaos.run()
    finally:
        with capsys.disabled():
            print(chaos.figures)
    assert not violations, "\n".join(map(str, violations))
    return chaos.figures


def test_a_hundred_lifetimes(rig, replicas, capsys):
    run(rig, replicas, capsys, lifetimes=100, room_per_host=8, kill_seconds=5, settle_seconds=2, fault_share=0.1)


@pytest.mark.skipif(not os.environ.get("E2E_LONG"), reason="runs with hack/e2e --long")
def test_a_thousand_lifetimes(rig, replicas, capsys):
    plan = {"room_per_host": 12, "kill_seconds": 8, "settle_seconds": 2, "fault_share": 0.1}
    figures = run(rig, replicas, capsys, lifetimes=1000, calm_lifetimes=500, **plan)

    # The first lifetimes fill what is bounded, such as the memory of recent Events.
    assert figures.resident_mib[1000] - figures.resident_mib[800] < 2


def test_the_crash_sweep_with_a_migration_a_data_disk_and_every_write(sweep):
    hog = sweep.lab.guests[-1]
    sweep.lab = a_lab(hosts=2, version=9, guests=[a_template(storage="local-lvm", protection=1), hog])
    data_disk = {"disk": "scsi1", "sizeGb": 10, "storage": "local-lvm"}
    sweep.machine = {"disks": {"bootVolume": {"disk": "scsi0", "sizeGb": 40}, "additionalVolumes": [data_disk]}}
    writes = sweep.discover()
    assert {"POST /nodes/{node}/qemu/{vmid}/migrate #1", "POST /nodes/{node}/qemu/{vmid}/config #1"} <= set(writes)

    assert_all_held(sweep.run(Crash(when, write) for write in writes for when in When))
