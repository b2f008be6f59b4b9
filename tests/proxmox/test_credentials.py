"""Credentials as people paste them."""

import ssl

import pytest

from capmox_py.lab.pve import Simulator, sample_lab
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment, from_secret
from capmox_py.proxmox.endpoint import tls_context
from capmox_py.proxmox.errors import BadCredentials, Untrusted

GOOD = {"PROXMOX_URL": "https://pve:8006", "PROXMOX_TOKEN": "capi@pve!ctl", "PROXMOX_SECRET": "s3cret"}


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("https://pve:8006/\n", ["https://pve:8006"]),
        ("https://pve:8006/api2/json/", ["https://pve:8006"]),
        ("https://pve:8006/#v1:0:18:4:::::::", ["https://pve:8006"]),
        ("pve:8006", ["https://pve:8006"]),
        ("https://pve", ["https://pve:8006", "https://pve:443"]),
        ("https://[2001:db8::1]:8006", ["https://[2001:db8::1]:8006"]),
        ("https://gate:443/pve/api2/json", ["https://gate:443/pve"]),
        ("https://a:8006, https://b:8006,", ["https://a:8006", "https://b:8006"]),
    ],
)
def test_urls(text, urls):
    assert [str(url) for url in from_environment(GOOD | {"PROXMOX_URL": text}).urls] == urls


def test_line_ends_do_not_count_and_a_passwords_blanks_do():
    assert from_environment({name: f" {value}\r\n" for name, value in GOOD.items()}) == from_environment(GOOD)
    assert from_secret({"url": "pve", "user": "root@pam\n", "password": " a b \n"}, {}).secret == " a b "


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"PROXMOX_URL": "http://pve:8006"}, "PROXMOX_URL must be an HTTPS address"),
        ({"PROXMOX_URL": "https://pve:port"}, "PROXMOX_URL must be an HTTPS address"),
        ({"PROXMOX_URL": "https://root:s3cret@pve"}, "without a login"),
        ({"PROXMOX_TOKEN": "capi@pve!ctl=s3cret"}, "PROXMOX_TOKEN must be the token's ID alone"),
        ({"PROXMOX_SECRET": "s3cret\nmore"}, "PROXMOX_SECRET must be"),
        ({"PROXMOX_TOKEN": ""}, "no login"),
        ({"PROXMOX_INSECURE": "maybe"}, "true or false"),
        ({"PROXMOX_CA_FILE": "no-such-file"}, "cannot read no-such-file"),
        ({"PROXMOX_CA_FILE": __file__}, "holds no PEM certificate"),
    ],
)
def test_a_mistake_is_named_without_showing_the_secret(change, says):
    with pytest.raises(BadCredentials, match=says) as caught:
        from_environment(GOOD | change)
    assert "s3cret" not in str(caught.value) + repr(from_environment(GOOD))


@pytest.mark.parametrize(("key", "variable", "insecure"), [("", "", False), ("", "true", True), ("no", "true", False)])
def test_the_variable_is_the_default_for_a_secrets_insecure(key, variable, insecure):
    data = {"url": "pve", "token": "a@pve!b", "secret": "c", "insecure": key}
    assert from_secret(data, {"PROXMOX_INSECURE": variable}).insecure is insecure


def test_an_older_root_ca_is_accepted_and_another_datacenters_is_not():
    with Simulator(sample_lab(), ca_key_usage=False) as old, Simulator(sample_lab()) as other:
        credentials = from_environment(old.env())
        assert not tls_context(credentials).verify_flags & ssl.VERIFY_X509_STRICT  # Python 3.13's default
        assert Client(credentials).version().startswith("9.")
        with pytest.raises(Untrusted):
            Client(from_environment(old.env() | {"PROXMOX_CA_FILE": other.ca_file})).version()


def test_a_ticket_that_has_run_out_is_replaced():
    with Simulator(sample_lab()) as pve:
        pve.hurry()
        client = Client(from_environment(pve.env("root@pam")))
        client.version()
        pve.age_tickets(7300)
        assert client.version().startswith("9.")
        assert len(pve.calls.matching("POST", "/access/ticket")) == 2
