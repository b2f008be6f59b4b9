import base64
import json
import shlex
from pathlib import Path

import pytest

from capmox_py.onboarding import trust
from capmox_py.onboarding.account import TOKEN, USER
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from capmox_py.proxmox.errors import Untrusted
from tests.cli.builders import error_of, run
from tests.onboarding.bare import STORAGES, exported, set_up
from tests.simulator.lab import Api

NFS = {"name": "nas", "type": "nfs", "content": ["import", "backup"]}
OLD_HOST = {"name": "pve1", "memoryGiB": 64, "cpus": 8, "release": "8.3.5"}


def writes(pve):
    return [(call.method, call.path) for call in pve.calls.matching("WRITE")]


def content_of(pve, storage):
    return next(set(row["content"].split(",")) for row in Api(pve.env()).get("/storage") if row["storage"] == storage)


@pytest.mark.parametrize("pve", [{"version": 8}, {"version": 9}], indirect=True)
def test_with_only_what_it_prints_the_doctor_finds_nothing_to_mend(pve, image):
    result = run(pve.env("root@pam"), "setup")
    env = exported(result.stdout)
    assert list(env) == ["PROXMOX_TOKEN", "PROXMOX_SECRET", "PROXMOX_CA_B64"]
    assert base64.b64decode(env["PROXMOX_CA_B64"]) == Path(pve.ca_file).read_bytes()
    assert pve.root_password not in result.output
    assert env["PROXMOX_SECRET"] not in result.stderr
    assert "added the content type import to the storage local" in result.stderr
    assert "unset PROXMOX_PASSWORD" in result.stderr
    assert content_of(pve, "local") == {"iso", "vztmpl", "backup", "import"}

    env["PROXMOX_URL"] = pve.url
    assert run(env, "template", "import", image.url, "--tags", "k8s", "--storage", "ceph").exit_code == 0
    checks = json.loads(run(env, "doctor", "-o", "json").stdout)["checks"]
    assert [check for check in checks if check["status"] in ("warn", "fail")] == []
    assert {check["status"] for check in checks if check["check"] == "privileges"} == {"ok"}


def test_the_token_is_no_admin(env):
    held = Client(from_environment(env)).permissions()
    everywhere = {name for privileges in held.granted.values() for name in privileges}
    assert held.allows_below("Pool.Audit", "/pool")
    assert not everywhere & {"Permissions.Modify", "User.Modify", "Sys.Modify", "Sys.Console", "VM.Console"}
    where = ["/storage", "/storage/ceph", "/storage/local"]
    assert [held.allows("Datastore.Allocate", path) for path in where] == [False, False, True]


def test_a_second_run_keeps_the_token_and_changes_nothing(pve, env):
    pve.calls.clear()
    result = run(env | pve.env("root@pam"), "setup")
    assert (result.exit_code, list(exported(result.stdout)), writes(pve)) == (0, ["PROXMOX_CA_B64"], [])
    assert "exists and is kept" in result.stderr
    assert {call.caller for call in pve.calls} == {"", "root@pam"}


def test_a_second_run_grants_what_has_become_necessary(pve, env):
    admin = Api(pve.env())
    admin.ok("PUT", "/access/roles/CapmoxPy", privs="VM.Audit,VM.Backup")
    assert "VM.Migrate" in run(pve.env(), "setup").stderr
    held = Client(from_environment(env)).permissions()
    assert all(held.allows(name, "/vms/100") for name in ("VM.Migrate", "VM.Backup"))


@pytest.mark.parametrize("fault", ["refuse", "lose_reply"])
@pytest.mark.parametrize(
    ("path", "skip"),
    [("/access/roles", 1), ("/access/users", 0), ("/storage/local", 0), ("*/token/*", 0), ("/access/acl", 3)],
)
def test_a_run_that_breaks_off_is_finished_by_the_next(pve, fault, path, skip):
    broken = getattr(pve.faults, fault)("POST|PUT", path, skip=skip)
    result = run(pve.env(), "setup")
    assert (result.exit_code, result.stdout, broken.hits) == (2, "", 1)
    assert Client(from_environment(set_up(pve))).permissions().allows("Datastore.Allocate", "/storage/local")


def test_a_dry_run_prints_the_same_steps_for_a_host(pve):
    result = run(pve.env(), "setup", "--dry-run")
    commands = [shlex.split(line) for line in result.stdout.splitlines()]
    assert writes(pve) == []
    assert ["pveum", "user", "token", "add", USER, "controller", "--privsep", "1"] in commands
    assert ["pveum", "acl", "modify", "/", "--roles", "CapmoxPy", "--tokens", TOKEN] in commands
    assert ["pvesm", "set", "local", "--content", "backup,import,iso,vztmpl"] in commands
    set_up(pve)
    roles = {row["roleid"]: row["privs"] for row in Api(pve.env()).get("/access/roles") if not row["special"]}
    assert {words[3]: words[5] for words in commands if words[1:3] == ["role", "add"]} == roles
    assert len(writes(pve)) == len(commands)
    assert run(pve.env(), "setup", "--dry-run").stdout == ""


@pytest.mark.parametrize(
    "pve", [{"storages": [*STORAGES, NFS]}, {"version": 8, "hosts": [OLD_HOST]}], indirect=True, ids=["has one", "8.3"]
)
def test_local_is_left_alone_where_import_content_is_of_no_use(pve, env):
    assert "import" not in content_of(pve, "local")


def test_a_login_that_is_no_admin_changes_nothing(pve):
    env = pve.add_token("ann@pve!ci", {"/": ["Sys.Audit", "Sys.Modify", "Datastore.Audit"]})
    assert "lacks Realm.AllocateUser on /access/realm/pve" in error_of(run(env, "setup"))
    assert writes(pve) == []


def test_a_user_or_role_of_someone_elses_is_not_given_more(pve):
    admin = Api(pve.env())
    admin.ok("POST", "/access/roles", roleid="CapmoxPy", privs="VM.Audit")
    admin.ok("POST", "/access/users", userid="ann@pve")
    admin.ok("PUT", "/access/acl", path="/", roles="CapmoxPy", users="ann@pve")
    assert "ann@pve would gain that too" in error_of(run(pve.env(), "setup"))
    admin.ok("POST", "/access/users", userid=USER)
    assert "setup did not make it" in error_of(run(pve.env(), "setup"))
    assert len(writes(pve)) == 4


def test_without_a_terminal_an_unknown_ca_gets_no_password(pve):
    env = pve.env("root@pam") | {"PROXMOX_CA_FILE": None}
    assert "is not trusted" in error_of(run(env, "setup"))
    assert pve.calls.total == 0
    with pytest.warns(match="Unverified HTTPS"):
        assert "unset PROXMOX_INSECURE" in run(env | {"PROXMOX_INSECURE": "true"}, "setup").stderr


def test_an_unknown_certificate_is_trusted_only_if_the_user_accepts_its_fingerprint(pve):
    [own] = [row for row in Api(pve.env()).get("/nodes/pve1/certificates/info") if row["filename"] == "pve-ssl.pem"]
    login = from_environment(pve.env() | {"PROXMOX_CA_FILE": ""})
    with pytest.raises(Untrusted):
        trust.with_first_contact(login, lambda url, fingerprint: False)
    client = Client(trust.with_first_contact(login, lambda url, fingerprint: fingerprint == own["fingerprint"]))
    assert trust.lasting_ca(client) == (Path(pve.ca_file).read_text(), True)


def test_a_malformed_ca_is_named(pve):
    env = pve.env() | {"PROXMOX_CA_FILE": None}
    assert "PROXMOX_CA_B64 must be" in error_of(run(env | {"PROXMOX_CA_B64": "é"}, "hosts"))
    assert "PROXMOX_CA_B64 holds no PEM" in error_of(run(env | {"PROXMOX_CA_B64": "aGk="}, "hosts"))
