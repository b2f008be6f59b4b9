"""Promised room: for a machine whose record is on its way, and for a drained machine's replacement."""

from dataclasses import replace

import pytest

from capmox_py.kube.objects import Key
from capmox_py.placement.reservations import SUCCESSOR_SECONDS
from capmox_py.scheduler.charges import PlacedMachine
from tests.placement.builders import Live, a_lab, key, request
from tests.scheduler.builders import host_of

STRANGER = request("stranger", {"cluster": "other"}, gib=40)
SUCCESSOR = request("successor", gib=40, allowedNodes=["pve2"])


def test_a_decision_holds_its_room_until_it_is_known_that_its_record_will_not_be_written():
    live = Live(a_lab())

    assert [host_of(live.reserve(request(name, gib=40))) for name in "aba"] == ["pve1", None, "pve1"]
    live.woken.clear()
    live.remove("a")
    assert (live.woken, host_of(live.reserve(request("b", gib=40)))) == (["b"], "pve1")


def test_a_record_takes_the_place_of_its_reservation_for_every_login():
    live = Live(a_lab())
    blind = Live(a_lab())
    live.datacenter.snapshot(blind)

    assert [live.place(request(name, gib=30)) for name in "ab"] == ["pve1", "pve1"]
    assert "4096 MiB of 65536 left" in live.datacenter.reserve(request("c", gib=30), blind).message


@pytest.fixture
def draining():
    """`old` fills pve1, and the room on pve2 is kept for its replacement."""
    live = Live(a_lab(2))
    live.place(old := request("old", gib=40, allowedNodes=["pve1"]))
    supposed = replace(old.member, supposed=0)
    room = PlacedMachine(supposed, live.lab.decide(SUCCESSOR).placement)
    assert live.datacenter.keep_for_replacements({key("old"): [room]}) == {Key("default", "sample")}
    return live


def test_no_other_machine_takes_the_room_of_a_replacement(draining):
    stranger = request("stranger", {"cluster": "other"}, gib=40, allowedNodes=["pve2"])
    assert draining.place(stranger) is draining.place(request("scale-up", gib=40)) is None

    draining.start_deleting("old")
    assert draining.place(stranger) is None
    draining.remove("old")
    assert draining.place(stranger) is None

    assert draining.place(SUCCESSOR) == "pve2"
    assert draining.datacenter.keep_for_replacements({}) == set()


def test_the_room_is_still_kept_when_the_successors_first_record_is_refused(draining):
    draining.start_deleting("old")
    assert host_of(draining.reserve(SUCCESSOR)) == "pve2"
    assert draining.place(request("small", {"cluster": "other"}, gib=20, allowedNodes=["pve2"])) == "pve2"

    draining.remove("successor")

    assert (draining.place(STRANGER), draining.place(SUCCESSOR)) == (None, "pve2")


def test_a_withdrawn_request_frees_the_room(draining):
    draining.reserve(STRANGER)

    draining.datacenter.keep_for_replacements({key("old"): []})

    assert (draining.woken, draining.place(STRANGER)) == (["stranger"], "pve2")


def test_the_room_lapses_when_no_successor_comes(draining):
    stranger = request("stranger", {"cluster": "other"}, gib=40, allowedNodes=["pve2"])
    draining.start_deleting("old")
    draining.clock.advance(3600)  # its node takes long to drain
    draining.remove("old")
    draining.reserve(stranger)

    draining.clock.advance(SUCCESSOR_SECONDS - 1)
    assert draining.datacenter.keep_for_replacements({})
    draining.clock.advance(1)
    assert not draining.datacenter.keep_for_replacements({})
    assert (draining.woken, draining.place(stranger)) == (["stranger"], "pve2")
