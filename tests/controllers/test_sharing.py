"""Quotas, priorities and preemption, seen from outside. Hosts have 64 GiB."""

import pytest

from capmox_py.api import names
from capmox_py.api.preemption import PREEMPTIONS_ANNOTATION
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_QUOTA
from capmox_py.controllers.eviction import EvictionReconciler
from capmox_py.controllers.preemption import PREEMPTIONS
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.objects import annotations_of, dig, is_deleting, key_of, labels_of
from tests.controllers.moves import migrating, move_to
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_draining import DRAIN, check_health
from tests.sweeps.teams import Teams
from tests.waiting import eventually, let_pass, now

GIB = 1024


def reasons(rig, group):
    """Returns the names of a deployment's ProxmoxMachines, by their reason."""
    found = {}
    for obj in rig.list():
        if labels_of(obj).get(names.DEPLOYMENT_NAME_LABEL) == group:
            found.setdefault(dig(find_condition(obj, "Ready"), "reason"), []).append(key_of(obj).name)
    return found


def comes_to(rig, group, **counts):
    def check():
        found = reasons(rig, group)
        assert {reason: len(some) for reason, some in found.items()} == counts
        return found

    return eventually(check, timeout=60)


def preempted(rig):
    return sum(reason == "Preempted" for reason, _ in rig.events())


def metric(rig, name, **labels):
    samples = (sample for family in rig.manager.metrics.registry.collect() for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def two_teams(rig, lab=None, *, dev=4, **dev_hints):
    """dev fills the one host with machines of 16 GiB."""
    rig.start(lab or a_lab(hosts=1))
    rig.cluster("dev", schedulerHints=dev_hints)
    pool = {"addresses": ["198.51.100.20-198.51.100.250"], "prefix": 24, "gateway": "198.51.100.1"}
    rig.cluster("prod", schedulerHints={"priority": 100}, ipv4Config=pool)
    rig.deployment("dev", dev, "dev", memoryMiB=16 * GIB)
    return comes_to(rig, "dev", Provisioned=dev)["Provisioned"]


@pytest.mark.servers
def test_a_quota_holds_under_a_burst_and_a_restart_and_shows_its_use(rig):
    rig.quota("team", hard={"memory": "12Gi", "pci/gpu": 1}, maxMemoryAdjustment=80)
    rig.start()
    rig.cluster(schedulerHints={"memoryAdjustment": 0})
    rig.deployment("w", 5)

    waiting = comes_to(rig, "w", Provisioned=3, OverQuota=2)["OverQuota"]
    rig.reaches("OverQuota", waiting[0], saying="memory: needs 4Gi, and 12Gi of 12Gi is used")
    used = {"memory": "12Gi", "cpu": "6", "machines": "3", "storage": "120Gi", "pci/gpu": "0"}
    eventually(lambda: rig.get("team", PROXMOX_QUOTA)["status"]["used"] == used)
    assert "memoryAdjustment from 0 to 80" in eventually(lambda: dict(rig.events("c"))["CappedByQuota"])
    assert metric(rig, "capmox_py_quota_used", quota="team", resource="memory") == 12 * 2**30
    assert (metric(rig, "capmox_py_quota_hard", resource="pci/gpu"), metric(rig, "capmox_py_line_length")) == (1, 2)

    rig.restart_controller()
    rig.patch("team", {"spec": {"hard": {"memory": "16Gi"}}}, PROXMOX_QUOTA)
    comes_to(rig, "w", Provisioned=4, OverQuota=1)
    assert len(rig.vms()) == 4


def test_a_second_quota_for_a_namespace_says_so_and_applies_once_the_first_has_gone(rig):
    rig.start()
    rig.cluster()
    rig.quota("z-old", hard={"machines": 0})
    let_pass(1)
    rig.quota("a-new", preemptible=True)
    rig.reaches("Superseded", "a-new", saying="has the older z-old", resource=PROXMOX_QUOTA)
    rig.reaches("OverQuota", rig.machine())

    rig.delete("z-old", PROXMOX_QUOTA)
    rig.reaches("Enforced", "a-new", resource=PROXMOX_QUOTA)
    assert rig.provisioned()["status"]["interruptible"] is True
    rig.delete("a-new", PROXMOX_QUOTA)
    eventually(lambda: "interruptible" not in rig.get()["status"])


def test_an_idle_line_costs_no_reconciles(stepped):
    stepped.start(a_lab(hosts=1)).quota("team", hard={"cpu": 8})
    stepped.cluster()
    stepped.joined(stepped.machine("low", memoryMiB=32 * GIB))
    let_pass(300)
    stepped.reaches("OverQuota", stepped.machine(numCores=8))
    for priority in range(3):
        stepped.deployment(f"p{priority}", 2, memoryMiB=48 * GIB, schedulerHints={"priority": priority})
        comes_to(stepped, f"p{priority}", WaitingForHost=2)
    let_pass(5)
    before = metric(stepped, "capmox_py_reconciles_total")

    let_pass(600)

    assert metric(stepped, "capmox_py_reconciles_total") == before
    assert metric(stepped, "capmox_py_line_age_seconds") == pytest.approx(605, abs=15)


def test_the_controller_starts_without_the_crd_and_says_so(stepped, logs):
    kind = stepped.world.api.kinds.pop(where := (PROXMOX_QUOTA.group, PROXMOX_QUOTA.plural))
    stepped.start().cluster()

    stepped.provisioned(stepped.machine())
    stepped.world.api.kinds[where] = kind
    assert any("proxmoxquotas" in each.get("cause", "") and "install its CRD" in each["cause"] for each in logs)


@pytest.mark.servers
def test_production_preempts_what_it_needs_through_cluster_api(rig):
    dev = two_teams(rig, preemptible=True)
    assert rig.get(dev[0])["status"]["interruptible"] is True

    rig.deployment("prod", 1, "prod", memoryMiB=32 * GIB)

    (winner,) = comes_to(rig, "prod", Provisioned=1)["Provisioned"]
    comes_to(rig, "dev", Provisioned=2, WaitingForHost=2)
    assert "to make room on pve1" in eventually(lambda: dict(rig.events(winner))["Preempting"])
    eventually(lambda: preempted(rig) == 2)
    assert metric(rig, "capmox_py_preemptions_total") == len(rig.writes("destroy")) == 2
    eventually(lambda: PREEMPTIONS_ANNOTATION not in annotations_of(rig.get("prod", PROXMOX_CLUSTER)))


def test_a_crash_between_two_victims_removes_no_third(rig):
    two_teams(rig, a_lab(hosts=2), dev=8, preemptible=True)
    delete, deleted = rig.controller_kube.delete, []

    def once(resource, key, **options):
        if resource == capi.MACHINE and deleted:
            raise Unavailable(0, "the controller is about to die")
        deleted.extend([key] if resource == capi.MACHINE else [])
        return delete(resource, key, **options)

    rig.controller_kube.delete = once
    rig.deployment("prod", 1, "prod", memoryMiB=32 * GIB)
    comes_to(rig, "dev", Provisioned=7, WaitingForHost=1)
    rig.controller_kube.delete = delete
    rig.restart_controller()

    comes_to(rig, "prod", Provisioned=1)
    comes_to(rig, "dev", Provisioned=6, WaitingForHost=2)
    assert (len(rig.writes("destroy")), len(rig.writes("clone"))) == (2, 9)


@pytest.mark.slow
def test_three_teams_share_a_fleet_through_faults_and_restarts(rig):
    teams = Teams(rig, 1, lambda: rig.start_controller(namespace=None), rig.stop_controller)

    assert (teams.run(rounds=3), teams.figures["rounds"]) == ([], 3)


def test_a_broken_template_preempts_once_also_across_a_restart(rig):
    two_teams(rig, preemptible=True)
    rig.pve.faults.fail_task("qmstart", times=None)
    rig.deployment("prod", 2, "prod", memoryMiB=16 * GIB)
    eventually(lambda: len(rig.writes("clone")) == 5)

    rig.restart_controller()
    rig.polls(10)

    (second,) = reasons(rig, "prod")["WaitingForHost"]
    rig.reaches("WaitingForHost", second, saying=f"remove the annotation {PREEMPTIONS_ANNOTATION}")
    assert preempted(rig) == 1


def test_nobody_is_preempted_while_paused_or_without_having_opted_in(rig):
    two_teams(rig)
    rig.deployment("prod", 1, "prod", memoryMiB=16 * GIB)
    (waiting,) = comes_to(rig, "prod", WaitingForHost=1)["WaitingForHost"]
    rig.reaches("WaitingForHost", waiting, saying="It holds pve1")
    rig.patch("dev", {"spec": {"paused": True}}, capi.CLUSTER)
    rig.quota("all", preemptible=True)
    rig.polls(5)
    assert preempted(rig) == 0

    rig.patch("dev", {"spec": {"paused": False}}, capi.CLUSTER)
    rig.provisioned(waiting)


def test_a_held_host_stays_held_for_a_successor_and_through_a_restart(rig):
    dev = two_teams(rig)
    rig.deployment("prod", 1, "prod", memoryMiB=32 * GIB)
    (first,) = comes_to(rig, "prod", WaitingForHost=1)["WaitingForHost"]
    rig.delete(dev[0])
    rig.gone(dev[0])
    (small,) = comes_to(rig, "dev", Provisioned=3, WaitingForHost=1)["WaitingForHost"]
    rig.reaches("WaitingForHost", small, saying=f"is held for {rig.namespace}/{first}")

    rig.delete(first)
    rig.gone(first)
    (second,) = comes_to(rig, "prod", WaitingForHost=1)["WaitingForHost"]
    rig.reaches("WaitingForHost", small, saying=f"is held for {rig.namespace}/{second}")
    rig.restart_controller()
    rig.delete(dev[1])

    rig.provisioned(second)
    comes_to(rig, "dev", Provisioned=2, WaitingForHost=2)


def test_a_drain_preempts_with_its_machines_priority(rig):
    two_teams(rig, a_lab(hosts=2), dev=1, preemptible=True)
    check_health(rig, "prod")
    rig.deployment("filler", 1, "dev", memoryMiB=48 * GIB, allowedNodes=["pve2"])
    comes_to(rig, "filler", Provisioned=1)
    rig.deployment("prod", 1, "prod", memoryMiB=32 * GIB)
    (old,) = comes_to(rig, "prod", Provisioned=1)["Provisioned"]
    assert rig.get(old)["status"]["proxmoxNode"] == "pve1"

    let_pass(1)  # a successor is told by its creation time, which is in whole seconds
    rig.host("pve1", taints=DRAIN)

    rig.gone(old)
    (new,) = comes_to(rig, "prod", Provisioned=1)["Provisioned"]
    assert (rig.get(new)["status"]["proxmoxNode"], preempted(rig)) == ("pve2", 1)
    eventually(lambda: PREEMPTIONS_ANNOTATION not in annotations_of(rig.get("prod", PROXMOX_CLUSTER)))


def test_a_drain_keeps_the_room_that_it_has_preempted_until_its_turn(rig):
    two_teams(rig, a_lab(hosts=2), dev=1, preemptible=True)
    check_health(rig, "prod")
    rig.deployment("filler", 4, "dev", memoryMiB=16 * GIB, allowedNodes=["pve2"])
    comes_to(rig, "filler", Provisioned=4)
    for group in ("db", "web"):
        rig.deployment(group, 1, "prod", memoryMiB=16 * GIB)
    old = [comes_to(rig, group, Provisioned=1)["Provisioned"][0] for group in ("db", "web")]

    let_pass(1)
    rig.host("pve1", taints=DRAIN)

    for name in old:
        rig.gone(name)
    for group in ("db", "web"):
        comes_to(rig, group, Provisioned=1)
    assert preempted(rig) == 2


@pytest.mark.parametrize("replicas", [1, None], ids=["scaled down", "deleted"])
def test_a_machine_that_gets_no_successor_keeps_no_room_from_others(stepped, replicas):
    stepped.start(a_lab(hosts=1)).cluster()
    stepped.provisioned(stepped.machine("first", memoryMiB=32 * GIB))
    stepped.deployment("w", 3, memoryMiB=32 * GIB)
    comes_to(stepped, "w", Provisioned=1, WaitingForHost=2)
    let_pass(1)
    stepped.reaches("WaitingForHost", stepped.machine("next", memoryMiB=32 * GIB))

    if replicas:
        stepped.patch("w", {"spec": {"replicas": replicas}}, capi.MACHINE_DEPLOYMENT)
        comes_to(stepped, "w", Provisioned=1)
    else:
        stepped.delete("w", capi.MACHINE_DEPLOYMENT)
        eventually(lambda: not reasons(stepped, "w"))
    began = now()
    stepped.delete("first")

    eventually(lambda: RECORD_ANNOTATION in annotations_of(stepped.get("next")))
    assert now() - began < 30


def test_a_move_to_a_named_host_neither_holds_nor_preempts(rig):
    two_teams(rig, a_lab(hosts=2), dev=1, preemptible=True)
    rig.deployment("filler", 1, "dev", memoryMiB=48 * GIB, allowedNodes=["pve2"])
    comes_to(rig, "filler", Provisioned=1)
    rig.joined(rig.machine("m", "prod", memoryMiB=32 * GIB))

    move_to(rig, "pve2")

    message = migrating(rig, "MoveRefused", saying="pve2: needs 32768 MiB")
    assert ("holds pve2" in message, "preempts" in message, preempted(rig)) == (False, False, 0)


@pytest.mark.parametrize("change", ["deleted", "demoted"])
def test_nobody_is_preempted_for_a_machine_whose_change_has_not_reached_the_line(stepped, monkeypatch, change):
    two_teams(stepped)
    stepped.reaches("WaitingForHost", stepped.machine("m", "prod", memoryMiB=16 * GIB))
    with monkeypatch.context() as backlog:
        backlog.setattr(stepped.manager._queues.preemptions, "add", lambda *_: None)
        stepped.quota("all", preemptible=True)
        stepped.reaches("WaitingForHost", saying="It preempts")
    monkeypatch.setattr(stepped.manager._queues.machines, "add", lambda *_, **__: None)
    if change == "deleted":
        stepped.delete("m")
    else:
        stepped.patch("prod", {"spec": {"schedulerHints": {"priority": 0}}}, PROXMOX_CLUSTER)
    let_pass(1)

    stepped.manager._queues.preemptions.add(PREEMPTIONS)
    let_pass(5)

    assert preempted(stepped) == 0


def test_a_host_that_is_really_full_is_refused_until_its_use_falls_or_else_gets_a_warning(rig):
    hogs = [{"vmid": vmid, "host": "pve1", "status": "running", "config": {"memory": 60 * GIB}} for vmid in (200, 201)]
    rig.start(a_lab(hosts=1, guests=[a_template(), *hogs]))
    rig.cluster(schedulerHints={"memoryAdjustment": 300})
    rig.provisioned(rig.machine("daring", memoryMiB=8 * GIB))
    assert "pve1 really uses" in dict(rig.events("daring"))["HostMemoryLow"]

    rig.host("pve1", maxMemoryUsePercent=90)
    rig.reaches("WaitingForHost", rig.machine(), saying="1 usage")
    rig.pve.remove_guest(200)
    rig.provisioned()


def keeps_its_room_through_a_restart(rig, hints, before_restart):
    """A drain of pve1 preempts the one worker on pve2, whose successor then waits for the same room."""
    rig.start(a_lab(hosts=2))
    rig.cluster("prod", schedulerHints={"priority": 100} | hints)
    rig.cluster("dev", schedulerHints={"preemptible": True}, allowedNodes=["pve2"])
    check_health(rig, "prod")
    rig.deployment("filler", 1, "dev", memoryMiB=48 * GIB)
    comes_to(rig, "filler", Provisioned=1)
    rig.deployment("prod", 1, "prod", memoryMiB=32 * GIB)
    (old,) = comes_to(rig, "prod", Provisioned=1)["Provisioned"]
    rig.joined(old)
    let_pass(1)
    go_on = before_restart(old)
    comes_to(rig, "filler", WaitingForHost=1)

    with pytest.MonkeyPatch.context() as backlog:  # the waiting worker asks before the drain does
        backlog.setattr(EvictionReconciler, "__call__", lambda *_: Again(1))
        rig.restart_controller()
        let_pass(5)
    let_pass(30)
    go_on()

    eventually(lambda: [dig(obj, "status", "proxmoxNode") for obj in rig.list()].count("pve1") == 0, timeout=60)
    (new,) = comes_to(rig, "prod", Provisioned=1)["Provisioned"]
    assert (rig.get(new)["status"]["proxmoxNode"], preempted(rig)) == ("pve2", 1)
    comes_to(rig, "filler", WaitingForHost=1)


def test_a_restart_keeps_the_room_for_the_replacement_of_a_machine_that_is_being_deleted(stepped):
    def hold_its_deletion(old):
        hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/test"
        stepped.patch(old, {"metadata": {"annotations": {hook: ""}}}, capi.MACHINE)
        stepped.host("pve1", taints=DRAIN)
        eventually(lambda: is_deleting(stepped.get(old, capi.MACHINE)))
        return lambda: stepped.patch(old, {"metadata": {"annotations": {hook: None}}}, capi.MACHINE)

    keeps_its_room_through_a_restart(stepped, {}, hold_its_deletion)


def test_a_restart_keeps_the_room_for_a_migration_that_has_preempted(stepped):
    def fail_it(old):
        fault = stepped.pve.faults.fail_task("qmigrate", times=None)
        stepped.host("pve1", taints=DRAIN)
        migrating(stepped, "MigrationFailed", old)
        return fault.release

    keeps_its_room_through_a_restart(stepped, {"evictionStrategy": "LiveMigrate"}, fail_it)


def test_a_migration_keeps_its_place_in_line_while_proxmox_is_down(stepped):
    stepped.start(a_lab(hosts=2)).cluster(schedulerHints={"evictionStrategy": "LiveMigrate"})
    for name in ("m", "other"):
        stepped.joined(stepped.machine(name, memoryMiB=48 * GIB))
    stepped.host("pve1", taints=DRAIN)
    migrating(stepped, "NoRoomForMigration")

    stepped.pve.faults.refuse("GET", "/cluster/resources", times=None)
    let_pass(60)

    assert stepped.condition("c", resource=PROXMOX_CLUSTER)["status"] == "False"
    assert metric(stepped, "capmox_py_waiting_machines") == 1


def test_a_quota_that_is_exceeded_from_the_start_says_so(rig):
    rig.start()
    rig.cluster()
    rig.provisioned(rig.machine())

    rig.quota("team", hard={"memory": "1Gi", "machines": 5})

    rig.reaches("Enforced", "team", saying="it is exceeded in memory. It removes no machine", resource=PROXMOX_QUOTA)
