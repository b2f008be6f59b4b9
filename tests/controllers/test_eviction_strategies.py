"""A drain of pve1 under the strategies that migrate."""

from itertools import pairwise

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_QUOTA
from capmox_py.kube import capi
from tests.controllers.moves import DRAIN, IF_POSSIBLE, LIVE, MIGRATE, all_joined, arrives, drained, migrating, move_to
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_draining import check_health, requests
from tests.waiting import eventually, let_pass, now

ON_PVE1 = {"allowedNodes": ["pve1"]}
EVERYWHERE = {"spec": {"allowedNodes": ["pve1", "pve2", "pve3"]}}


def a_guest(host, gib, vmid=500, **keys):
    return {"vmid": vmid, "host": host, "config": {"name": "db", "memory": gib * 1024}} | keys


def start(rig, hints, workers=1, lab=None, **spec):
    """Returns the workers' names. They have joined on pve1, and may now use any host."""
    rig.start(lab)
    rig.cluster(schedulerHints=hints, **ON_PVE1)
    check_health(rig)
    rig.deployment("workers", workers, **spec)
    names = all_joined(rig, workers)["pve1"]
    rig.patch("c", EVERYWHERE, PROXMOX_CLUSTER)
    rig.pve.calls.clear()
    return names


def evicting(rig, reason, name, saying=""):
    return rig.reaches(reason, name, type="Evicting", saying=saying)


def actions(rig):
    return [write.action for write in rig.writes()]


def unlike_cpus(*guests):
    hosts = [{"name": f"pve{n}", "memoryGiB": 64, "cpus": 32, "cpuModel": f"model {n}"} for n in (1, 2, 3)]
    return a_lab(hosts, guests=[a_template(cpu="host"), *guests])


@pytest.mark.servers
@pytest.mark.slow
def test_a_host_is_emptied_without_a_restart_and_says_who_else_is_there(rig):
    guests = [a_template(), a_guest("pve1", 1), a_guest("pve1", 1, 501, status="stopped")]
    names = start(rig, LIVE, 4, a_lab(guests=guests))
    hold = rig.pve.faults.hold_task("qmigrate", skip=3, stage="resumed")

    rig.host("pve1", **DRAIN)

    hold.wait()
    drained(rig, "pve1", "MachinesLeft", saying="machines left: ")
    hold.release()
    assert drained(rig, "pve1") == "no machine is left; other guests still run there: db (500)"
    assert (actions(rig), requests(rig)) == (["migrate"] * 4, [])
    assert sorted(rig.vm(name).host for name in names) == ["pve2", "pve2", "pve3", "pve3"]
    eventually(lambda: [rig.condition(name, "Evicting") for name in names] == [{}] * 4)

    rig.patch("pve1", {"spec": {"taints": None}}, PROXMOX_HOST)
    eventually(lambda: rig.condition("pve1", "Drained", PROXMOX_HOST) == {})


def test_one_migration_follows_another_without_a_pause(stepped):
    start(stepped, LIVE, 8)
    stepped.polls(1)
    stepped.pve.set_timing(stats_lag=10, tasks={"qmigrate": 20})
    started = now()

    stepped.host("pve1", **DRAIN)

    drained(stepped, "pve1")
    assert 8 * 20 < now() - started < 8 * 20 * 1.1
    assert min(b.at - a.at for a, b in pairwise(stepped.pve.calls.matching("POST", MIGRATE))) > 20


def test_machines_that_nothing_would_replace_migrate_too(rig):
    rig.start()
    rig.cluster(control_plane="cp", **ON_PVE1)
    rig.control_plane("cp", 1)
    rig.machine()
    lone = next(name for name in all_joined(rig, 2)["pve1"] if name != "m")
    rig.pve.stop_guest(rig.vm().vmid)
    rig.patch("c", EVERYWHERE, PROXMOX_CLUSTER)
    rig.pve.calls.clear()
    rig.host("pve1", **DRAIN)
    evicting(rig, "LoneControlPlane", lone, saying="or set evictionStrategy: LiveMigrate")
    evicting(rig, "NoOwner", "m", saying="or set evictionStrategy: LiveMigrate")
    assert actions(rig) == []

    rig.patch("c", {"spec": {"schedulerHints": LIVE}}, PROXMOX_CLUSTER)

    drained(rig, "pve1")
    assert (actions(rig), rig.vm().status) == (["migrate"] * 2, "stopped")


def test_a_control_plane_says_that_it_waits_for_a_peer_that_is_down(rig):
    rig.start(a_lab(4))
    rig.cluster(control_plane="cp", schedulerHints=LIVE)
    rig.control_plane("cp", 3)
    (name,), (peer,), _ = (names for _, names in sorted(all_joined(rig, 3).items()))
    rig.pve.stop_guest(rig.vm(peer).vmid)
    rig.reaches("VMNotRunning", peer)

    rig.host("pve1", **DRAIN)

    evicting(rig, "QuorumAtRisk", name, saying=f"{peer} is down")
    rig.pve.start_guest(rig.vm(peer).vmid)
    arrives(rig, "pve4", name)


def test_if_possible_is_not_replaced_for_the_failures_of_a_move_before_the_drain(stepped):
    [name] = start(stepped, IF_POSSIBLE)
    fault = stepped.pve.faults.fail_task("qmigrate", times=None)
    move_to(stepped, "pve3", name)
    migrating(stepped, "MigrationFailed", name, saying="(attempt 3)")
    fault.release()

    stepped.host("pve1", **DRAIN)

    drained(stepped, "pve1")
    assert "destroy" not in actions(stepped)


def test_a_machines_own_strategy_replaces_its_clusters(rig):
    [name] = start(rig, LIVE, schedulerHints={"evictionStrategy": "Replace"})
    rig.host("pve1", **DRAIN)
    rig.gone(name)
    assert "migrate" not in actions(rig)


def test_a_toleration_delays_the_migration(stepped):
    [name] = start(
        stepped, LIVE | {"tolerations": [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]}
    )
    stepped.host("pve1", **DRAIN)
    let_pass(55)
    assert (stepped.condition(name, "Evicting")["reason"], actions(stepped)) == ("Tolerating", [])
    arrives(stepped, "pve2", name)


def test_live_migrate_waits_and_says_why(rig):
    [name] = start(rig, LIVE, lab=unlike_cpus())

    rig.host("pve1", **DRAIN)

    message = evicting(rig, "CannotMigrate", name, saying="pve2: has another CPU (model 2), and the VM has cpu: host")
    eventually(lambda: ("CannotMigrate", message) in rig.events(name))
    assert message.endswith("or set evictionStrategy: LiveMigrateIfPossible to have the machine replaced")
    rig.polls()
    assert (actions(rig), requests(rig)) == ([], [])
    rig.patch("pve1", {"spec": {"taints": None}}, PROXMOX_HOST)
    eventually(lambda: rig.condition(name, "Evicting") == rig.condition(name, "Migrating") == {})


def test_if_possible_falls_back_when_the_vm_can_go_to_no_host_that_has_room(rig):
    [name] = start(rig, IF_POSSIBLE, lab=unlike_cpus())

    rig.host("pve1", **DRAIN)

    rig.gone(name)
    assert "pve1" not in all_joined(rig, 1)
    assert "has another CPU" in dict(rig.events(name))["ReplacementRequested"]
    assert rig.pve.calls.matching("POST", MIGRATE) == []


@pytest.mark.parametrize("cause", ["no room", "a backup", "no privilege"])
def test_if_possible_does_not_fall_back_for_what_is_no_obstacle_of_the_vm(rig, cause):
    full = [a_guest("pve2", 64), a_guest("pve3", 64, 501)] if cause == "no room" else []
    [name] = start(rig, IF_POSSIBLE, lab=a_lab(guests=[a_template(), *full]))
    if cause == "a backup":
        rig.pve.lock_guest(rig.vm(name).vmid)
    elif cause == "no privilege":
        rig.pve.faults.refuse("GET", MIGRATE, 403, "Permission check failed (/vms/100, VM.Migrate)", times=None)

    rig.host("pve1", **DRAIN)

    evicting(rig, "NoRoomForMigration" if full else "MigrationBlocked", name)
    rig.polls(10)
    assert (actions(rig), requests(rig)) == ([], [])
    rig.pve.faults.clear()
    rig.pve.remove_guest(500) if full else rig.pve.lock_guest(rig.vm(name).vmid, None)
    arrives(rig, "pve2", name)


def test_if_possible_does_not_fall_back_for_an_obstacle_that_has_just_been_removed(rig):
    [name] = start(rig, LIVE)
    rig.pve.edit_guest(rig.vm(name).vmid, ide2="local:iso/tools.iso,media=cdrom")
    rig.host("pve1", **DRAIN)
    evicting(rig, "CannotMigrate", name, saying="eject it")

    rig.pve.edit_guest(rig.vm(name).vmid, ide2=None)
    rig.patch("c", {"spec": {"schedulerHints": IF_POSSIBLE}}, PROXMOX_CLUSTER)

    arrives(rig, "pve2", name)


def test_if_possible_waits_for_the_bootstrap_iso_to_go(rig):
    rig.start()
    rig.cluster(schedulerHints=IF_POSSIBLE)
    check_health(rig)
    refusal = rig.pve.faults.refuse("DELETE", "*/content/*", times=None)
    rig.deployment("workers", 1)
    [name] = [each["metadata"]["name"] for each in rig.all_provisioned(1)]

    rig.host("pve1", **DRAIN)

    evicting(rig, "WaitingForTurn", name, saying="bootstrap ISO")
    refusal.release()
    arrives(rig, "pve2", name)


def test_if_possible_tries_other_hosts_and_falls_back_after_three_failures_even_across_a_restart(stepped):
    [name] = start(stepped, IF_POSSIBLE)
    stepped.pve.faults.fail_task("qmigrate", times=None)
    stepped.host("pve1", **DRAIN)
    eventually(lambda: stepped.record(name)["failedMigrations"]["count"] == 2)

    stepped.restart_controller()

    stepped.gone(name)
    assert [call.params["target"] for call in stepped.pve.calls.matching("POST", MIGRATE)] == ["pve2", "pve3", "pve2"]


def test_if_possible_keeps_trying_while_nothing_would_replace_the_machine(rig):
    [name] = start(rig, IF_POSSIBLE)
    rig.delete("c", capi.MACHINE_HEALTH_CHECK)
    rig.pve.faults.fail_task("qmigrate", "the cable is out", times=4)

    rig.host("pve1", **DRAIN)

    evicting(rig, "NoMachineHealthCheck", name, saying="the cable is out")
    arrives(rig, "pve2", name)


def test_the_end_of_a_drain_forgets_its_failures_and_sends_nothing_more(rig):
    [name] = start(rig, LIVE)
    rig.pve.faults.fail_task("qmigrate", times=None)
    rig.host("pve1", **DRAIN)
    eventually(lambda: rig.record(name)["failedMigrations"]["count"] == 4)

    rig.patch("pve1", {"spec": {"taints": None}}, PROXMOX_HOST)

    arrives(rig, "pve1", name)
    let_pass(10)
    assert len(rig.pve.tasks("qmigrate")) == 4


def test_a_higher_priority_migrates_first(rig):
    rig.start()
    for name, priority in (("low", 0), ("high", 10), ("middle", 5), ("first", 0)):
        rig.cluster(name, schedulerHints=LIVE | {"priority": priority}, **ON_PVE1)
        rig.joined(rig.machine(name, name))
        rig.patch(name, EVERYWHERE, PROXMOX_CLUSTER)
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve2", "first")
    hold.wait()
    rig.host("pve1", **DRAIN)
    for name in ("low", "high", "middle"):
        migrating(rig, "WaitingForTurn", name)

    hold.release()

    drained(rig, "pve1")
    assert [rig.pve.guest(write.vmid).name for write in rig.writes("migrate")] == ["first", "high", "middle", "low"]


def test_a_migration_preempts_with_its_machines_priority(rig):
    rig.start(a_lab(hosts=2))
    rig.cluster(schedulerHints=LIVE | {"priority": 10})
    rig.joined(rig.machine(memoryMiB=40960))
    rig.cluster("test", schedulerHints={"preemptible": True}, allowedNodes=["pve2"])
    rig.deployment("batch", 1, "test", memoryMiB=40960)
    [victim] = all_joined(rig, 2)["pve2"]

    rig.host("pve1", **DRAIN)

    arrives(rig, "pve2")
    assert "Preempted" in dict(rig.events(victim))
    eventually(lambda: "preempt" not in str(rig.get("c", PROXMOX_CLUSTER)["metadata"].get("annotations")))


def test_a_quota_counts_the_vm_once(rig):
    [name] = start(rig, LIVE)
    rig.create(PROXMOX_QUOTA, "team", spec={"namespaces": [rig.namespace], "hard": {"memory": "4Gi", "machines": 1}})
    used = eventually(lambda: rig.get("team", PROXMOX_QUOTA)["status"]["used"])
    hold = rig.pve.faults.hold_task("qmigrate")

    rig.host("pve1", **DRAIN)

    hold.wait()
    rig.polls(10)
    assert rig.get("team", PROXMOX_QUOTA)["status"]["used"] == used
    hold.release()
    arrives(rig, "pve2", name)
    rig.polls(10)
    assert rig.get("team", PROXMOX_QUOTA)["status"]["used"] == used
