"""A NoExecute taint has Cluster API replace a host's machines."""

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_HOST, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, key_of
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

DRAIN = [{"key": "maintenance", "effect": "NoExecute"}]


def check_health(rig, cluster="c"):
    spec = {"clusterName": cluster, "selector": {"matchLabels": {names.CLUSTER_NAME_LABEL: cluster}}}
    rig.create(capi.MACHINE_HEALTH_CHECK, cluster, spec=spec)


def hold(rig, deployment):
    """Pauses the deployment's sets, so that nobody acts on a request."""
    for each in rig.kube.list(capi.MACHINE_SET, rig.namespace, f"{names.DEPLOYMENT_NAME_LABEL}={deployment}"):
        rig.patch(key_of(each).name, {"metadata": {"annotations": {names.PAUSED_ANNOTATION: ""}}}, capi.MACHINE_SET)


def on_pve1(machines):
    return [key_of(machine).name for machine in machines if machine["status"]["proxmoxNode"] == "pve1"]


def requests(rig):
    return [key_of(m).name for m in rig.list(capi.MACHINE) if names.REMEDIATE_ANNOTATION in annotations_of(m)]


@pytest.mark.servers
def test_a_host_is_drained_one_machine_at_a_time(rig):
    rig.start(a_lab(hosts=2))
    rig.cluster()
    check_health(rig)
    rig.deployment("workers", 4)
    assert len(on_pve1(rig.all_provisioned(4))) == 2
    rig.pve.calls.clear()

    rig.host("pve1", taints=DRAIN)
    eventually(lambda: on_pve1(rig.all_provisioned(4)) == [], timeout=60)

    steps = [write.action for write in rig.writes() if write.action in ("shutdown", "start")]
    assert steps == ["shutdown", "start", "shutdown", "start"]


def test_it_says_what_stands_in_the_way_and_goes_on_when_that_is_gone(rig):
    hog = {"vmid": 500, "host": "pve2", "config": {"memory": 65536}}
    rig.start(a_lab(hosts=2, guests=[a_template(), hog]))
    rig.cluster(control_plane="cp")
    rig.control_plane("cp", 1)
    rig.deployment("workers", 1)
    control_plane, worker = on_pve1(rig.all_provisioned(2))

    rig.host("pve1", taints=DRAIN)
    rig.reaches("LoneControlPlane", control_plane, type="Evicting")
    rig.reaches("NoMachineHealthCheck", worker, type="Evicting")
    rig.reaches("Provisioned", worker, saying="NoExecute taint; create a MachineHealthCheck")
    assert "create a MachineHealthCheck" in eventually(lambda: dict(rig.events(worker))["NoMachineHealthCheck"])
    check_health(rig)
    rig.reaches("NoRoomForReplacement", worker, type="Evicting", saying="1 memory, 1 taints")
    assert requests(rig) == []

    rig.pve.remove_guest(500)
    rig.gone(worker)
    assert on_pve1(rig.all_provisioned(2)) == [control_plane]


def test_a_toleration_delays_the_request_and_removing_the_taint_withdraws_it(rig):
    rig.start(a_lab(hosts=2))
    rig.cluster()
    check_health(rig)
    toleration = {"key": "maintenance", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 2}
    rig.deployment("workers", 1, schedulerHints={"tolerations": [toleration]})
    [name] = on_pve1(rig.all_provisioned(1))
    hold(rig, "workers")

    rig.host("pve1", taints=DRAIN, unschedulable=True)
    rig.reaches("Tolerating", name, type="Evicting")
    assert requests(rig) == []
    rig.reaches("ReplacementRequested", name, type="Evicting")
    assert requests(rig) == [name]

    rig.patch("pve1", {"spec": {"taints": None}}, PROXMOX_HOST)
    eventually(lambda: requests(rig) == [] and rig.condition(name, "Evicting") == {})
    eventually(lambda: rig.condition(name)["message"] == "")
    assert rig.vm(name).status == "running"


def test_the_replacement_is_judged_by_its_groups_template_and_its_room_is_kept(rig):
    rig.start(a_lab(hosts=2))
    rig.cluster()
    check_health(rig)
    rig.deployment("workers", 1)
    [name] = on_pve1(rig.all_provisioned(1))
    hold(rig, "workers")
    rig.patch("workers", {"metadata": {"annotations": {names.PAUSED_ANNOTATION: ""}}}, capi.MACHINE_DEPLOYMENT)
    [machine_set] = rig.list(capi.MACHINE_SET)

    def use_template(name, memory_mib):
        spec = {"infrastructureRef": rig.template(name, memoryMiB=memory_mib)}
        rig.patch(key_of(machine_set).name, {"spec": {"template": {"spec": spec}}}, capi.MACHINE_SET)

    use_template("huge", 131072)
    rig.host("pve1", taints=DRAIN)
    rig.reaches("NoRoomForReplacement", name, type="Evicting", saying="needs 131072 MiB")

    use_template("large", 40960)
    rig.reaches("ReplacementRequested", name, type="Evicting")
    rig.reaches("WaitingForHost", rig.machine(memoryMiB=40960), saying="24576 MiB of 65536 left")
    assert requests(rig) == [name]

    rig.patch("pve1", {"spec": {"taints": None, "unschedulable": True}}, PROXMOX_HOST)
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve2"


def test_a_control_plane_stays_while_the_domain_that_would_get_its_replacement_is_full(rig):
    rig.start(a_lab(hosts=4))
    for host, zone in zip(("pve1", "pve2", "pve3", "pve4"), "abcd", strict=True):
        rig.host(host, {"zone": zone}, reservedMemoryMiB=65000 if zone == "d" else 0)
    rig.cluster(control_plane="cp", failureDomainKey="zone")
    check_health(rig)
    rig.control_plane("cp", 3)
    [name] = on_pve1(rig.all_provisioned(3))

    rig.patch("pve1", {"spec": {"taints": DRAIN}}, PROXMOX_HOST)

    rig.reaches("NoRoomForReplacement", name, type="Evicting", saying="pve4: needs")
    assert requests(rig) == []


def test_a_machine_whose_spec_cannot_be_read_holds_up_no_other(stepped):
    stepped.start(a_lab(hosts=2)).cluster()
    check_health(stepped)
    odd = stepped.joined(stepped.machine("odd", allowedNodes=["pve1"]))
    stepped.deployment("workers", 3)
    (worker,) = set(on_pve1(stepped.all_provisioned(4))) - {"odd"}
    # As it may have been stored under CAPMOX's CRD, which checks less.
    stepped.world.api._store(PROXMOX_MACHINE, odd | {"spec": odd["spec"] | {"memoryMiB": -1}})

    stepped.host("pve1", taints=DRAIN)

    stepped.gone(worker)
    assert "is not evicted: memoryMiB" in dict(stepped.events("odd"))["InvalidConfiguration"]
