"""What the client concludes from each way in which a call can fail. `responses` stands in for the network."""

import pytest
import requests
import responses
import urllib3

from capmox_py.proxmox import errors
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url

FIRST, SECOND = "https://127.0.0.1:1/api2/json", "https://127.0.0.1:2/api2/json"
VM = "/nodes/pve1/qemu/100"
UPID = "UPID:pve1:00000ACD:00006AE8:679A423B:qmstart:100:capi@pve!ctl:"
REFUSED = requests.ConnectionError("refused")
REFUSED.__cause__ = urllib3.exceptions.NewConnectionError(None, "Connection refused")


@pytest.fixture
def network():
    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        yield mock


def a_client(*ports):
    return Client(Credentials(tuple(Url("127.0.0.1", port) for port in ports or [1]), "capi@pve!ctl", "s3cret"))


@pytest.mark.parametrize(
    ("status", "message", "kind", "says"),
    [
        (401, "Authentication failed!", errors.Unauthorized, "rejects the login capi@pve!ctl"),
        (
            403,
            "Permission check failed (/vms/100, VM.Audit|VM.Clone)",
            errors.Forbidden,
            "VM.Audit or VM.Clone on /vms",
        ),
        (403, "Permission check failed", errors.Forbidden, "lacks a privilege"),
        (500, "Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist\n", errors.NoSuchVm, "100.conf"),
        (500, "VM is locked (backup)", errors.Locked, "backup"),
        (500, "checksum missmatch (file change by other user?)", errors.ConfigChanged, "other user"),
        (
            403,
            "Permission check failed (pool 'k9s' does not exist)",
            errors.Refused,
            "pool 'k9s' does not exist; create",
        ),
        (595, "No route to host", errors.HostUnreachable, "host pve1"),
        (596, "Connection timed out", errors.NoAnswer, "host pve1 did not answer"),
        (504, "Gateway Time-out", errors.NoAnswer, "127.0.0.1:1 did not answer"),
        (404, "Not Found", errors.NoAnswer, "not the Proxmox API"),
    ],
)
def test_a_write_is_sent_once_and_its_failure_is_typed(network, status, message, kind, says):
    """Behind a reverse proxy, as here, Proxmox's words are only in the body."""
    network.post(f"{FIRST}{VM}/status/start", status=status, json={"data": None, "message": message})

    with pytest.raises(errors.ProxmoxError) as caught:
        a_client().vm("pve1", 100).start()
    assert (type(caught.value), len(network.calls)) == (kind, 1)
    assert says in str(caught.value)
    assert "s3cret" not in str(caught.value)


def test_a_refused_parameter_is_named(network):
    network.put(f"{FIRST}{VM}/config", status=400, json={"errors": {"tags": "invalid characters in tag\n"}})
    with pytest.raises(errors.Refused, match=r"^tags: invalid characters in tag$"):
        a_client().vm("pve1", 100).configure({"tags": "a/b"}, "digest")


@pytest.mark.parametrize("failure", [{"status": 596}, {"body": requests.ConnectionError("reset")}, {"body": "<html>"}])
def test_a_read_is_repeated(network, failure):
    network.get(f"{FIRST}{VM}/config", **failure)
    network.get(f"{FIRST}{VM}/config", json={"data": {"memory": 2048}})
    assert a_client().vm("pve1", 100).config().memory_mib == 2048


def test_a_write_goes_to_the_next_url_only_if_it_cannot_have_arrived(network):
    network.post(f"{FIRST}{VM}/status/start", body=REFUSED)
    network.post(f"{SECOND}{VM}/status/start", json={"data": UPID})
    network.post(f"{FIRST}{VM}/status/stop", body=requests.ConnectionError("reset"))

    assert a_client(1, 2).vm("pve1", 100).start().upid == UPID
    with pytest.raises(errors.NoAnswer):
        a_client(1, 2).vm("pve1", 100).stop()
    assert len(network.calls) == 3


def test_a_write_that_is_refused_for_want_of_quorum_goes_to_the_next_url(network):
    network.post(f"{FIRST}{VM}/status/start", status=500, json={"message": "cluster not ready - no quorum?\n"})
    network.post(f"{SECOND}{VM}/status/start", json={"data": UPID})

    assert a_client(1, 2).vm("pve1", 100).start().upid == UPID
    with pytest.raises(errors.Unreachable, match="host pve1 has no quorum"):
        a_client(1).vm("pve1", 100).start()


def test_the_listing_of_a_host_that_is_cut_off_is_not_believed(network):
    for url, states in ((FIRST, ["online", "offline", "offline"]), (SECOND, ["offline", "online", "online"])):
        rows = [{"type": "node", "node": f"pve{n}", "status": state} for n, state in enumerate(states, 1)]
        network.get(f"{url}/cluster/resources", json={"data": rows})
    network.get(f"{FIRST}/cluster/status", json={"data": [{"type": "cluster", "quorate": 0}, {"type": "node"}]})

    assert [host.name for host in a_client(1, 2).listing().hosts.values() if host.is_up] == ["pve2", "pve3"]
    with pytest.raises(errors.Unreachable, match=":1 has no quorum"):
        a_client(1).listing()


def test_a_dead_daemon_behind_the_url_is_not_blamed_on_the_host_that_an_upload_is_for(network):
    path = "/nodes/pve3/storage/local/upload"
    network.post(f"{FIRST}{path}", status=595, json={"message": "Connection refused"})
    network.post(f"{SECOND}{path}", json={"data": UPID})
    client = a_client(1, 2)

    assert client.upload_iso("pve3", "local:iso/a.iso", b"data").upid == UPID
    assert not client.transport.hosts.silent()


def test_a_url_that_leads_to_another_datacenter_is_not_used(network):
    for url, fingerprint in ((FIRST, "AA"), (SECOND, "BB")):
        network.get(f"{url}/cluster/resources", json={"data": [{"node": "pve", "status": "online"}]})
        certificate = {"filename": "pve-root-ca.pem", "fingerprint": fingerprint}
        network.get(f"{url}/nodes/pve/certificates/info", json={"data": [certificate]})
    network.get(f"{FIRST}/cluster/nextid", body=REFUSED)
    elsewhere = network.get(f"{SECOND}/cluster/nextid", json={"data": "100"})
    client = a_client(1, 2)
    assert client.transport.fingerprint() == "AA"

    with pytest.raises(errors.ProxmoxError):
        client.is_free(100)
    assert elsewhere.call_count == 0


def test_a_rejected_login_is_not_tried_again_at_once(network):
    network.get(f"{FIRST}/version", status=401)
    client = a_client()
    for _ in range(3):
        with pytest.raises(errors.Unauthorized):
            client.version()
    assert len(network.calls) == 1


@pytest.mark.parametrize("host", ["../../access", "a/b?c=d#e", "pve 1"])
def test_a_name_cannot_lead_a_call_to_another_path(network, host):
    with pytest.raises(errors.ProxmoxError):
        a_client().sockets(host)
    assert {call.request.path_url.count("/") for call in network.calls} == {5}


@pytest.mark.parametrize("host", ["", ".."])
def test_a_name_that_is_no_segment_is_not_sent(network, host):
    with pytest.raises(errors.Refused, match="no valid node"):
        a_client().sockets(host)
    assert len(network.calls) == 0
