"""A copy of a ProxmoxMachine has no say over the original's VM, however it was edited."""

import pytest

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, is_deleting, key_of
from tests.controllers.backup import copy_of, with_record
from tests.controllers.rig import a_lab
from tests.waiting import eventually


@pytest.fixture
def original(rig):
    """A provisioned machine that still has its ISO."""
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    machine = rig.provisioned(rig.machine("original"))
    rig.pve.calls.clear()
    return machine


def apply(rig, obj):
    name = key_of(rig.kube.create(PROXMOX_MACHINE, obj)).name
    rig.owner_for(name)
    eventually(lambda: rig.get(name)["metadata"]["ownerReferences"])


def assert_untouched(rig):
    assert rig.pve.calls.matching("WRITE") == []
    assert (rig.pve.guest(100).status, len(rig.pve.isos())) == ("running", 1)
    assert [is_deleting(claim) for claim in rig.list(capi.IP_ADDRESS_CLAIM)] == [False]


def unseal(rig, name):
    """Stops the controller, and leaves the record as the first release wrote it."""
    rig.stop_controller()
    return rig.patch(name, {"metadata": {"annotations": annotations_of(with_record(rig.get(name), seal=None))}})


@pytest.mark.parametrize(
    ("edit", "notes"),
    [
        pytest.param(lambda obj: obj, "", id="the seal tells, when the notes are gone"),
        pytest.param(lambda obj: with_record(obj, seal=None), None, id="the notes tell, when there is no seal"),
    ],
)
def test_deleting_a_copy_whose_name_was_replaced_throughout_touches_nothing(rig, original, edit, notes):
    if notes is not None:
        rig.pve.edit_guest(100, description=notes)
    apply(rig, edit(copy_of(original, "original", "duplicate")))

    assert "hand the VM over" in rig.reaches("CopiedRecord", "duplicate")
    rig.delete("duplicate")
    rig.gone("duplicate")
    assert_untouched(rig)
    assert rig.condition("original")["reason"] == "Provisioned"


def test_a_vm_whose_notes_name_a_machine_that_this_controller_cannot_see_is_not_adopted(rig, original):
    rig.pve.edit_guest(100, description=rig.vm("original").config["description"].replace(rig.namespace, "elsewhere"))
    rig.stop_controller()
    rig.patch("original", {"metadata": {"annotations": {RECORD_ANNOTATION: None}}})
    rig.start_controller()

    rig.reaches("NotAdopted", "original", saying="elsewhere/original")
    rig.delete("original")
    rig.gone("original")
    assert rig.pve.calls.matching("WRITE") == []


@pytest.mark.parametrize("notes", [None, ""], ids=["that name it", "that name nobody"])
def test_a_released_record_is_sealed_by_notes(rig, original, notes):
    seal = rig.record("original")["seal"]
    unseal(rig, "original")
    if notes is not None:
        rig.pve.edit_guest(100, description=notes)
    rig.start_controller()

    eventually(lambda: rig.record("original")["seal"] == seal)
    assert_untouched(rig)


def test_of_two_unsealed_records_with_one_uuid_neither_destroys_a_vm_without_notes(rig, original):
    rig.pve.edit_guest(100, description="")
    apply(rig, copy_of(unseal(rig, "original"), "original", "duplicate"))
    rig.start_controller()
    for name in ("original", "duplicate"):
        rig.reaches("OwnershipUnproven", name, saying="Delete the copy")
        assert "seal" not in rig.record(name)

    rig.delete("duplicate")
    rig.gone("duplicate")
    eventually(lambda: rig.record("original")["seal"])
    rig.provisioned("original")
    assert_untouched(rig)


def test_two_such_records_that_are_both_deleted_wait_for_the_notes(rig, original):
    mark = rig.vm("original").config["description"]
    rig.pve.edit_guest(100, description="")
    apply(rig, copy_of(unseal(rig, "original"), "original", "duplicate"))
    for name in ("original", "duplicate"):
        rig.delete(name, PROXMOX_MACHINE)
    rig.start_controller()
    rig.reaches("OwnershipUnproven", "original", saying=mark.strip())
    assert_untouched(rig)

    rig.pve.edit_guest(100, description=mark)
    rig.gone("original")
    rig.gone("duplicate")
    rig.assert_nothing_left()


def test_a_vm_is_handed_to_another_machine_as_the_manual_says(rig):
    rig.start()
    rig.cluster()
    old = rig.joined(rig.machine("old-owner"))
    notes = rig.pve.guest(100).config["description"]
    [claim] = rig.list(capi.IP_ADDRESS_CLAIM)
    rig.pve.calls.clear()

    rig.pve.edit_guest(100, name="new-owner", description=notes.replace("old-owner", "new-owner"))
    copy = copy_of(old, "old-owner", "new-owner")
    copy["metadata"]["annotations"] = {names.PAUSED_ANNOTATION: ""}
    new = rig.kube.create(PROXMOX_MACHINE, copy)
    owner = claim["metadata"]["ownerReferences"][0] | {"name": "new-owner", "uid": new["metadata"]["uid"]}
    rig.patch(key_of(claim).name, {"metadata": {"ownerReferences": [owner]}}, capi.IP_ADDRESS_CLAIM)
    rig.owner_for("new-owner")
    rig.patch("new-owner", {"metadata": {"annotations": None}})
    assert rig.provisioned("new-owner")["status"]["addresses"][1:] == old["status"]["addresses"][1:]
    rig.delete("old-owner")
    rig.gone("old-owner")
    assert rig.pve.calls.matching("WRITE") == []
    assert [is_deleting(claim) for claim in rig.list(capi.IP_ADDRESS_CLAIM)] == [False]

    rig.delete("new-owner")
    rig.gone("new-owner")
    rig.assert_nothing_left()


def test_a_copy_of_an_unsealed_record_holds_no_room(rig):
    rig.start(a_lab(hosts=1))
    rig.cluster()
    original = rig.joined(rig.machine("original", memoryMiB=24576))
    apply(rig, with_record(copy_of(original, "original", "duplicate"), seal=None))
    rig.reaches("CopiedRecord", "duplicate")

    rig.provisioned(rig.machine("next", memoryMiB=24576))
    rig.reaches("WaitingForHost", rig.machine("too-many", memoryMiB=24576))
