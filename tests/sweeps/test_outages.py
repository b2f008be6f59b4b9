"""Seeded chaos with lost hosts, and the same with a guard taken out. OUTAGE_SEEDS=FIRST-LAST runs other seeds."""

import os

import pytest

from capmox_py.controllers import drain
from capmox_py.controllers.leftover import flow
from capmox_py.controllers.lost_hosts import LostHosts
from capmox_py.proxmox.client import Client
from tests.sweeps.invariants import OWN_ADDRESS
from tests.sweeps.outages import CONTROL_PLANE_QUORUM, WORD_OF_QUORUM, OutageRun

FIRST, LAST = map(int, os.environ.get("OUTAGE_SEEDS", "1-1").split("-"))
SECONDS = 600


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_clusters_live_through_outages(stepped, monkeypatch, record_property, seed):
    violations, counts = OutageRun(stepped, monkeypatch, seed).run(SECONDS)

    record_property("counts", dict(counts))
    assert violations == []
    assert counts["power cuts"] + counts["splits"] > 0


def believe_any_host(patch):
    patch.setattr(Client, "_has_quorum", lambda _: True)
    patch.setattr(LostHosts, "loss_of", LostHosts.listed_loss_of)


def ignore_the_control_plane(patch):
    patch.setattr(drain.Drain, "_risk_to_quorum", lambda *_: None)


def forget_the_vm(patch):
    patch.setattr(flow, "_ensure_vm_gone", lambda *_: None)


@pytest.mark.parametrize(
    ("take_out", "invariant"),
    [
        (believe_any_host, WORD_OF_QUORUM),
        (ignore_the_control_plane, CONTROL_PLANE_QUORUM),
        (forget_the_vm, OWN_ADDRESS),
    ],
)
def test_the_run_sees_a_guard_that_is_taken_out(stepped, monkeypatch, take_out, invariant):
    take_out(monkeypatch)
    violations, _ = OutageRun(stepped, monkeypatch, FIRST).run(10 * SECONDS)

    assert invariant in {violation.invariant for violation in violations}
