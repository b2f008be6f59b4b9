"""`rebalance`, with the controller at work. Its rules are tested in tests/planning/test_rebalance.py."""

import json

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from tests.controllers.commands import command, interrupt_after, lines, start
from tests.controllers.moves import LIVE, all_joined, is_asked_to_move
from tests.controllers.test_eviction_strategies import EVERYWHERE, ON_PVE1, actions, unlike_cpus


def moves(rig, *arguments):
    result = command(rig, "rebalance", "-o", "json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["moves"]


def hosts(rig):
    return sorted(vm.host for vm in rig.vms().values())


def test_it_proposes_and_changes_nothing_until_it_is_applied(stepped):
    first, second, _ = sorted(start(stepped, LIVE, 3))

    proposed, table = moves(stepped), command(stepped, "rebalance").stdout
    stepped.polls(2)

    common = {"namespace": stepped.namespace, "from": "pve1", "purpose": "load"}
    assert proposed == [common | {"name": first, "to": "pve2"}, common | {"name": second, "to": "pve3"}]
    assert lines(stepped, table)[-4:] == ["HOST LOAD AFTER", "pve1 19% 6%", "pve2 0% 6%", "pve3 0% 6%"]
    assert actions(stepped) == []

    assert moves(stepped, "--apply") == proposed
    assert (hosts(stepped), actions(stepped), moves(stepped)) == (["pve1", "pve2", "pve3"], ["migrate"] * 2, [])


def test_max_moves_says_that_it_left_some_out(stepped):
    start(stepped, LIVE, 3)

    result = command(stepped, "rebalance", "--max-moves", 1, "--apply")

    assert hosts(stepped) == ["pve1", "pve1", "pve2"]
    assert result.stderr == "note: more moves would help than --max-moves allows\n"


def test_it_mends_the_condition_control_plane_spread(stepped):
    stepped.start().cluster(control_plane="cp", schedulerHints=LIVE | {"strategy": "MostAllocated"}, **ON_PVE1)
    stepped.control_plane("cp", 3)
    all_joined(stepped, 3)
    stepped.patch("c", EVERYWHERE, PROXMOX_CLUSTER)
    stepped.reaches("SameHost", "c", type="ControlPlaneSpread", resource=PROXMOX_CLUSTER)

    assert [move["purpose"] for move in moves(stepped, "--apply")] == ["spread"] * 2
    stepped.reaches("Spread", "c", type="ControlPlaneSpread", resource=PROXMOX_CLUSTER)


def test_it_leaves_the_machines_that_are_replaced_or_paused_and_says_so(stepped):
    start(stepped, {}, 3)
    replaced = command(stepped, "rebalance", "--apply")
    stepped.patch("c", {"spec": {"schedulerHints": LIVE}}, PROXMOX_CLUSTER)
    stepped.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
    paused = command(stepped, "rebalance", "--apply")

    assert replaced.stderr.startswith("note: 3 machines left in place: evictionStrategy is Replace")
    assert (paused.stderr, actions(stepped)) == ("note: 3 machines left in place: paused\n", [])


def test_it_proposes_no_move_that_the_controller_would_refuse(stepped):
    start(stepped, LIVE, 3, unlike_cpus())

    assert moves(stepped) == []


def test_a_refused_move_ends_the_run_with_its_cause(stepped):
    start(stepped, LIVE, 4)
    stepped.pve.set_timing(tasks={"qmigrate": 20})
    closed = []

    def close_pve3(_):
        closed[:] = closed or [stepped.host("pve3", unschedulable=True)]

    result = command(stepped, "rebalance", "--apply", meanwhile=close_pve3)

    assert (result.exit_code, actions(stepped)) == (1, ["migrate"])
    assert "has not moved to pve3: pve3 cannot take VM" in result.stderr
    assert "is marked unschedulable" in result.stderr


def test_a_move_that_keeps_failing_is_withdrawn(stepped):
    names = start(stepped, LIVE, 3)
    stepped.pve.faults.fail_task("qmigrate", times=100)

    result = command(stepped, "rebalance", "--apply")

    assert (result.exit_code, "(attempt 3)" in result.stderr) == (1, True)
    assert (hosts(stepped), any(is_asked_to_move(stepped, name) for name in names)) == (["pve1"] * 3, False)


def test_a_run_after_an_interruption_counts_on_the_move_that_is_under_way(stepped):
    start(stepped, LIVE, 3)
    stepped.pve.set_timing(tasks={"qmigrate": 60})

    assert command(stepped, "rebalance", "--apply", meanwhile=interrupt_after(20)).exit_code == 130
    assert [move["to"] for move in moves(stepped, "--apply")] == ["pve3"]
    assert hosts(stepped) == ["pve1", "pve2", "pve3"]
