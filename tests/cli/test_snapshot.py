import json

import yaml

from capmox_py.api.record import iso_volume
from tests.cli.builders import SAMPLES, a_cluster, a_deployment, a_simulator, a_template, plan, run

SECRETS = {
    "description": "SECRET note",
    "cipassword": "SECRET",
    "ciuser": "SECRET",
    "sshkeys": "ssh-ed25519%20SECRET",
    "args": "-fw_cfg name=opt/token,string=SECRET",
    "cicustom": "user=local:snippets/SECRET.yaml",
    "hookscript": "local:snippets/SECRET.sh",
    "searchdomain": "SECRET.example",
    "smbios1": "uuid=11111111-2222-3333-4444-555555555555,serial=SECRET",
    "scsi0": "tank:vm-300-disk-0,size=8G,serial=SECRET",
    "scsi1": "/dev/disk/by-id/ata-SECRET,size=1T",
    "net0": "virtio=BC:24:11:5E:C0:E7,bridge=vmbr0,tag=7",
}


def test_nothing_secret_gets_through_and_the_identity_does(pve):
    pve.add_guest(300, "elm", SECRETS | {"name": "y"})
    pve.refresh_listing()
    result = run(pve.env(), "snapshot")
    for secret in ("SECRET", "5E:C0:E7", pve.env()["PROXMOX_SECRET"], pve.env()["PROXMOX_TOKEN"]):
        assert secret not in result.stdout + result.stderr
    (guest,) = [each for each in yaml.safe_load(result.stdout)["guests"] if each["vmid"] == 300]
    assert guest["config"] == {
        "name": "y",
        "net0": "virtio,bridge=vmbr0,tag=7",
        "scsi0": "tank:vm-300-disk-0,size=8G",
        "scsi1": "/dev/null,size=1T",
        "smbios1": "uuid=11111111-2222-3333-4444-555555555555",
    }
    assert not pve.calls.matching("WRITE", "*")


def test_the_token_in_the_name_of_a_booting_machines_iso_does_not_get_through(pve):
    token = "5ec2e7" * 4
    pve.add_guest(300, "elm", {"ide2": f"{iso_volume('local', 300, token)},media=cdrom"})
    pve.refresh_listing()
    (guest,) = [each for each in yaml.safe_load(run(pve.env(), "snapshot").stdout)["guests"] if each["vmid"] == 300]
    assert guest["config"]["ide2"] == "local:iso/capmox-py-300-0.iso,media=cdrom"


def test_a_machine_with_a_cpu_type_inherits_the_same_flags_on_a_snapshot(pve, tmp_path):
    pve.edit_guest(800, cpu="host,flags=+aes;-pcid,hidden=1")
    pve.refresh_listing()
    (lab := tmp_path / "lab.yaml").write_text(run(pve.env(), "snapshot").stdout)
    objects = [a_cluster(), a_template(cpuType="x86-64-v3")]
    real = plan(pve.env(), objects).stdout
    assert "+aes;-pcid" in real
    assert plan({}, objects, "--simulate", lab).stdout == real


def test_a_snapshot_opens_although_a_removed_hosts_guests_are_still_listed(pve, tmp_path):
    pve.set_host("ash", "offline")
    pve.remove_host("ash")
    pve.refresh_listing()
    result = run(pve.env(), "snapshot")
    (lab := tmp_path / "lab.yaml").write_text(result.stdout)
    assert run({}, "hosts", "-o", "json", "--simulate", lab).stdout == run(pve.env(), "hosts", "-o", "json").stdout
    assert result.stderr == "warning: left out, since their host is no longer in the datacenter: guest 203\n"


def test_plan_and_hosts_say_the_same_on_a_snapshot_of_uneven_hardware(tmp_path):
    sample = yaml.safe_load((SAMPLES / "lab.yaml").read_text())
    differences = {"elm": {"sizeGiB": 25.5, "usedGiB": 3}, "ash": {"active": False}}
    thick = {"name": "zfs", "type": "zfspool", "content": ["images"], "sizeGiB": 40, "onHosts": differences}
    template = sample["guests"][0] | {"snapshots": {"base": {"cores": 3, "hostpci0": "mapping=gpu,mdev=small"}}}
    others = [
        {"vmid": 204, "host": "elm", "type": "lxc", "config": {"memory": 512}},
        {"vmid": 205, "host": "oak", "config": {"hostpci0": "mapping=gpu,mdev=small"}},
    ]
    changes = {
        "hosts": [*sample["hosts"], {"name": "box", "memoryGiB": 8, "cpus": 2, "state": "offline"}],
        "storages": [*sample["storages"], thick],
        "pciMappings": [{"name": "gpu", "devices": {"oak": 1, "elm": 1}, "mdevTypes": {"small": 2}}],
        "guests": [template, *sample["guests"][1:], *others],
    }
    objects = [a_cluster(schedulerHints={"numa": {}}), a_template(storage="zfs"), a_deployment(replicas=7)]
    objects += [a_template("gpu", snapName="base"), a_deployment("gpu", 4, template="gpu")]
    with a_simulator(**changes) as pve:
        (lab := tmp_path / "lab.yaml").write_text(
            run(pve.env(), "snapshot", "-f", "-", stdin=yaml.safe_dump_all(objects)).stdout
        )
        real, hosts = plan(pve.env(), objects), run(pve.env(), "hosts", "-o", "json")
    assert [bool(each["host"]) for each in json.loads(real.stdout)["machines"]].count(False) == 2
    assert plan({}, objects, "--simulate", lab).stdout == real.stdout
    assert run({}, "hosts", "-o", "json", "--simulate", lab).stdout == hosts.stdout
