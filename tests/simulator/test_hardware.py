"""Memory, disks and devices, where Proxmox does something other than what one would guess."""

import pytest

from tests.simulator.lab import GIB, TEMPLATE, VM, Api

MIB = 1 << 20
START = f"{VM}/status/start"
VGPU = {"pciMappings": [{"name": "gpu", "devices": {"a": 1}, "mdevTypes": {"nvidia-63": 2}}]}


def a_storage(**keys):
    ceph = {"name": "ceph", "type": "rbd", "content": ["images"]}
    return {"storages": [ceph, {"name": "s1", "content": ["images"], "sizeGiB": 100, **keys}]}


def test_a_vm_starts_at_its_balloon_floor_and_grows_by_100_mib_a_pass(pve, api):
    pve.set_timing(statsLag=600)
    api.ok("PUT", f"{VM}/config", balloon=1024)
    api.run("POST", START)
    assert (pve.guest(101).boot.memory_mib, api.get(f"{VM}/status/current")["balloon"]) == (1024, 1024 * MIB)
    pve.refresh_listing()
    assert pve.guest(101).actual_mib == 1124

    pve.add_guest(104, "a", {"memory": 61440}, behaviour={"memoryUsePercent": 90})
    pve.refresh_listing()
    assert pve.guest(101).actual_mib == 1024
    assert api.rows()["node/a"]["mem"] == (2048 + 1024 + 128 + 55296) * MIB


def test_a_floor_moves_while_the_vm_runs_but_the_device_cannot_go(pve, api):
    pve.start_guest(101)
    api.ok("PUT", f"{VM}/config", balloon=512)
    assert (pve.guest(101).config["balloon"], pve.guest(101).actual_mib) == (512, 2048)
    api.ok("PUT", f"{VM}/config", balloon=0)
    assert pve.guest(101).pending == {"balloon": 0}


def test_a_volume_belongs_to_the_number_in_its_name(pve, api):
    pve.edit_guest(101, scsi1="ceph:vm-9999-pvc-a,size=5G", scsi2="ceph:vm-9999-pvc-b,size=5G")
    api.ok("PUT", f"{VM}/config", delete="scsi2")
    assert "unused0" not in pve.guest(101).config
    assert api.run("DELETE", VM) == "OK"
    assert {disk.vmid for disk in pve.disks()} == {900, 9999}

    pve.add_guest(9999, "a", {"scsi1": "ceph:vm-9999-pvc-a,size=5G"}, status="stopped")
    api.run("DELETE", "/nodes/a/qemu/9999")
    assert [disk.volid for disk in pve.disks() if disk.vmid == 9999] == ["ceph:vm-9999-pvc-b"]


@pytest.mark.parametrize(
    ("pve", "used_gib", "second", "sparse"),
    [
        (a_storage(type="zfspool"), 60, "zfs error: cannot create 's1/vm-101-disk-1': out of space", None),
        (a_storage(type="zfspool", sparse=True), 0, "OK", 1),
        (a_storage(type="lvmthin", writtenPercent=50), 30, "OK", None),
        (a_storage(type="iscsi"), 0, "can't allocate space in iscsi storage", None),
    ],
    indirect=["pve"],
)
def test_what_a_disk_takes_depends_on_the_storage(pve, api, used_gib, second, sparse):
    api.run("POST", f"{VM}/config", scsi1="s1:60")
    assert api.rows()["storage/a/s1"]["disk"] == used_gib * GIB
    assert api.run("POST", f"{VM}/config", scsi2="s1:60") == second
    assert [row.get("sparse") for row in api.get("/storage")] == [None, sparse]


@pytest.mark.parametrize("pve", [VGPU], indirect=True)
def test_vms_share_a_mediated_gpu(pve, api):
    outcomes = []
    for vmid in (201, 202, 203):
        pve.clone_guest(900, vmid, hostpci0="mapping=gpu,mdev=nvidia-63")
        outcomes.append(api.run("POST", f"/nodes/a/qemu/{vmid}/status/start"))
    assert outcomes == ["OK", "OK", "could not create mediated device"]
    pve.stop_guest(201)
    assert [(row["type"], row["available"]) for row in api.get("/nodes/a/hardware/pci/gpu/mdev")] == [("nvidia-63", 1)]
    assert api.get("/cluster/mapping/pci/gpu")["mdev"] == 1


def test_a_container_without_a_core_limit_shows_all_the_threads_of_its_host(pve, api):
    assert (api.rows()["lxc/103"]["maxcpu"], "cores" in api.get("/nodes/a/lxc/103/config")) == (16, False)
    pve.edit_guest(103, cpulimit=1.5)
    assert api.rows()["lxc/103"]["maxcpu"] == 1.5


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("cpu", "custom-epyc,flags=+aes", "/mapping/cpu/epyc, Mapping.Use"),
        ("usb0", "mapping=stick", "/mapping/usb/stick, Mapping.Use"),
        ("virtiofs0", "share,cache=auto", "/mapping/dir/share, Mapping.Use"),
        ("rng0", "source=/dev/hwrng", "/mapping/hwrng, Mapping.Use"),
        ("ide2", "cdrom,media=cdrom", "/, Sys.Console"),
        ("usb0", "host=1234:5678", "only root can set 'usb0' config for real devices"),
        ("hostpci0", "0000:01:00", "only root can set 'hostpci0' config for non-mapped devices"),
    ],
)
def test_a_clone_needs_the_right_to_the_templates_hardware(pve, option, value, complaint):
    api = Api(pve.add_token("u@pve!t", {"/": ["VM.Clone", "VM.Allocate", "Datastore.AllocateSpace", "SDN.Use"]}))
    api.clone(200)
    pve.edit_guest(900, **{option: value})
    assert complaint in api.error("POST", f"{TEMPLATE}/clone", newid=201)[1]


def test_hugepages_need_a_numa_node_for_each_socket(pve, api):
    pve.edit_guest(101, hugepages="2", numa=1, sockets=4)
    assert api.run("POST", START) == "host NUMA node2 doesn't exist"
    pve.edit_guest(101, sockets=2)
    assert api.run("POST", START) == "OK"


def test_arm_has_no_ide_bus(pve, api):
    pve.edit_guest(101, arch="aarch64", ide0="none,media=cdrom")
    upid = api.ok("POST", START)
    assert (api.outcome(upid), "Bus 'ide.0' not found" in api.log(upid)) == (
        "start failed: QEMU exited with code 1",
        True,
    )


def test_a_host_lists_the_bridges_that_the_caller_may_use(pve, api):
    narrow = Api(pve.add_token("u@pve!t", {"/sdn/zones/localnetwork/vmbr1": ["SDN.Use"]}))
    assert [row["iface"] for row in api.get("/nodes/a/network", type="any_bridge")] == ["vmbr0", "vmbr1"]
    assert [row["iface"] for row in narrow.get("/nodes/a/network")] == ["vmbr1"]
    pve.set_bridges(None)
    assert api.get("/nodes/a/network") == []


def test_ha_in_error_refuses_a_stop_and_says_why_only_in_the_log(pve, api):
    pve.start_guest(101)
    pve.set_ha(101, state="error")
    upid = api.ok("POST", f"{VM}/status/stop")
    assert api.outcome(upid) == "command 'ha-manager crm-command stop vm:101 0' failed: exit code 255"
    assert "must be disabled and fixed first" in api.log(upid)


def test_a_hibernated_vm_can_be_woken_or_destroyed_despite_its_lock(pve, api):
    pve.start_guest(101)
    boot = pve.guest(101).boot
    pve.hibernate_guest(101)
    assert api.error("PUT", f"{VM}/config", name="x") == (500, "VM is locked (suspended)")
    assert (api.run("POST", START), pve.guest(101).lock, pve.guest(101).boot) == ("OK", None, boot)
    pve.hibernate_guest(101)
    assert (api.run("DELETE", VM), [disk.vmid for disk in pve.disks()]) == ("OK", [900])


def test_a_failed_eject_stays_pending_and_looks_done(pve, api):
    pve.edit_guest(101, ide0="local:iso/seed.iso,media=cdrom")
    pve.start_guest(101)
    pve.set_behaviour(101, ejectFails=True)
    assert "hotplug problem" in api.error("PUT", f"{VM}/config", ide0="none,media=cdrom")[1]["ide0"]
    assert api.get(f"{VM}/config")["ide0"] == "none,media=cdrom"
    assert api.get(f"{VM}/config", current=1)["ide0"] == "local:iso/seed.iso,media=cdrom"


def test_an_upload_for_a_host_that_hangs_waits_on_the_host_that_took_it(pve, api):
    pve.set_timing(proxyTimeout=0)
    pve.set_host("b", "hanging")
    assert api.upload("x.iso", b"x", host="b").status_code == 596
    pve.set_host("b", "online")
    assert api.upload("x.iso", b"x", host="b").ok
