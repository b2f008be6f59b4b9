"""Objects that come back from a backup are older than the world."""

import pytest

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, finalizers_of, is_deleting
from tests.controllers.backup import back_up, restore, wipe, with_record
from tests.controllers.rig import a_lab
from tests.controllers.test_credentials import POOL_SCOPED
from tests.waiting import eventually


def lose_and_restore(rig, backup):
    rig.stop_controller()
    wipe(rig)
    restore(rig, backup)
    rig.pve.calls.clear()
    rig.start_controller()


def backup_before_a_lost_vmid(rig):
    """Its record names VMID 100, which a stranger took. The machine got VM 101, and joined."""
    rig.start()
    held = rig.pve.faults.hold_task("qmclone", stage="queued")
    rig.cluster()
    rig.machine()
    held.wait()
    eventually(lambda: rig.list(capi.IP_ADDRESS))
    backup = back_up(rig)
    rig.pve.add_guest(100, "pve2", {"name": "stranger", "memory": 512})
    held.release()
    assert rig.joined()["spec"]["virtualMachineID"] == 101
    return backup


def hide_the_name_of(rig, vmid):
    """Moves the VM to pve3, which then goes down."""
    rig.pve.migrate_guest(vmid, "pve3")
    rig.pve.set_timing(stats_expiry=0)
    rig.pve.set_host("pve3", "offline")
    rig.pve.refresh_listing()


def edited(backup, **record):
    return [(kind, with_record(obj, **record) if kind == PROXMOX_MACHINE else obj) for kind, obj in backup]


def test_a_stale_record_does_not_hide_the_vm_that_is_really_there(rig):
    lose_and_restore(rig, backup_before_a_lost_vmid(rig))

    machine = rig.joined()
    assert (machine["spec"]["virtualMachineID"], machine["status"]["addresses"][1]["address"]) == (101, "192.0.2.20")
    assert [write.action for write in rig.writes() if write.action != "exec"] == []
    rig.delete()
    rig.gone()
    rig.assert_nothing_left(but=[100])


def test_a_stale_record_that_is_deleted_at_once_takes_its_real_vm_along(rig):
    backup = backup_before_a_lost_vmid(rig)
    rig.stop_controller()
    wipe(rig)
    restore(rig, backup)
    rig.delete("m", PROXMOX_MACHINE)
    rig.start_controller()

    rig.gone()
    rig.assert_nothing_left(but=[100])


@pytest.mark.parametrize("keeps_finalizers", [True, False])
def test_a_stale_record_waits_for_a_host_that_may_have_its_vm(rig, keeps_finalizers):
    backup = backup_before_a_lost_vmid(rig)
    for _, obj in backup if not keeps_finalizers else ():
        obj["metadata"].pop("finalizers", None)
    hide_the_name_of(rig, 101)
    lose_and_restore(rig, backup)

    rig.reaches("HostUnreachable", saying="pve3")
    assert finalizers_of(rig.get())
    rig.pve.set_host("pve3", "online")
    eventually(lambda: rig.get()["spec"]["virtualMachineID"] == 101)
    assert rig.writes("clone") == []


def test_a_stale_record_that_is_deleted_at_once_waits_for_a_host_that_may_have_its_vm(rig):
    backup = backup_before_a_lost_vmid(rig)
    hide_the_name_of(rig, 101)
    rig.stop_controller()
    wipe(rig)
    restore(rig, backup)
    rig.delete("m", PROXMOX_MACHINE)
    rig.start_controller()

    rig.reaches("HostUnreachable", saying="pve3")
    rig.pve.set_host("pve3", "online")
    rig.gone()
    assert list(rig.vms()) == [100]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_vm_that_migrates_while_it_is_searched_for_is_still_found(rig, has_record):
    backup = backup_before_a_lost_vmid(rig)
    for _, obj in backup if not has_record else ():
        obj["metadata"] |= {"annotations": {}, "finalizers": []}
    rig.stop_controller()
    other = next(host for host in ("pve1", "pve2") if host != rig.pve.guest(101).host)
    rig.pve.faults.before("GET", "*/qemu/101/config", lambda _: rig.pve.migrate_guest(101, other), times=1)
    wipe(rig)
    restore(rig, backup)
    rig.pve.calls.clear()
    rig.start_controller()

    rig.reaches("Provisioned" if has_record else "NotAdopted")
    assert (rig.pve.guest(101).host, rig.writes("clone")) == (other, [])


def test_a_vm_of_this_machines_name_with_another_token_is_for_an_admin_to_confirm(rig):
    lose_and_restore(rig, edited(backup_before_a_lost_vmid(rig), token="0123", seal=None))

    provider_id = f"proxmox://{rig.pve.guest(101).uuid}"
    rig.reaches("NotAdopted", saying=f"set spec.virtualMachineID to 101 and spec.providerID to {provider_id}")
    rig.patch("m", {"spec": {"virtualMachineID": 101, "providerID": provider_id}})
    assert rig.provisioned()["status"]["addresses"][1]["address"] == "192.0.2.20"
    assert [write.action for write in rig.writes() if write.action != "exec"] == []


def test_a_stale_record_finds_its_vm_although_a_hidden_guest_has_its_vmid(rig):
    rig.start(a_lab(pools=["k8s"]), controller=False)
    rig.settings["environment"] = rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED)
    rig.start_controller()
    held = rig.pve.faults.hold_task("qmclone", stage="queued")
    rig.cluster()
    rig.machine(pool="k8s")
    held.wait()
    eventually(lambda: rig.list(capi.IP_ADDRESS))
    backup = back_up(rig)
    rig.pve.add_guest(100, "pve2", {"name": "hidden", "memory": 512})
    held.release()
    rig.joined()
    lose_and_restore(rig, backup)

    assert rig.joined()["spec"]["virtualMachineID"] == 101
    assert [write.action for write in rig.writes() if write.action != "exec"] == []


def test_a_vm_that_was_made_at_a_later_attempt_under_the_same_vmid_is_taken_up_with_its_iso(rig):
    rig.start(a_lab(hosts=1))
    rig.core.hold_nodes()
    rig.pve.faults.fail_task("qmclone", times=2)
    rig.cluster()
    rig.machine()
    eventually(lambda: rig.list(capi.IP_ADDRESS) and rig.record())
    backup = back_up(rig)
    spec = rig.provisioned()["spec"]
    lose_and_restore(rig, backup)

    rig.reaches("NotAdopted", saying=f"to 100 and spec.providerID to {spec['providerID']}")
    rig.patch("m", {"spec": spec})
    rig.provisioned()
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


def test_a_node_whose_claim_now_gives_another_address_is_not_reported_with_it(rig):
    backup = backup_before_a_lost_vmid(rig)
    for kind, obj in backup:
        if kind == capi.IP_ADDRESS:
            obj["spec"]["address"] = "192.0.2.99"
    lose_and_restore(rig, backup)

    rig.reaches("AddressLost", saying="192.0.2.99")
    assert (rig.writes(), rig.pve.guest(101).status) == ([], "running")


def restore_from_before_the_record(rig, status, **fields):
    """The machine has joined with 192.0.2.21 since. The admin confirms its VM, as the condition asks."""
    rig.start(a_lab(hosts=1), controller=False)
    rig.cluster()
    rig.machine(**fields)
    backup = back_up(rig)
    rig.patch("c", {"spec": {"ipv4Config": {"addresses": ["192.0.2.21"]}}}, PROXMOX_CLUSTER)
    rig.start_controller()
    spec = rig.joined()["spec"]
    lose_and_restore(rig, backup)
    rig.reaches("NotAdopted", saying=spec["providerID"])
    if status == "stopped":
        rig.pve.stop_guest(100)
    rig.patch("m", {"spec": spec})


@pytest.mark.parametrize(
    ("gib", "status"),
    [
        pytest.param(4, "running", id="with room to spare"),
        pytest.param(48, "running", id="whose own VM has taken its room"),
        pytest.param(4, "stopped", id="that is stopped, and would come up with its old address"),
    ],
)
def test_a_node_whose_claim_is_not_in_the_backup_is_not_ready_with_an_address_that_nothing_reserves(rig, gib, status):
    restore_from_before_the_record(rig, status, memoryMiB=1024 * gib)

    rig.reaches("AddressLost", saying="192.0.2.20")
    assert (rig.writes(), rig.vm().status) == ([], status)
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


@pytest.mark.parametrize("step", ["*/config", "*/content/*"], ids=["not attached yet", "ejected, and not removed yet"])
def test_a_vm_that_is_taken_up_without_its_record_takes_its_own_iso_along_and_no_other(rig, step):
    rig.start(a_lab(hosts=1))
    rig.pve.add_iso("pve1", "local:iso/user-data-100.iso", b"from an earlier VM 100")
    refusal = rig.pve.faults.refuse("WRITE", step, times=None)
    rig.cluster()
    rig.machine()
    refusal.wait()
    backup = back_up(rig)
    for kind, obj in backup:
        if kind == PROXMOX_MACHINE:
            obj["metadata"]["annotations"] = {}
    lose_and_restore(rig, backup)
    refusal.release()

    rig.joined()
    assert [iso.data for iso in rig.pve.isos()] == [b"from an earlier VM 100"]


@pytest.mark.parametrize("resized", [False, True], ids=["as it was made", "resized since"])
def test_a_node_that_was_booting_at_the_backup_becomes_ready_and_its_cluster_leaves_nothing(rig, resized):
    rig.start()
    held = rig.pve.faults.hold_task("qmstart")
    rig.cluster()
    rig.machine()
    held.wait()
    backup = back_up(rig)
    held.release()
    before = rig.joined()
    if resized:
        rig.pve.edit_guest(100, memory=8192)

    lose_and_restore(rig, backup)
    assert rig.joined()["status"]["addresses"] == before["status"]["addresses"]
    assert [write.action for write in rig.writes() if write.action != "exec"] == []

    rig.delete("c", capi.CLUSTER)
    rig.gone("c", PROXMOX_CLUSTER)
    rig.assert_nothing_left()
    eventually(lambda: all(map(is_deleting, rig.list(capi.IN_CLUSTER_IP_POOL))))


def test_a_restored_claim_whose_machine_is_not_in_the_backup_goes_with_the_cluster(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    lose_and_restore(rig, [(kind, obj) for kind, obj in back_up(rig) if kind not in (capi.MACHINE, PROXMOX_MACHINE)])
    rig.reaches("Provisioned", "c", resource=PROXMOX_CLUSTER)

    rig.delete("c", capi.CLUSTER)
    rig.gone("c", PROXMOX_CLUSTER)
    rig.assert_nothing_left(but=[100])


def test_a_record_that_is_rolled_back_under_a_running_controller_gets_no_second_vm(rig):
    [old] = [obj for kind, obj in backup_before_a_lost_vmid(rig) if kind == PROXMOX_MACHINE]
    rig.pve.calls.clear()

    spec = {"providerID": None, "virtualMachineID": None}
    rig.patch("m", {"metadata": {"annotations": annotations_of(old)}, "spec": spec})
    assert annotations_of(old)[RECORD_ANNOTATION].count("uuid") == 0
    eventually(lambda: rig.record()["provisioned"])
    assert (rig.record()["vmid"], rig.writes("clone")) == (101, [])


def test_a_restored_machine_whose_vm_is_gone_holds_no_room_until_the_vm_is_back(rig):
    rig.start(a_lab(hosts=1))
    rig.cluster()
    rig.joined(rig.machine(memoryMiB=49152))
    backup, config = back_up(rig), rig.vm().config
    rig.delete()
    rig.gone()
    lose_and_restore(rig, backup)
    rig.reaches("VMNotFound")

    assert rig.provisioned(rig.machine("next", memoryMiB=49152))["spec"]["virtualMachineID"] == 101
    rig.delete("next")
    rig.gone("next")
    rig.pve.add_guest(100, "pve1", {key: config[key] for key in ("name", "smbios1", "description")})
    eventually(lambda: rig.condition()["reason"] != "VMNotFound")
    rig.reaches("WaitingForHost", rig.machine("too-many", memoryMiB=49152))
