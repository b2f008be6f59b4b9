"""ProxmoxHosts, spread and failure domains, and who gets room first."""

from collections import Counter

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, labels_of
from tests.controllers.rig import CONTROL_PLANE, a_lab, a_template
from tests.waiting import eventually, let_pass

ZONE = "topology.kubernetes.io/zone"


@pytest.mark.servers
def test_a_host_shows_its_state_and_charge_and_a_change_to_it_wakes_the_waiting(rig):
    rig.start(a_lab(hosts=3))
    rig.host("first", node="pve1", reservedMemoryMiB=62000)
    rig.host("pve2", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    rig.host("pve3", unschedulable=True)
    rig.host("pve9")
    rig.reaches("HostNotFound", "pve9", resource=PROXMOX_HOST)
    rig.cluster()
    rig.reaches("WaitingForHost", rig.machine(), saying="0/3 hosts fit: 1 memory, 1 taints, 1 state")
    assert rig.get("pve3", PROXMOX_HOST)["status"]["state"] == "unschedulable"

    rig.patch("first", {"spec": {"memoryAdjustment": 200}}, PROXMOX_HOST)
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve1"
    rig.provisioned(rig.machine("tolerant", schedulerHints={"tolerations": [{"key": "gpu", "operator": "Exists"}]}))
    assert rig.vm("tolerant").host == "pve2"

    status = eventually(lambda: (s := rig.get("first", PROXMOX_HOST)["status"])["machines"] and s)
    assert (status["state"], status["datacenter"], status["machines"]) == ("online", "lab", 1)
    assert (status["capacity"]["memoryMiB"], status["capacity"]["threads"]) == (65536, 32)
    assert status["charged"] == {"memoryMiB": 4096, "cpu": "2", "memoryPercent": 6}


def test_selectors_cpu_budgets_stopped_guests_and_packing_reach_the_controller(rig):
    stopped = {"vmid": 500, "host": "pve2", "status": "stopped", "config": {"memory": 65536}}
    rig.start(a_lab(guests=[a_template(), stopped]))
    for name in ("pve2", "pve3"):
        rig.host(name, {"tier": "fast"})
        rig.reaches("TakesMachines", name, resource=PROXMOX_HOST)
    hints = {"hostSelector": {"matchLabels": {"tier": "fast"}}, "strategy": "MostAllocated", "cpuAdjustment": 50}
    rig.cluster(allowedNodes=None, schedulerHints=hints | {"countStoppedGuests": False})

    hosts = [rig.provisioned(rig.machine(f"m{n}", numCores=8))["status"]["proxmoxNode"] for n in range(4)]
    assert hosts == ["pve2", "pve2", "pve3", "pve3"]
    rig.reaches("WaitingForHost", rig.machine(numCores=8), saying="2 cpu, 1 allowed")


@pytest.mark.parametrize("order", ["Oldest", "Newest", "Random"])
@pytest.mark.slow
def test_a_surge_rollout_ends_with_one_of_each_group_on_each_host(rig, order):
    sizes = {"pve1": 64, "pve2": 64, "pve3": 1024}  # every score but spread's favours pve3
    rig.start(a_lab([{"name": name, "memoryGiB": size, "cpus": size} for name, size in sizes.items()]))
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 3)
    rig.deployment("workers", 3)
    rig.all_provisioned(6)

    new = {"infrastructureRef": rig.template("new")}
    rig.patch("cp", {"spec": {"machineTemplate": {"spec": new}}}, CONTROL_PLANE)
    rig.patch("workers", {"spec": {"template": {"spec": new}, "deletion": {"order": order}}}, capi.MACHINE_DEPLOYMENT)
    eventually(lambda: [annotations_of(m)[names.CLONED_FROM_ANNOTATION] for m in rig.list()] == ["new"] * 6, timeout=60)

    places = [(names.CONTROL_PLANE_LABEL in labels_of(m), m["status"]["proxmoxNode"]) for m in rig.all_provisioned(6)]
    assert Counter(places) == {(role, host): 1 for role in (True, False) for host in sizes}


def test_failure_domains_are_published_and_honoured_and_bring_their_zones_addresses(rig):
    rig.start()
    for name, zone in {"pve1": "a", "pve2": "b", "pve3": "c"}.items():
        rig.host(name, {ZONE: zone})
    pool = {"addresses": ["198.51.100.20-198.51.100.29"], "prefix": 24, "gateway": "198.51.100.1"}
    zones = [{"zone": "b", "ipv4Config": pool, "dnsServers": ["198.51.100.53"]}]
    rig.cluster(allowedNodes=None, failureDomainKey=ZONE, zoneConfig=zones)

    def published():
        return [domain["name"] for domain in rig.get("c", PROXMOX_CLUSTER)["status"]["failureDomains"]]

    eventually(lambda: published() == ["a", "b", "c"])
    machine = rig.provisioned(rig.machine(failure_domain="b"))
    assert (machine["status"]["proxmoxNode"], machine["status"]["failureDomain"]) == ("pve2", "b")
    assert labels_of(machine)[names.ZONE_LABEL] == rig.seed(file="meta-data")["zone"] == "b"
    nic = rig.seed()["network"]["ethernets"]["eth0"]
    assert (nic["addresses"], nic["nameservers"]["addresses"]) == (["198.51.100.20/24"], ["198.51.100.53"])

    rig.pve.set_host("pve3", "maintenance")
    eventually(lambda: published() == ["a", "b"])
    rig.reaches("WaitingForHost", rig.machine("late", failure_domain="c"), saying="2 allowed, 1 state")


def test_a_waiting_control_plane_gets_room_before_workers_that_waited_longer(rig):
    hog = {"vmid": 500, "host": "pve1", "config": {"memory": 65536}}
    rig.start(a_lab(hosts=1, guests=[a_template(), hog]))
    rig.cluster()
    for name, labels in [("w0", {}), ("w1", {}), ("cp", {names.CONTROL_PLANE_LABEL: ""})]:
        rig.reaches("WaitingForHost", rig.machine(name, labels=labels, memoryMiB=40960))

    rig.pve.remove_guest(500)
    rig.provisioned("cp")
    assert [vm.name for vm in rig.vms().values()] == ["cp"]


@pytest.mark.parametrize("room_comes", ["before the restart", "after the restart"])
def test_the_oldest_waiting_worker_tries_first_also_after_a_restart(rig, room_comes):
    hog = {"vmid": 500, "host": "pve1", "config": {"memory": 65536}}
    rig.start(a_lab(hosts=1, guests=[a_template(), hog]))
    rig.cluster()
    rig.reaches("WaitingForHost", rig.machine("z", memoryMiB=40960))
    let_pass(1)  # creation times are in whole seconds
    rig.reaches("WaitingForHost", rig.machine("a", memoryMiB=40960))

    rig.stop_controller()
    if room_comes == "before the restart":
        rig.pve.remove_guest(500)
    rig.start_controller(concurrency=1)
    rig.polls(3)
    if room_comes == "after the restart":
        rig.pve.remove_guest(500)

    assert rig.provisioned("z")["status"]["proxmoxNode"] == "pve1"
    rig.reaches("WaitingForHost", "a")


def test_a_control_plane_keeps_out_of_a_domain_whose_taint_it_does_not_tolerate(rig):
    rig.start()
    rig.host("pve1", {ZONE: "a"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    rig.host("pve2", {ZONE: "b"})
    rig.host("pve3", {ZONE: "c"})
    rig.cluster(control_plane="cp", failureDomainKey=ZONE)
    rig.control_plane("cp", 3)

    assert {machine["status"]["failureDomain"] for machine in rig.all_provisioned(3)} == {"b", "c"}
    assert rig.get("c", PROXMOX_CLUSTER)["status"]["failureDomains"][0] == {"name": "a", "controlPlane": False}


def test_a_vm_that_an_admin_enlarged_keeps_others_out_until_it_shrinks(rig):
    rig.start(a_lab(hosts=1))
    rig.cluster()
    vmid = rig.joined(rig.machine("first"))["spec"]["virtualMachineID"]
    rig.pve.edit_guest(vmid, memory=28672)
    rig.polls()
    rig.reaches("WaitingForHost", rig.machine(memoryMiB=40960), saying="36864 MiB of 65536 left")

    rig.pve.edit_guest(vmid, memory=4096)
    rig.provisioned()


def test_the_domains_of_a_control_plane_follow_its_template_before_it_has_a_machine(rig):
    rig.start()
    rig.host("pve1", {ZONE: "a"})
    rig.host("pve2", {ZONE: "b"})
    rig.control_plane("cp", 0, allowedNodes=["pve2"])
    rig.cluster(control_plane="cp", failureDomainKey=ZONE)

    expected = [{"name": "a", "controlPlane": False}, {"name": "b", "controlPlane": True}]
    eventually(lambda: rig.get("c", PROXMOX_CLUSTER)["status"]["failureDomains"] == expected)


def test_a_hosts_condition_names_the_taints_that_keep_machines_off(rig):
    rig.start()
    rig.host("pve1", taints=[{"key": "repair", "effect": "NoExecute"}, {"key": "slow", "effect": "PreferNoSchedule"}])

    assert rig.reaches("TakesMachines", "pve1", resource=PROXMOX_HOST) == (
        "only machines that tolerate repair:NoExecute may be placed here, and those that do not tolerate NoExecute "
        "must go"
    )
