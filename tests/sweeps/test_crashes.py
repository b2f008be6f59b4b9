"""The controller dies at each write of a machine's life, and the sweep that says so is itself put to the test."""

import pytest

from capmox_py.controllers.machine import place
from capmox_py.controllers.vm import proof
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Act, Writes
from tests.controllers.rig import a_lab, a_template
from tests.sweeps.crashes import assert_all_held
from tests.sweeps.invariants import NO_STRANGER, NOTHING_LEFT, ONE_VM
from tests.sweeps.wire import Crash, When

CLONE = "POST /nodes/{node}/qemu/{vmid}/clone #1"
DESTROY = "DELETE /nodes/{node}/qemu/{vmid} #1"


def test_the_invariants_hold_wherever_the_controller_dies(sweep, capsys):
    """The machine takes the longest way: from a protected template, by migration, with a data disk."""
    hog = sweep.lab.guests[-1]
    sweep.lab = a_lab(hosts=2, version=9, guests=[a_template(storage="local-lvm", protection=1), hog])
    data_disk = {"disk": "scsi1", "sizeGb": 10, "storage": "local-lvm"}
    sweep.machine = {"disks": {"bootVolume": {"disk": "scsi0", "sizeGb": 40}, "additionalVolumes": [data_disk]}}
    writes = sweep.discover()
    assert {"POST /nodes/{node}/qemu/{vmid}/migrate #1", "POST /nodes/{node}/qemu/{vmid}/config #1"} <= set(writes)
    assert {CLONE, DESTROY, "PATCH proxmoxmachines record made #1"} <= set(writes)

    outcomes = sweep.run(Crash(when, write) for write in writes for when in When)
    with capsys.disabled():
        print(f"\n{len(outcomes)} crashes, at {len(writes)} writes")
    assert_all_held(outcomes)


def broken(outcome):
    return {violation.invariant for violation in outcome.violations}


def test_a_missing_ownership_check_is_caught(sweep, monkeypatch):
    def judge(found, *_):
        return proof.Holder.US if isinstance(found, proof.Seen) else proof.Holder.NOBODY

    monkeypatch.setattr(proof, "judge", judge)

    assert NO_STRANGER in broken(sweep.live(Crash(When.AFTER, DESTROY)))


def test_a_record_that_is_written_after_the_clone_is_caught(sweep, monkeypatch):
    write, begin = RecordStore._write, ManagedVm.begin

    def write_all_but_the_first(store, record, labels=None):
        if record and not store.record:
            store.record, store.is_confirmed = record, True
        else:
            write(store, record, labels)

    def begin_and_then_write(vm, act, send):
        begin(vm, act, send)
        if act is Act.CLONE:
            write(vm.store, vm.record)

    monkeypatch.setattr(RecordStore, "_write", write_all_but_the_first)
    monkeypatch.setattr(ManagedVm, "begin", begin_and_then_write)
    monkeypatch.setattr(place, "require_no_other_vm", lambda _: None)  # the second guard, which would ask an admin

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
