"""Seeded chaos, briefly and at length."""

import os
import random
from contextlib import closing

import pytest

from tests.controllers.rig import Rig
from tests.sweeps.chaos import Chaos, Plan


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
