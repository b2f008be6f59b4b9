"""The order of the line, held hosts, and the choice of victims. Hosts have 64 GiB, and machines 16 unless stated."""

from dataclasses import replace

import pytest

from capmox_py.kube.objects import Key
from capmox_py.placement.reservations import SUCCESSOR_SECONDS
from capmox_py.placement.roll_call import PATIENCE_SECONDS, RollCall
from capmox_py.placement.slots import CloneSlots
from tests.clock import ManualClock
from tests.placement.builders import Live, a_lab
from tests.placement.sharing import VICTIM, Shared, a_quota
from tests.scheduler.builders import a_member, refusals

CONTROL_PLANE = {"control_plane": True}


def filled(*hosts, quotas=()):
    """Each host is a list of (GiB, priority) of preemptible workers, which are called dev/h1-0, dev/h1-1..."""
    fleet = Shared(a_lab(len(hosts)), *quotas)
    for number, machines in enumerate(hosts, 1):
        for index, (gib, priority) in enumerate(machines):
            assert fleet.ask(f"dev/h{number}-{index}", gib, priority, VICTIM, allowedNodes=[f"pve{number}"])
    return fleet


def test_room_is_offered_by_priority_then_to_control_planes_then_by_age():
    fleet = Shared(a_lab())
    fleet.ask("a/first", 64, 9)
    for name, priority, member in [("a/old", 0, {}), ("b/new", 0, {}), ("b/cp", 0, CONTROL_PLANE), ("c/high", 1, {})]:
        fleet.ask(name, 64, priority, member)

    order = []
    for _ in range(4):
        fleet.finish(*map(str, fleet.placed))
        assert fleet.ask(f"d/newcomer-{len(order)}", 64) is None
        fleet.settle()
        order += map(str, fleet.placed)

    assert order == ["c/high", "b/cp", "a/old", "b/new"]


def test_a_machine_that_does_not_fit_lets_its_equals_pass_and_the_message_says_who_is_ahead():
    fleet = Shared(a_lab())
    fleet.ask("a/first", 32)

    assert [fleet.ask("a/big", 48), fleet.ask("b/big", 48), fleet.ask("b/small")] == [None, None, "pve1"]
    assert fleet.answers["b/big"].message.endswith("It is in line behind a/big")


def test_a_machine_learns_of_a_later_one_that_outranks_it():
    fleet = Shared(a_lab())
    fleet.ask("dev/huge", 100)
    fleet.ask("prod/huge", 100, 5)
    fleet.settle()

    assert fleet.answers["dev/huge"].message.endswith("It is in line behind prod/huge, which has priority 5")


def test_the_host_that_lacks_least_is_held_against_lower_workers_alone():
    fleet = Shared(a_lab(3).guest("pve3", 20))
    fleet.ask("dev/a", 40, allowedNodes=["pve1"])
    fleet.ask("dev/b", 32, allowedNodes=["pve2"])

    assert fleet.ask("prod/big", 48, 100) is None
    assert "It holds pve2: needs 49152 MiB; 32768 MiB of 65536 left" in fleet.answers["prod/big"].message
    there = {"gib": 1, "allowedNodes": ["pve2"]}
    assert fleet.ask("dev/low", **there) is None
    assert refusals(fleet.answers["dev/low"])["pve2"] == "priority: is held for prod/big, which has priority 100"
    assert fleet.ask("dev/cp", member=CONTROL_PLANE, **there) == fleet.ask("qa/equal", priority=100, **there) == "pve2"
    with fleet.datacenter.placer(fleet) as placer:
        drain = fleet.machine("dev/a", member={"supposed": 0, "replaces": Key("dev", "a")}, **there)
        assert placer.decide(drain).placement.host == "pve2"


def test_a_machine_that_would_fit_nowhere_holds_nothing_and_a_hold_ends_with_its_machine():
    fleet = Shared(a_lab())
    fleet.ask("dev/a", 32)
    fleet.ask("prod/huge", 65, 100)
    assert fleet.ask("dev/b", 1) == "pve1"
    fleet.ask("prod/big", 48, 100)
    assert fleet.ask("dev/c", 1) is None

    del fleet.waiting[Key("prod", "big")]
    fleet.datacenter.stop_waiting(Key("prod", "big"))
    fleet.settle()

    assert fleet.host("dev/c") == "pve1"


def test_a_successor_gets_the_place_of_a_replaced_machine():
    fleet = Shared(a_lab())
    for name in ("a/first", "a/w-1", "b/younger"):
        fleet.ask(name, 64)
    fleet.replace_waiting("a/w-1")
    fleet.finish("a/first")
    fleet.settle()

    assert (fleet.host("b/younger"), fleet.ask("a/other-1", 64), fleet.ask("a/w-2", 64)) == (None, None, "pve1")


@pytest.mark.parametrize("absence", ["pass_on_place", "keep_place"])
def test_a_hold_outlives_its_machine_or_an_error_by_two_minutes_and_preempts_nobody(absence):
    fleet = filled([(32, 0)])
    fleet.ask("prod/w-1", 48, 100)
    del fleet.waiting[Key("prod", "w-1")]
    getattr(fleet.datacenter, absence)(Key("prod", "w-1"))

    assert (fleet.ask("dev/small"), fleet.preempt()) == (None, [])
    for seconds, host in ((SUCCESSOR_SECONDS - 2, None), (1, "pve1")):
        fleet.clock.advance(seconds)
        fleet.poll()
        fleet.settle()
        assert fleet.host("dev/small") == host


def test_a_hold_counts_for_a_login_that_cannot_see_the_waiting_machines_template():
    fleet = Shared(a_lab().template(vmid=9001, agent=1))
    fleet.ask("dev/a", 32)
    fleet.ask("prod/big", 48, 100, templateID=9001)

    answer = fleet.datacenter.reserve(fleet.machine("dev/b"), Live(a_lab()))

    assert answer.rules == {"priority"}


def test_a_hold_stands_while_a_listing_still_shows_a_victims_destroyed_vm():
    fleet = Shared(a_lab())
    fleet.ask("dev/a", 32, 0, VICTIM)
    fleet.lab.guest("pve1", 32, vmid=700)
    fleet.placed[Key("dev", "a")] = replace(fleet.placed[Key("dev", "a")], vmid=700, arrived=True)
    fleet.poll()
    fleet.delete("dev/a")
    fleet.ask("prod/big", 48, 100)

    fleet.finish()
    assert fleet.ask("dev/successor") is None
    del fleet.lab.guests[700]
    fleet.poll()
    fleet.settle()
    assert fleet.host("prod/big") == "pve1"


@pytest.mark.parametrize(
    ("hosts", "victims"),
    [
        pytest.param([[(64, 5)], [(16, 1)] * 4], ["h2-2", "h2-3"], id="the lowest top priority"),
        pytest.param([[(32, 0)] * 2, [(16, 0)] * 4], ["h1-1"], id="then the fewest"),
        pytest.param([[(64, 0)], [(64, 0)]], ["h2-0"], id="then the youngest"),
        pytest.param([[(32, 0), (32, 5)]], ["h1-0"], id="the more important is spared"),
        pytest.param([[(8, 0), (48, 1), (8, 0)]], ["h1-1"], id="nobody goes who is not needed"),
        pytest.param([[(48, 100), (16, 0)]], [], id="nobody goes if that is not enough"),
    ],
)
def test_the_choice_of_victims(hosts, victims):
    fleet = filled(*hosts)
    fleet.ask("prod/big", 32, 100)

    assert fleet.preempt() == [f"dev/{name}" for name in victims]


@pytest.mark.parametrize(
    ("member", "quota", "is_preempted"),
    [
        ({"removable": True}, {}, False),
        ({"removable": True}, {"preemptible": True}, True),
        ({"removable": True} | CONTROL_PLANE, {"preemptible": True}, False),
        ({"preemptible": True}, {}, False),
        (VICTIM | {"priority": 100}, {}, False),
        (VICTIM | {"priority": 1000}, {"maxPriority": 99}, True),
    ],
)
def test_who_may_be_preempted(member, quota, is_preempted):
    fleet = Shared(a_lab(), a_quota(**quota))
    fleet.ask("dev/a", 64, member=member)
    fleet.ask("prod/big", 32, 100)

    assert bool(fleet.preempt()) == is_preempted


def test_nobody_is_preempted_for_a_machine_that_would_get_no_vm_or_has_room_coming():
    fleet = filled([(64, 0)], [(64, 0)], quotas=[a_quota("qa", ["qa"], hard={"machines": 0})])
    fleet.ask("qa/over-quota", 32, 100)
    fleet.ask("prod/no-vmid", 32, 100, vmIDRange={"start": 9000, "end": 9000})
    fleet.delete("dev/h1-0")
    fleet.ask("prod/patient", 32, 100)

    assert fleet.preempt() == []
    assert "It holds pve1" in fleet.answers["prod/patient"].message


def test_nobody_is_preempted_to_cure_real_use():
    fleet = filled([(64, 0)])
    fleet.lab.hosts["pve1"] = replace(fleet.lab.hosts["pve1"], used_memory_mib=2048)
    fleet.poll()
    fleet.ask("prod/careful", 32, 100, hints={"maxMemoryUsePercent": 90})

    assert fleet.preempt() == []


def test_two_machines_do_not_count_on_the_same_victims():
    fleet = filled([(32, 0)] * 2)
    fleet.ask("prod/a", 32, 100)
    fleet.ask("qa/b", 32, 100)

    assert [fleet.preempt(), fleet.preempt(), fleet.preempt()] == [["dev/h1-1"], ["dev/h1-0"], []]


def test_a_group_preempts_again_only_once_it_has_a_provisioned_machine():
    fleet = filled([(64, 0)], [(64, 0)])
    for name in ("prod/w-1", "prod/w-2"):
        fleet.ask(name, 64, 100)
    assert (fleet.preempt(), fleet.preempt()) == (["dev/h2-0"], [])
    fleet.finish()
    fleet.settle()
    assert (fleet.host("prod/w-1"), fleet.preempt()) == ("pve2", [])
    assert "Its group preempts no more" in fleet.answers["prod/w-2"].message

    fleet.provision("prod/w-1")
    fleet.settle()

    assert fleet.preempt() == ["dev/h1-0"]


def test_the_quota_that_a_preemption_needs_is_kept_for_it():
    fleet = filled([(64, 0)], [(48, 100)], quotas=[a_quota("prod", ["prod"], hard={"machines": 1})])
    fleet.ask("prod/big", 64, 100)
    assert fleet.preempt() == ["dev/h1-0"]

    assert (fleet.ask("prod/small", 1, 100), fleet.answers["prod/small"].reason) == (None, "OverQuota")


def test_turns_to_clone_follow_priority_and_control_planes_and_then_alternate():
    slots = CloneSlots(1, (woken := []).append)
    worker, control_plane, high = a_member().tier, a_member(control_plane=True).tier, a_member(priority=1).tier
    for key, tier in [("a0", worker), ("a1", worker), ("b1", worker), ("a2", control_plane), ("c1", high)]:
        slots.take(key, "ceph", key[0], tier)

    slots.leave("a0")
    for _ in range(3):
        slots.leave(woken[-1])

    assert woken == ["c1", "a2", "b1", "a1"]


def test_after_a_restart_those_who_waited_are_heard_first_but_not_for_ever():
    call = RollCall(clock := ManualClock())
    call.begin([a_member("high", priority=9), a_member("middle", priority=5)])
    call.answer(Key("default", "high"))

    assert [call.awaits_higher_than(a_member(priority=priority)) for priority in (4, 5)] == [True, False]
    clock.advance(PATIENCE_SECONDS)
    assert not call.awaits_higher_than(a_member())


def test_after_a_restart_a_machine_knows_of_an_older_equal_that_has_not_asked_yet():
    call = RollCall(ManualClock())
    call.begin([a_member("old", created="2030-01-02")])

    assert [call.awaits_older_than(a_member(created=f"2030-01-0{day}")) for day in (1, 2, 3)] == [False, False, True]
    assert not call.awaits_older_than(a_member(created="2030-01-03", priority=1))


@pytest.mark.parametrize("priority", [100, 50])
def test_nobody_is_preempted_for_room_that_anothers_victim_leaves_over(priority):
    fleet = filled([(64, 0)], [(64, 0)])
    fleet.ask("prod/a", 32, 100)
    fleet.ask("qa/b", 32, priority)

    assert [fleet.preempt(), fleet.preempt()] == [["dev/h2-0"], []]
    fleet.ask("lab/c", 32, 10)
    assert fleet.preempt() == ["dev/h1-0"]
    fleet.finish()
    fleet.settle()
    assert sorted(map(str, fleet.placed)) == ["lab/c", "prod/a", "qa/b"]


def test_nobody_is_preempted_on_a_host_that_stays_held_for_a_higher_priority():
    fleet = Shared(a_lab())
    for name, gib, member in [("dev/x", 16, VICTIM), ("dev/y", 16, VICTIM), ("dev/stays", 32, {})]:
        fleet.ask(name, gib, 0, member)
    for name, gib, priority in [("prod/a", 16, 100), ("prod/big", 48, 100), ("qa/b", 16, 50)]:
        fleet.ask(name, gib, priority)

    assert [fleet.preempt(), fleet.preempt()] == [["dev/y"], []]


def test_a_machine_that_has_just_got_its_room_preempts_nobody():
    fleet = filled([(16, 0), (32, 0), (16, 0)], [(64, 0)])
    asked = fleet.machine("qa/b", 16, 50)
    fleet.reconcile(asked)
    fleet.finish("dev/h1-0")
    assert fleet.reserve(asked).placement.host == "pve1"  # it stays in line until its reconcile ends
    fleet.ask("prod/big", 64, 100, allowedNodes=["pve1"])

    assert fleet.preempt() == []
