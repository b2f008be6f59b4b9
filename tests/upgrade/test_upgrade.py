"""The controller takes over from release 0.1.0, with a machine at each step of its life."""

from pathlib import Path

import pytest

from capmox_py.kube import capi
from capmox_py.kube.objects import is_deleting, key_of
from tests.controllers.rig import USER_DATA, a_lab, a_template
from tests.upgrade.snapshots import RELEASE_LOGIN, put_back
from tests.waiting import eventually

HOG = {"vmid": 500, "host": "pve2", "config": {"name": "hog", "memory": 63488}}
WITHOUT_VM = {"new", "waiting", "recorded"}
NOT_STARTED = WITHOUT_VM | {"cloning", "cloned", "identified", "uploaded", "configured"}
RUNNING = {"booting", "provisioned", "joined", "adopted"}
DELETED = {"shutting-down", "destroyed"}


@pytest.fixture
def snapshots(rig):
    """The release's last tasks end only once the controller has found them."""
    rig.start(a_lab(hosts=2, guests=[a_template(), HOG]), controller=False)
    held = rig.pve.faults.hold_task("*", times=None, caller=RELEASE_LOGIN)
    snapshots = put_back(rig, Path(__file__).with_name("release-0.1.0"))
    assert snapshots.keys() == NOT_STARTED | RUNNING | DELETED
    held.wait(2)
    rig.start_controller()
    rig.reaches("Settling", "cloning", saying="an earlier task that may be for this VM")
    rig.reaches("Deleting", "shutting-down", saying="waiting for")
    held.release()
    return snapshots


@pytest.mark.slow
def test_every_machine_keeps_its_vm_and_its_address_and_is_sealed_and_can_be_deleted(rig, snapshots):
    rig.reaches("WaitingForHost", "waiting")
    rig.pve.remove_guest(HOG["vmid"])
    for name in DELETED:
        rig.gone(name)
    for name in NOT_STARTED | RUNNING:
        rig.joined(name)
        eventually(lambda name=name: rig.record(name)["seal"])
        assert_is_as_it_was(rig, name, snapshots[name])

    vms = {vm.uuid: vm.name for vm in rig.vms().values()}
    assert sorted(vms.values()) == sorted(NOT_STARTED | RUNNING)
    assert written_to(rig, vms, "clone") == sorted(WITHOUT_VM)
    assert written_to(rig, vms, "start") == sorted(NOT_STARTED)
    assert written_to(rig, vms, "shutdown") + written_to(rig, vms, "stop") == []
    assert RUNNING.intersection(written_to(rig, vms, "config")) == {"booting", "provisioned"}  # to eject their ISOs
    for name in NOT_STARTED:
        assert rig.vm(name).boot.files["user-data"] == USER_DATA
        assert rig.seed(name, "meta-data")["instance-id"] == rig.vm(name).uuid

    rig.delete("c", capi.CLUSTER)
    rig.gone("c", capi.CLUSTER)
    rig.assert_nothing_left()
    eventually(lambda: all(map(is_deleting, rig.list(capi.IN_CLUSTER_IP_POOL))))  # it waits for its addresses


def written_to(rig, names_by_uuid, action):
    writes = [write for write in rig.writes(action) if write.caller != RELEASE_LOGIN]
    return sorted(names_by_uuid[write.uuid] for write in writes if write.uuid in names_by_uuid)


def assert_is_as_it_was(rig, name, snapshot):
    machine, vm = rig.get(name), rig.vm(name)
    assert (machine["spec"]["providerID"], vm.name, vm.status) == (f"proxmox://{vm.uuid}", name, "running")
    if was := snapshot.get("vm"):
        assert (vm.vmid, vm.config["smbios1"]) == (was["vmid"], was["config"]["smbios1"])
    [address] = [obj for obj in rig.list(capi.IP_ADDRESS) if key_of(obj).name.startswith(f"{name}-net0-")]
    assert [a["address"] for a in machine["status"]["addresses"]] == [name, address["spec"]["address"]]
    for obj in snapshot["objects"]:
        if obj["kind"] == capi.IP_ADDRESS.kind:
            assert address["spec"] == obj["spec"]
