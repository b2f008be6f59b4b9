"""Quotas and preemption under a controller that is killed again and again."""

import os
import random
from functools import partial

from tests.sweeps.teams import Teams
from tests.sweeps.test_chaos import rig

__all__ = ["rig"]


def test_three_teams_share_a_fleet_while_the_controller_is_killed(rig, replicas, capsys):
    """E2E_SEED repeats a run's draws."""
    seed = int(os.environ.get("E2E_SEED") or random.randrange(10**6))
    rig.simulate = partial(rig.simulate, seed=seed)
    teams = Teams(rig, seed, lambda: replicas.start(rig, namespace=""), lambda: replicas[-1].kill())
    with capsys.disabled():
        print(f"\nE2E_SEED={seed}")

    violations = teams.run(rounds=30 if os.environ.get("E2E_LONG") else 4)

    with capsys.disabled():
        print(dict(teams.figures))
    assert violations == []
