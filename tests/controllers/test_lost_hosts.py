"""When a host counts as lost, and how its machines are replaced."""

import pytest

from capmox_py.api import names
from capmox_py.api.leftover import OUT_OF_SERVICE_TAINT
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_LEFTOVER
from capmox_py.kube import capi
from capmox_py.kube.objects import key_of
from tests.controllers.losses import check_health, lose, metric, names_on, requests, taint
from tests.controllers.rig import a_lab, documented_role
from tests.waiting import eventually, let_pass, now


def start(rig, workers=3, hosts=3, control_planes=0, hints=None, **cluster):
    """Returns the names of the machines on pve2."""
    rig.start(a_lab(hosts))
    rig.cluster(control_plane="cp" if control_planes else None, **cluster)
    check_health(rig)
    if control_planes:
        rig.control_plane("cp", control_planes)
    rig.deployment("workers", workers, schedulerHints=hints)
    for machine in rig.all_provisioned(workers + control_planes):
        rig.joined(key_of(machine).name)
    return names_on(rig, "pve2")


def hold_sets(rig):
    """Pauses the MachineSets, so that nobody acts on a request."""
    for each in rig.list(capi.MACHINE_SET):
        rig.patch(key_of(each).name, {"metadata": {"annotations": {names.PAUSED_ANNOTATION: ""}}}, capi.MACHINE_SET)


def leftovers(rig):
    return [key_of(each).name for each in rig.list(PROXMOX_LEFTOVER)]


@pytest.mark.servers
@pytest.mark.slow
def test_a_cluster_is_whole_again_while_its_host_is_down_and_the_old_vms_go_when_that_is_back(rig):
    lost = start(rig, control_planes=3)
    old = {rig.vm(name).vmid: rig.record(name)["addresses"]["net0"][0] for name in lost}
    rig.pve.set_host("pve2", "offline")
    taint(rig, "pve2")

    eventually(lambda: leftovers(rig) == lost and rig.all_provisioned(6) and not names_on(rig, "pve2"), timeout=60)
    assert len(lost) == 2
    assert not {rig.record(key_of(each).name)["addresses"]["net0"][0] for each in rig.list()} & set(old.values())

    rig.pve.set_host("pve2", "online")
    eventually(lambda: leftovers(rig) == [])
    assert len(rig.vms()) == 6
    assert {write.vmid for write in rig.writes("destroy")} == old.keys()


@pytest.mark.parametrize("strategy", ["Replace", "LiveMigrate"])
def test_all_its_machines_are_asked_for_at_once_whatever_their_strategy(rig, strategy):
    lost = start(rig, workers=6, hints={"evictionStrategy": strategy})
    hold_sets(rig)
    lose(rig, "pve2")

    eventually(lambda: requests(rig) == lost)
    assert len(lost) == 2
    rig.reaches("ReplacementRequested", lost[1], type="Evicting", saying="pve2 is offline and out of service")

    rig.pve.set_host("pve2", "online")
    eventually(lambda: requests(rig) == [] and rig.condition(lost[0], "Evicting") == {})


def test_a_host_that_is_offline_is_not_lost_by_default(stepped):
    [name] = start(stepped)
    stepped.pve.set_host("pve2", "offline")
    let_pass(900)
    assert (requests(stepped), names_on(stepped, "pve2")) == ([], [name])
    assert metric(stepped, "capmox_py_host_lost") == [({"host": "pve2"}, 0)]
    assert metric(stepped, "capmox_py_host_offline_seconds") == [({"host": "pve2"}, pytest.approx(890, abs=11))]

    stepped.delete(name)
    stepped.reaches("HostUnreachable", name, saying=f"give its ProxmoxHost the taint {OUT_OF_SERVICE_TAINT}")
    taint(stepped, "pve2")
    eventually(lambda: leftovers(stepped) == [name])
    assert metric(stepped, "capmox_py_host_lost") == [({"host": "pve2"}, 1)]


def test_a_timeout_concerns_only_its_cluster_and_writes_no_taint(stepped):
    rig = stepped
    [name] = start(rig, lostHostTimeoutSeconds=300)
    rig.cluster("patient", ipv4Config={"addresses": ["198.51.100.20"], "prefix": 24, "gateway": "198.51.100.1"})
    check_health(rig, "patient")
    rig.deployment("others", 1, "patient", allowedNodes=["pve2"])
    rig.all_provisioned(4)
    rig.pve.set_host("pve2", "offline")
    began = now()

    eventually(lambda: leftovers(rig) == [name], timeout=40)
    assert 300 <= now() - began <= 330
    assert "pve2 has been offline for 300 s" in dict(rig.events(name))["ReplacementRequested"]
    [other] = names_on(rig, "pve2")
    assert (rig.condition(other, "Evicting"), rig.list(PROXMOX_HOST)) == ({}, [])
    assert metric(rig, "capmox_py_host_lost") == [({"host": "pve2"}, 1)]


@pytest.mark.parametrize(
    "interruption", ["the controller restarts", "the host is back for a moment", "Proxmox is down"]
)
def test_the_timeout_counts_only_an_outage_that_the_controller_has_watched(stepped, interruption):
    rig = stepped
    [name] = start(rig, lostHostTimeoutSeconds=300)
    rig.pve.set_host("pve2", "offline")
    let_pass(200)
    if interruption == "the controller restarts":
        rig.restart_controller()
    elif interruption == "Proxmox is down":
        outage = rig.pve.faults.drop("*", "*", times=None)
        let_pass(600)
        outage.release()
    else:
        rig.pve.set_host("pve2", "online")
        let_pass(15)
        rig.pve.set_host("pve2", "offline")

    let_pass(50 if interruption == "Proxmox is down" else 280)
    assert (requests(rig), leftovers(rig)) == ([], [])
    eventually(lambda: leftovers(rig) == [name])


@pytest.mark.parametrize("state", ["online", "maintenance", "hanging"])
def test_the_taint_alone_loses_no_host(rig, state):
    [name] = start(rig)
    rig.pve.set_timing(proxy_timeout=0.1)
    rig.pve.set_host("pve2", state)
    taint(rig, "pve2", "NoSchedule")
    rig.polls(5)
    assert requests(rig) == []
    rig.delete(name)
    rig.polls(5)
    assert "HandedOver" not in dict(rig.events(name))


@pytest.mark.parametrize("may_ask", [True, False], ids=["with Sys.Audit", "without"])
def test_a_host_without_quorum_loses_no_other(rig, may_ask):
    [name] = start(rig, lostHostTimeoutSeconds=1)
    if not may_ask:
        role = documented_role(9)
        grants = {"/": role - {"Sys.Audit"}, "/nodes": role}
        rig.restart_controller(environment=rig.pve.add_token("blind@pve!test", grants))
    rig.pve.cut_off("pve1")  # the host that takes the controller's calls
    taint(rig, "pve2", "NoSchedule")
    rig.delete(names_on(rig, "pve3")[0])
    let_pass(5)
    assert (requests(rig), leftovers(rig), rig.writes("destroy")) == ([], [], [])

    rig.pve.rejoin()
    rig.provisioned(name)


def test_quorum_is_asked_for_even_if_most_hosts_are_listed_online(rig):
    start(rig)
    rig.pve.set_quorum(False)
    lose(rig, "pve2")
    rig.polls(5)
    assert requests(rig) == []
    rig.pve.set_quorum(True)
    eventually(lambda: leftovers(rig))


def test_a_host_that_was_removed_from_proxmox_is_lost_once_it_is_tainted(rig):
    [name] = start(rig)
    rig.pve.set_host("pve2", "offline")
    rig.pve.remove_host("pve2")
    rig.reaches("HostOffline", name)
    assert requests(rig) == []

    taint(rig, "pve2")
    rig.gone(name)
    eventually(lambda: rig.all_provisioned(3) and leftovers(rig) == [])


def test_the_drains_other_reasons_to_wait_still_apply(rig):
    rig.start()
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 1, allowedNodes=["pve2"])
    rig.deployment("workers", 1, allowedNodes=["pve2"])
    rig.machine(allowedNodes=["pve2"])
    control_plane, bare, worker = (key_of(each).name for each in rig.all_provisioned(3))
    lose(rig, "pve2")

    assert rig.reaches("LoneControlPlane", control_plane, type="Evicting").endswith("restore it from a backup")
    assert rig.reaches("NoOwner", bare, type="Evicting").endswith("delete it")
    rig.reaches("NoMachineHealthCheck", worker, type="Evicting")
    check_health(rig)
    rig.reaches("NoRoomForReplacement", worker, type="Evicting")
    assert requests(rig) == []


def test_a_toleration_of_the_taint_keeps_a_machine_until_the_timeout(rig):
    [name] = start(rig, hints={"tolerations": [{"key": OUT_OF_SERVICE_TAINT, "operator": "Exists"}]})
    lose(rig, "pve2")
    let_pass(3)
    assert requests(rig) == []
    rig.patch("c", {"spec": {"lostHostTimeoutSeconds": 2}}, PROXMOX_CLUSTER)
    rig.gone(name)


def test_a_control_plane_that_has_lost_its_majority_is_left_for_its_hosts_to_come_back(rig):
    start(rig, workers=0, hosts=5, control_planes=3)
    for host in ("pve2", "pve3"):
        lose(rig, host)
    [second], [third] = names_on(rig, "pve2"), names_on(rig, "pve3")
    for name in (second, third):
        rig.reaches("QuorumAtRisk", name, type="Evicting", saying="only 1 of the control plane's 3 machines")
    assert requests(rig) == []

    rig.pve.set_host("pve3", "online")
    rig.gone(second)
    rig.all_provisioned(3)
    assert names_on(rig, "pve3") == [third]


def test_no_healthy_control_plane_is_drained_while_another_is_down(rig):
    start(rig, workers=0, hosts=5, control_planes=3)
    [name] = names_on(rig, "pve3")
    rig.pve.set_host("pve2", "offline")
    rig.host("pve3", taints=[{"key": "maintenance", "effect": "NoExecute"}])
    rig.reaches("QuorumAtRisk", name, type="Evicting", saying=f"{names_on(rig, 'pve2')[0]} is down")
    assert requests(rig) == []

    taint(rig, "pve2")
    eventually(lambda: rig.all_provisioned(3) and not names_on(rig, "pve2") and not names_on(rig, "pve3"))
