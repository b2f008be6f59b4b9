"""Clones that are refused, cut short or forgotten."""

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from capmox_py.kube.objects import finalizers_of
from tests.controllers.admission import deletion_under_way
from tests.controllers.rig import a_lab, a_machine_spec, a_template
from tests.waiting import eventually


@pytest.mark.parametrize("cause", ["refused", "failing"])
def test_a_machine_that_cannot_be_cloned_holds_no_room(rig, cause):
    rig.start(a_lab(hosts=1), max_backoff_seconds=60)
    rig.pve.faults.fail_task("qmclone", times=None, vmid=200)
    rig.cluster()
    broken = {"pool": "nosuch"} if cause == "refused" else {"vmIDRange": {"start": 200, "end": 200}}
    reason = "ProxmoxRefused" if cause == "refused" else "CloningFailed"
    rig.reaches(reason, rig.machine("broken", memoryMiB=49152, **broken))

    rig.provisioned(rig.machine("healthy", memoryMiB=49152))


def test_a_machine_whose_first_failure_gives_way_to_lasting_trouble_holds_no_room(rig):
    rig.start(a_lab(hosts=1))
    rig.pve.add_token("team@pve!token")
    rig.cluster("team", credentialsRef=rig.credentials("team", rig.pve.env("team@pve!token")))
    rig.cluster()
    refusal = rig.pve.faults.refuse("POST", "*/clone")
    rig.machine("broken", "team", memoryMiB=49152)
    refusal.wait()
    rig.pve.revoke_token("team@pve!token")
    rig.reaches("ProxmoxUnauthorized", "team", resource=PROXMOX_CLUSTER)

    rig.provisioned(rig.machine("healthy", memoryMiB=49152))


def test_a_half_clone_that_an_admin_unlocks_after_a_restart_is_not_taken_as_whole(rig):
    rig.start(a_lab(hosts=1, guests=[a_template(scsi1="ceph:base-9000-disk-1,size=1G")]))
    held = rig.pve.faults.kill_task("qmclone", "named")
    rig.cluster()
    rig.machine()
    held.wait()
    rig.stop_controller()
    rig.pve.edit_guest(100, scsi1=None, lock=None)
    rig.start_controller()

    rig.reaches("CloneInterrupted", saying="qm destroy 100")
    assert rig.writes("start") == []
    rig.pve.remove_guest(100)
    rig.provisioned()
    assert "scsi1" in rig.vm().config


@pytest.mark.parametrize("mishap", ["a restart", "a lost reply"])
def test_a_clone_keeps_its_slot_through(rig, mishap):
    rig.start(clones_per_storage=1)
    held = rig.pve.faults.hold_task("qmclone")
    if mishap == "a lost reply":
        rig.pve.faults.lose_reply("POST", "*/clone")
    rig.cluster()
    rig.machine("second")
    held.wait()
    if mishap == "a restart":
        rig.stop_controller()
    rig.machine("first")
    if mishap == "a restart":
        rig.start_controller()

    rig.reaches("Cloning", "first", saying="its turn")
    rig.reaches("Settling", "second", saying="an earlier task that may be for this VM")
    rig.polls()
    assert len(rig.pve.tasks("qmclone")) == 1
    held.release()
    rig.all_provisioned(2)


def test_a_machine_whose_deletion_overtakes_its_finalizer_leaves_no_vm(rig, api_server):
    rig.start()
    clone = rig.pve.faults.hold_task("qmclone")
    rig.cluster()
    rig.create(PROXMOX_MACHINE, "m", spec=a_machine_spec())
    with deletion_under_way(api_server, PROXMOX_MACHINE, rig.key("m")):
        rig.owner_for("m")
        clone.wait()
        assert finalizers_of(rig.get()) == [names.MACHINE_FINALIZER]

    rig.gone()
    clone.release()
    eventually(lambda: rig.writes("destroy") and rig.vms() == {})
    rig.assert_nothing_left()


@pytest.mark.parametrize("whose", ["this process", "the one before"])
def test_a_stop_overrules_a_shutdown_that_hangs(rig, whose):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    hanging = rig.pve.faults.hold_task("qmshutdown")
    rig.delete()
    hanging.wait()
    if whose == "the one before":
        rig.restart_controller()

    rig.gone()
    rig.assert_nothing_left()
