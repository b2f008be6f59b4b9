"""Past a limit, an input gets a clear refusal at small cost."""

import gzip
import itertools
import time

import pytest
import trustme

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.network import NetworkDevice
from capmox_py.api.validation import check_cluster, check_machine
from capmox_py.controllers.machine.leases import with_leases
from capmox_py.datacenter.properties import parse_ranges
from capmox_py.proxmox import errors
from capmox_py.proxmox.call import Call
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url, from_secret
from capmox_py.webhooks.admission import review
from tests.controllers.rig import a_machine_spec
from tests.tls import a_reply, tls_server

CA = trustme.CA()
CERTIFICATE = CA.issue_cert("127.0.0.1")
OK = b"HTTP/1.1 200 OK\r\n"


def a_client(port, trusted=CA.cert_pem):
    return Client(Credentials((Url("127.0.0.1", port),), "capi@pve!ctl", "s3cret", trusted.bytes().decode()))


def blanks():
    return itertools.chain([OK + b"\r\n"], itertools.repeat(b" " * 2**16))


def addresses(count):
    return [f"10.0.{n // 256}.{n % 256}" for n in range(count)]


@pytest.mark.parametrize(
    "reply",
    [blanks, lambda: [OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b" " * 2**25, 1)]],
    ids=["without end", "compressed"],
)
def test_a_reply_that_is_too_large_is_cut_off(reply):
    with tls_server(CERTIFICATE, reply) as port, pytest.raises(errors.Unreachable, match="over the limit of 16 MiB"):
        a_client(port).version()


def test_a_write_whose_reply_is_too_large_may_have_taken_effect():
    with tls_server(CERTIFICATE, blanks) as port, pytest.raises(errors.NoAnswer, match="over the limit"):
        a_client(port).vm("pve1", 100).start()


def test_a_guest_that_says_too_much_is_to_blame_and_not_its_host():
    with tls_server(CERTIFICATE, blanks) as port, pytest.raises(errors.AgentRefused, match="over the limit of 4 MiB"):
        (client := a_client(port)).vm("pve1", 100).agent_exit(1)
    assert not client.transport.hosts.silent()


@pytest.mark.parametrize("start", [OK + b"Server:", OK + b"\r\n"], ids=["headers", "body"])
def test_a_reply_that_trickles_in_for_ever_is_cut_off(start):
    def trickle():
        yield start
        while not time.sleep(0.01):
            yield b" "

    with tls_server(CERTIFICATE, trickle) as port, pytest.raises(errors.Unreachable, match="did not answer in time"):
        a_client(port).transport.request(Call("GET", "/version", timeout_seconds=0.2))


def test_an_intermediate_or_the_hosts_own_certificate_can_be_trusted():
    intermediate = CA.create_child_ca()
    certificate = intermediate.issue_cert("127.0.0.1")
    with tls_server(certificate, a_reply(b'{"data": {"version": "9"}}')) as port:
        for trusted in (intermediate.cert_pem, certificate.cert_chain_pems[0]):
            assert a_client(port, trusted).version() == "9"
        with pytest.raises(errors.Untrusted):
            a_client(port, CERTIFICATE.cert_chain_pems[0]).version()


@pytest.mark.parametrize("text", ["0-9999999", ";".join(["0-8000"] * 2), "0-" + "9" * 5000])
def test_a_range_that_no_hardware_has_counts_as_empty(text):
    assert (parse_ranges(text), len(parse_ranges("0-8191"))) == ([], 8192)


@pytest.mark.parametrize(
    ("key", "value", "limit"),
    [("url", "a," * 65, "64 URLs"), ("secret", "x" * 8193, "8 KiB"), ("root_ca", "x" * 2**20, "512 KiB")],
    ids=["url", "secret", "root_ca"],
)
def test_credentials_have_limits(key, value, limit):
    with pytest.raises(errors.BadCredentials, match=f"^the key `{key}` is over the limit of {limit}$"):
        from_secret({"url": "127.0.0.1:1", "token": "a@pve!b", "secret": "c", key: value}, {})


def test_a_guest_cannot_fill_the_record_with_addresses():
    with pytest.raises(errors.AgentRefused, match="net0 is over the limit of 64 addresses"):
        with_leases([NetworkDevice(name="net0", dhcp4=True)], {"net0": addresses(65)}, {}, [])


def test_a_spec_has_limits():
    def cluster(count):
        return ProxmoxClusterSpec(dns_servers=addresses(count), external_managed_control_plane=True)

    def machine(**fields):
        return check_machine(ProxmoxMachineSpec.model_validate(a_machine_spec(**fields)))

    assert check_cluster(cluster(32)) == []
    assert check_cluster(cluster(40_000)) == ["spec.dnsServers: is over the limit of 32 entries"]
    assert machine(network={"networkDevices": [{"name": "net0", "dnsServers": addresses(33)}]}) == [
        "spec.network.networkDevices[0].dnsServers: is over the limit of 32 entries"
    ]
    assert machine(description="x" * 2**17) == ["spec: is over the limit of 128 KiB"]


def test_an_object_that_was_stored_past_a_limit_can_still_be_updated():
    old = {"spec": a_machine_spec(description="x" * 2**18)}
    new = {"spec": old["spec"] | {"virtualMachineID": 100, "description": "x" * 2**17}}
    assert review("ProxmoxMachine", {"object": new}).problems
    assert review("ProxmoxMachine", {"object": new, "oldObject": old}).problems == []
