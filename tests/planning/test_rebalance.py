"""The rules of `rebalance`, on hosts a, b, c... of 100 GiB and 100 threads, so that a size is a percentage."""

import random
from dataclasses import replace

import pytest

from benchmarks import fleets, rebalancing
from capmox_py.api import names
from capmox_py.api.host import ProxmoxHost
from capmox_py.datacenter.inventory import Guest, Host
from capmox_py.planning.rebalance import rebalance
from capmox_py.planning.spreads import spreads_of

HARD = {"topologyKey": names.HOSTNAME_LABEL, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
PACKS = {"strategy": "MostAllocated"}


class Fleet:
    def __init__(self, hosts="abc"):
        self.hosts = [Host(name, "online", 100 * 1024, 100) for name in hosts]
        self.moves, self.pinned, self.guests, self.objects, self.domains = [], [], [], [], {}

    def group(self, name, hosts, gib=10, vcpus=1, *, pinned=False, hints=None, **cluster):
        """One machine for each letter of `hosts`. The group `cp` is a control plane."""
        for index, host in enumerate(hosts):
            member = fleets.worker(name, index)
            if name == "cp":
                member = replace(member, labels={names.CONTROL_PLANE_LABEL: ""})
            vmid = 1000 + len(self.moves) + len(self.pinned)
            move = rebalancing.a_move(member, gib, vcpus, fleets.cluster(hints or {}, **cluster), vmid, host)
            (self.pinned if pinned else self.moves).append(move)
        return self

    def stranger(self, host, gib, status="running"):
        self.guests.append(Guest(500 + len(self.guests), host, status=status, memory_mib=round(gib * 1024), vcpus=1))
        return self

    def host(self, name, labels=None, **spec):
        self.objects.append(
            ProxmoxHost.model_validate({"metadata": {"name": name, "labels": labels or {}}, "spec": spec})
        )
        return self

    def racks(self, racks):
        for host, rack in zip(self.hosts, racks, strict=True):
            self.host(host.name, {"rack": rack})
        self.domains = {("control plane", "default", "bench"): set(racks)}
        return self

    def result(self, **options):
        machines = [*self.moves, *self.pinned]
        placer = rebalancing.placer_with(machines, self.hosts, self.guests, self.objects)
        return rebalance(placer, self.moves, list(spreads_of(machines, self.domains)), **options)

    def proposals(self, **options):
        return [
            f"{each.member.name} {each.source}>{each.target} {each.purpose}"
            for each in self.result(**options).proposals
        ]


def test_a_broken_constraint_is_mended_in_the_fewest_moves():
    fleet = Fleet("abcd").group("w", "aaaabb", hints=PACKS | {"topologySpreadConstraints": [HARD]})

    assert fleet.proposals() == ["w-0 a>c spread", "w-1 a>d spread"]


def test_spread_comes_before_load_and_may_make_it_less_even():
    fleet = (
        Fleet().group("w", "aab", hints={"topologySpreadConstraints": [HARD]}).group("big", "c", 30).stranger("c", 40)
    )

    assert fleet.proposals() == ["w-0 a>c spread", "big-0 c>a load"]
    assert fleet.proposals(max_moves=1) == ["w-0 a>c spread"]
    assert [fleet.result(max_moves=most).is_cut_short for most in (0, 1, 2)] == [True, True, False]


def test_a_soft_constraint_is_not_broken_spread():
    assert Fleet().group("w", "aaa").stranger("b", 30).stranger("c", 30).proposals() == []


def test_a_control_plane_is_moved_until_no_host_has_a_majority():
    assert Fleet("abcde").group("cp", "aaaab", hints=PACKS).proposals() == ["cp-0 a>c spread", "cp-1 a>d spread"]


@pytest.mark.parametrize(("racks", "moves"), [("1123", ["cp-0 a>d spread"]), ("1122", [])])
def test_a_domain_counts_only_if_there_are_three(racks, moves):
    fleet = Fleet("abcd").racks(racks).group("cp", "abc", hints=PACKS, failureDomainKey="rack")

    assert fleet.proposals() == moves


def test_a_spread_that_no_allowed_move_mends_is_named():
    result = Fleet().group("cp", "aab", pinned=True).result()

    assert (result.proposals, [each.group_name for each in result.broken]) == ([], ["control plane"])


def test_a_move_for_load_worsens_no_spread():
    fleet = Fleet("ab").group("w", "ab").stranger("a", 50)
    lenient = {"topologySpreadConstraints": [HARD | {"maxSkew": 2}]}

    assert fleet.proposals() == []
    assert Fleet("ab").group("w", "ab", hints=lenient).stranger("a", 50).proposals() == ["w-0 a>b load"]
    assert Fleet().group("cp", "abc", hints=lenient).stranger("a", 50).proposals() == []


def test_nor_the_spread_of_another_group_that_counts_the_machine():
    both = HARD | {"labelSelector": {"matchLabels": {names.CLUSTER_NAME_LABEL: "bench"}}}
    fleet = Fleet("ab").group("w", "a").stranger("a", 50)
    assert fleet.proposals() == ["w-0 a>b load"]

    assert fleet.group("v", "b", pinned=True, hints={"topologySpreadConstraints": [both]}).proposals() == []


@pytest.mark.parametrize(
    ("on_b", "moves"),
    [
        pytest.param(38.9, 1, id="gains 1.1 of an average of 44.45"),
        pytest.param(39.2, 0, id="gains 0.8 of an average of 44.6"),
        pytest.param(40, 0, id="would only swap the two loads"),
    ],
)
def test_a_move_must_gain_two_percent_of_the_average_load(on_b, moves):
    assert len(Fleet("ab").group("w", "a").stranger("a", 40).stranger("b", on_b).proposals()) == moves


def test_load_is_the_higher_of_memory_and_cpu():
    fleet = Fleet().group("w", "a").stranger("a", 40).group("busy", "b", 1, 60, pinned=True).stranger("c", 20)

    result = fleet.result()
    assert (result.loads_before, result.loads_after) == ({"a": 0.5, "b": 0.6, "c": 0.2}, {"a": 0.4, "b": 0.6, "c": 0.3})


@pytest.mark.parametrize(("counts", "moves"), [(True, ["w-0 a>b load"]), (False, [])])
def test_stopped_guests_count_as_the_clusters_count_them(counts, moves):
    fleet = Fleet("ab").group("w", "a", hints={"countStoppedGuests": counts}).stranger("a", 40, "stopped")

    assert fleet.proposals() == moves


def test_packed_machines_do_not_move_for_load():
    assert Fleet().group("w", "aaa", hints=PACKS).proposals() == []


@pytest.mark.parametrize(
    "spec",
    [
        {"unschedulable": True},
        {"memoryAdjustment": 5},
        {"taints": [{"key": "old", "effect": "NoSchedule"}]},
        {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]},
    ],
    ids=str,
)
def test_the_emptiest_host_is_passed_over_if_it_does_not_want_the_machine(spec):
    fleet = Fleet().group("w", "a").stranger("a", 50).stranger("c", 20).host("b", **spec)

    assert fleet.proposals() == ["w-0 a>c load"]


@pytest.mark.parametrize("seed", range(20))
def test_a_second_run_proposes_nothing(seed):
    rng, fleet = random.Random(seed), Fleet("abcde")
    for name in ("cp", "u", "v", "w"):
        hints = {"memoryAdjustment": 150, "topologySpreadConstraints": rng.choice([[], [HARD]])}
        fleet.group(
            name, rng.choices("aabbcde", k=rng.randint(3, 6)), rng.randint(2, 20), rng.randint(1, 16), hints=hints
        )

    targets = {each.member.name: each.target for each in fleet.result().proposals}
    fleet.moves = [
        replace(
            move,
            placement=move.placement.model_copy(update={"host": targets.get(move.member.name, move.placement.host)}),
        )
        for move in fleet.moves
    ]

    assert targets
    assert fleet.proposals() == []


@pytest.mark.parametrize("seed", [0, 7, 12])
def test_the_benchmarks_workloads_are_evened_out(seed):
    result = rebalancing.measure(seed)

    assert result.before > rebalancing.TARGET >= result.after
    assert (result.moves <= rebalancing.MOST_MOVES, result.second_moves) == (True, 0)
