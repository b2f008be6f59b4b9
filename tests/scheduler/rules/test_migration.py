"""Where a VM can migrate to. These tests read the simulator, so that each obstacle is one that Proxmox reports.

VM 200 runs on pve1, and the template that it came from is gone.
"""

from contextlib import ExitStack
from functools import partial

import pytest

from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.lab.pve import Simulator
from capmox_py.placement.facts import gather
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.move import Move
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot
from tests.contract.schema import check_calls
from tests.controllers.rig import a_lab
from tests.scheduler.builders import a_host_object, a_request, a_taint, host_of, numa_nodes, refusals
from tests.stepped.world import stepped_world

VM = {"memory": 8192, "cores": 4, "scsi0": "ceph:vm-200-disk-0,size=20G", "net0": "virtio,bridge=vmbr0"}
SIZE = Size(memory_mib=8192, sockets=1, cores=4, memory_request_mib=8192, cpu_request_milli=4000)
BOUND = {"numa": 1, "numa0": "cpus=0-3,hostnodes=1,memory=8192,policy=bind"}
STORAGES = [
    *a_lab().storages,
    {"name": "zfs", "type": "zfspool", "content": ["images"], "sparse": True},
    {"name": "thick", "type": "lvm", "content": ["images"], "sizeGiB": 100},
    {"name": "lonely", "type": "lvmthin", "content": ["images"], "hosts": ["pve1"]},
    {"name": "nas", "type": "nfs", "content": ["iso"]},
    {"name": "san", "type": "nfs", "shared": False, "content": ["images"]},
]
MAPPINGS = [
    {"name": "gpu", "devices": {"pve1": 1, "pve2": 1}},
    {"name": "vgpu", "devices": {"pve1": 1, "pve2": 1}, "liveMigrationCapable": True},
]


@pytest.fixture
def decide():
    """`vm` adds to the VM's config, `guest` to its entry in the lab, and `pve2` to that host's."""

    def decide(vm=(), guest=(), pve2=(), *, hosts=2, others=(), objects=(), then=None, acl=None, move=(), **asked):
        rows = [{"name": f"pve{n + 1}", "memoryGiB": 64, "cpus": 32, "sockets": 2} for n in range(hosts)]
        rows[1] |= dict(pve2)
        guests = [{"vmid": 200, "host": "pve1", "config": VM | dict(vm)} | dict(guest), *others]
        lab = a_lab(rows, storages=STORAGES, pciMappings=MAPPINGS, guests=guests, bridges=["vmbr0"], version=9)
        pve = cleanup.enter_context(Simulator(lab))
        cleanup.callback(check_calls, pve)
        pve.hurry()
        if then:
            then(pve)
        request = a_request(**asked)
        fields = {"vmid": 200, "placement": Placement(host="pve1", size=SIZE)} | dict(move)
        request = Move(request.member, request.machine, request.cluster, request.failure_domain, **fields)
        records = Snapshot().with_machine(PlacedMachine(request.member, request.placement, 200, arrived=True))
        login = InventoryCache(Client(from_environment(pve.add_token("a@pve!b", acl))))
        return schedule(request, gather(login, partial(records.observe, host_objects=objects), partial(needs, request)))

    with stepped_world(), ExitStack() as cleanup:
        yield decide


def a_hog(host, gib, **config):
    return {"vmid": 500, "host": host, "config": {"memory": gib * 1024} | config}


def a_disk(volume, **guest):
    return {"vm": {"scsi1": f"{volume},size=10G"}, "guest": guest}


def keep_apart(pve):
    pve.set_ha(200)
    pve.set_ha(500)
    pve.keep_apart(200, 500)


ZONES = {
    "objects": [a_host_object("pve1", {"zone": "a"}), a_host_object("pve2", {"zone": "b"})],
    "move": {"placement": Placement(host="pve1", size=SIZE, failure_domain="a")},
}
POOL = {"addresses": ["192.0.2.20-192.0.2.99"], "prefix": 24, "gateway": "192.0.2.1"}
OBSTACLES = {
    "the VM's hostpci0 cannot leave pve1": {"vm": {"hostpci0": "0000:41:00.0"}},
    "the VM's hostpci1 cannot leave pve1": {"vm": {"hostpci1": "mapping=gpu"}},
    "the VM's usb0 cannot": {"vm": {"usb0": "host=1-2"}},
    "the VM's serial0 cannot": {"vm": {"serial0": "/dev/ttyS0"}},
    "the VM's amd-sev, ivshmem, virtiofs0 cannot": {"vm": {"ivshmem": "size=1", "virtiofs0": "d", "amd-sev": "std"}},
    "the VM's clipboard=vnc cannot": {"vm": {"vga": "std,clipboard=vnc", "machine": "pc-q35-9.2"}},
    "local:iso/a.iso is an ISO on local storage": {"vm": {"ide2": "local:iso/a.iso,media=cdrom"}},
    "/dev/sdb is a device of its host": a_disk("/dev/sdb"),
    "is a local volume of VMID 9999, as those of the CSI plugin": a_disk("local-lvm:vm-9999-pvc-1"),
    "is a linked clone on local storage": a_disk("zfs:base-9000-disk-0/vm-200-disk-0"),
    "is on local storage of type nfs": a_disk("san:200/vm-200-disk-0.raw"),
    "is local and has a snapshot": a_disk("zfs:vm-200-disk-0", snapshots={"before": {}}),
    "is no replication target of the VM": a_disk("zfs:vm-200-disk-0", replicatedTo=["pve3"])
    | {"hosts": 3, "move": {"to": "pve2"}},
    "lacks the VM's storage lonely": a_disk("lonely:vm-200-disk-0"),
    "is barred by an HA rule for vm:500": {"others": [a_hog("pve2", 1)], "then": keep_apart},
    "has another CPU (EPYC), and the VM has cpu: host": {"vm": {"cpu": "host"}, "pve2": {"cpuModel": "EPYC"}},
    "lacks the CPU flags abm, avx, avx2,": {"vm": {"cpu": "x86-64-v3"}, "pve2": {"cpuLevel": 2}},
    "which cpu: Skylake-Server-IBRS needs": {"vm": {"cpu": "Skylake-Server-IBRS"}, "pve2": {"cpuLevel": 3}},
    "is aarch64, and the VM runs on x86_64": {"pve2": {"arch": "aarch64"}},
    "runs Proxmox 9.2.9, and a VM cannot go back from 9.2.11": {"pve2": {"release": "9.2.9"}},
    "has no bridge vmbr0": {"pve2": {"bridges": []}},
    "has no NUMA node 1, to which the VM is bound": {"vm": BOUND, "pve2": {"sockets": 1}},
    "has no room for 8192 MiB and 4 CPUs on NUMA node 1": {
        "vm": BOUND,
        "others": [a_hog("pve2", 30, numa=1, numa0="cpus=0,hostnodes=1,memory=30720,policy=bind")],
    },
    "the VM is not bound to any, as single-numa-node demands": {"hints": {"numa": {"policy": "single-numa-node"}}},
    "lacks some of the CPUs 8-23, to which": {"vm": {"affinity": "8-23"}, "pve2": {"cpus": 16}},
    "lacks some of the CPUs 0-15 on those NUMA nodes": {
        "vm": BOUND | {"affinity": "0-15"},
        "objects": [a_host_object("pve2", numaNodes=numa_nodes(2))],
    },
    "has 4096 MiB of real memory left, and the VM's hugepages need 8192": {
        "vm": {"hugepages": "2", "numa": 1},
        "others": [a_hog("pve2", 60)],
        "hints": {"memoryAdjustment": 300},
    },
    "is in the zone b, and the VM has its addresses from the zone default": ZONES
    | {
        "cluster": {
            "failureDomainKey": "zone",
            "zoneConfig": [{"zone": "b", "ipv4Config": POOL, "dnsServers": ["192.0.2.1"]}],
        }
    },
}


@pytest.mark.parametrize("saying", OBSTACLES)
def test_an_obstacle(decide, saying):
    decision = decide(**OBSTACLES[saying])

    assert (decision.reason, list(refusals(decision))) == ("CannotMigrate", ["pve2"])
    assert refusals(decision)["pve2"].startswith("migration: ")
    assert saying in refusals(decision)["pve2"]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            {"vm": {"serial0": "socket", "usb0": "spice", "hostpci0": "mapping=vgpu"}}, id="devices that move"
        ),
        pytest.param({"vm": {"ide2": "nas:iso/a.iso,media=cdrom", "ide0": "none,media=cdrom"}}, id="a shared ISO"),
        pytest.param({"vm": {"ide2": "local-lvm:vm-200-cloudinit,media=cdrom"}}, id="a cloud-init drive"),
        pytest.param(a_disk("ceph:vm-9999-pvc-1"), id="a shared CSI volume"),
        pytest.param(a_disk("zfs:vm-200-disk-0", snapshots={"a": {}}, replicatedTo=["pve2"]), id="a replica"),
        pytest.param({"vm": {"cpu": "host"}, "pve2": {"release": "9.10.0"}}, id="the same CPU, and a newer release"),
        pytest.param({"vm": {"cpu": "x86-64-v3"}, "pve2": {"cpuModel": "EPYC", "cpuLevel": 3}}, id="a common model"),
        pytest.param({"vm": {"cpu": "host"}, "guest": {"status": "stopped"}, "pve2": {"cpuModel": "E"}}, id="stopped"),
        pytest.param({"then": lambda pve: pve.set_storage("ceph", used_gib=65000)}, id="full shared storage"),
        pytest.param({"then": lambda pve: pve.set_storage("local", active=False)}, id="no storage for ISOs"),
        pytest.param({"gib": 100, "vcpus": 64}, id="a spec that the VM does not match"),
    ],
)
def test_no_obstacle(decide, case):
    assert host_of(decide(**case)) == "pve2"


@pytest.mark.parametrize(
    ("case", "refusal"),
    [
        ({"others": [a_hog("pve2", 60)], "vm": {"usb0": "host=1-2"}}, "memory: needs 8192 MiB"),
        ({"others": [a_hog("pve2", 50)], "vm": {"memory": 16384}}, "memory: needs 16384 MiB"),
        ({"pve2": {"cpus": 2}}, "cpu: needs 4 vCPUs"),
        ({"others": [a_hog("pve2", 1, hostpci0="mapping=vgpu")], "vm": {"hostpci0": "mapping=vgpu"}}, "pci: needs 1"),
        ({"vm": {"scsi1": "thick:vm-200-disk-0,size=101G"}}, "storage: storage thick has 100 GiB left"),
        (
            {"then": lambda pve: pve.set_storage("ceph", "pve2", active=False) or pve.set_timing(statsExpiry=0)},
            "storage: storage ceph is inactive",
        ),
        (ZONES | {"cluster": {"failureDomainKey": "zone"}, "failure_domain": "a"}, "allowed: is in b"),
        ({"hints": {"hostSelector": None}}, "allowed: does not hold the template"),
        (
            {
                "objects": [a_host_object("pve2", taints=[a_taint("patch:NoExecute")])],
                "hints": {"tolerations": [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]},
            },
            "taints: would evict the machine in turn",
        ),
    ],
)
def test_the_other_rules_judge_the_vm_as_it_is(decide, case, refusal):
    decision = decide(**case)

    assert (decision.reason, refusals(decision)["pve2"][: len(refusal)]) == ("WaitingForHost", refusal)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"then": lambda pve: pve.lock_guest(200)}, "VM 200 is locked (backup)"),
        ({"then": lambda pve: pve.set_host("pve1", "offline"), "hosts": 3}, "VM 200 is on pve1, which is offline"),
        ({"then": lambda pve: pve.remove_guest(200)}, "Proxmox does not list VM 200"),
        ({"acl": {"/": ["Sys.Audit", "VM.Audit", "Datastore.Audit"]}}, "a@pve!b lacks VM.Migrate on /vms/200"),
    ],
)
def test_what_says_nothing_of_whether_the_vm_could_migrate(decide, case, message):
    decision = decide(**case)

    assert (decision.reason, decision.message[: len(message)]) == ("MigrationBlocked", message)


def test_the_placement_has_the_binding_that_the_vm_runs_with_and_the_disks_that_are_copied(decide):
    recorded = Placement(host="pve1", size=SIZE, numa=Binding(nodes=[0], policy="bind"))
    vm = BOUND | {"scsi1": "local-lvm:vm-200-disk-1,size=1G"}

    placement = decide(vm, move={"placement": recorded}, hints={"numa": {}}).placement

    assert (placement.numa, placement.disk_bytes) == (Binding(nodes=[1], policy="bind"), {"local-lvm": 2**30})


@pytest.mark.parametrize(
    ("move", "host"),
    [({}, "pve3"), ({"to": "pve2"}, "pve2"), ({"avoid": {"pve3"}}, "pve2"), ({"avoid": {"pve2", "pve3"}}, "pve3")],
)
def test_the_emptiest_host_wins_unless_another_is_asked_for_or_that_one_has_failed(decide, move, host):
    assert host_of(decide(hosts=3, others=[a_hog("pve2", 16)], move=move)) == host
