"""Deletion leaves nothing behind, whenever it comes and whatever has happened to the VM."""

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.objects import Key
from capmox_py.kube.resources import NAMESPACE, SECRET
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually


@pytest.mark.parametrize("task", ["qmclone", "qmigrate", "resize", "imgcopy", "qmconfig", "qmstart"])
def test_a_machine_is_deleted_during_each_task_of_its_provisioning(rig, task):
    rig.start(a_lab(guests=[a_template(storage="local-lvm", protection=1)]))
    held = rig.pve.faults.hold_task(task)
    rig.cluster(allowedNodes=["pve2"])
    disks = {"bootVolume": {"disk": "scsi0", "sizeGb": 40}, "additionalVolumes": [{"disk": "scsi1", "sizeGb": 10}]}
    rig.machine(disks=disks)
    held.wait()

    rig.delete()
    rig.reaches("Deleting")
    held.release()
    rig.gone()
    rig.assert_nothing_left()


def test_machines_are_deleted_at_each_point_where_they_wait(rig):
    rig.start(clones_per_storage=1)
    rig.pve.set_timing(boot=600)
    rig.cluster()
    rig.reaches("WaitingForGuestAgent", rig.machine("booting"))
    pool = {"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "missing"}
    network = {"networkDevices": [{"bridge": "vmbr0", "ipPoolRef": [pool]}]}
    rig.reaches("AddressPoolNotFound", rig.machine("claiming", network=network))
    rig.reaches("WaitingForHost", rig.machine("large", memoryMiB=131072))
    held = rig.pve.faults.hold_task("qmclone")
    rig.machine("cloning")
    held.wait()
    rig.reaches("Cloning", rig.machine("queued"), saying="its turn")

    for name in ("queued", "large", "claiming", "booting"):
        rig.delete(name)
        rig.gone(name)
    rig.delete("cloning")
    held.release()
    rig.gone("cloning")
    rig.assert_nothing_left()


def test_a_vm_that_was_just_migrated_is_found(rig):
    rig.start(poll_seconds=600)
    rig.core.hold_nodes()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.pve.migrate_guest(100, "pve3")

    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


def test_a_migrated_vm_is_reported_and_charged_where_it_is(rig):
    rig.start(a_lab(hosts=2))
    rig.cluster()
    rig.joined(rig.machine(memoryMiB=49152))
    rig.reaches("WaitingForHost", rig.machine("next", memoryMiB=49152, allowedNodes=["pve1"]))

    rig.pve.migrate_guest(100, "pve2")
    eventually(lambda: rig.get()["status"]["proxmoxNode"] == "pve2")
    rig.provisioned("next")


@pytest.mark.parametrize("call", [("PUT", "*/config"), ("POST", "*/start")], ids=["unconfigured", "configured"])
def test_a_vm_that_is_moved_before_its_first_start_gets_its_iso_where_it_is(rig, call):
    rig.start()
    rig.core.hold_nodes()
    rig.pve.faults.before(*call, lambda _: rig.pve.migrate_guest(100, "pve3"))
    rig.cluster()

    assert rig.provisioned(rig.machine())["status"]["proxmoxNode"] == "pve3"
    assert [iso.host for iso in rig.pve.isos()] == ["pve3"]


def test_a_vm_under_ha_is_stopped_by_request_and_taken_out_of_ha(rig):
    rig.start()
    rig.pve.set_timing(ha_delay=0.5)
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.set_ha(100)

    rig.delete()
    rig.gone()
    rig.assert_nothing_left()
    assert len(rig.pve.tasks("hastop")) == 1


@pytest.mark.parametrize(
    ("option", "value", "reason", "advice"),
    [("lock", "backup", "VMLocked", "locked (backup)"), ("protection", 1, "VMProtected", "turn Protection off")],
)
def test_a_vm_that_is_locked_or_protected_keeps_running_until_that_ends(rig, option, value, reason, advice):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.edit_guest(100, **{option: value})

    rig.delete()
    rig.reaches(reason, saying=advice)
    assert rig.vm().status == "running"
    rig.pve.edit_guest(100, **{option: None})
    rig.gone()
    rig.assert_nothing_left()


def test_a_slow_stop_and_a_failed_destroy_only_delay_it(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    stop = rig.pve.faults.hold_task("qmshutdown")
    destroy = rig.pve.faults.fail_task("qmdestroy", "rbd error: image has watchers")

    rig.delete()
    rig.reaches("Deleting", saying="the shutdown")
    stop.release()
    rig.gone()
    assert destroy.hits == 1
    rig.assert_nothing_left()
    eventually(lambda: "image has watchers" in dict(rig.events("m"))["DeletionFailed"])


def test_a_vm_is_kept_while_its_disks_could_not_be_removed(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.set_timing(stats_expiry=0)
    rig.pve.set_storage("ceph", active=False)
    rig.polls()

    rig.delete()
    rig.reaches("DeletionFailed", saying="the storage ceph is not active on pve1")
    rig.pve.set_storage("ceph", active=True)
    rig.gone()
    rig.assert_nothing_left()


def test_an_iso_on_a_disabled_storage_holds_up_the_deletion_and_says_so(rig):
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.pve.set_storage("local", enabled=False)

    rig.delete()
    rig.reaches("ProxmoxRefused", saying="the storage local must be enabled")
    rig.pve.set_storage("local", enabled=True)
    rig.gone()
    rig.assert_nothing_left()


def test_an_iso_whose_storage_was_removed_is_named_and_let_go(rig):
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.pve.faults.refuse("DELETE", "*/content/*", message="storage 'local' does not exist", times=None)

    rig.delete()
    rig.gone()
    assert "remove local:iso/capmox-py-100-" in eventually(lambda: dict(rig.events("m"))["IsoNotRemoved"])


def test_protection_that_an_admin_gives_a_booting_vm_is_respected(rig):
    rig.start()
    rig.pve.set_timing(boot=600)
    rig.cluster()
    rig.reaches("WaitingForGuestAgent", rig.machine())
    rig.pve.edit_guest(100, protection=1)

    rig.delete()
    rig.reaches("VMProtected")
    assert rig.vm().status == "running"


def test_no_clone_is_sent_once_the_machine_is_being_deleted(rig):
    """The API server lets a delete that began before our finalizer came remove the object in spite of it."""

    def delete_the_machine(_):
        rig.core.stop()
        rig.delete()

    rig.start()
    rig.pve.faults.before("GET", "/cluster/nextid", delete_the_machine)
    rig.cluster()

    rig.reaches("Deleting", rig.machine(), saying="its Machine is being deleted")
    assert rig.pve.calls.matching("WRITE") == []


@pytest.mark.parametrize("version", [8, 9])
def test_a_disk_that_proxmox_could_not_remove_is_named(rig, version):
    rig.start(a_lab(version=version))
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.faults.before("DELETE", "*/qemu/{vmid}", lambda _: rig.pve.set_storage("ceph", active=False))

    rig.delete()
    rig.gone()
    assert "not its disk ceph:vm-100-disk-0" in eventually(lambda: dict(rig.events("m"))["DiskLeftBehind"])


def test_a_guest_that_ignores_the_request_to_shut_down_is_stopped_when_the_time_is_up(rig):
    rig.start(shutdown_seconds=1)
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.set_behaviour(100, ignoresShutdown=True)

    rig.delete()
    rig.gone()
    [request], [destroy] = rig.pve.calls.matching("POST", "*/shutdown"), rig.writes("destroy")
    assert destroy.at - request.at >= 1


@pytest.mark.parametrize(
    "first", ["Machine", "Cluster", "every object", pytest.param("namespace", marks=pytest.mark.servers)]
)
def test_the_credentials_outlive_the_last_machine(rig, first):
    rig.start(environment={})
    rig.core.hold_nodes()
    rig.cluster(credentialsRef=rig.credentials("login", rig.pve.env()))
    rig.provisioned(rig.machine())
    held = rig.pve.faults.hold_task("qmdestroy")
    if first in ("Machine", "Cluster"):
        rig.core.stop()  # the object is forced away, so core does not get to do things in order
        name, resource = ("m", capi.MACHINE) if first == "Machine" else ("c", capi.CLUSTER)
        rig.patch(name, {"metadata": {"finalizers": None}}, resource)
        rig.delete(name, resource)
        rig.gone(name, resource)
    if first == "namespace":
        rig.kube.delete(NAMESPACE, Key("", rig.namespace))
    for name, resource in (("login", SECRET), ("c", PROXMOX_CLUSTER), ("m", PROXMOX_MACHINE)):
        rig.delete(name, resource)
    held.wait()
    rig.restart_controller()

    assert rig.get("login", SECRET)["metadata"]["finalizers"] == [names.SECRET_FINALIZER]
    rig.reaches("Deleting", "c", resource=PROXMOX_CLUSTER, saying="1 ProxmoxMachine")
    held.release()
    rig.gone("c", PROXMOX_CLUSTER)
    rig.gone("login", SECRET)
    rig.assert_nothing_left()
