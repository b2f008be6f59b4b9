"""What logins, clusters and machines share on the way to Proxmox, stepped by hand on a manual clock."""

import contextvars
import json
import re
import threading
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
import requests
import responses

from capmox_py.controllers.connection import Connection
from capmox_py.datacenter.inventory import Needs
from capmox_py.proxmox import errors
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url
from capmox_py.proxmox.gate import STUCK_SECONDS, CallLine, Gate
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.proxmox.poller import Poller
from capmox_py.turns import PARTY
from tests.clock import ManualClock
from tests.waiting import eventually

LISTING, PROBE = "/cluster/resources", "/nodes/pve2/tasks/.*"


class Proxmox:
    """Two hosts with a guest each. `trouble` has what happens first to a call whose path matches."""

    def __init__(self, network):
        self.clock, self.trouble, self.asked, self.timeouts = ManualClock(), {}, [], []
        self.guests, self.changes = {101: "pve1", 102: "pve2"}, []
        self.datacenter = SimpleNamespace(
            gate=Gate(self.clock), listing_changed=self.changes.append, host_is_back=self.changes.append
        )
        for method in ("GET", "POST", "DELETE"):
            network.add_callback(method, re.compile(r"https://127\.0\.0\.1:1/.*"), self._answer)

    def client(self):
        client = Client(Credentials((Url("127.0.0.1", 1),), "capi@pve!ctl", "s3cret"), clock=self.clock)
        client.transport.gate = self.datacenter.gate
        return client

    def connection(self):
        connection = Connection(self.client(), lambda _: self.datacenter, 10, lambda _: None, lambda: None)
        connection.step()
        return connection

    def hang(self):
        self.clock.advance(self.timeouts[-1])
        raise requests.ReadTimeout from TimeoutError()

    def _answer(self, request):
        path = request.path_url.removeprefix("/api2/json").partition("?")[0]
        self.asked.append(path)
        self.timeouts.append(request.req_kwargs["timeout"][1])
        for pattern, happen in self.trouble.items():
            if re.fullmatch(pattern, path) and (status := happen()):
                return status, {}, "{}"
        rows = [{"type": "node", "node": host, "status": "online"} for host in ("pve1", "pve2")]
        rows += [{"type": "qemu", "vmid": vmid, "node": host} for vmid, host in self.guests.items()]
        certificates = [{"filename": "pve-root-ca.pem", "fingerprint": "AA"}]
        data = rows if path == LISTING else certificates if "certificates" in path else {}
        return 200, {}, json.dumps({"data": data})


@pytest.fixture
def pve():
    with responses.RequestsMock(assert_all_requests_are_fired=False) as network:
        yield Proxmox(network)


def working_for(party, function, *args):
    return contextvars.Context().run(lambda: PARTY.set(party) and function(*args))


def test_overdue_calls_turn_away_their_own_route_and_make_way_for_another():
    line = CallLine(2, "host pve1", clock := ManualClock())
    with line.passage("sick"), line.passage("sick"):
        clock.advance(STUCK_SECONDS)
        with pytest.raises(errors.Busy, match="earlier calls to host pve1"), line.passage("sick"):
            pass
        with line.passage("well"), line.passage("well"):
            pass


def test_clusters_take_turns_in_a_line():
    line, served, callers = CallLine(1, "host pve1", ManualClock()), [], []

    def call():
        with line.passage():
            served.append(PARTY.get())

    with line.passage():
        for party in "aaaaab":
            callers.append(threading.Thread(target=working_for, args=(party, call)))
            callers[-1].start()
            eventually(lambda: len(line._waiting) == len(callers))
    for caller in callers:
        caller.join()
    assert "".join(served) == "aabaaa"


@pytest.mark.parametrize("party", ["another cluster", "theirs"])
def test_silent_agents_keep_a_new_guest_waiting_for_one_question_at_most(party):
    poller = Poller(clock := ManualClock())
    for _ in range(500):
        working_for("theirs", poller.watch, "agents", lambda: clock.advance(3), lambda _: 0.5, list)
    clock.advance(1)
    for _ in range(500 if party == "theirs" else 1):
        poller.step()
    new = working_for(party, poller.watch, "agents", lambda: True, abs, list)
    poller.step()
    poller.step()
    assert new.result


def test_the_silent_agents_of_many_clusters_share_one_turn_and_each_gets_its_part():
    poller, asked = Poller(clock := ManualClock()), []

    def ask(party):
        asked.append(party)
        clock.advance(3)

    for party in ("a", "a", "a", "b", "c"):
        working_for(party, poller.watch, "agents", partial(ask, party), lambda _: 0, list)
    clock.advance(1)
    for _ in range(60):
        poller.step()
    working_for("booting", poller.watch, "agents", partial(ask, "booting"), lambda _: 0, list)
    clock.advance(1)
    asked.clear()
    for _ in range(6):
        poller.step()
    assert (asked[::2], sorted(asked[1::2])) == (["booting"] * 3, ["a", "b", "c"])


def test_a_lane_whose_thread_cannot_start_is_served_by_the_next(monkeypatch):
    poller = Poller()
    poller.start()
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            poller.watch("pve1", lambda: True, abs, list)
    pending = poller.watch("pve1", lambda: True, abs, list)
    assert eventually(lambda: pending.result)


@pytest.mark.parametrize("noticed_by", ["the poll", "a worker"])
def test_a_datacenter_that_hangs_is_reported_within_twenty_seconds(pve, noticed_by):
    connection, started = pve.connection(), pve.clock.monotonic()
    pve.trouble[LISTING] = pve.hang
    pve.asked.clear()
    if noticed_by == "a worker":
        pve.clock.advance(2)
        for _ in range(30):
            with pytest.raises(errors.Unreachable):
                connection.session.inventory_cache.refresh(1)
    while not connection.error:
        pve.clock.advance(0.5)
        connection.step()
    assert (str(connection.error), pve.asked) == ("https://127.0.0.1:1 did not answer in time", [LISTING])
    assert pve.clock.monotonic() - started <= 20


def test_waiting_for_a_workers_slow_listing_is_no_outage(pve):
    connection, errors_seen = pve.connection(), []

    def poll_meanwhile():
        pve.clock.advance(9)
        connection.step()
        errors_seen.append(connection.error)

    pve.clock.advance(5)
    pve.trouble[LISTING] = poll_meanwhile
    connection.session.inventory_cache.refresh()
    assert errors_seen == [None]


def test_a_change_is_announced_although_the_permissions_cannot_be_read(pve):
    cache = InventoryCache(pve.client(), pve.changes.append)
    pve.guests = {101: "pve1", 103: "pve1", 104: "pve1"}
    pve.trouble["/access/permissions"] = lambda: 500
    with pytest.raises(errors.Refused):
        cache.refresh()
    assert [change.vmids for change in pve.changes] == [{102, 103, 104}]

    pve.trouble.clear()
    cache.refresh()
    assert pve.asked[-2:] == [LISTING, "/access/permissions"]


def test_a_change_whose_announcement_fails_is_announced_again(pve):
    listeners = [pve.changes.append, lambda _: 1 / 0]
    cache = InventoryCache(pve.client(), lambda change: listeners.pop()(change))
    del pve.guests[102]
    with pytest.raises(ZeroDivisionError):
        cache.refresh()
    cache.refresh()
    assert [change.vmids for change in pve.changes] == [{102}]


def test_a_host_that_hangs_holds_a_decision_up_for_four_seconds_and_other_decisions_not_at_all(pve):
    cache, started = InventoryCache(pve.client()), pve.clock.monotonic()

    def decide_meanwhile():
        cache.gather(Needs(configs=frozenset({101})))
        pve.hang()

    pve.trouble["/nodes/pve2/.*"] = decide_meanwhile
    cache.gather(Needs(configs=frozenset({102}), sockets=frozenset({"pve2"})))
    assert (pve.clock.monotonic() - started, list(cache.inventory.configs)) == (4, [101])
    assert cache.inventory.listing.hosts["pve2"].state == "unresponsive"


def test_a_host_is_suspended_only_for_the_login_that_it_failed_and_until_it_answers_a_probe(pve):
    connection = pve.connection()
    pve.trouble[PROBE] = pve.hang
    assert not connection.client.answers("pve2")
    pve.trouble[PROBE] = lambda: pve.clock.advance(5)
    assert pve.client().answers("pve2")
    assert not connection.client.answers("pve2")

    connection.step()
    pve.clock.advance(1)
    connection.poller.step()
    pve.asked.clear()
    assert (connection.client.answers("pve2"), pve.changes[-1], pve.asked) == (True, "pve2", [])
    pve.clock.advance(5)
    assert (connection.client.answers("pve2"), pve.timeouts[-1]) == (True, 10)  # it has shown itself to be slow


def test_a_host_whose_calls_are_all_stuck_gets_no_clone(pve):
    client = pve.client()
    with ExitStack() as calls:
        for _ in range(2):
            calls.enter_context(client.transport.gate.line("host pve2").passage((client.transport, "pve2")))
        pve.clock.advance(STUCK_SECONDS)
        assert not client.answers("pve2")
    assert client.vm("pve2", 102).config().options == {}


def test_an_agent_that_hangs_is_silent_and_its_host_is_blamed_only_if_it_hangs_too(pve):
    client, started = pve.client(), pve.clock.monotonic()
    pve.trouble[".*/agent/ping"] = pve.hang
    assert not client.vm("pve2", 102).agent_answers()
    assert (pve.clock.monotonic() - started, client.transport.hosts.silent()) == (4, set())

    pve.trouble[PROBE] = pve.hang
    with pytest.raises(errors.Unreachable, match="host pve2 did not answer"):
        client.vm("pve2", 102).agent_answers()


def test_an_upload_that_hangs_is_not_blamed_on_its_target_and_holds_its_urls_one_place(pve):
    client = pve.client()

    def upload_meanwhile():
        pve.clock.advance(STUCK_SECONDS)
        with pytest.raises(errors.Busy, match=r"uploads of https://127\.0\.0\.1:1"):
            client.upload_iso("pve2", "local:iso/b.iso", b"data")
        return 596

    pve.trouble[".*/upload"] = upload_meanwhile
    with pytest.raises(errors.NoAnswer):
        client.upload_iso("pve2", "local:iso/a.iso", b"data")
    assert not client.transport.hosts.silent()


def test_a_volumes_slash_is_not_escaped_and_leads_nowhere_else(pve):
    pve.client().delete_iso("pve1", "local:iso/a b.iso")
    with pytest.raises(errors.Refused, match="no valid volume"):
        pve.client().delete_iso("pve1", "local:iso/../../../qemu/100")
    assert pve.asked == ["/nodes/pve1/storage/local/content/local:iso/a%20b.iso"]
