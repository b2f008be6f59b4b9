import re

import pytest
from pydantic import ValidationError

from capmox_py.lab.pve import LabSpec, Simulator, sample_lab
from tests.simulator.lab import GIB, Api, a_spec


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hosts": []}, "at least 1 item"),
        ({"host": []}, "Extra inputs are not permitted"),
        ({"timing": {"tasks": {"qmfly": 1}}}, "timing.tasks.qmfly"),
        ({"guests": [{"vmid": 100, "host": "c"}]}, "guest 100 names host 'c', which is not in hosts"),
        ({"guests": [{"vmid": 100, "host": "a"}] * 2}, "guest 100 is listed 2 times"),
        ({"guests": [{"vmid": 100, "host": "a", "pool": "x"}]}, "pool 'x', which is not in pools"),
        ({"guests": [{"vmid": 100, "host": "a", "config": {"ram": 1}}]}, "config option ram: no such option"),
        ({"guests": [{"vmid": 100, "host": "a", "config": {"scsi0": "nas:d"}}]}, "storage 'nas', which host a lacks"),
        ({"guests": [{"vmid": 100, "host": "a", "config": "cores: 2\nmemory 512"}]}, "line 2 of the config is not"),
        ({"storages": [{"name": "s", "type": "lvm", "content": [], "sparse": True}]}, "storage s cannot be sparse"),
        ({"standalone": True}, "exactly one host"),
    ],
)
def test_a_bad_lab_file_names_the_cause(keys, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        a_spec(**keys)


def test_one_host_is_enough_and_alone_it_has_no_cluster_name():
    spec = LabSpec.model_validate({"standalone": True, "hosts": [{"name": "pve", "memoryGiB": 8, "cpus": 4}]})
    with Simulator(spec) as pve:
        assert [(row["type"], row["name"]) for row in Api(pve.env()).get("/cluster/status")] == [("node", "pve")]


def test_the_sample_has_the_room_that_it_claims():
    with Simulator(sample_lab()) as pve:
        rows = Api(pve.env()).rows()
    free = {row["node"]: row["maxmem"] for row in rows.values() if row["type"] == "node"}
    for row in rows.values():
        if "vmid" in row and not row["template"]:
            free[row["node"]] -= row["maxmem"]
    assert [free[host] // (16 * GIB) for host in ("pve1", "pve2", "pve3")] == [5, 6, 3]
    assert rows["node/pve4"]["hastate"] == "maintenance"


QM_CONFIG = """\
agent: 1,fstrim_cloned_disks=1
balloon: 0
boot: order=scsi0
cipassword: **********
description: Built by Packer%0Aowner%3A ops
ide2: ceph:vm-100-cloudinit,media=cdrom
meta: creation-qemu=9.0.2,ctime=1700000000
name: 2024
net0: virtio=BC:24:11:00:00:09,bridge=vmbr0,firewall=1
parent: clean
scsi0: ceph:vm-100-disk-0,iops_rd_length=5,iothread=1,size=3584M
scsi1: /dev/disk/by-path/pci-0000:00:17.0-ata-1,size=931G
unused0: gone:vm-100-disk-1
"""
AS_MAPPING = dict(line.split(": ", 1) for line in QM_CONFIG.splitlines())


@pytest.mark.parametrize("config", [QM_CONFIG, QM_CONFIG.replace("\n", "\r\n"), AS_MAPPING])
def test_a_config_pasted_from_qm_config_is_served_and_can_be_cloned_and_destroyed(config):
    with Simulator(a_spec(guests=[{"vmid": 100, "host": "a", "status": "stopped", "config": config}])) as pve:
        api = Api(pve.env())
        served = api.get("/nodes/a/qemu/100/config")
        assert (served["name"], served["balloon"], served["meta"]) == ("2024", 0, AS_MAPPING["meta"])
        assert "parent" not in pve.clone_guest(100, 101).config
        assert api.error("PUT", "/nodes/a/qemu/100/config", meta="ctime=1")[0] == 400
        assert api.run("DELETE", "/nodes/a/qemu/100") == "OK"


def test_a_config_file_brings_its_notes_and_snapshots():
    text = "#owner%3A ops\ncores: 4\nmemory: 512\n\n[PENDING]\ncores: 8\n\n[clean]\nmemory: 256\nsnaptime: 17\n"
    with Simulator(a_spec(guests=[{"vmid": 100, "host": "a", "config": text}])) as pve:
        guest = pve.guest(100)
    assert (guest.config["description"], guest.config["cores"]) == ("owner: ops\n", 4)
    assert guest.snapshots["clean"].keys() == {"memory", "snaptime", "smbios1"}


@pytest.mark.parametrize("kind", ["pbs", "iscsi", "iscsidirect", "zfs", "glusterfs", "nfs"])
def test_storage_on_the_network_is_shared_unless_the_file_says_otherwise(kind):
    storages = [
        {"name": "s1", "type": kind, "content": []},
        {"name": "s2", "type": kind, "content": [], "shared": False},
    ]
    assert [storage.shared for storage in a_spec(storages=storages, guests=[]).storages] == [True, False]
