"""What Proxmox's cloud controller manager and CSI plugin need of a VM."""

import pytest

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.kube import capi
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_monitoring import QUOTA, values
from tests.waiting import eventually

VOLUME = "ceph:vm-9999-pvc-a"


def a_node(rig, name="m", **fields):
    rig.start(a_lab(guests=[a_template(scsihw="virtio-scsi-single")]))
    rig.cluster()
    return rig.joined(rig.machine(name, **fields))


def attach(rig, volume=VOLUME):
    rig.pve.edit_guest(100, scsi1=f"{volume},backup=0,size=500G,wwn=0x5056432d49443031")


def volumes(rig):
    return {disk.volid: disk.size_bytes >> 30 for disk in rig.pve.disks() if disk.vmid != 9000}


@pytest.mark.parametrize("name", ["m", "prod.eu-0", "long-" * 13 + "0"], ids=["plain", "with a dot", "too long"])
def test_the_vm_has_the_name_and_the_uuid_of_its_node(rig, name):
    machine = a_node(rig, name)
    config, metadata = rig.vm(name).config, rig.seed(name, "meta-data")

    assert config["name"] == metadata["local-hostname"]
    assert f"uuid={metadata['instance-id']}" in config["smbios1"].split(",")
    assert machine["spec"]["providerID"] == f"proxmox://{metadata['instance-id']}"


def test_a_vm_with_its_nodes_name_is_found_after_its_clones_reply_is_lost(rig):
    rig.start()
    rig.cluster()
    rig.pve.faults.lose_reply("POST", "*/clone")
    rig.joined(rig.machine("prod.eu-0"))
    assert [vm.config["name"] for vm in rig.vms().values()] == ["prod-eu-0"]


@pytest.mark.parametrize("vm_name", ["prod-eu-0", "prod.eu-0"], ids=["the node's", "the machine's, as in 0.1.0"])
def test_a_machine_with_a_dot_takes_its_vm_up_again_under_either_name(rig, vm_name):
    spec = a_node(rig, "prod.eu-0")["spec"]
    rig.stop_controller()
    rig.pve.edit_guest(100, name=vm_name)
    rig.patch("prod.eu-0", {"metadata": {"annotations": {RECORD_ANNOTATION: None}}})
    rig.start_controller()

    eventually(lambda: "Adopted" in dict(rig.events("prod.eu-0")))
    assert (rig.provisioned("prod.eu-0")["spec"], list(rig.vms())) == (spec, [100])


def test_the_vm_keeps_virtio_scsi_and_the_plugins_slots_are_free(rig):
    a_node(rig)
    config = rig.vm().config
    assert config["scsihw"] == "virtio-scsi-single"
    assert {key for key in config if key[:4] == "scsi" and key[4:].isdigit()} == {"scsi0", "scsi30"}


def test_no_vm_gets_the_plugins_vmid(rig):
    a_node(rig, vmIDRange={"start": 9999, "end": 10000})
    assert list(rig.vms()) == [10000]


def test_a_volume_is_not_counted_changed_or_removed(rig):
    a_node(rig)
    rig.create(capi.infrastructure("ProxmoxQuota", namespaced=False), "all", spec=QUOTA)
    attach(rig)
    before = rig.vm().config, rig.writes()
    rig.restart_controller()
    rig.polls()

    assert eventually(lambda: values(rig, "quota_used", "resource"))["storage"] == 40 << 30
    assert (rig.vm().config, rig.writes()) == before
    rig.delete()
    rig.gone()
    assert volumes(rig) == {VOLUME: 500}
    assert "DiskLeftBehind" not in dict(rig.events())


def test_a_volume_on_a_storage_that_is_down_does_not_hold_up_a_deletion(rig):
    a_node(rig, allowedNodes=["pve1"])
    attach(rig, "local-lvm:vm-9999-pvc-a")
    rig.pve.set_timing(stats_expiry=0)
    rig.pve.set_storage("local-lvm", active=False)
    rig.polls()

    rig.delete()
    rig.gone()
    assert volumes(rig) == {"local-lvm:vm-9999-pvc-a": 500}
