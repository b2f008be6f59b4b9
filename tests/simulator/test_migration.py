"""Live migration: its phases, what each failure leaves behind, and HA's part. VM 101 runs on a, and goes to b."""

import pytest

from tests.simulator.lab import VM, a_spec, eventually

LOCAL_DISK = "thick:vm-101-disk-3,size=5G"
LIVE = {"target": "b", "online": 1, "with-local-disks": 1}
GPUS = [
    {"name": "gpu", "devices": {"a": 1, "b": 1}},
    {"name": "vgpu", "devices": {"a": 1, "b": 1}, "liveMigrationCapable": True},
    {"name": "nic", "devices": {"a": 1}, "liveMigrationCapable": True},
]


def with_b(**keys):
    a, b = (host.model_dump(by_alias=True) for host in a_spec().hosts)
    return {"hosts": [a, b | keys], "pciMappings": GPUS}


def run(pve, **options):
    pve.edit_guest(101, **options)
    pve.start_guest(101)


def state(pve):
    guest = pve.guest(101)
    disks = "".join(sorted(disk.host for disk in pve.disks() if disk.volid.startswith("thick:vm-101")))
    return guest.host, guest.also_on, guest.status, guest.lock, disks


def test_both_hosts_hold_the_vm_until_the_source_is_cleared_and_the_guest_notices_nothing(pve, api):
    run(pve, scsi1=LOCAL_DISK)
    boot, seen = pve.guest(101).boot, []
    holds = [pve.faults.hold_task("qmigrate", stage=s) for s in ("locked", "work", "moved", "resumed", "unlocking")]

    upid = api.ok("POST", f"{VM}/migrate", **LIVE)
    for hold in holds:
        seen.append(state(pve))
        hold.release()

    assert seen == [
        ("a", None, "running", "migrate", "a"),
        ("a", "b", "running", "migrate", "ab"),
        ("b", "a", "paused", "migrate", "ab"),
        ("b", "a", "running", "migrate", "ab"),
        ("b", None, "running", "migrate", "b"),
    ]
    assert (api.outcome(upid), state(pve)) == ("OK", ("b", None, "running", None, "b"))
    assert (pve.guest(101).boot, pve.guest(101).config["scsi1"]) == (boot, "thick:vm-101-disk-0,size=5G")


@pytest.mark.parametrize(
    ("fault", "stage", "exit_status", "left"),
    [
        ("fail_task", "locked", "migration aborted", ("a", None, "running", None, "a")),
        ("fail_task", "work", "migration problems", ("a", None, "running", None, "a")),
        ("fail_task", "moved", "migration problems", ("b", None, "paused", None, "b")),
        ("fail_task", "resumed", "migration problems", ("b", "a", "running", None, "ab")),
        ("fail_task", "unlocking", "migration problems", ("b", None, "running", "migrate", "b")),
        ("kill_task", "work", "unexpected status", ("a", "b", "running", "migrate", "ab")),
        ("kill_task", "moved", "unexpected status", ("b", "a", "paused", "migrate", "ab")),
    ],
)
def test_what_a_failure_leaves(pve, api, fault, stage, exit_status, left):
    run(pve, scsi1=LOCAL_DISK)
    getattr(pve.faults, fault)("qmigrate", stage=stage)

    assert (api.run("POST", f"{VM}/migrate", **LIVE), state(pve)) == (exit_status, left)
    pve.clear_up_migration(101)
    assert state(pve) == (left[0], None, "running", None, left[0])


@pytest.mark.parametrize(
    ("dead", "exit_status", "left"),
    [
        ("a", "unexpected status", ("a", "b", "stopped", "migrate", "")),
        ("b", "migration problems", ("a", None, "running", None, "")),
    ],
)
def test_a_host_dies_while_memory_is_copied(pve, api, dead, exit_status, left):
    run(pve)
    hold = pve.faults.hold_task("qmigrate")
    api.ok("POST", f"{VM}/migrate", **LIVE)
    pve.set_host(dead, "offline")
    hold.release()

    assert (pve.tasks("qmigrate")[0].exit_status, state(pve)) == (exit_status, left)


@pytest.mark.parametrize("pve", [with_b(cpuLevel=2, bridges=["vmbr0"])], indirect=True)
def test_obstacles_that_the_check_beforehand_misses_or_only_hints_at(pve, api):
    bound = "cpus=0-1,memory=2048,hostnodes=1,policy=preferred"
    for options, exit_status, cause in [
        ({"serial1": "/dev/ttyS0"}, "aborted", "local devices: serial1"),
        ({"hostpci0": "mapping=gpu"}, "aborted", "following mapped devices: hostpci0:gpu"),
        ({"scsi1": "thick:vm-9999-pvc-1,size=1G"}, "aborted", "owned by other VM (owner = VM 9999)"),
        ({"scsi1": "/dev/sdb"}, "aborted", "local file/device"),
        ({"numa": 1, "numa0": bound}, "problems", "[b] host NUMA node1 doesn't exist"),
        ({"sockets": 5}, "problems", "[b] MAX 8 vcpus"),
        ({"net1": "virtio=BC:24:11:00:00:02,bridge=vmbr1"}, "problems", "[b] bridge 'vmbr1' does not exist"),
        ({"cpu": "x86-64-v3"}, "problems", "[b] kvm: Host doesn't support requested features"),
        ({"affinity": "8-15"}, "problems", "[b] taskset"),
    ]:
        run(pve, **options)
        assert api.get(f"{VM}/migrate")["allowed_nodes"] == ["b"]
        upid = api.ok("POST", f"{VM}/migrate", **LIVE)
        assert (api.outcome(upid), state(pve)[:4]) == (f"migration {exit_status}", ("a", None, "running", None))
        assert cause in api.log(upid)
        pve.edit_guest(101, **dict.fromkeys(options))


@pytest.mark.parametrize("pve", [with_b()], indirect=True)
def test_the_check_beforehand(pve, api):
    devices = {"hostpci0": "mapping=gpu", "hostpci1": "mapping=nic", "serial0": "socket", "usb0": "spice"}
    run(pve, scsi1=LOCAL_DISK, ide0="local:iso/a.iso,media=cdrom", ide1="none,media=cdrom", **devices)

    answer = api.get(f"{VM}/migrate")

    assert (answer["local_resources"], answer["allowed_nodes"]) == (["hostpci0"], [])
    assert answer["not_allowed_nodes"] == {"b": {"unavailable-resources": ["hostpci1"]}}
    assert [(disk["volid"], disk["cdrom"]) for disk in answer["local_disks"]] == [
        ("local:iso/a.iso", 1),
        ("thick:vm-101-disk-3", 0),
    ]
    pve.lock_guest(101)
    assert api.error("GET", f"{VM}/migrate") == (500, "VM is locked (backup)")


@pytest.mark.parametrize("pve", [with_b(cpuModel="Another")], indirect=True)
@pytest.mark.parametrize(("cpu", "crashes"), [("host", 1), ("x86-64-v3", 0)])
def test_nothing_compares_the_cpus(pve, api, cpu, crashes):
    run(pve, cpu=cpu, hostpci0="mapping=vgpu")

    assert (api.run("POST", f"{VM}/migrate", **LIVE), len(pve.calls.journal("crash"))) == ("OK", crashes)


def test_an_unused_disk_on_a_storage_that_is_gone_is_an_error(pve, api):
    pve.edit_guest(101, unused0="gone:vm-101-disk-7")
    answer = api.raw("GET", f"{VM}/migrate")
    assert (answer.status_code, answer.reason) == (500, "storage 'gone' does not exist")


def test_a_running_vm_goes_to_no_older_host(pve, api):
    run(pve)
    pve.upgrade_host("a", "9.3.0")
    assert "too old" in api.log(api.ok("POST", f"{VM}/migrate", **LIVE))
    pve.upgrade_host("b", "9.10.0")
    assert api.run("POST", f"{VM}/migrate", **LIVE) == "OK"


def test_a_snapshot_on_a_local_disk_needs_replication(pve, api):
    for vmid, replicas, exit_status in ((200, [], "migration aborted"), (201, ["b"], "OK")):
        config = {"scsi0": f"zfs:vm-{vmid}-disk-0,size=1G"}
        pve.add_guest(vmid, "a", config, snapshots={"before": {}}, replicatedTo=replicas)
        assert api.run("POST", f"/nodes/a/qemu/{vmid}/migrate", **LIVE) == exit_status
    assert [(job["guest"], job["target"]) for job in api.get("/cluster/replication")] == [(201, "a")]


def test_under_ha_the_task_ends_before_the_move_begins(pve, api):
    run(pve, scsi1=LOCAL_DISK)
    pve.set_ha(101)
    hold = pve.faults.hold_task("qmigrate", stage="queued")

    upid = api.ok("POST", f"{VM}/migrate", target="b", online=1)
    hold.wait()
    assert (":hamigrate:" in upid, api.outcome(upid)) == (True, "OK")
    assert (api.rows()["qemu/101"]["hastate"], state(pve)) == ("migrate", ("a", None, "running", None, "a"))

    hold.release()
    eventually(lambda: api.rows()["qemu/101"]["hastate"] == "started")
    assert (state(pve), pve.tasks("qmigrate")[0].caller) == (("b", None, "running", None, "b"), "root@pam")


def test_ha_drops_a_request_that_breaks_a_rule(pve, api):
    run(pve)
    for vmid in (101, 102):
        pve.set_ha(vmid)
    pve.keep_apart(101, 102)

    blocking = api.get(f"{VM}/migrate")["not_allowed_nodes"]["b"]["blocking-ha-resources"]
    assert blocking == [{"sid": "vm:102", "cause": "resource-affinity"}]
    assert api.run("POST", f"{VM}/migrate", **LIVE) == "OK"
    assert (pve.guest(101).ha_state, pve.tasks("qmigrate")) == ("started", [])
