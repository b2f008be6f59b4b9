import pytest

from tests.simulator.lab import GIB, TEMPLATE, Api


def test_the_stages_of_a_clone(pve, api):
    holds = [pve.faults.hold_task("qmclone", stage=stage) for stage in ("queued", "work", "named", "unlocked", "moved")]
    upid = api.clone(name="new", description="mine\n", target="b", pool="k8s")
    seen = []
    for hold in holds:
        guest = pve.guests().get(200)
        seen.append(guest and (guest.host, guest.lock, guest.name, guest.config["description"], guest.pool))
        hold.release()
    assert seen == [
        None,
        ("a", "clone", "VM 200", " qmclone temporary file", None),
        ("a", "clone", "new", "mine", None),
        ("a", None, "new", "mine", None),
        ("b", None, "new", "mine", None),
    ]
    assert (api.outcome(upid), pve.guest(200).pool) == ("OK", "k8s")
    assert upid.endswith(":qmclone:900:capmox@pve!lab:")
    assert [(write.vmid, write.uuid) for write in pve.calls.journal("clone")] == [(200, pve.guest(200).uuid)]


def test_a_clone_inherits_all_but_its_identity(pve, api):
    pve.edit_guest(900, protection=1, affinity="0-1", unused0="ceph:old", ide2="ceph:vm-900-cloudinit,media=cdrom")
    api.clone()
    api.clone(201, full=1, storage="thick", snapname="old")
    template, linked, full = (pve.guest(vmid).config for vmid in (900, 200, 201))
    assert {key for key in template if template[key] == linked.get(key)} == {
        *("tags", "memory", "agent", "boot", "protection", "affinity")
    }
    assert template.keys() - linked.keys() == {"template", "unused0"}
    assert (linked["name"], linked["scsi0"]) == ("Copy-of-VM-base", "ceph:base-900-disk-0/vm-200-disk-0,size=10G")
    assert linked["ide2"] == "ceph:vm-200-cloudinit,media=cdrom,size=4M"
    assert (full["memory"], full["scsi0"]) == ("1024", "thick:vm-201-disk-0,size=10G")
    assert api.get("/nodes/a/storage/thick/status")["avail"] == 20 * GIB


def test_refusals(pve, api):
    def refusal(**params):
        return api.error("POST", f"{TEMPLATE}/clone", **{"newid": 200} | params)[1]

    assert refusal(storage="zfs") == "parameter 'storage' not allowed for linked clones"
    assert refusal(full=1, storage="zfs", target="b") == "can't clone to non-shared storage 'zfs'"
    assert refusal(full=1, storage="nas") == "storage 'nas' does not exist"
    assert refusal(full=1, storage="local") == {"storage": "storage 'local' does not support vm images"}
    assert refusal(newid=101) == "unable to create VM 101: config file already exists"
    assert refusal(target="c") == "no such cluster node 'c'"
    assert refusal(snapname="new") == "snapshot 'new' does not exist"
    assert refusal(pool="x") == "Permission check failed (pool 'x' does not exist)"
    pve.edit_guest(900, ide2="local:iso/setup.iso,media=cdrom", scsi0="thick:base-900-disk-0,size=1G")
    assert refusal(target="b") == "can't clone VM to node 'b' (VM uses local storage)"
    assert refusal() == "Linked clone feature is not supported for 'thick:base-900-disk-0' (scsi0)"
    pve.edit_guest(900, hostpci0="0000:01:00")
    assert refusal(full=1) == "only root can set 'hostpci0' config for non-mapped devices"
    pve.lock_guest(900)
    assert refusal() == "VM is locked (backup)"
    pve.set_quorum(False)
    assert refusal() == "cluster not ready - no quorum?"


@pytest.mark.parametrize("vmid", [pytest.param(102, id="on another host"), pytest.param(103, id="a container")])
def test_a_vmid_that_is_taken_elsewhere_fails_only_in_the_task(pve, api, vmid):
    assert api.outcome(api.clone(vmid)).endswith(f"/a/qemu-server/{vmid}.conf' failed: File exists")
    assert pve.calls.journal() == []


def test_a_failed_clone_leaves_nothing_and_a_killed_one_a_lock(pve, api):
    disks = pve.disks()
    pve.faults.fail_task("qmclone", "I/O error")
    assert api.outcome(api.clone()) == "clone failed: I/O error"
    assert (200 in pve.guests(), pve.disks()) == (False, disks)
    pve.set_storage("thick", used_gib=95)
    assert "insufficient free space" in api.outcome(api.clone(full=1, storage="thick"))
    pve.faults.kill_task("qmclone")
    assert api.outcome(api.clone()) == "unexpected status"
    assert api.run("DELETE", "/nodes/a/qemu/200") == "VM is locked (clone)"
    assert api.error("DELETE", "/nodes/a/qemu/200", skiplock=1) == (400, {"skiplock": "Only root may use this option."})
    assert Api(pve.env("root@pam")).run("DELETE", "/nodes/a/qemu/200", skiplock=1) == "OK"


def test_clones_run_side_by_side_unless_the_storage_admits_one(pve, api):
    pve.faults.hold_task("qmclone")
    api.clone(200)
    assert api.outcome(api.clone(201)) == "OK"
    pve.faults.one_clone_at_a_time("ceph")
    held = pve.faults.hold_task("qmclone")
    first, patient = api.clone(202), api.clone(203)
    pve.set_timing(lockWait=0.02)
    assert api.outcome(api.clone(204)) == "clone failed: cfs-lock 'storage-ceph' error: got lock request timeout"
    held.release()
    assert (api.outcome(first), api.outcome(patient)) == ("OK", "OK")


@pytest.mark.parametrize(("pve", "announced"), [({"version": 8}, False), ({"version": 9}, True)], indirect=["pve"])
def test_finding_a_clones_task(pve, api, announced):
    pve.faults.hold_task("qmclone")
    upid = api.clone()
    assert api.log(upid).startswith("creating a clone of VM 900 with ID 200") == announced
    assert api.get("/nodes/a/tasks") == api.get("/nodes/a/tasks", source="all", vmid=200) == []
    assert [row["status"] for row in api.get("/nodes/a/tasks", source="active", vmid=900)] == ["RUNNING"]
    assert api.error("GET", f"/nodes/b/tasks/{upid}/status") == (400, {"upid": "no such task"})
    successor = Api(pve.add_token("capmox@pve!next", {}))
    assert successor.error("GET", f"/nodes/a/tasks/{upid}/log") == (
        403,
        "Permission check failed (/nodes/a, Sys.Audit)",
    )
    api.ok("DELETE", f"/nodes/a/tasks/{upid}")
    assert [row["status"] for row in api.get("/nodes/a/tasks", errors=1)] == ["clone failed: interrupted by signal"]
