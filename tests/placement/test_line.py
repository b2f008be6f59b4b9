"""Who gets room first, and which change wakes whom."""

import ast
import gc
import weakref
from pathlib import Path

import pytest

import capmox_py
from capmox_py.api.names import HOSTNAME_LABEL
from capmox_py.scheduler import schedule
from capmox_py.scheduler.decision import Cure
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules import RULES
from tests.placement.builders import Live, a_lab, key, request
from tests.placement.sharing import Shared

CONTROL_PLANE = {"control_plane": True}


@pytest.fixture
def full():
    return Live(a_lab().guest("pve1", 64, vmid=500))


def test_a_waiting_control_plane_gets_room_before_workers_that_waited_longer(full):
    waiting = [request("w0", gib=40), request("w1", gib=40), request("cp", CONTROL_PLANE, gib=40)]
    assert [full.reserve(each).reason for each in waiting] == ["WaitingForHost"] * 3

    del full.lab.guests[500]

    assert full.poll() == ["cp", "w0", "w1"]
    assert [full.place(each) for each in waiting] == [None, None, "pve1"]


def test_room_that_was_kept_for_a_control_plane_is_offered_again_when_it_stops_waiting(full):
    full.reserve(request("cp", CONTROL_PLANE, gib=40))
    del full.lab.guests[500]
    full.poll()
    assert full.place(request("worker", gib=40)) is None
    full.woken.clear()

    full.datacenter.stop_waiting(key("cp"))

    assert (full.woken, full.place(request("worker", gib=40))) == (["worker"], "pve1")


def test_the_oldest_worker_is_woken_first_in_whatever_order_they_joined(full):
    for name, created in [("a", "2030-01-02T00:00:00Z"), ("z", "2030-01-01T00:00:00Z")]:
        full.reserve(request(name, {"created": created}))
    del full.lab.guests[500]

    assert full.poll() == ["z", "a"]


def test_a_machine_that_could_get_no_working_vm_takes_no_room_and_no_place_in_line():
    live = Live(a_lab(gib=32).template(agent=0))
    first = live.reserve(request("first", CONTROL_PLANE, gib=24))

    assert (first.placement, first.reason, first.rejected.host) == (None, "InvalidConfiguration", "pve1")
    assert not live.datacenter.is_waiting(key("first"))
    assert live.place(request("second", gib=24, checks={"skipQemuGuestAgent": True})) == "pve1"


def test_a_hard_spread_waits_for_a_full_host():
    live = Live(a_lab(2).guest("pve2", 64, vmid=500))
    constraint = {"topologyKey": HOSTNAME_LABEL, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    first, second = (request(name, hints={"topologySpreadConstraints": [constraint]}) for name in "ab")
    live.place(first)
    assert "1 spread, 1 memory" in live.reserve(second).message

    del live.lab.guests[500]

    assert live.poll() == ["b"]
    assert live.place(second) == "pve2"


def test_a_change_wakes_only_those_whom_it_may_help_whatever_the_rules_are_called(monkeypatch):
    for number, rule in enumerate(RULES):
        monkeypatch.setattr(rule, "name", f"rule-{number}")
    live = Live(a_lab().host("pve2", state="unresponsive").storage("tank", used=990))
    live.reserve(request("memory", gib=100, allowedNodes=["pve1"]))
    live.reserve(request("storage", storage="tank", allowedNodes=["pve1"]))
    live.reserve(request("state", allowedNodes=["pve2"]))

    assert live.poll() == []
    live.lab.storage("tank", used=10)
    assert live.poll() == ["storage"]
    live.datacenter.host_is_back("pve2")
    assert live.woken == ["storage", "state"]


@pytest.mark.parametrize(("declared", "woken"), [({}, ["m"]), ({"cured_by": Cure.HOST_ANSWERS}, [])])
def test_a_new_rule_needs_no_code_elsewhere_and_by_default_any_change_wakes_its_machines(monkeypatch, declared, woken):
    rule = type("Never", (Rule,), {"name": "never", "filter": lambda self, _: self.refuse("no"), **declared})
    monkeypatch.setattr(schedule, "RULES", (*RULES, rule))
    live = Live(a_lab())
    assert live.reserve(request("m")).message == "0/1 hosts fit: 1 never. pve1: no"

    live.lab.storage("ceph", shared=True, used=10)

    assert live.poll() == woken


def test_no_code_outside_the_rules_imports_one_or_tests_for_its_name():
    names, root = {rule.name for rule in RULES}, Path(capmox_py.__file__).parent
    found = []
    for file in (file for file in root.rglob("*.py") if file.parent != root / "scheduler/rules"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("capmox_py.scheduler.rules"):
                found += [(file.name, each.name) for each in node.names if each.name != "RULES"]
            elif isinstance(node, ast.Compare | ast.BinOp | ast.Call):
                parts = list(ast.walk(node))
                if any(isinstance(part, ast.Attribute) and part.attr in ("rule", "rules") for part in parts):
                    found += [(file.name, p.value) for p in parts if isinstance(p, ast.Constant) and p.value in names]

    assert found == []


def test_a_new_listing_lets_go_of_the_snapshot_of_the_last_decision():
    fleet = Shared(a_lab(2, gib=64))
    fleet.ask("dev/a", 8)
    fleet.ask("dev/large", 1000)
    [(_, placer)] = fleet.datacenter._placers.values()
    last = weakref.ref(placer)
    del placer

    fleet.poll()
    gc.collect()

    assert last() is None
