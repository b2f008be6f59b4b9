"""Writes whose reply is lost or that arrive late, and tasks that are slow, warn, fail or die."""

import pytest

from tests.controllers.rig import a_lab
from tests.waiting import eventually, now


@pytest.mark.parametrize("how", [596, pytest.param("reset", marks=pytest.mark.servers)])
def test_the_reply_to_every_kind_of_write_is_lost(rig, how):
    rig.start(settle_seconds=0.2)
    writes = [("POST", "*/clone"), ("PUT", "*/resize"), ("POST", "*/upload"), ("PUT", "*/config")]
    writes += [("POST", "*/start"), ("POST", "*/exec"), ("DELETE", "*/content/*"), ("POST", "*/shutdown")]
    faults = [rig.pve.faults.lose_reply(*write, how) for write in [*writes, ("DELETE", "*/qemu/100")]]
    faults.append(rig.pve.faults.lose_reply("PUT", "*/config", how, skip=1))  # the ejection
    rig.cluster()

    rig.joined(rig.machine())
    assert [len(rig.writes(action)) for action in ("clone", "start")] == [1, 1]
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()
    assert [fault.hits for fault in faults] == [1] * len(faults)


def test_a_clone_that_arrives_late_is_waited_for_and_not_sent_again(rig):
    rig.start(settle_seconds=3)
    rig.pve.faults.deliver_late("POST", "*/clone", 0.7)
    rig.cluster()

    rig.provisioned(rig.machine())
    assert len(rig.pve.calls.matching("POST", "*/clone")) == len(rig.vms()) == 1


def test_a_clone_that_never_arrives_is_sent_again_after_the_settling_time(rig):
    rig.start(settle_seconds=1)
    rig.pve.faults.drop("POST", "*/clone")
    rig.cluster()

    rig.provisioned(rig.machine())
    first, second = rig.pve.calls.matching("POST", "*/clone")
    assert second.at - first.at >= 1


def test_a_machine_that_is_deleted_while_its_clone_is_on_the_way_removes_it(rig):
    rig.start(settle_seconds=1.5)
    late = rig.pve.faults.deliver_late("POST", "*/clone")
    rig.cluster()
    rig.machine()
    late.wait()
    rig.delete()
    rig.reaches("Deleting", saying="may still be under way")

    late.release()
    rig.gone()
    assert [write.action for write in rig.writes()] == ["clone", "destroy"]
    rig.assert_nothing_left()


def test_a_destroy_is_not_sent_again_while_the_first_may_still_arrive(rig):
    rig.start(settle_seconds=1.5)
    rig.cluster()
    rig.joined(rig.machine())
    late = rig.pve.faults.deliver_late("DELETE", "*/qemu/100")
    rig.delete()
    rig.reaches("Deleting", saying="may still be under way")

    late.release()
    eventually(lambda: 100 not in rig.vms())
    rig.pve.add_guest(100, "pve1", {"name": "m"}, status="stopped")
    rig.gone()
    assert len(rig.pve.calls.matching("DELETE", "*/qemu/100")) == 1
    rig.assert_nothing_left(but=[100])


@pytest.mark.parametrize("stage", ["queued", pytest.param("work", marks=pytest.mark.servers), "named", "unlocked"])
def test_a_clone_that_outlasts_the_settling_time_and_a_restart_is_still_the_only_one(rig, stage):
    rig.start(settle_seconds=0.1)
    held = rig.pve.faults.hold_task("qmclone", stage=stage)
    rig.cluster(allowedNodes=["pve2"])
    rig.machine()
    held.wait()
    rig.restart_controller()
    rig.reaches("Settling", saying="an earlier task that may be for this VM")

    held.release()
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve2"
    assert len(rig.pve.calls.matching("POST", "*/clone")) == 1


def test_a_task_that_ends_with_warnings_has_succeeded(rig):
    rig.start()
    rig.pve.faults.warn_task("*", times=None)
    rig.cluster()

    rig.joined(rig.machine())
    rig.delete()
    rig.gone()
    assert [task.type for task in rig.pve.tasks()].count("qmclone") == 1
    assert [reason for reason, _ in rig.events("m") if "Failed" in reason] == []


@pytest.mark.parametrize(
    ("task", "reason"),
    [("qmclone", "CloningFailed"), ("imgcopy", "ConfigurationFailed"), ("qmstart", "PoweringOnFailed")],
)
def test_a_task_that_fails_is_reported_and_tried_again_at_a_growing_pace(rig, task, reason):
    rig.start(max_backoff_seconds=60)
    failing = rig.pve.faults.fail_task(task, "no space left on device", times=None)
    rig.cluster()
    rig.machine()
    failing.wait()
    began = now()

    rig.reaches(reason, saying="no space left on device")
    failing.wait(3)
    assert now() - began > 0.6  # 0.25 s, then 0.5 s
    assert rig.condition()["reason"] == reason
    failing.release()
    rig.provisioned()
    assert list(rig.vms()) == [100]


@pytest.mark.parametrize("stage", ["work", "named"])
def test_a_clone_whose_worker_dies_names_the_command_to_run(rig, stage):
    rig.start()
    rig.pve.faults.kill_task("qmclone", stage)
    rig.cluster()
    rig.machine()
    rig.reaches(
        "CloneInterrupted", saying="`qm unlock 100 && qm destroy 100 --destroy-unreferenced-disks 1` as root on pve1"
    )

    rig.pve.lock_guest(100, None)
    rig.polls(5)
    assert "providerID" not in rig.get()["spec"]
    rig.pve.remove_guest(100)
    rig.provisioned()
    assert len(rig.vms()) == 1


def test_ten_machines_come_up_on_a_storage_that_admits_one_clone_at_a_time(rig):
    rig.start(a_lab(hosts=3))
    rig.pve.set_timing(clone=0.15, lock_wait=0.02)
    rig.pve.faults.one_clone_at_a_time("ceph")
    first = rig.pve.faults.hold_task("qmclone")
    rig.cluster()
    rig.deployment("workers", 10)
    eventually(lambda: any("lock request timeout" in str(task.exit_status) for task in rig.pve.tasks("qmclone")))
    first.release()

    rig.all_provisioned(10)
    assert len(rig.vms()) == 10


def test_no_more_clones_run_on_a_storage_than_the_limit(rig):
    rig.start(clones_per_storage=2)
    held = rig.pve.faults.hold_task("qmclone", times=None)
    rig.cluster()
    machines = [rig.machine(f"m{n}") for n in range(4)]
    for name in machines:
        rig.reaches("Cloning", name)
    assert sum("its turn" in rig.condition(name)["message"] for name in machines) == 2
    assert len(rig.pve.tasks("qmclone")) == 2

    held.release()
    rig.all_provisioned(4)


def test_a_destroy_whose_worker_dies_names_the_command_to_run(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.faults.kill_task("qmdestroy", "emptied")

    rig.delete()
    rig.reaches("DeletionInterrupted", saying="qm unlock 100 && qm destroy 100")
    rig.pve.remove_guest(100)
    rig.gone()


def test_a_vm_that_is_started_before_it_has_its_iso_is_not_taken_for_provisioned(rig):
    rig.start()
    rig.pve.faults.before("POST", "*/upload", lambda _: rig.pve.start_guest(100))
    rig.cluster()
    rig.machine(checks={"skipQemuGuestAgent": True})
    rig.reaches("StartedTooEarly", saying="stop it")

    rig.pve.stop_guest(100)
    rig.provisioned()
    assert "user-data" in rig.vm().boot.files
