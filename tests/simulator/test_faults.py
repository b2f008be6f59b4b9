from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from capmox_py.lab.pve import Simulator
from tests.simulator.lab import TEMPLATE, VM, Api, a_spec, eventually


def test_refusals_are_counted_off_or_seeded(pve, api):
    pve.faults.refuse("GET", "/version", 503, "busy", skip=1, times=2)
    assert [api.send("GET", "/version").reason for _ in range(4)] == ["OK", "busy", "busy", "OK"]

    def pattern():
        with Simulator(a_spec(), seed=7) as other:
            other.faults.refuse("*", "*", probability=0.5)
            client = Api(other.env())
            return [client.send("GET", "/version").ok for _ in range(8)]

    first = pattern()
    assert (first, set(first)) == (pattern(), {True, False})


def test_a_lost_reply_takes_effect_and_a_dropped_request_does_not(pve, api):
    pve.faults.lose_reply("POST", "*/clone")
    assert api.error("POST", f"{TEMPLATE}/clone", newid=200) == (596, "Connection timed out")
    pve.faults.lose_reply("WRITE", "*", "reset", vmid=201)
    pve.faults.drop("POST", "/nodes/{node}/qemu/{vmid}/clone", vmid=202)
    for vmid in (201, 202):
        with pytest.raises(requests.ConnectionError):
            api.clone(vmid)
    assert [write.vmid for write in pve.calls.journal("clone")] == [200, 201]
    assert [call.status for call in pve.calls] == [596, None, None]


def test_a_late_destroy_hits_the_vmids_next_owner_and_the_journal_shows_it(pve, api):
    late = pve.faults.deliver_late("DELETE", VM)
    assert api.error("DELETE", VM)[0] == 596
    pve.remove_guest(101)
    stranger = pve.clone_guest(900, 101)
    late.release()
    eventually(lambda: 101 not in pve.guests())
    last = pve.calls.journal()[-1]
    assert (last.action, last.uuid, last.caller) == ("destroy", stranger.uuid, "capmox@pve!lab")


def test_callbacks_stage_races_and_their_errors_surface(pve, api):
    pve.faults.before("POST", "*/clone", lambda call: pve.add_guest(int(call.params["newid"]), "a"))
    assert "already exists" in api.error("POST", f"{TEMPLATE}/clone", newid=200)[1]
    pve.faults.after("POST", "*/clone", lambda call: pve.migrate_guest(201, "b"))
    api.clone(201)
    assert pve.guest(201).host == "b"
    pve.faults.before("GET", "/version", lambda call: pve.guest(555))
    api.send("GET", "/version")
    with pytest.raises(KeyError, match="555"):
        pve.stop()


def test_tasks_take_their_time_and_may_warn(pve, api):
    pve.set_timing(clone=0.05, tasks={"qmstart": 600})
    pve.faults.warn_task("qmclone")
    assert api.outcome(api.clone()) == "WARNINGS: 1"
    assert api.get(f"/nodes/a/tasks/{api.ok('POST', f'{VM}/status/start')}/status")["status"] == "running"


def test_a_host_that_dies_takes_its_tasks_guests_and_entry_point(pve, api):
    through_a = Api(pve.env(), pve.url_of("a"))
    pve.edit_guest(101, onboot=1)
    pve.faults.hold_task("qmclone")
    upid = through_a.clone()
    pve.set_host("a", "offline")
    for attempt in ("kept connection", "new connection"):
        with pytest.raises(requests.ConnectionError, match="refused" if attempt == "new connection" else None):
            through_a.get("/version")
    assert api.error("GET", f"{VM}/config")[0] == 595
    pve.set_host("a", "online")
    assert through_a.outcome(upid) == "unexpected status"
    assert (pve.guest(200).lock, pve.guest(101).status, pve.guest(103).status) == ("clone", "running", "stopped")


def test_a_hanging_host_times_out_and_stays_listed(pve, api):
    pve.set_timing(proxyTimeout=0.02)
    pve.set_host("a", "hanging")
    assert api.error("GET", f"{VM}/config") == (596, "Connection timed out")
    assert api.rows()["node/a"]["status"] == "online"


def test_three_silent_agents_stall_a_host(pve, api):
    pve.set_timing(agentPing=600, proxyTimeout=0.02)
    pve.set_behaviour(101, agent="absent")
    pve.start_guest(101)
    with ThreadPoolExecutor(3) as threads:
        for _ in range(3):
            threads.submit(Api(pve.env()).send, "POST", f"{VM}/agent/ping")
        try:
            eventually(lambda: api.send("GET", f"{VM}/status/current").status_code == 596)
            assert api.get("/nodes/b/qemu")
            assert pve.calls.peak_in_flight == {"a": 4, "b": 1}
        finally:
            pve.stop()


def test_counts_outlast_the_bounded_record():
    with Simulator(a_spec(), history=2) as pve:
        api = Api(pve.env())
        for vmid in (900, 101, 900):
            api.get(f"/nodes/a/qemu/{vmid}/config")
        assert [call.params["vmid"] for call in pve.calls] == ["101", "900"]
        report = api.session.delete(f"{pve.url}/simulator/calls").json()
        assert (report["calls"], pve.calls.total) == ({"GET /nodes/{node}/qemu/{vmid}/config": 3}, 0)
