"""A machine's life when nothing goes wrong."""

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from tests.controllers.rig import USER_DATA, a_lab
from tests.waiting import eventually


@pytest.mark.parametrize("version", [8, 9])
@pytest.mark.servers
def test_a_machine_becomes_a_running_vm_and_goes_again(rig, version):
    rig.start(a_lab(version=version))
    rig.cluster()
    rig.machine(tags=["team-a"], description="ask Ops")

    machine, vm = rig.provisioned(), rig.vm()
    assert (vm.status, vm.name, vm.host) == ("running", "m", "pve1")
    assert (int(vm.config["memory"]), vm.config["sockets"], vm.config["cores"], vm.config["onboot"]) == (4096, 1, 2, 1)
    assert "size=40G" in vm.config["scsi0"]
    assert vm.config["tags"] == "ip_net0_192.0.2.20;team-a"
    assert vm.config["description"].startswith("ask Ops\n\nManaged by capmox-py")
    assert vm.boot.files["user-data"] == USER_DATA
    assert rig.seed()["network"]["ethernets"]["eth0"]["addresses"] == ["192.0.2.20/24"]
    assert machine["spec"]["providerID"] == f"proxmox://{vm.uuid}"
    assert machine["metadata"]["labels"][names.ZONE_LABEL] == "default"
    status = machine["status"]
    assert (status["initialization"], status["vmStatus"], status["proxmoxNode"]) == (
        {"provisioned": True},
        "ready",
        "pve1",
    )
    assert status["addresses"] == [
        {"type": "Hostname", "address": "m"},
        {"type": "InternalIP", "address": "192.0.2.20"},
    ]
    assert {c["type"]: c["status"] for c in status["conditions"]} == {
        "Ready": "True",
        "VirtualMachineProvisioned": "True",
        "Paused": "False",
    }
    eventually(lambda: rig.get("m", capi.MACHINE)["spec"]["providerID"] == machine["spec"]["providerID"])
    eventually(lambda: {"Placed", "Cloning", "Provisioned"} <= dict(rig.events("m")).keys())

    rig.delete()
    rig.gone()
    rig.assert_nothing_left()
    assert [write.action for write in rig.writes()][-2:] == ["shutdown", "destroy"]


def test_the_iso_stays_until_the_node_has_joined(rig):
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.polls()
    [iso] = rig.pve.isos()
    assert rig.record()["token"] in iso.volid
    assert iso.volid in rig.vm().config["ide0"]

    rig.core.release_nodes()
    rig.joined()
    assert rig.pve.isos() == []
    assert rig.vm().config["ide0"] == "none,media=cdrom"


def test_a_cluster_gets_its_pools_and_lists_its_machines(rig):
    rig.start()
    rig.cluster(ipv6Config={"addresses": ["2001:db8::10-2001:db8::20"], "prefix": 64, "gateway": "2001:db8::1"})
    rig.machine()

    def status():
        return rig.get("c", PROXMOX_CLUSTER)["status"]

    eventually(lambda: status()["nodeLocations"] == {"workers": [{"machine": {"name": "m"}, "node": "pve1"}]})
    assert status()["initialization"] == {"provisioned": True}
    assert status()["inClusterIPPoolRef"] == [{"name": "c-v4-icip"}, {"name": "c-v6-icip"}]
    assert rig.get("c-v4-icip", capi.IN_CLUSTER_IP_POOL)["spec"]["gateway"] == "192.0.2.1"
    assert rig.get("c", capi.CLUSTER)["spec"]["controlPlaneEndpoint"] == {"host": "192.0.2.10", "port": 6443}

    rig.patch("c", {"spec": {"ipv4Config": {"addresses": ["192.0.2.20-192.0.2.251"]}}}, PROXMOX_CLUSTER)
    eventually(lambda: rig.get("c-v4-icip", capi.IN_CLUSTER_IP_POOL)["spec"]["addresses"] == ["192.0.2.20-192.0.2.251"])


def test_an_external_control_plane_supplies_the_endpoint(rig):
    rig.start()
    rig.cluster(controlPlaneEndpoint=None, externalManagedControlPlane=True)
    rig.reaches("MissingControlPlaneEndpoint", "c", resource=PROXMOX_CLUSTER)
    rig.machine()
    rig.reaches("WaitingForClusterInfrastructureReady")

    rig.patch("c", {"spec": {"controlPlaneEndpoint": {"host": "api.example.com", "port": 443}}}, PROXMOX_CLUSTER)
    rig.provisioned()


def test_nothing_is_cloned_before_there_is_bootstrap_data(rig):
    rig.start()
    rig.cluster()
    rig.machine(bootstrap="later")
    rig.reaches("WaitingForBootstrapData", saying="later does not exist")
    assert rig.writes() == []

    rig.secret("later", value=USER_DATA)
    rig.provisioned()


@pytest.mark.parametrize(
    ("adjustment", "placed"),
    [
        pytest.param(None, 4, id="the default fills the host"),
        pytest.param(95, 3, id="95 keeps headroom"),
        pytest.param(200, 8, id="200 overcommits"),
        pytest.param(0, 10, id="0 turns the check off"),
    ],
)
def test_ten_machines_at_once_never_overfill_a_host_whose_listing_lags(rig, adjustment, placed):
    rig.start(a_lab(hosts=1), controller=False)
    rig.pve.set_timing(stats_lag=600)
    rig.cluster(schedulerHints={"memoryAdjustment": adjustment})
    machines = [rig.machine(f"m{n}", memoryMiB=16384) for n in range(10)]
    rig.start_controller()

    expected = ["Provisioned"] * placed + ["WaitingForHost"] * (10 - placed)
    eventually(lambda: sorted(rig.condition(name).get("reason", "") for name in machines) == expected)
    assert len(rig.writes("clone")) == len(rig.vms()) == placed


def test_a_machine_without_room_says_why_and_goes_on_when_room_appears(rig):
    rig.start(a_lab(hosts=2))
    rig.pve.add_guest(500, "pve1", {"name": "hog", "memory": 61440})
    rig.pve.set_host("pve2", "maintenance")
    rig.cluster()
    rig.machine(memoryMiB=8192)

    message = rig.reaches("WaitingForHost", saying="0/2 hosts fit: ")
    assert "needs 8192 MiB; 4096 MiB of 65536 left" in message
    version = rig.get()["metadata"]["resourceVersion"]
    rig.polls()
    assert rig.get()["metadata"]["resourceVersion"] == version

    rig.pve.remove_guest(500)
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve1"


def test_a_deleted_machine_makes_room_for_a_waiting_one(rig):
    rig.start(a_lab(hosts=1), poll_seconds=600)
    rig.cluster()
    rig.provisioned(rig.machine("first", memoryMiB=49152))
    rig.reaches("WaitingForHost", rig.machine("second", memoryMiB=49152))

    rig.delete("first")
    rig.provisioned("second")


def test_a_paused_cluster_is_left_alone_even_when_deleted(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
    rig.reaches("Paused", type="Paused")
    rig.reaches("Paused", "c", type="Paused", resource=PROXMOX_CLUSTER)

    rig.pve.calls.clear()
    rig.delete()
    rig.kube.delete(capi.infrastructure("ProxmoxMachine"), rig.key("m"))
    rig.polls()
    assert rig.pve.calls.matching("WRITE") == []

    rig.patch("c", {"spec": {"paused": False}}, capi.CLUSTER)
    rig.gone()
    rig.assert_nothing_left()


def test_a_cluster_that_someone_else_manages_is_not_touched_and_its_machines_are(rig):
    rig.start(controller=False)
    rig.cluster(ipv4Config=None)
    rig.patch("c", {"metadata": {"annotations": {names.MANAGED_BY_ANNOTATION: "terraform"}}}, PROXMOX_CLUSTER)
    status = {"initialization": {"provisioned": True}}
    rig.kube.patch(PROXMOX_CLUSTER, rig.key("c"), {"status": status}, subresource="status")
    rig.start_controller()

    rig.provisioned(rig.machine(network={"networkDevices": [{"bridge": "vmbr0", "dhcp4": True}]}))
    cluster = rig.get("c", PROXMOX_CLUSTER)
    assert (cluster["status"], cluster["metadata"].get("finalizers")) == (status, None)


def test_a_watch_filter_leaves_other_objects_alone(rig):
    rig.start(watch_filter="blue")
    label = {"metadata": {"labels": {names.WATCH_FILTER_LABEL: "blue"}}}
    rig.cluster()
    rig.patch("c", label, PROXMOX_CLUSTER)
    rig.machine("other")
    rig.patch(rig.machine("ours"), label)

    rig.provisioned("ours")
    assert "status" not in rig.get("other")


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [("stop_guest", "VMNotRunning"), ("pause_guest", "VMNotRunning"), ("remove_guest", "VMNotFound")],
)
def test_a_provisioned_vm_is_reported_on_and_never_repaired(rig, mishap, reason):
    rig.start()
    rig.cluster()
    vmid = rig.joined(rig.machine())["spec"]["virtualMachineID"]
    rig.polls()
    rig.pve.calls.clear()

    getattr(rig.pve, mishap)(vmid)
    rig.reaches(reason, saying=f"VM {vmid}")
    rig.patch("m", {"spec": {"memoryMiB": 8192}})
    rig.restart_controller()
    rig.polls(5)
    assert rig.pve.calls.matching("WRITE") == []
    assert (rig.condition()["status"], rig.get()["status"]["initialization"]) == ("False", {"provisioned": True})

    if mishap == "stop_guest":
        rig.pve.start_guest(vmid)
        rig.provisioned()
