"""A datacenter, login, host or guest that hangs holds up nobody else."""

import io
import threading

import pytest

from capmox_py import limits
from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_credentials import POOL_SCOPED
from tests.waiting import eventually, let_pass

BEFORE_A_TIMEOUT = 9  # a call that hangs ends after 10 s, so nothing that waits for one is done by then

OWN_ADDRESSES = {
    "controlPlaneEndpoint": {"host": "198.51.100.10", "port": 6443},
    "ipv4Config": {"addresses": ["198.51.100.20-198.51.100.50"], "prefix": 24, "gateway": "198.51.100.1"},
}


@pytest.fixture
def hang(rig):
    over = threading.Event()
    yield lambda pve, *call, **choice: pve.faults.before(*call, lambda _: over.wait(), times=None, **choice)
    over.set()


def provisioned_in_time(rig, name):
    return eventually(lambda: rig.condition(name).get("reason") == "Provisioned", timeout=BEFORE_A_TIMEOUT)


@pytest.mark.servers
def test_a_datacenter_that_hangs_holds_up_no_other(rig, hang):
    rig.start(concurrency=2, poll_seconds=600)
    other = rig.simulate(a_lab())
    rig.cluster("sick", credentialsRef=rig.credentials("other", other.env()))
    rig.cluster()
    rig.reaches("Provisioned", "sick", resource=PROXMOX_CLUSTER)
    listing = hang(other, "GET", "/cluster/resources")
    hang(other, "GET", "/cluster/nextid")
    for index in range(6):
        rig.machine(f"sick{index}", "sick")
    eventually(lambda: listing.chosen or other.calls.matching("GET", "/cluster/nextid"))

    assert provisioned_in_time(rig, rig.machine())


@pytest.mark.servers
def test_logins_that_hang_take_no_other_cluster_of_their_datacenter_down(rig, hang):
    rig.start()
    rig.cluster(**OWN_ADDRESSES)
    tokens = {name: f"{name}@pve!token" for name in ("sick0", "sick1")}
    for name, token in tokens.items():
        rig.pve.add_token(token)
        rig.cluster(name, credentialsRef=rig.credentials(name, rig.pve.env(token)))
        rig.reaches("Provisioned", name, resource=PROXMOX_CLUSTER)
    hangs = [hang(rig.pve, "*", "*", caller=token) for token in tokens.values()]
    eventually(lambda: all(each.chosen for each in hangs))

    assert provisioned_in_time(rig, rig.machine())
    assert [reason for reason, _ in rig.events("c")] == ["Provisioned"]


@pytest.mark.servers
@pytest.mark.slow
def test_a_host_that_hangs_while_it_is_listed_as_online_gets_no_clone(rig):
    rig.start()
    rig.pve.set_host("pve2", "hanging")
    rig.cluster(allowedNodes=["pve2", "pve3"])

    assert rig.provisioned(rig.machine())["status"]["proxmoxNode"] == "pve3"
    assert [call.params["target"] for call in rig.pve.calls.matching("POST", "*/clone")] == ["pve3"]
    rig.pve.set_host("pve2", "online")
    rig.provisioned(rig.machine("later", allowedNodes=["pve2"]))


def test_a_cluster_that_was_stored_past_a_limit_gets_no_vm_until_it_is_mended(rig, monkeypatch):
    rig.start()
    rig.cluster()
    rig.reaches("Provisioned", "c", resource=PROXMOX_CLUSTER)
    rig.stop_controller()
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(limits.LIST_ENTRIES, "dnsServers", 100)
        rig.patch("c", {"spec": {"dnsServers": [f"10.0.0.{n}" for n in range(33)]}}, PROXMOX_CLUSTER)
    rig.start_controller()
    rig.reaches("InvalidConfiguration", "c", resource=PROXMOX_CLUSTER, saying="over the limit of 32 entries")
    rig.reaches("InvalidConfiguration", rig.machine(), saying="its ProxmoxCluster's spec.dnsServers")
    assert rig.vms() == {}

    rig.patch("c", {"spec": {"dnsServers": ["192.0.2.53"]}}, PROXMOX_CLUSTER)
    rig.provisioned()


def test_a_refused_call_after_a_listing_does_not_hide_the_room_that_it_shows(stepped):
    rig, stranger = stepped, {"vmid": 200, "host": "pve1", "config": {"memory": 49152}}
    rig.start(a_lab(hosts=1, pools=["k8s"], guests=[a_template(), stranger]), controller=False)
    rig.start_controller(environment=rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED | {"/vms": ["VM.Audit"]}))
    rig.cluster()
    rig.reaches("WaitingForHost", rig.machine("big", memoryMiB=32768, pool="k8s"))
    rig.polls(1)
    let_pass(1.5)  # so that a worker, and not the poll, reads the next listing

    rig.pve.remove_guest(200)
    for vmid in (201, 202):
        rig.pve.add_guest(vmid, "pve1", {"memory": 512})
    refusal = rig.pve.faults.refuse("GET", "/access/permissions")
    rig.machine("small", memoryMiB=1024, pool="k8s")
    eventually(lambda: rig.record("big"), timeout=0.5)
    assert refusal.chosen


def test_machines_are_provisioned_after_the_log_has_been_closed(rig):
    rig.start()
    rig.cluster()
    configure_logging(LogFormat.JSON, LogLevel.INFO, log := io.StringIO())
    rig.provisioned(rig.machine("before"))
    assert "before" in log.getvalue()

    log.close()
    rig.joined(rig.machine("after"))
