"""Machines that CAPMOX has left at each of its steps."""

import pytest

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.objects import owner_reference
from tests.controllers.rig import USER_DATA, a_machine_spec
from tests.waiting import eventually

ISO = "local:iso/user-data-100.iso"
CONFIGURED = {"memory": 4096, "sockets": 1, "cores": 2}
ATTACHED = CONFIGURED | {"ide0": f"{ISO},media=cdrom", "boot": "order=scsi0;ide0", "tags": "go-proxmox+cloud-init;a"}
EJECTED = CONFIGURED | {"ide0": "none,media=cdrom", "boot": "order=scsi0;ide0"}


def left_by_capmox(rig, config, *, claim=None, running=False, has_iso=False, spec=None, status=None):
    """Starts our controller on a machine `m` whose VM is 100."""
    rig.start(controller=False)
    rig.core.hold_nodes()
    rig.cluster()
    if has_iso:
        rig.pve.add_iso("pve1", ISO, b"CAPMOX's")
    vm = rig.pve.clone_guest(9000, 100, name="m", **config)
    if running:
        rig.pve.start_guest(100)
    identity = {"virtualMachineID": 100, "providerID": f"proxmox://{vm.uuid}"}
    spec = a_machine_spec(**identity | (spec or {}))
    machine = rig.create(PROXMOX_MACHINE, "m", {"finalizers": [names.MACHINE_FINALIZER]}, spec=spec)
    if status:
        rig.kube.patch(PROXMOX_MACHINE, rig.key("m"), {"status": status}, subresource="status")
    if claim:
        metadata = {"ownerReferences": [owner_reference(machine, True)], "labels": {names.CLUSTER_NAME_LABEL: "c"}}
        pool = {"apiGroup": capi.IPAM_GROUP, "kind": "InClusterIPPool", "name": "c-v4-icip"}
        rig.create(capi.IP_ADDRESS_CLAIM, claim, metadata, spec={"poolRef": pool})
    rig.owner_for("m")
    rig.start_controller()


def claims(rig):
    return [claim["metadata"]["name"] for claim in rig.list(capi.IP_ADDRESS_CLAIM)]


@pytest.mark.parametrize(
    ("config", "keys"),
    [
        pytest.param({}, {}, id="just cloned"),
        pytest.param(CONFIGURED, {"claim": "m-net0-inet"}, id="with a claim of 0.7", marks=pytest.mark.servers),
        pytest.param(CONFIGURED, {"claim": "m-net0-00-inet", "has_iso": True}, id="with its ISO uploaded"),
        pytest.param(CONFIGURED, {"status": {"initialization": {"provisioned": True}}}, id="wrongly reported as done"),
    ],
)
def test_a_vm_that_was_never_started_is_finished(rig, config, keys):
    left_by_capmox(rig, config, **keys)

    rig.provisioned()
    assert (rig.vm().boot.files["user-data"], int(rig.vm().config["memory"])) == (USER_DATA, 4096)
    assert (list(rig.vms()), claims(rig)) == ([100], [keys.get("claim", "m-net0-00-inet")])
    rig.core.release_nodes()
    rig.joined()
    assert rig.pve.isos() == []


@pytest.mark.parametrize("running", [False, True])
def test_a_vm_with_capmoxs_iso_attached_keeps_it_until_the_node_has_joined(rig, running):
    left_by_capmox(rig, ATTACHED, claim="m-net0-00-inet", has_iso=True, running=running)

    assert rig.provisioned()["status"]["addresses"][1]["address"] == "192.0.2.20"
    assert [iso.data for iso in rig.pve.isos()] == [b"CAPMOX's"]
    assert len(rig.writes("start")) == (0 if running else 1)
    rig.core.release_nodes()
    rig.joined()
    assert (rig.pve.isos(), rig.vm().config["ide0"]) == ([], "none,media=cdrom")
    assert "go-proxmox" not in rig.vm().config["tags"]


@pytest.mark.parametrize(("running", "reason"), [(True, "Provisioned"), (False, "VMNotRunning")])
def test_a_finished_node_is_adopted_without_a_write_and_can_be_deleted(rig, running, reason):
    left_by_capmox(rig, EJECTED, claim="m-net0-inet", running=running, spec={"memoryMiB": 8192})

    rig.reaches(reason)
    rig.polls()
    assert (rig.pve.calls.matching("WRITE"), claims(rig)) == ([], ["m-net0-inet"])
    assert (rig.get()["status"]["size"]["memoryMiB"], rig.get()["status"]["addresses"][1]["address"]) == (
        4096,
        "192.0.2.20",
    )
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"providerID": None}, id="with a VMID"),
        pytest.param({"providerID": None, "virtualMachineID": None}, id="whose VMID was never written down"),
    ],
)
def test_a_machine_without_a_provider_id_is_reported_and_left_alone(rig, spec):
    left_by_capmox(rig, {}, spec=spec)
    rig.reaches("NotAdopted", saying="VM 100 may be this machine's")
    eventually(lambda: rig.get()["metadata"]["ownerReferences"])

    rig.delete()
    rig.polls(5)
    assert rig.pve.calls.matching("WRITE") == []
    rig.pve.remove_guest(100)
    rig.gone()


def test_a_vm_with_another_uuid_is_not_adopted(rig):
    left_by_capmox(rig, EJECTED, spec={"providerID": "proxmox://11111111-2222-3333-4444-555555555555"})
    rig.reaches("VMNotFound", saying="UUID")

    rig.delete()
    rig.gone()
    assert (list(rig.vms()), rig.pve.calls.matching("WRITE")) == ([100], [])


def test_our_own_machine_is_adopted_again_when_its_record_is_removed(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    eventually(lambda: rig.get("m", capi.MACHINE)["status"]["nodeRef"])
    rig.pve.calls.clear()

    rig.patch("m", {"metadata": {"annotations": {RECORD_ANNOTATION: None}}})
    eventually(lambda: rig.record()["provisioned"])
    assert (rig.record()["addresses"]["net0"], rig.pve.calls.matching("WRITE")) == (["192.0.2.20"], [])
