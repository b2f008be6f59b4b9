"""Starting, stopping, migrating and destroying."""

import pytest

from tests.simulator.lab import VM, Api, a_spec, eventually

START, STOP, SHUTDOWN = (f"{VM}/status/{action}" for action in ("start", "stop", "shutdown"))
NAS_ON_A = {"name": "nas", "type": "nfs", "shared": True, "content": ["iso"], "hosts": ["a"]}


def test_what_fails_only_at_start(pve, api):
    for options, cause in [
        ({"numa": 1, "numa0": "cpus=0-1,memory=1024"}, "total memory for NUMA nodes must be equal to vm static memory"),
        ({"numa": 1, "numa0": "cpus=0-1"}, "missing NUMA node0 memory value"),
        ({"numa": 1, "numa0": "cpus=0-1,memory=2048,hostnodes=2,policy=bind"}, "host NUMA node2 doesn't exist"),
        ({"numa": 1, "numa0": "cpus=0-1,memory=2048,hostnodes=1"}, "you need to define a policy for hostnode 1"),
        ({"numa": 1, "numa0": "cpus=1-0,memory=2048"}, "invalid range: 1-0 (0 < 1)"),
        ({"numa": 1, "numa0": "cpus=0-2,memory=2048"}, "CPU index (2) should be smaller than maxcpus (2)"),
        ({"numa": 1, "numa0": "cpus=0", "hotplug": "memory"}, "cannot enable memory hotplugging with custom NUMA"),
        ({"hotplug": "memory"}, "NUMA needs to be enabled for memory hotplug"),
        ({"hugepages": "2"}, "numa needs to be enabled to use hugepages"),
        ({"sockets": 9}, "MAX 16 vcpus allowed per VM on this node"),
        ({"net1": "virtio,bridge=vmbr9"}, "bridge 'vmbr9' does not exist\nTASK ERROR: start failed: QEMU exited"),
        ({"hostpci0": "mapping=nic"}, "PCI device mapping not found for 'nic'"),
        ({"hostpci0": "mapping=gpu", "hostpci1": "mapping=gpu"}, "could not find a free device for 'hostpci1'"),
        ({"hostpci0": "mapping=gpu,pcie=1"}, "q35 machine model is not enabled"),
        ({"lock": "backup"}, "VM is locked (backup)"),
        ({"template": 1}, "you can't start a vm if it's a template"),
    ]:
        pve.edit_guest(101, **options)
        assert cause in api.log(api.ok("POST", START))
        pve.edit_guest(101, **dict.fromkeys(options))
    assert api.run("POST", "/nodes/b/qemu/101/status/start").endswith("101.conf' does not exist")
    pve.edit_guest(101, memory=999_999, numa0="cpus=0-99")
    assert [api.run("POST", START) for _ in range(2)] == ["OK", "VM 101 already running"]


def test_a_guest_that_will_not_shut_down(pve, api):
    pve.set_behaviour(101, ignoresShutdown=True)
    assert api.run("POST", SHUTDOWN) == api.run("POST", STOP) == "OK"
    pve.start_guest(101)
    assert api.run("POST", SHUTDOWN, timeout=0) == "VM quit/powerdown failed - got timeout"
    pve.set_timing(lockWait=0.01)
    shutdown = api.ok("POST", SHUTDOWN)
    assert api.run("POST", STOP).startswith("can't lock file")
    assert api.run("POST", STOP, **{"overrule-shutdown": 1}) == "OK"
    assert (api.outcome(shutdown), pve.guest(101).status) == ("interrupted by signal", "stopped")
    pve.pause_guest(101)
    assert api.error("POST", SHUTDOWN) == (500, "VM is paused - cannot shutdown")
    assert api.run("POST", f"{VM}/status/resume") == api.run("POST", SHUTDOWN, timeout=0, forceStop=1) == "OK"
    assert pve.guest(101).status == "stopped"


def test_ha_says_ok_before_it_acts(pve, api):
    pve.start_guest(101)
    api.ok("POST", "/cluster/ha/resources", sid="vm:101")
    held = pve.faults.hold_task("qmstop")
    upid = api.ok("POST", STOP)
    assert (":hastop:" in upid, api.outcome(upid), pve.guest(101).status) == (True, "OK", "running")
    held.release()
    eventually(lambda: pve.guest(101).status == "stopped")
    assert api.error("DELETE", VM)[1] == "unable to remove VM 101 - used in HA resources and purge parameter not set."
    assert api.run("DELETE", VM, purge=1) == "OK"


def test_destroy_takes_disks_and_acls_and_leaves_the_iso(pve, api):
    owner = Api(pve.add_token("u@pve!t", {"/vms/101": ["VM.Audit"]}))
    pve.edit_guest(101, protection=1, ide0="local:iso/a.iso,media=cdrom")
    pve.start_guest(101)
    assert api.error("DELETE", VM)[1] == "can't remove VM 101 - protection mode enabled"
    pve.edit_guest(101, protection=None)
    assert api.error("DELETE", VM)[1] == "VM 101 is running - destroy failed"
    pve.stop_guest(101)
    assert api.run("DELETE", VM) == "OK"
    assert [volume.volid for volume in pve.disks() + pve.isos()] == ["ceph:base-900-disk-0", "local:iso/a.iso"]
    assert owner.get("/access/permissions") == {}


@pytest.mark.parametrize(
    ("pve", "outcome"), [({"version": 8}, "OK"), ({"version": 9}, "WARNINGS: 1")], indirect=["pve"]
)
def test_a_disk_that_stays_behind_does_not_fail_a_destroy(pve, api, outcome):
    pve.set_storage("ceph", active=False)
    assert api.run("DELETE", VM) == outcome
    assert 101 in {disk.vmid for disk in pve.disks()}


def test_offline_migration(pve, api):
    def cause(**params):
        upid = api.ok("POST", f"{VM}/migrate", target="b", **params)
        assert (api.outcome(upid), pve.guest(101).lock) == ("migration aborted", None)
        return api.log(upid)

    assert api.error("POST", f"{VM}/migrate", target="a") == (400, {"target": "target is local node."})
    assert api.error("POST", "/nodes/b/qemu/102/migrate", target="a")[1] == "can't migrate running VM without --online"
    pve.edit_guest(101, ide0="local:iso/a.iso,media=cdrom", scsi1="zfs:base-9-disk-0/vm-101-disk-0,size=1G")
    assert "local cdrom image" in cause()
    pve.edit_guest(101, ide0=None)
    assert "as it's a clone of 'base-9-disk-0'" in cause()
    pve.edit_guest(101, scsi1="thick:vm-101-disk-0,size=5G")
    assert "cannot migrate from storage type 'lvm' to 'zfspool'" in cause(targetstorage="zfs")
    held = pve.faults.hold_task("qmigrate")
    upid = api.ok("POST", f"{VM}/migrate", target="b")
    assert (pve.guest(101).host, pve.guest(101).lock) == ("a", "migrate")
    held.release()
    assert (api.outcome(upid), pve.guest(101).host) == ("OK", "b")
    assert [disk.host for disk in pve.disks() if disk.volid.startswith("thick:")] == ["b"]


def test_the_volume_that_stops_a_migration_is_in_no_error_line(pve, api):
    pve.edit_guest(101, ide0="local:iso/a.iso,media=cdrom")
    lines = api.log(api.ok("POST", f"{VM}/migrate", target="b")).splitlines()
    assert [line for line in lines if "a.iso" in line] == [
        "can't migrate local disk 'local:iso/a.iso': local cdrom image"
    ]
    assert "ERROR: Problem found while scanning volumes - can't migrate VM - check log" in lines


@pytest.mark.parametrize("pve", [{"storages": [*a_spec().storages, NAS_ON_A]}], indirect=True)
def test_a_migration_needs_the_storage_of_a_mounted_iso_on_the_target(pve, api):
    pve.edit_guest(101, ide2="nas:iso/tools.iso,media=cdrom")
    assert api.error("POST", f"{VM}/migrate", target="b") == (500, "storage 'nas' is not available on node 'b'")
