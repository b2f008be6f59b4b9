"""One migration, asked for by the annotation: how it goes, how it fails, and what it waits for."""

from itertools import pairwise

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube import capi
from capmox_py.kube.objects import labels_of
from tests.controllers.moves import MIGRATE, all_joined, arrives, charged_gib, is_asked_to_move, migrating, move_to
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually, let_pass


def start(rig, lab=None, cluster=(), **spec):
    """Returns the VM of the machine `m`, which has joined on pve1."""
    rig.start(lab)
    rig.cluster(**dict(cluster))
    rig.joined(rig.machine(**spec))
    assert rig.vm().host == "pve1"
    rig.pve.calls.clear()
    return rig.vm()


def actions(rig):
    return [write.action for write in rig.writes()]


def requests(rig):
    return rig.pve.calls.matching("POST", MIGRATE)


@pytest.mark.servers
def test_a_vm_moves_with_its_local_disks_although_its_template_is_gone(rig):
    before = start(rig, a_lab(guests=[a_template(storage="local-lvm")]))
    rig.pve.remove_guest(9000)

    move_to(rig, "pve3")

    arrives(rig, "pve3")
    assert (actions(rig), [disk.host for disk in rig.pve.disks()]) == (["migrate"], ["pve3"])
    assert (rig.vm().boot, rig.vm().status, rig.condition()["status"]) == (before.boot, "running", "True")
    assert eventually(lambda: dict(rig.events("m"))["Migrated"]) == f"VM {before.vmid} has moved from pve1 to pve3"


def test_the_migration_is_recorded_first_and_both_hosts_are_charged_until_it_has_ended(rig):
    start(rig, a_lab(hosts=2), memoryMiB=40960)
    rig.host("pve1")
    rig.host("pve2")
    recorded = []
    rig.pve.faults.before("POST", MIGRATE, lambda _: recorded.append(rig.record()["migration"]))
    copying, clearing = (rig.pve.faults.hold_task("qmigrate", stage=stage) for stage in ("work", "resumed"))

    move_to(rig, "pve2")
    copying.wait()
    rig.reaches("WaitingForHost", rig.machine("new", memoryMiB=40960), saying="2 memory")
    copying.release()
    rig.polls(10)

    assert [(each["source"], each["target"]["host"]) for each in recorded] == [("pve1", "pve2")]
    assert (rig.vm().host, rig.condition("new")["reason"]) == ("pve2", "WaitingForHost")
    assert (charged_gib(rig, "pve1", "pve2"), rig.condition()["status"]) == ([40, 40], "True")
    clearing.release()
    assert rig.provisioned("new")["status"]["proxmoxNode"] == "pve1"


def test_the_record_has_the_numa_node_and_the_failure_domain_that_the_vm_has_afterwards(rig):
    hog = {
        "vmid": 500,
        "host": "pve1",
        "config": {"memory": 8192, "numa": 1, "numa0": "cpus=0,hostnodes=0,memory=8192,policy=bind"},
    }
    rig.start(a_lab(hosts=2, guests=[a_template(), hog]))
    rig.host("pve1", {"rack": "a"})
    rig.host("pve2", {"rack": "b"}, reservedMemoryMiB=65000)
    rig.cluster(failureDomainKey="rack", schedulerHints={"numa": {}})
    assert rig.joined(rig.machine())["status"]["numaNodes"] == [1]
    disks = rig.record()["placement"]["diskBytes"]
    rig.kube.patch(PROXMOX_HOST, rig.key("pve2", PROXMOX_HOST), {"spec": {"reservedMemoryMiB": 0}})
    rig.polls()

    move_to(rig, "pve2")

    arrives(rig, "pve2")
    status, placement = rig.get()["status"], rig.record()["placement"]
    assert (status["numaNodes"], status["failureDomain"], placement["diskBytes"]) == ([1], "b", disks)
    assert "hostnodes=1" in rig.vm().config["numa0"]


@pytest.mark.parametrize(
    ("host", "saying"),
    [
        ("pve9", "'pve9' is no host of this datacenter, which has pve1, pve2, pve3"),
        ("", "'' is no host of this datacenter"),
        ("pve2", "pve2: needs 4096 MiB; 1024 MiB of 65536 left"),
        ("pve3", "pve3: has another CPU (EPYC)"),
    ],
)
def test_a_move_that_cannot_be_made_is_refused_and_changes_nothing(rig, host, saying):
    hosts = [{"name": f"pve{n}", "memoryGiB": 64, "cpus": 32} for n in (1, 2, 3)]
    hosts[2]["cpuModel"] = "EPYC"
    start(
        rig, a_lab(hosts, guests=[a_template(cpu="host"), {"vmid": 500, "host": "pve2", "config": {"memory": 64512}}])
    )
    record = rig.record()

    move_to(rig, host)

    message = migrating(rig, "MoveRefused", saying=saying)
    eventually(lambda: ("MoveRefused", message) in rig.events("m") and not is_asked_to_move(rig))
    assert (rig.record(), rig.pve.calls.matching("WRITE"), rig.condition()["status"]) == (record, [], "True")


def test_a_move_to_where_the_vm_is_only_removes_the_annotation(rig):
    start(rig)
    move_to(rig, "pve1")
    arrives(rig, "pve1")
    assert requests(rig) == []


def test_it_waits_out_a_backup(rig):
    vm = start(rig)
    rig.pve.lock_guest(vm.vmid)
    move_to(rig, "pve2")
    migrating(rig, "MigrationBlocked", saying="is locked (backup)")

    rig.pve.lock_guest(vm.vmid, None)
    arrives(rig, "pve2")


def test_a_volume_that_was_attached_while_it_waited_is_seen_before_anything_is_sent(rig):
    vm = start(rig)
    rig.joined(rig.machine("other", allowedNodes=["pve1", "pve3"], schedulerHints={"topologySpreadConstraints": []}))
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve1" if rig.vm("other").host == "pve3" else "pve3", "other")
    hold.wait()
    move_to(rig, "pve2")
    migrating(rig, "WaitingForTurn", saying="pve1 takes part in another migration")

    rig.pve.edit_guest(vm.vmid, scsi1="local-lvm:vm-9999-pvc-1,size=1G")
    hold.release()

    migrating(rig, "MoveRefused", saying="a local volume of VMID 9999")
    assert len(requests(rig)) == 1


def test_a_stranger_on_the_vmid_is_not_migrated(rig):
    vm = start(rig)
    rig.pve.faults.after(
        "GET", MIGRATE, lambda _: rig.pve.edit_guest(vm.vmid, smbios1=f"uuid={'0' * 8}{'-0000' * 3}-{'0' * 12}"), skip=1
    )

    move_to(rig, "pve2")

    migrating(rig, "VMNotFound")
    rig.polls()
    assert (requests(rig), "migration" in rig.record()) == ([], False)


@pytest.mark.parametrize("stage", ["queued", "locked", "work"])
def test_a_failure_is_retried_with_back_off(stepped, stage):
    start(stepped)
    stepped.pve.faults.fail_task("qmigrate", "the cable is out", stage=stage, times=3)

    move_to(stepped, "pve2")

    migrating(stepped, "MigrationFailed", saying="the migration to pve2 failed")
    assert "the cable is out" in eventually(lambda: dict(stepped.events("m"))["MigrationFailed"])
    assert stepped.condition()["status"] == "True"
    arrives(stepped, "pve2")
    pauses = [later.at - earlier.at for earlier, later in pairwise(requests(stepped))]
    assert pauses == pytest.approx([10, 20, 40], abs=1.5)


def test_the_cause_on_the_target_is_reported(rig):
    start(rig)
    rig.pve.faults.before("POST", MIGRATE, lambda _: rig.pve.set_bridges(["vmbr1"]))
    move_to(rig, "pve2")
    assert "[pve2] bridge 'vmbr0' does not exist" in eventually(lambda: dict(rig.events("m"))["MigrationFailed"])


def test_a_task_that_fails_after_the_switch_has_moved_the_vm_all_the_same(rig):
    start(rig)
    rig.pve.faults.fail_task("qmigrate", "stopping vm failed", stage="resumed")

    move_to(rig, "pve2")

    arrives(rig, "pve2")
    assert "stopping vm failed" in eventually(lambda: dict(rig.events("m"))["MigrationUnclean"])
    assert len(requests(rig)) == 1


def test_a_vm_that_arrives_paused_is_reported_and_not_restarted(rig):
    start(rig)
    rig.pve.faults.fail_task("qmigrate", stage="moved")
    move_to(rig, "pve2")

    arrives(rig, "pve2")
    rig.reaches("VMNotRunning", saying="on pve2 is paused")
    assert actions(rig) == ["migrate"]


@pytest.mark.parametrize(
    ("fault", "stage", "host", "command"),
    [
        ("kill_task", "work", "pve1", "`qm unlock 100` as root on pve1"),
        ("kill_task", "moved", "pve2", "`qm unlock 100 && qm resume 100` as root on pve2"),
        ("fail_task", "unlocking", "pve2", "`qm unlock 100` as root on pve2"),
    ],
)
def test_a_lock_that_is_left_keeps_both_charges_and_lets_others_migrate(rig, fault, stage, host, command):
    start(rig, a_lab(hosts=2))
    rig.host("pve1")
    rig.host("pve2")
    rig.joined(rig.machine("other"))
    getattr(rig.pve.faults, fault)("qmigrate", stage=stage)

    move_to(rig, "pve2")

    migrating(rig, "VMLocked", saying=command)
    rig.reaches("VMNotRunning" if "resume" in command else "VMLocked")
    move_to(rig, "pve1", "other")
    arrives(rig, "pve1", "other")
    eventually(lambda: charged_gib(rig, "pve1", "pve2") == [8, 4])
    assert rig.vm().host == host
    rig.pve.clear_up_migration(100)
    arrives(rig, "pve2")
    rig.provisioned()


@pytest.mark.parametrize("loss", ["lose_reply", "drop", "deliver_late", "restart"])
def test_after_a_lost_reply_or_a_restart_nothing_is_sent_until_the_vm_is_found(stepped, loss):
    start(stepped)
    hold = stepped.pve.faults.hold_task("qmigrate", seconds=400)
    if loss != "restart":
        getattr(stepped.pve.faults, loss)("POST", MIGRATE, **({"seconds": 100} if loss == "deliver_late" else {}))

    move_to(stepped, "pve2")
    hold.wait()
    if loss == "restart":
        stepped.restart_controller()
    let_pass(390)

    assert stepped.condition("m", "Migrating")["reason"] == "Migrating"
    arrives(stepped, "pve2")
    assert (len(stepped.pve.tasks("qmigrate")), len(requests(stepped))) == (1, 2 if loss == "drop" else 1)


def test_under_ha_the_end_of_the_task_is_not_the_end_of_the_migration(stepped):
    vm = start(stepped)
    stepped.pve.set_ha(vm.vmid)
    stepped.pve.set_timing(ha_delay=10, tasks={"qmigrate": 200})

    move_to(stepped, "pve2")

    eventually(lambda: stepped.pve.tasks("hamigrate")[0].exit_status == "OK")
    eventually(lambda: "migration" not in stepped.record(), timeout=60)
    assert (stepped.vm().host, stepped.vm().ha_state, len(requests(stepped))) == ("pve2", "started", 1)
    arrives(stepped, "pve2")


@pytest.mark.parametrize("failure", ["dropped", "failed"])
def test_a_migration_that_ha_drops_or_fails_counts_as_failed(stepped, failure):
    vm = start(stepped)
    stepped.pve.set_ha(vm.vmid)
    stepped.pve.set_timing(ha_delay=10)
    if failure == "failed":
        stepped.pve.faults.fail_task("qmigrate")
    else:
        stepped.pve.faults.after("POST", MIGRATE, lambda _: stepped.pve.set_host("pve2", "maintenance"))

    move_to(stepped, "pve2")

    migrating(stepped, "MigrationFailed", saying="the VM stayed on pve1")
    stepped.pve.set_host("pve2", "online")
    arrives(stepped, "pve2")


def test_the_target_dies(rig):
    start(rig)
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve2")
    hold.wait()

    rig.pve.set_host("pve2", "offline")
    hold.release()

    migrating(rig, "MoveRefused", saying="pve2: is offline")
    assert (rig.vm().host, rig.vm().status, rig.condition()["status"]) == ("pve1", "running", "True")


def test_the_source_dies(rig):
    vm = start(rig)
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve2")
    hold.wait()

    rig.pve.set_host("pve1", "offline")
    rig.reaches("HostOffline")
    eventually(lambda: rig.record()["migration"]["stalled"])
    rig.pve.set_host("pve1", "online")

    migrating(rig, "VMLocked", saying=f"qm unlock {vm.vmid}")
    assert actions(rig) == []


def test_a_machine_that_is_deleted_in_mid_migration_is_destroyed_where_it_arrives(rig):
    start(rig, a_lab(guests=[a_template(storage="local-lvm")]))
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve2")
    hold.wait()

    rig.delete()
    rig.reaches("Deleting", saying="is migrating from pve1 to pve2")
    hold.release()

    rig.gone()
    assert actions(rig) == ["migrate", "shutdown", "destroy"]
    rig.assert_nothing_left()


def test_a_control_plane_moves_one_machine_at_a_time_and_only_at_full_strength(rig):
    rig.start(a_lab(hosts=5))
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 3)
    (first,), (second,), _ = (names for _, names in sorted(all_joined(rig, 3).items()))
    rig.pve.set_timing(stats_lag=5)
    hold = rig.pve.faults.hold_task("qmigrate")
    rig.pve.faults.fail_task("qmigrate", stage="moved")
    move_to(rig, "pve4", first)
    hold.wait()

    move_to(rig, "pve5", second)

    migrating(rig, "WaitingForTurn", second, saying=f"{first}, of the same control plane, is migrating")
    hold.release()
    migrating(rig, "WaitingForTurn", second, saying=f"{first}, of the same control plane, is not running")
    rig.pve.clear_up_migration(rig.vm(first).vmid)
    eventually(lambda: rig.vm(second).host == "pve5")


def test_a_control_plane_that_has_lost_a_vm_does_not_move(rig):
    rig.start(a_lab(hosts=4))
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 3)
    (first,), (second,), _ = (names for _, names in sorted(all_joined(rig, 3).items()))
    rig.pve.remove_guest(rig.vm(first).vmid)
    rig.reaches("VMNotFound", first)

    move_to(rig, "pve4", second)

    migrating(rig, "WaitingForTurn", second, saying=f"{first}, of the same control plane, is not running")


@pytest.mark.parametrize("stage", ["is asked for", "has not joined"])
def test_a_control_plane_does_not_move_while_a_peers_replacement(rig, stage):
    rig.start(a_lab(hosts=4))
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 3)
    (first,), (second,), _ = (names for _, names in sorted(all_joined(rig, 3).items()))
    if stage == "is asked for":
        rig.patch(first, {"metadata": {"annotations": {names.REMEDIATE_ANNOTATION: ""}}}, capi.MACHINE)
    else:
        rig.core.hold_nodes()
        rig.delete(first)
        rig.gone(first)
        rig.all_provisioned(3)
    rig.polls()

    move_to(rig, "pve4", second)

    rig.polls(5)
    assert requests(rig) == []
    migrating(rig, "WaitingForTurn", second, saying="is being replaced")
    if stage == "is asked for":
        rig.patch(first, {"metadata": {"annotations": {names.REMEDIATE_ANNOTATION: None}}}, capi.MACHINE)
    rig.core.release_nodes()
    arrives(rig, "pve4", second)


def test_the_machines_label_follows_a_vm_that_an_admin_moves_and_is_put_back(rig):
    vm = start(rig)

    def label():
        return labels_of(rig.get("m", capi.MACHINE)).get(names.HOST_LABEL)

    eventually(lambda: label() == "pve1")
    rig.pve.migrate_guest(vm.vmid, "pve3")
    eventually(lambda: label() == "pve3")
    rig.patch("m", {"metadata": {"labels": {names.HOST_LABEL: None}}}, capi.MACHINE)
    eventually(lambda: label() == "pve3")

    move_to(rig, "pve1")
    arrives(rig, "pve1")


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_that_ends_while_its_cluster_is_paused_frees_the_turn_of_its_hosts(stepped, fails):
    start(stepped)
    stepped.cluster("d")
    stepped.joined(stepped.machine("other", "d", allowedNodes=["pve1"]))
    stepped.patch("other", {"spec": {"allowedNodes": None}})
    hold = stepped.pve.faults.hold_task("qmigrate")
    if fails:
        stepped.pve.faults.fail_task("qmigrate")
    move_to(stepped, "pve2")
    hold.wait()
    stepped.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
    move_to(stepped, "pve2", "other")
    let_pass(300)
    migrating(stepped, "WaitingForTurn", "other", saying="pve1 takes part in another migration")
    record = stepped.record()

    hold.release()

    arrives(stepped, "pve2", "other")
    assert (stepped.record(), stepped.vm().host) == (record, "pve1" if fails else "pve2")
    stepped.patch("c", {"spec": {"paused": False}}, capi.CLUSTER)
    arrives(stepped, "pve2")
