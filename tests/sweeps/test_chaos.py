"""Seeded chaos, briefly and at length, and the same with a guard taken out."""

import os
import random
import re
from contextlib import closing

import pytest

from tests.controllers.rig import Rig
from tests.sweeps.chaos import Chaos, Plan
from tests.sweeps.invariants import NO_HARM_BY_COPY

BRIEF = {"room_per_host": 8, "kill_seconds": 5, "settle_seconds": 2, "fault_share": 0.1}
SLIPS = {
    "copies",
    "copies in another namespace",
    "notes removed",
    "restores of a machine",
    "restores of the cluster",
    "VMs enlarged",
    "rival controllers",
}


@pytest.fixture
def rig(kube, namespace):
    """With no controller in this process."""
    with closing(Rig(kube, None, namespace)) as rig:
        yield rig


def run(rig, replicas, capsys, **plan):
    """E2E_SEED repeats a run's draws. Returns the violations and the figures."""
    seed = int(os.environ.get("E2E_SEED") or random.randrange(10**6))
    chaos = Chaos(rig, replicas, Plan(seed, **plan))
    with capsys.disabled():
        print(f"\nE2E_SEED={seed}")
    try:
        violations = chaos.run()
    finally:
        with capsys.disabled():
            print(chaos.figures)
    return violations, chaos.figures


def run_unharmed(rig, replicas, capsys, **plan):
    violations, figures = run(rig, replicas, capsys, **plan)
    assert not violations, "\n".join([*map(str, violations), *log_about(violations, replicas)])
    return figures


def log_about(violations, replicas):
    """Returns what the controllers logged of the machines that are named, since a seed seldom repeats a race."""
    names = set(re.findall(r"\bm\d+\b", str(violations)))
    lines = ((replica.login, line) for replica in replicas for line in replica.log.splitlines())
    return [f"{login}: {line}" for login, line in lines if any(f'/{name}"' in line for name in names)]


def test_a_hundred_lifetimes(rig, replicas, capsys):
    figures = run_unharmed(rig, replicas, capsys, lifetimes=100, **BRIEF)

    assert figures.faults.keys() >= SLIPS


@pytest.mark.parametrize("guard", ["seal", "notes"])
def test_a_copy_does_harm_once_a_guard_is_taken_out(rig, replicas, capsys, guard):
    """Copies come thick and fast here, so that the run soon draws one that only this guard stops."""
    plan = BRIEF | {"copies_at_once": 6, "has_restores_and_rivals": False, "mutation": guard}
    violations, _ = run(rig, replicas, capsys, lifetimes=100, **plan)

    assert {violation.invariant for violation in violations} == {NO_HARM_BY_COPY}


@pytest.mark.skipif(not os.environ.get("E2E_LONG"), reason="runs with hack/e2e --long")
def test_a_thousand_lifetimes(rig, replicas, capsys):
    plan = {"room_per_host": 12, "kill_seconds": 8, "settle_seconds": 2, "fault_share": 0.1}
    figures = run_unharmed(rig, replicas, capsys, lifetimes=1000, calm_lifetimes=500, **plan)

    # The first lifetimes fill what is bounded, such as the memory of recent Events.
    assert figures.resident_mib[1000] - figures.resident_mib[800] < 2
