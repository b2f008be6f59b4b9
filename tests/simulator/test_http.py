"""Authentication, the order of checks, and how parameters and errors travel."""

import time
from pathlib import Path

import pytest
from cryptography import x509

from capmox_py.lab.pve import Simulator
from tests.simulator.lab import TEMPLATE, VM, Api, a_spec


def test_checks_come_in_order(pve, api):
    stranger = Api(pve.env() | {"PROXMOX_SECRET": "wrong"})
    powerless = Api(pve.add_token("u@pve!none", {}))
    path = "/nodes/b/qemu/555/config"
    pve.set_host("b", "offline")
    assert stranger.error("GET", "/nonsense") == (401, "Authentication failed!")
    assert powerless.error("GET", "/nonsense") == (501, "Method 'GET /nonsense' not implemented")
    assert powerless.error("GET", path, x=1) == (403, "Permission check failed (/vms/555, VM.Audit)")
    assert api.error("GET", path, x=1) == (595, "No route to host")
    pve.set_host("b", "online")
    assert api.error("GET", path, x=1)[0] == 400
    assert api.error("GET", path) == (500, "Configuration file 'nodes/b/qemu-server/555.conf' does not exist")
    assert api.error("GET", "/nodes/c/status")[1].startswith("hostname lookup 'c' failed")


def test_an_error_is_in_the_reason_and_the_body_and_ends_the_connection(api):
    response = api.send("GET", "/nodes/b/qemu/101/config")
    assert response.json() == {"data": None, "message": f"{response.reason}\n"}
    assert response.headers["Connection"] == "close"
    assert api.send("GET", "/cluster/resources").headers["Content-Encoding"] == "gzip"


def test_a_401_is_held_back_and_empty(pve, api):
    pve.set_timing(authHold=0.1)
    pve.revoke_token()
    start = time.monotonic()
    response = api.send("GET", "/version")
    assert (response.status_code, response.content) == (401, b"")
    assert time.monotonic() - start >= 0.1


def test_parameters_are_refused_in_proxmoxs_words(api):
    cases = [
        ("onboot", True, "type check ('boolean') failed - got 'True'"),
        ("cores", 0, "value must have a minimum value of 1"),
        ("cpulimit", 129, "value must have a maximum value of 128"),
        ("description", "x" * 8193, "value may only be 8192 characters long"),
        ("bios", "x", "value 'x' does not have a value in the enumeration 'seabios, ovmf'"),
        ("tags", "a=b", "invalid format - invalid characters in tag"),
        ("name", "a_b", "invalid format - value does not look like a valid DNS name"),
        ("memory", 8, "invalid format - format error\ncurrent: value must have a minimum value of 16"),
        ("net0", "virtio,tag=4095", "invalid format - format error\ntag: value must have a maximum value of 4094"),
        ("smbios1", "serial=a-b", "invalid format - format error\nserial: value does not match the regex pattern"),
        ("numa8", "cpus=0", "property is not defined in schema and the schema does not allow additional properties"),
    ]
    sent = {name: value for name, value, _ in cases}
    assert api.error("PUT", f"{VM}/config", **sent) == (400, {name: why for name, _, why in cases})
    assert api.error("POST", f"{TEMPLATE}/clone") == (400, {"newid": "property is missing and it is not optional"})


def test_bodies(pve, api):
    assert api.raw("PUT", f"{VM}/config", json={"onboot": True, "cores": 3}, params={"cores": 4}).ok
    assert api.raw("PUT", f"{VM}/config", data="tags=a;sockets=2").ok
    assert {"onboot": 1, "cores": 4, "tags": "a", "sockets": 2}.items() <= pve.guest(101).config.items()
    assert api.raw("DELETE", VM, data="purge=1").reason == "Unexpected content for method 'DELETE'"
    assert api.raw("PUT", f"{VM}/config", data=iter([b"a"])).reason == "chunked transfer encoding not supported"
    assert api.error("PUT", f"{VM}/config", description="x" * 600_000) == (501, "for data too large")


def test_a_ticket_lasts_two_hours_and_renews_itself(pve):
    root = Api(pve.env("root@pam"))
    pve.age_tickets(7000)
    root.log_in("root@pam", root.ticket)
    pve.age_tickets(7000)
    root.ok("PUT", f"{VM}/config", affinity="0,2-3")
    del root.session.headers["CSRFPreventionToken"]
    assert root.error("PUT", f"{VM}/config", cores=1) == (401, "Permission denied - invalid csrf token")
    assert root.upload("a.iso", b"x").ok
    pve.age_tickets(300)
    assert root.error("GET", "/version") == (401, "Authentication failed!")
    renewal = root.error("POST", "/access/ticket", username="root@pam", password=root.ticket)
    assert renewal == (401, "authentication failure")
    assert pve.root_password not in repr(list(pve.calls))


def test_acls_propagate_replace_and_intersect(pve):
    acl = {"/": ["VM.Audit", "VM.Clone"], "/vms/102": [], "/nodes": ["Sys.Audit"], "/pool/k8s": ["VM.PowerMgmt"]}
    user_acl = {"/": ["VM.Audit", "VM.PowerMgmt", "Sys.Audit"]}
    pve.set_pool(101, "k8s")
    separated = Api(pve.add_token("u@pve!one", acl, user_acl=user_acl, unpropagated=["/nodes"]))
    held = separated.get("/access/permissions")
    assert held["/vms/101"] == {"VM.Audit": 1, "VM.PowerMgmt": 0}
    assert held["/nodes"] == {"Sys.Audit": 0}
    assert "/vms/102" not in held
    assert separated.get("/access/permissions", path="/nodes/a") == {"/nodes/a": {"VM.Audit": 1}}
    assert Api(pve.add_token("u@pve!two", acl, user_acl=user_acl, privsep=False)).get("/nodes/a/status")
    with pytest.raises(ValueError, match=r"Proxmox VE 9 has no privilege VM\.Monitor"):
        pve.add_token("u@pve!old", {"/": ["VM.Monitor"]})


def test_each_datacenter_has_its_own_root_ca(pve, api):
    with Simulator(a_spec(), ca_key_usage=False) as old:
        ca = x509.load_pem_x509_certificate(Path(old.ca_file).read_bytes())
    assert not [extension for extension in ca.extensions if isinstance(extension.value, x509.KeyUsage)]
    [listed] = [row for row in api.get("/nodes/b/certificates/info") if row["filename"] == "pve-root-ca.pem"]
    assert listed["pem"] == Path(pve.ca_file).read_text()
    assert x509.load_pem_x509_certificate(listed["pem"].encode()).subject != ca.subject
