"""What must hold for any teams and any order of events. Each seed draws its own, and the sums are done afresh here."""

import os
import random
from collections import Counter

import pytest

from tests.placement.builders import a_lab
from tests.placement.sharing import VICTIM, Shared, a_quota

SEEDS = range(60 if os.environ.get("E2E_LONG") else 4)
HOST_GIB = 64
TEAMS = ("a", "b", "c", "d")


def gib_of(machine):
    return machine.placement.size.memory_mib // 1024


def any_member(draw):
    kind = {"control_plane": draw.random() < 0.15, "removable": draw.random() < 0.85}
    return kind | {"preemptible": draw.random() < 0.7 and not kind["control_plane"]}


def any_event(draw, fleet):
    """Lets something happen that is not a new machine."""
    placed, waiting, chance = sorted(map(str, fleet.placed)), sorted(map(str, fleet.waiting)), draw.random()
    if chance < 0.15 and placed:
        fleet.delete(draw.choice(placed))
    elif chance < 0.45:
        fleet.finish()
    elif chance < 0.55 and waiting:
        fleet.replace_waiting(draw.choice(waiting))
    elif chance < 0.6:
        fleet.restart()
    else:
        for name in placed:
            fleet.provision(name)
    fleet.settle()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_no_placement_takes_a_quota_past_hard(seed):
    draw = random.Random(seed)
    gib, machines, vcpus = draw.randint(40, 120), draw.randint(3, 9), draw.randint(8, 30)
    here = Shared(a_lab(3), a_quota("ab", "ab", hard={"memory": f"{gib}Gi", "machines": machines, "cpu": vcpus}))
    fleets, reasons = [here, Shared(a_lab(2), beside=here)], set()

    for number in range(50):
        fleet, name = draw.choice(fleets), f"{draw.choice('abc')}/g{draw.randrange(2)}-{number}"
        fleet.ask(name, draw.choice([4, 16, 32]), draw.randrange(3), any_member(draw), vcpus=draw.choice([1, 4]))
        reasons.add(fleet.answers[name].reason)
        fleet.preempt()
        any_event(draw, fleet)
        for each in fleets:
            each.settle()

        counted = [it for each in fleets for it in each.placed.values() if it.member.namespace in "ab"]
        assert len(counted) <= machines
        assert sum(map(gib_of, counted)) <= gib
        assert sum(each.placement.size.vcpus for each in counted) <= vcpus
    assert "OverQuota" in reasons


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_only_preemptible_workers_of_lower_priority_go_and_none_could_have_been_spared(seed):
    draw = random.Random(seed)
    fleet = Shared(a_lab(3), a_quota("a", "a", maxPriority=1), a_quota("b", "b", preemptible=True))
    asked = {}

    def priority(name):
        return min(asked[name].member.priority, 1) if name.startswith("a/") else asked[name].member.priority

    for number in range(60):
        name = f"{draw.choice(TEAMS)}/g{number}"
        asked[name] = fleet.machine(
            name, draw.choice([8, 16, 24, 48]), draw.randrange(2 + number // 8), any_member(draw)
        )
        fleet.reconcile(asked[name])
        while victims := fleet.preempt():
            winner, (host,) = str(fleet.preempted[-1][0]), {fleet.host(victim) for victim in victims}
            for victim in (asked[victim].member for victim in victims):
                assert (victim.is_control_plane, victim.removable) == (False, True)
                assert victim.preemptible or victim.namespace == "b"
                assert priority(str(victim)) < priority(winner)
            staying = [
                each for each in fleet.placed.values() if each.placement.host == host and not each.member.deleting
            ]
            ahead = fleet.datacenter.waiters()
            ahead = ahead[: [str(each.request.member) for each in ahead].index(winner)]
            with fleet.datacenter.placer(fleet) as placer:
                holds = [(each, placer.decide(each.request).hold) for each in ahead]
            promised = [each for each, hold in holds if hold and hold.placement and hold.host == host]
            wanted = sum(each.machine.memory_mib for each in [asked[winner], *(it.request for it in promised)]) // 1024
            spare_gib = HOST_GIB - sum(map(gib_of, staying)) - wanted
            assert 0 <= spare_gib < min(asked[victim].machine.memory_mib // 1024 for victim in victims)
        if draw.random() < 0.7:
            fleet.finish()
        fleet.settle()
    assert fleet.preempted


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("priority", [1, 0])
@pytest.mark.slow
def test_a_large_machine_is_placed_although_small_ones_keep_coming_but_only_with_a_higher_priority(seed, priority):
    """Nobody is preemptible. Whenever a small machine ends, at random, more of them are already waiting."""
    draw = random.Random(seed)
    fleet = Shared(a_lab(3))
    for number in range(26):
        fleet.ask(f"dev/s-{number}", 8)
    fleet.ask(large := "prod/large-0", draw.choice([32, 48, 64]), priority)

    for number in range(26, 150):
        fleet.ask(f"dev/s-{number}", 8)
        fleet.finish(draw.choice(sorted(map(str, fleet.placed))))
        if number % 10 == 0:  # a MachineHealthCheck replaces it, and its successor comes late
            gib = fleet.waiting["prod", large[5:]].machine.memory_mib // 1024
            fleet.replace_waiting(large)
            fleet.settle()
            fleet.ask(large := f"prod/large-{number}", gib, priority)
        fleet.settle()
        if fleet.host(large):
            break

    assert bool(fleet.host(large)) == bool(priority)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_groups_that_want_more_than_there_is_come_to_rest(seed):
    """Each victim is replaced at once, as its MachineSet would do."""
    draw = random.Random(seed)
    fleet, made = Shared(a_lab(2)), Counter()
    groups = {f"{team}/w": (draw.choice([16, 24, 40]), draw.randrange(4)) for team in TEAMS}

    def add(group):
        made[group] += 1
        fleet.ask(f"{group}-{made[group]}", *groups[group], VICTIM)

    for group in draw.sample([*groups] * 3, 12):
        add(group)
    for _ in range(20):
        victims = fleet.preempt()
        fleet.finish()
        for victim in victims:
            add(victim.partition("-")[0])
        fleet.settle()
        for name in list(fleet.placed):
            fleet.provision(str(name))
        fleet.settle()

    assert (victims, fleet.preempt()) == ([], [])
    pairs = {(winner.group, victim.group) for winner, victim in fleet.preempted}
    assert not pairs & {(victim, winner) for winner, victim in pairs}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_a_crash_at_any_point_of_a_preemption_removes_no_extra_machine(seed):
    def victims(crash_after=None, *, gone_meanwhile=False):
        draw, fleet = random.Random(seed), Shared(a_lab(3))
        for number in range(30):
            fleet.ask(f"dev/s-{number}", draw.choice([8, 8, 16]), draw.randrange(3), VICTIM)
        fleet.ask("prod/w-0", draw.choice([32, 48, 64]), 9)
        if crash_after is not None:
            fleet.preempt(at_most=crash_after)
            if gone_meanwhile:
                fleet.finish()
            fleet.restart()
        while fleet.preempt():
            pass
        fleet.finish()
        fleet.settle()
        assert fleet.host("prod/w-0")
        return [str(victim) for winner, victim in fleet.preempted if winner.namespace == "prod"]

    expected = victims()
    assert len(expected) > 1
    for count in {0, 1, len(expected) - 1, len(expected)}:
        assert victims(count, gone_meanwhile=count % 2) == expected
