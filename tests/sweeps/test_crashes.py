"""The controller dies at each write of a machine's life, and the sweep that says so is itself put to the test."""

import pytest

from capmox_py.controllers.machine import proof
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.writes import Act, Writes
from tests.sweeps.crashes import assert_all_held
from tests.sweeps.invariants import NO_STRANGER, NOTHING_LEFT, ONE_VM
from tests.sweeps.wire import Crash, When

CLONE = "POST /nodes/{node}/qemu/{vmid}/clone #1"
DESTROY = "DELETE /nodes/{node}/qemu/{vmid} #1"


def test_the_invariants_hold_wherever_the_controller_dies(sweep):
    """The sweep of hack/e2e has a richer machine, and takes in Events, the cluster, and late writes to Kubernetes."""
    writes = [write for write in sweep.discover() if any(of in write for of in ("/nodes/", "machines", "claims"))]
    assert {CLONE, DESTROY, "PATCH proxmoxmachines record made #1"} <= set(writes)

    crashes = [Crash(when, write) for write in writes for when in (When.BEFORE, When.AFTER)]
    crashes += [Crash(When.DURING, write) for write in writes if "/nodes/" in write]
    assert_all_held(sweep.run(crashes))


def broken(outcome):
    return {violation.invariant for violation in outcome.violations}


def test_a_missing_ownership_check_is_caught(sweep, monkeypatch):
    def judge(found, *_):
        return proof.Holder.US if isinstance(found, proof.Seen) else proof.Holder.NOBODY

    monkeypatch.setattr(proof, "judge", judge)

    assert NO_STRANGER in broken(sweep.live(Crash(When.AFTER, DESTROY)))


def test_a_record_that_is_written_after_the_clone_is_caught(sweep, monkeypatch):
    save, begin = Subject.save, Subject.begin

    def save_all_but_the_first(subject, record):
        if record and not subject.recorded:
            subject.recorded = record
        else:
            save(subject, record)

    def begin_and_then_save(subject, act, send):
        begin(subject, act, send)
        if act is Act.CLONE:
            save(subject, subject.recorded)

    monkeypatch.setattr(Subject, "save", save_all_but_the_first)
    monkeypatch.setattr(Subject, "begin", begin_and_then_save)

    assert CLONE in sweep.discover()  # without a crash, nothing shows
    assert broken(sweep.live(Crash(When.AFTER, CLONE))) == {ONE_VM, NOTHING_LEFT}


@pytest.mark.parametrize(
    ("write", "invariant"),
    [pytest.param(CLONE, ONE_VM, id="a late clone"), pytest.param(DESTROY, NO_STRANGER, id="a late destroy")],
)
def test_a_successor_that_does_not_wait_for_open_writes_is_caught(sweep, monkeypatch, write, invariant):
    monkeypatch.setattr(Writes, "lose_track", lambda _: None)
    sweep.late_seconds = None

    assert invariant in broken(sweep.live(Crash(When.DURING, write)))
