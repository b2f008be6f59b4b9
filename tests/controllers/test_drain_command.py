"""`drain` and `uncordon`, with the controller at work."""

import json

import pytest

from capmox_py.api.record import RECORD_ANNOTATION, Record
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_MACHINE
from capmox_py.kube import capi
from tests.cli.builders import error_of
from tests.controllers.commands import command, interrupt_after, lines, start
from tests.controllers.moves import IF_POSSIBLE, LIVE, all_joined, move_to
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_draining import check_health
from tests.controllers.test_eviction_strategies import a_guest, actions, unlike_cpus
from tests.waiting import let_pass

TAINT = {"key": "capmox-py.cluster.x-k8s.io/drain", "effect": "NoExecute"}
GPU = {"key": "gpu", "effect": "NoSchedule"}


def spec_of(rig, name="pve1"):
    return rig.get(name, PROXMOX_HOST)["spec"]


def versions(rig):
    kinds = (PROXMOX_HOST, PROXMOX_MACHINE, capi.MACHINE)
    return [obj["metadata"]["resourceVersion"] for kind in kinds for obj in rig.list(kind)]


def dry_run(rig):
    before = versions(rig)
    result = command(rig, "drain", "pve1", "--dry-run")
    assert (versions(rig), rig.writes()) == (before, [])
    return result.exit_code, lines(rig, result.stdout)


def test_a_drain_shows_each_machine_leave_and_names_the_other_guests(stepped):
    names = start(stepped, LIVE, 2, a_lab(guests=[a_template(), a_guest("pve1", 1)]))
    stepped.pve.set_timing(tasks={"qmigrate": 20})

    result = command(stepped, "drain", "pve1")

    said = lines(stepped, result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    assert said[:2] == ["pve1 is cordoned and tainted", "2 machines must leave"]
    for name in names:
        assert f"{name}: its VM is migrating to {stepped.vm(name).host}" in said
        assert any(line.startswith(f"{name} has moved to {stepped.vm(name).host}; ") for line in said)
    assert said[-1] == "pve1 is drained: no machine is left; other guests still run there: db (500)"
    assert spec_of(stepped) == {"unschedulable": True, "taints": [TAINT]}


def test_a_drain_waits_for_the_machines_that_are_replaced(stepped):
    (old,) = start(stepped, {})

    result = command(stepped, "drain", "pve1")

    assert f"{old} is gone; 0 left" in lines(stepped, result.stdout)
    assert (result.exit_code, [vm for vm in stepped.vms().values() if vm.host == "pve1"]) == (0, [])


def test_an_interrupted_drain_goes_on_and_can_be_watched_again(stepped):
    start(stepped, LIVE, 3)
    stepped.pve.set_timing(tasks={"qmigrate": 20})

    first = command(stepped, "drain", "pve1", meanwhile=interrupt_after(30))
    second = command(stepped, "drain", "pve1")

    assert (first.exit_code, "the drain goes on" in first.stderr) == (130, True)
    assert lines(stepped, second.stdout)[:2] == ["pve1 is being drained already", "2 machines must leave"]
    assert (second.exit_code, actions(stepped), spec_of(stepped)["taints"]) == (0, ["migrate"] * 3, [TAINT])


def test_a_drain_says_once_what_blocks_it_and_goes_on_when_that_is_mended(stepped):
    (name,) = start(stepped, LIVE, 1, a_lab(guests=[a_template(), a_guest("pve2", 62), a_guest("pve3", 62, 501)]))

    def make_room(seconds):
        if seconds > 60:
            stepped.patch("c", {"spec": {"schedulerHints": {"memoryAdjustment": 200}}}, PROXMOX_CLUSTER)

    result = command(stepped, "drain", "pve1", meanwhile=make_room)

    (blocked,) = [line for line in lines(stepped, result.stdout) if "blocks" in line]
    assert blocked.startswith(f"{name} blocks the drain (NoRoomForMigration): its VM cannot migrate: 0/2 hosts fit")
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("resource", "spec", "cause"),
    [
        (capi.CLUSTER, {"paused": True}, "is paused"),
        (PROXMOX_CLUSTER, {"schedulerHints": {"tolerations": [{"operator": "Exists"}]}}, "tolerates the drain's taint"),
    ],
)
def test_a_machine_that_the_controller_leaves_alone_blocks_a_drain(stepped, resource, spec, cause):
    (name,) = start(stepped, LIVE)
    stepped.patch("c", {"spec": spec}, resource)
    stepped.polls(1)

    status, said = dry_run(stepped)
    result = command(stepped, "drain", "pve1", meanwhile=interrupt_after(60))

    assert (status, said[0], cause in said[-1]) == (1, "pve1 has 1 machine: 1 cannot leave.", True)
    last = lines(stepped, result.stdout)[-1]
    assert (last.startswith(f"{name} blocks the drain"), cause in last) == (True, True)


def test_a_drain_says_that_no_controller_answers(stepped):
    start(stepped, LIVE)
    stepped.stop_controller()

    result = command(stepped, "drain", "pve2", meanwhile=interrupt_after(60))

    assert lines(stepped, result.stdout)[-1].startswith("pve2: the controller has not answered")


def test_a_drain_that_is_called_off_fails(stepped):
    start(stepped, LIVE, 2)
    stepped.pve.set_timing(tasks={"qmigrate": 20})

    def call_off(_):
        stepped.patch("pve1", {"spec": {"taints": None}}, PROXMOX_HOST)

    result = command(stepped, "drain", "pve1", meanwhile=call_off)

    assert (result.exit_code, result.stderr) == (1, "error: somebody has called the drain of pve1 off\n")


def test_a_drain_waits_for_a_vm_that_is_on_its_way_to_the_host(stepped):
    (name,) = start(stepped, LIVE)
    stepped.pve.set_timing(tasks={"qmigrate": 60})
    move_to(stepped, "pve2", name)
    stepped.reaches("Migrating", name, type="Migrating")

    assert command(stepped, "drain", "pve2").exit_code == 0
    assert (actions(stepped), stepped.vm(name).host != "pve2") == (["migrate"] * 2, True)


def test_drain_and_uncordon_use_the_hosts_own_object_and_leave_its_other_settings(stepped):
    start(stepped, LIVE)
    stepped.host("big-one", {"rack": "a"}, node="pve1", reservedMemoryMiB=2048, taints=[GPU])
    before = spec_of(stepped, "big-one")

    command(stepped, "drain", "pve1")
    during = spec_of(stepped, "big-one")
    first, second = (command(stepped, "uncordon", "pve1") for _ in range(2))

    assert during == before | {"unschedulable": True, "taints": [GPU, TAINT]}
    (host,) = stepped.list(PROXMOX_HOST)
    assert (host["spec"], host["metadata"]["labels"]) == (before, {"rack": "a"})
    assert (first.stdout, second.stdout) == ("pve1 is uncordoned\n", "pve1 is not cordoned\n")
    assert first.stderr == "note: pve1 keeps the taint gpu:NoSchedule, which no drain has set\n"


def test_a_host_in_capitals_gets_an_object_in_lower_case(stepped):
    stepped.start(a_lab([{"name": name, "memoryGiB": 64, "cpus": 32} for name in ("pve1", "PVE2")]))
    stepped.cluster()

    assert command(stepped, "drain", "PVE2").exit_code == 0
    assert spec_of(stepped, "pve2")["node"] == "PVE2"


def test_kubernetes_alone_is_enough_for_a_host_that_it_knows(stepped):
    start(stepped, LIVE)

    assert [command(stepped, verb, "pve1", env={}).exit_code for verb in ("drain", "uncordon")] == [0, 0]
    assert actions(stepped) == ["migrate"]


@pytest.mark.parametrize("arguments", [["drain"], ["drain", "--dry-run"], ["uncordon"]], ids=" ".join)
@pytest.mark.parametrize("env", [None, {}], ids=["with Proxmox", "without"])
def test_an_unknown_host_gets_the_closest_name(stepped, arguments, env):
    stepped.start().cluster()

    result = command(stepped, *arguments, "pev2", env=env)

    assert error_of(result).startswith("there is no host pev2 (did you mean pve2?)")
    assert stepped.list(PROXMOX_HOST) == []


def test_a_drain_spares_the_namesake_in_another_datacenter(stepped):
    (name,) = start(stepped, LIVE, 1, a_lab(name="east"))
    stepped.stop_controller()
    record = Record.model_validate(stepped.record(name) | {"datacenter": "west", "name": "far"}).sealed()
    stepped.create(
        PROXMOX_MACHINE,
        "far",
        {"annotations": {RECORD_ANNOTATION: json.dumps(record.dump())}},
        spec=stepped.get(name)["spec"],
    )

    assert "several datacenters have a host pve1" in error_of(command(stepped, "drain", "pve1", env={}))
    result = command(stepped, "drain", "pve1", meanwhile=interrupt_after(0))
    assert (spec_of(stepped)["datacenter"], "1 machine must leave" in result.stdout) == ("east", True)

    stepped.patch("pve1", {"spec": {"datacenter": None}}, PROXMOX_HOST)
    assert error_of(command(stepped, "drain", "pve1")).endswith("set spec.datacenter in the ProxmoxHost pve1")


def test_a_dry_run_names_the_targets_that_the_drain_then_takes(stepped):
    names = start(stepped, LIVE, 3, a_lab(guests=[a_template(), a_guest("pve1", 1), a_guest("pve2", 8, 501)]))

    status, said = dry_run(stepped)
    command(stepped, "drain", "pve1")

    assert (status, said[0]) == (0, "pve1 has 3 machines: 3 would migrate.")
    machines, _, targets, _ = map(sorted, zip(*map(str.split, said[2:-1]), strict=True))
    assert (machines, targets) == (sorted(names), sorted(stepped.vm(name).host for name in names))
    assert said[-1] == "Other guests would still run there: db (500)"


def test_a_dry_run_names_the_local_disks_that_replacements_would_lose(stepped):
    names = start(stepped, {}, 2, storage="local-lvm", full=True)

    status, said = dry_run(stepped)

    assert (status, said[0]) == (0, "pve1 has 2 machines: 2 would be replaced.")
    disks = [f"local-lvm:vm-{stepped.vm(name).vmid}-disk-0 (40 GiB)" for name in sorted(names)]
    assert [line.split(" ", 3)[3] for line in sorted(said[2:])] == disks
    assert sorted(line.split()[2] for line in said[2:]) == ["pve2", "pve3"]


def test_a_dry_run_says_why_a_machine_would_be_replaced_after_all(stepped):
    (name,) = start(stepped, IF_POSSIBLE, 1, unlike_cpus())

    status, said = dry_run(stepped)

    assert (status, said[2]) == (0, f"{name} replace pve2 -")
    assert said[3].startswith(f"{name}: its VM cannot migrate: 0/2 hosts fit: 2 migration")


def test_a_dry_run_counts_the_room_that_each_machine_takes(stepped):
    start(stepped, LIVE, 3, a_lab(guests=[a_template(), a_guest("pve2", 58), a_guest("pve3", 58, 501)]))

    status, said = dry_run(stepped)

    assert (status, said[0]) == (1, "pve1 has 3 machines: 2 would migrate, 1 cannot leave.")
    assert "0/2 hosts fit: 2 memory" in said[-1]


def test_a_dry_run_finds_what_would_keep_cluster_api_from_replacing(stepped):
    start(stepped, {})
    stepped.delete("c", capi.MACHINE_HEALTH_CHECK)
    stepped.machine("loner", allowedNodes=["pve1"])
    all_joined(stepped, 2)
    stepped.polls(1)
    stepped.pve.calls.clear()

    status, said = dry_run(stepped)

    assert (status, said[0]) == (1, "pve1 has 2 machines: 2 cannot leave.")
    assert "create a MachineHealthCheck" in "".join(said)
    assert "loner: no MachineSet or control plane would replace this Machine" in "".join(said)


def test_a_dry_run_replaces_the_machines_of_a_lost_host_whatever_their_strategy(stepped):
    (name,) = start(stepped, LIVE, 1, a_lab(guests=[a_template(host="pve2")]), sourceNode="pve2")
    stepped.stop_controller()
    stepped.pve.set_host("pve1", "offline")
    unreachable = dry_run(stepped)
    stepped.host("pve1", taints=[{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}])
    lost = dry_run(stepped)

    assert (unreachable[0], unreachable[1][-1].endswith("is on pve1, which is offline")) == (1, True)
    assert (lost[0], lost[1][2]) == (0, f"{name} replace pve2 unknown: the VM cannot be read")


def test_a_dry_run_spares_a_control_plane_machine_that_the_majority_needs(stepped):
    stepped.start(a_lab(4)).cluster(control_plane="cp")
    check_health(stepped)
    stepped.control_plane("cp", 3)
    (other,) = all_joined(stepped, 3)["pve2"]
    stepped.pve.stop_guest(stepped.vm(other).vmid)
    stepped.reaches("VMNotRunning", other)
    stepped.stop_controller()
    stepped.pve.calls.clear()

    status, said = dry_run(stepped)

    assert (status, f"{other} is down, so the control plane needs this machine" in said[-1]) == (1, True)


@pytest.mark.parametrize("hints", [{}, LIVE, IF_POSSIBLE], ids=["replace", "migrate", "if possible"])
@pytest.mark.parametrize("mishap", ["stopped", "offline"])
@pytest.mark.parametrize("is_reported", [True, False])
def test_a_dry_run_predicts_that_the_quorum_is_at_risk(stepped, hints, mishap, is_reported):
    stepped.start(a_lab(4)).cluster(control_plane="cp", schedulerHints=hints)
    check_health(stepped)
    stepped.control_plane("cp", 3)
    (name,), (other,), _ = (names for _, names in sorted(all_joined(stepped, 3).items()))
    stepped.polls(1)
    stepped.stop_controller()
    if mishap == "stopped":
        stepped.pve.stop_guest(stepped.vm(other).vmid)
    else:
        stepped.pve.set_host("pve2", "offline")
    if is_reported:
        stepped.start_controller()
        stepped.reaches("VMNotRunning" if mishap == "stopped" else "HostOffline", other)
        stepped.stop_controller()
    let_pass(20)
    stepped.pve.calls.clear()

    status, said = dry_run(stepped)

    stepped.host("pve1", taints=[TAINT])
    stepped.start_controller()
    message = stepped.reaches("QuorumAtRisk", name, type="Evicting")
    assert (status, said[-1]) == (1, f"{name}: {message.removeprefix('pve1 has a NoExecute taint; ')}")


def test_a_drain_warns_when_it_leaves_a_control_plane_on_too_few_hosts(stepped):
    stepped.start(a_lab(3)).cluster(control_plane="cp", schedulerHints=LIVE)
    stepped.control_plane("cp", 3)
    all_joined(stepped, 3)
    stepped.polls(1)
    crowded = f"in {stepped.namespace}/c, host pve2 holds 2 of the 3 control-plane machines, so its loss would cost"

    rehearsed = command(stepped, "drain", "pve1", "--dry-run")
    said = command(stepped, "drain", "pve1").stdout.splitlines()

    assert (rehearsed.exit_code, f"warning: afterwards {crowded}" in rehearsed.stdout) == (0, True)
    assert said[-2] == f"warning: {crowded} the cluster its quorum"
