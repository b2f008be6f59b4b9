"""A rolling update ends as evenly spread as it began."""

import itertools
from collections import Counter

import pytest

from tests.scheduler.builders import a_datacenter, a_member, a_request, a_taint, host_of

HOSTS = ["pve1", "pve2", "pve3"]
ROLES = {
    "control plane, by UpToDate": ({"control_plane": True, "outdated": True}, {"control_plane": True}),
    "control plane, by template": (
        {"control_plane": True, "revision": "v1"},
        {"control_plane": True, "revision": "v2"},
    ),
    "workers": ({"revision": "set-1"}, {"revision": "set-2"}),
}
OLD, NEW = ROLES["workers"]


def at(minute):
    return f"2026-01-01T00:{minute:02}:00Z"


def emptiest(name):
    lab = a_datacenter(3, gib=128)
    for host in set(HOSTS) - {name}:
        lab.guest(host, 96, 30)
    return lab


def roll(lab, hosts, old, new, hints=None):
    """Adds one machine and then removes the oldest, until none is left."""
    members = [a_member(created=at(minute), **old) for minute in range(len(hosts))]
    for host, member in zip(hosts, members, strict=True):
        lab.put(host, member)
    for minute, member in enumerate(members, 30):
        lab.place(a_request(a_member(created=at(minute), deletion_order="Oldest", **new), hints))
        lab.forget(member)
    return Counter(placed.placement.host for placed in lab.snapshot.machines())


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("role", ROLES)
def test_three_machines_end_one_on_each_host(role, host):
    for order in itertools.permutations(HOSTS):
        assert roll(emptiest(host), order, *ROLES[role]) == Counter(HOSTS)


@pytest.mark.parametrize("host", HOSTS)
def test_nine_workers_end_three_on_each_host(host):
    assert roll(emptiest(host), sorted(HOSTS * 3), OLD, NEW) == Counter(HOSTS * 3)


@pytest.mark.parametrize("when", ["DoNotSchedule", "ScheduleAnyway"])
@pytest.mark.parametrize("roomiest", "abc")
def test_with_hosts_to_spare_three_machines_end_one_in_each_zone(roomiest, when):
    hints = {"topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": when}]}
    for order in itertools.permutations("abc"):
        lab = a_datacenter()
        for zone, number in itertools.product("abc", "12"):
            lab.host(zone + number, 256 if zone == roomiest else 32, labels={"zone": zone})

        hosts = roll(lab, [zone + "1" for zone in order], OLD, NEW, hints)

        assert sorted(host[0] for host in hosts.elements()) == ["a", "b", "c"]


def one_old_on_each(lab):
    for minute, host in enumerate(HOSTS):
        lab.put(host, a_member(created=at(minute), **OLD))
    return lab


@pytest.mark.parametrize(
    ("member", "host"),
    [
        pytest.param(NEW | {"created": at(30)}, "pve1", id="beside the oldest"),
        pytest.param(NEW, "pve1", id="a planned machine is the newest"),
        pytest.param(OLD | {"created": at(30)}, "pve3", id="scaling up is no update"),
        pytest.param(NEW | {"created": "2025-01-01T00:00:00Z"}, "pve3", id="younger siblings are not outdated"),
        pytest.param(NEW | {"deployment": None}, "pve3", id="a deployment's revisions mean nothing to a lone worker"),
    ],
)
def test_when_an_update_is_under_way(member, host):
    assert host_of(one_old_on_each(emptiest("pve3")).decide(a_request(a_member(**member)))) == host


def test_a_host_without_siblings_goes_first():
    lab = one_old_on_each(emptiest("pve3")).host("pve4", 8, 2)

    assert host_of(lab.decide(a_request(a_member(**NEW)))) == "pve4"


def test_the_update_does_not_return_to_a_softly_tainted_host():
    lab = emptiest("pve3").host("pve1", 128, taints=[a_taint("old:PreferNoSchedule")])

    assert host_of(one_old_on_each(lab).decide(a_request(a_member(**NEW)))) == "pve2"


def test_a_gap_is_filled_even_where_load_would_outweigh_it():
    lab = emptiest("pve3")
    for host, member in [("pve1", NEW)] * 5 + [("pve2", NEW)] * 6 + [("pve3", OLD)] * 6:
        lab.put(host, a_member(created=at(0), **member))

    assert host_of(lab.decide(a_request(a_member(**NEW)))) == "pve1"


def test_packed_workers_stay_packed():
    lab = a_datacenter(3)
    lab.put("pve2", a_member(created=at(0), **OLD), gib=16)

    assert host_of(lab.decide(a_request(a_member(**NEW), hints={"strategy": "MostAllocated"}))) == "pve2"


@pytest.mark.parametrize(
    ("role", "order", "host"),
    [
        ("workers", "Random", "pve2"),
        ("workers", "Oldest", "pve1"),
        ("workers", "Newest", "pve3"),
        ("control plane, by template", "Random", "pve1"),
    ],
)
def test_a_new_machine_goes_beside_the_one_that_cluster_api_removes_next(role, order, host):
    lab, (old, new) = a_datacenter(3), ROLES[role]
    for minute, (name, where) in enumerate(zip("bac", HOSTS, strict=True)):
        lab.put(where, a_member(name, created=at(minute), **old))

    assert host_of(lab.decide(a_request(a_member(created=at(30), deletion_order=order, **new)))) == host
