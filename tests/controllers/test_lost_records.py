"""A machine whose record is taken away gets no second VM."""

import pytest

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_MACHINE
from tests.controllers.rig import a_machine_spec
from tests.waiting import eventually

REPLACED = {
    "metadata": {"annotations": {RECORD_ANNOTATION: None}, "finalizers": None},
    "spec": {"providerID": None, "virtualMachineID": None},
}


@pytest.mark.parametrize("task", ["qmclone", "qmstart"])
def test_a_record_that_is_replaced_away_is_put_back(rig, task):
    rig.start()
    held = rig.pve.faults.hold_task(task)
    rig.cluster()
    rig.machine()
    held.wait()

    rig.patch("m", REPLACED)
    eventually(lambda: dict(rig.events("m"))["RecordRestored"])
    held.release()
    assert rig.provisioned()["spec"]["providerID"] == f"proxmox://{rig.pve.guest(100).uuid}"
    assert len(rig.writes("clone")) == 1
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


def test_an_object_that_is_older_than_its_vm_says_how_to_take_it_up(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.stop_controller()
    rig.patch("m", REPLACED)
    rig.start_controller()

    provider_id = f"proxmox://{rig.pve.guest(100).uuid}"
    rig.reaches("NotAdopted", saying=f"set spec.virtualMachineID to 100 and spec.providerID to {provider_id}")
    rig.patch("m", {"spec": {"virtualMachineID": 100, "providerID": provider_id}})
    rig.provisioned()
    assert len(rig.writes("clone")) == 1


def test_a_clone_without_a_name_may_be_one_that_capmox_sent(rig):
    rig.start()
    rig.pve.add_guest(100, "pve1", {"lock": "clone"})
    rig.polls()
    rig.cluster()
    rig.create(PROXMOX_MACHINE, "m", {"finalizers": [names.MACHINE_FINALIZER]}, spec=a_machine_spec())
    rig.owner_for("m")

    rig.reaches("NotAdopted", saying="VM 100 is being cloned")
    rig.pve.edit_guest(100, lock=None, name="another")
    assert rig.provisioned()["spec"]["virtualMachineID"] == 101
