import json
import shlex

import pytest
import yaml

from capmox_py.lab.pve import PRIVILEGES
from tests.cli.builders import SAMPLES, a_simulator, error_of, run


def doctor(env, *statuses):
    result = run(env, "doctor", "-o", "json")
    return result.exit_code, [each for each in json.loads(result.stdout)["checks"] if each["status"] in statuses]


def obey(findings, acl):
    """What the `pveum` lines would do to an ACL."""
    roles = {}
    for words in (shlex.split(command) for finding in findings for command in finding["commands"]):
        if words[:3] == ["pveum", "role", "add"]:
            assert words[3] not in roles
            roles[words[3]] = words[5].split(",")
            assert words[6:] == ["||", "pveum", "role", "modify", *words[3:6], "--append", "1"]
        else:
            assert words[6:] == ["--users", "capi@pve", "--tokens", "capi@pve!t"]
            acl[words[3]] = [*acl.get(words[3], ()), *roles[words[5]]]
    return acl


def test_a_sound_datacenter(env):
    result = run(env, "doctor")
    assert result.exit_code == 0
    assert "warn  yew is in HA maintenance" in result.stdout
    assert result.stdout.endswith("0 failures, 1 warning.\n")


@pytest.mark.parametrize(("version", "agent"), [(8, "VM.Monitor"), (9, "VM.GuestAgent.Unrestricted")])
def test_the_commands_take_a_login_from_nothing_to_all_that_it_needs(version, agent):
    with a_simulator(version=version) as pve:
        status, findings = doctor(pve.add_token("capi@pve!t", {}), "fail", "warn", "note")
        assert status == 1
        assert any(agent in finding["message"] for finding in findings)
        acl = obey(findings, {})
        status, findings = doctor(pve.add_token("capi@pve!t", acl, user_acl=acl), "fail", "warn", "note")
    assert (status, [finding["check"] for finding in findings]) == (0, ["hosts"])


@pytest.mark.parametrize(
    "privilege",
    ["VM.Clone", "VM.Config.CDROM", "Datastore.Allocate", "Datastore.AllocateSpace", "SDN.Use", "Sys.Audit"],
)
def test_granting_one_privilege_takes_no_inherited_one_away(pve, privilege):
    acl = {"/": PRIVILEGES[9] - {privilege}}
    status, findings = doctor(pve.add_token("capi@pve!t", acl), "fail")
    assert status == 1
    assert f"lacks {privilege} on" in findings[0]["message"]
    assert doctor(pve.add_token("capi@pve!t", obey(findings, acl)), "fail") == (0, [])


def test_the_privilege_to_remove_a_cloud_init_drive_is_a_must_once_every_template_has_one():
    with a_simulator() as pve:
        env = pve.add_token("capi@pve!t", {"/": PRIVILEGES[9] - {"VM.Config.Cloudinit"}})
        status, findings = doctor(env, "warn")
        assert (status, any("lacks VM.Config.Cloudinit" in finding["message"] for finding in findings)) == (0, True)
        for vmid, guest in pve.guests().items():
            if guest.is_template:
                pve.edit_guest(vmid, ide2=f"tank:vm-{vmid}-cloudinit,media=cdrom")
        status, [finding] = doctor(env, "fail")
    assert (status, "lacks VM.Config.Cloudinit" in finding["message"]) == (1, True)


def test_a_token_scoped_to_a_pool_works_with_warnings():
    acl = {
        "/": ["Sys.Audit"],
        "/pool/capi": [name for name in PRIVILEGES[9] if name.startswith("VM.")],
        "/pool/images": ["VM.Audit", "VM.Clone"],
        "/sdn/zones/localnetwork/vmbr0": ["SDN.Audit", "SDN.Use"],
        "/storage/local": [name for name in PRIVILEGES[9] if name.startswith("Datastore.")],
        "/storage/tank": ["Datastore.AllocateSpace"],
    }
    with a_simulator(pools=["capi", "images"]) as pve:
        pve.set_pool(800, "images")
        status, findings = doctor(pve.add_token("capi@pve!t", acl), "fail", "warn")
    assert status == 0
    assert any("lacks VM.Audit on /vms" in finding["message"] for finding in findings)
    assert "give every machine `pool: capi`" in [finding["fix"] for finding in findings]


def test_each_url_is_tried(pve):
    urls = [pve.url_of("elm"), pve.url]
    pve.set_host("elm", "offline")
    with a_simulator() as other:
        env = pve.env() | {"PROXMOX_URL": ",".join([*urls, other.url])}
        status, findings = doctor(env, "fail")
    assert status == 1
    assert [finding["check"] for finding in findings] == ["connection", "tls"]
    assert urls[0] in findings[0]["message"]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_tls(env):
    assert "is not trusted" in error_of(run(env | {"PROXMOX_CA_FILE": ""}, "doctor"))
    status, findings = doctor(env | {"PROXMOX_CA_FILE": "", "PROXMOX_INSECURE": "true"}, "warn")
    assert (status, findings[0]["check"]) == (0, "tls")


def test_a_datacenter_without_template_or_iso_storage():
    with a_simulator(guests=[], storages=[{"name": "tank", "type": "rbd", "content": ["images"]}]) as pve:
        status, findings = doctor(pve.env(), "fail")
    assert (status, [finding["check"] for finding in findings]) == (1, ["templates", "storage"])


def test_a_template_without_agent_and_a_full_storage(pve):
    pve.edit_guest(800, agent=0)
    pve.set_storage("local", "ash", used_gib=1000)
    pve.refresh_listing()
    _, (_, template, storage) = doctor(pve.env(), "warn")
    assert template["commands"] == ["qm set 800 --agent 1"]
    assert storage["message"] == "local is over 95% full on ash"


@pytest.mark.parametrize(
    ("drive", "status", "saying"),
    [
        ({"scsi1": "fast:base-800-disk-1,size=1G"}, "ok", "other hosts get it by migration"),
        ({"ide2": "local:iso/x.iso,media=cdrom"}, "warn", "a VM with local:iso/x.iso in ide2 cannot migrate"),
    ],
)
def test_it_says_of_a_templates_way_to_other_hosts_what_the_scheduler_says(drive, status, saying):
    storages = yaml.safe_load((SAMPLES / "lab.yaml").read_text())["storages"]
    with a_simulator(storages=[*storages, {"name": "fast", "type": "lvmthin", "content": ["images"]}]) as pve:
        pve.edit_guest(800, **drive)
        _, findings = doctor(pve.env(), status)
    assert [saying in each["message"] for each in findings if each["check"] == "templates"] == [True]


@pytest.mark.parametrize(
    ("option", "lack"),
    [
        ({"cpu": "custom-avx,flags=+aes"}, "Mapping.Use on /mapping/cpu/avx, to clone cpu"),
        ({"usb0": "mapping=dongle"}, "Mapping.Use on /mapping/usb/dongle, to clone usb0"),
        ({"virtiofs0": "share"}, "Mapping.Use on /mapping/dir/share, to clone virtiofs0"),
        ({"rng0": "source=/dev/hwrng"}, "Mapping.Use on /mapping/hwrng, to clone rng0"),
        ({"ide2": "cdrom,media=cdrom"}, "Sys.Console on /, to clone ide2"),
    ],
)
def test_a_templates_hardware_takes_privileges_of_its_own(pve, option, lack):
    pve.edit_guest(800, **option)
    acl = {"/": PRIVILEGES[9] - {"Mapping.Use", "Sys.Console"}}
    status, findings = doctor(pve.add_token("capi@pve!t", acl), "fail")
    assert (status, [each["message"] for each in findings]) == (1, [f"lacks {lack} of template 800"])
    assert doctor(pve.add_token("capi@pve!t", obey(findings, acl)), "fail") == (0, [])
