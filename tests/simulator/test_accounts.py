"""Roles, users, tokens and ACLs, made through the API."""

import pytest

from tests.simulator.lab import Api

USER, TOKEN = "ann@pve", "ann@pve!ci"


@pytest.fixture
def ann(api):
    api.ok("POST", "/access/roles", roleid="Look", privs="VM.Audit,Sys.Audit")
    api.ok("POST", "/access/users", userid=USER)


def token_of(pve, api, **settings):
    secret = api.ok("POST", f"/access/users/{USER}/token/ci", **settings)["value"]
    return Api(pve.env() | {"PROXMOX_TOKEN": TOKEN, "PROXMOX_SECRET": secret})


def held(api, path):
    return set(api.get("/access/permissions", path=path)[path])


@pytest.mark.parametrize(
    ("privsep", "holders", "may"),
    [
        pytest.param(1, {"users": USER}, False, id="a separated token inherits nothing"),
        pytest.param(1, {"tokens": TOKEN}, False, id="a token has no more than its user"),
        pytest.param(1, {"users": USER, "tokens": TOKEN}, True, id="both are granted"),
        pytest.param(0, {"users": USER}, True, id="without separation it is the user"),
    ],
)
def test_privilege_separation(pve, api, ann, privsep, holders, may):
    token = token_of(pve, api, privsep=privsep)
    api.ok("PUT", "/access/acl", path="/vms", roles="Look", **holders)
    assert ("VM.Audit" in held(token, "/vms/101")) == may


def test_a_deeper_entry_replaces_what_is_inherited_and_a_changed_role_takes_effect(pve, api, ann):
    token = token_of(pve, api, privsep=0)
    api.ok("POST", "/access/roles", roleid="Power", privs="VM.PowerMgmt")
    api.ok("PUT", "/access/acl", path="/", roles="Look", users=USER)
    api.ok("PUT", "/access/acl", path="/", roles="Power", users=USER, propagate=0)
    api.ok("PUT", "/access/acl", path="/vms/101", roles="Power", users=USER)
    api.ok("PUT", "/access/acl", path="/vms/103", roles="Power,NoAccess", users=USER)
    api.ok("PUT", "/access/roles/Power", privs="VM.Clone", append=1)
    assert [held(token, f"/vms/{vmid}") for vmid in (101, 102, 103)] == [
        {"VM.PowerMgmt", "VM.Clone"},
        {"VM.Audit", "Sys.Audit"},
        set(),
    ]


def test_a_removed_token_takes_its_grants_along(pve, api, ann):
    token = token_of(pve, api)
    api.ok("PUT", "/access/acl", path="/", roles="Look", tokens=TOKEN)
    assert api.error("POST", f"/access/users/{USER}/token/ci") == (400, {"tokenid": "Token already exists."})
    assert token.error("POST", "/access/users", userid="bob@pve")[0] == 403
    api.ok("DELETE", f"/access/users/{USER}/token/ci")
    assert (token.send("GET", "/version").status_code, api.get("/access/acl")) == (401, [])


def test_refusals(api, ann):
    assert api.error("POST", "/access/roles", roleid="Look") == (500, "create role failed: role 'Look' already exists")
    assert "'PVE' namespace" in api.error("POST", "/access/roles", roleid="pveMine")[1]["roleid"]
    assert "invalid privilege" in api.error("POST", "/access/roles", roleid="Old", privs="VM.Monitor")[1]["privs"]
    assert "already exists" in api.error("POST", "/access/users", userid=USER)[1]
    assert "no such token" in api.error("PUT", "/access/acl", path="/", roles="Look", users=USER, tokens=TOKEN)[1]
    assert api.error("PUT", "/access/acl", path="/nowhere", roles="Look", users=USER)[0] == 400
    assert api.get("/access/acl") == []
