"""Rollouts, a drain and a restore. Each runs on the real core and on the lab's stand-in, to the same assertions."""

import pytest

from capmox_py.api import names
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, key_of, labels_of, owners_of
from capmox_py.lab.core.contract import DELETE_FIRST
from capmox_py.lab.core.crds import CONTROL_PLANE
from tests.cluster_api.workload import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_MACHINE, TEMPLATE

KINDS = [capi.MACHINE_DEPLOYMENT, capi.MACHINE_SET, CONTROL_PLANE, capi.MACHINE, PROXMOX_MACHINE, PROXMOX_CLUSTER]


@pytest.fixture(params=["management", "lab"], ids=["real", "stand-in"])
def site(request):
    return request.getfixturevalue(request.param)


def ownership(cluster):
    """Each pair of a kind and its owner's kind, and whether that owner is the controller."""
    objects = [obj for resource in [*KINDS, TEMPLATE, capi.MACHINE_HEALTH_CHECK] for obj in cluster.list(resource)]
    pairs = [(obj["kind"], owner) for obj in objects for owner in owners_of(obj) or [{"kind": None}]]
    return {(kind, owner["kind"], bool(owner.get("controller"))) for kind, owner in pairs}


def comings_and_goings(cluster, vmids=()):
    """The starts of this cluster's VMs, and the destruction of those with `vmids`."""
    vmids = {*vmids, *(vm.vmid for vm in cluster.vms().values())}
    signs = {"start": "+", "destroy": "-"}
    return "".join(signs.get(write.action, "") for write in cluster.writes() if write.vmid in vmids)


def has_memory(mib, count):
    return lambda vms: sum(int(vm.config["memory"]) == mib for vm in vms.values()) == count


def settled(cluster):
    """Waits until earlier tests' VMs are gone, clears the journal, and returns the VMIDs of this cluster."""
    vmids = {vm.vmid for vm in cluster.vms().values()}
    cluster.until(lambda: cluster.pve.guests().keys() - {guest.vmid for guest in cluster.pve.spec.guests} == vmids)
    cluster.pve.calls.clear()
    return vmids


def test_workers_are_labelled_scaled_and_rolled(site, launch):
    cluster = launch(workers=3, on=site)
    workers = cluster.workers()
    own = {names.CLUSTER_NAME_LABEL, names.DEPLOYMENT_NAME_LABEL, names.SET_NAME_LABEL, "machine-template-hash"}
    cluster.until(lambda: all(names.HOST_LABEL in labels_of(each) for each in cluster.workers().values()))
    assert [labels_of(each).keys() for each in cluster.workers().values()] == [own | {names.HOST_LABEL}] * 3
    assert {labels_of(each)[names.SET_NAME_LABEL] for each in workers.values()} == {
        key_of(cluster.the(capi.MACHINE_SET)).name
    }
    for tier in ("gold", None):
        cluster.patch(capi.MACHINE_DEPLOYMENT, {"spec": {"template": {"metadata": {"labels": {"tier": tier}}}}})
        cluster.until(
            lambda t=tier: {labels_of(m).get("tier") for m in cluster.workers(PROXMOX_MACHINE).values()} == {t}
        )

    first, second, last = sorted(workers)
    cluster.patch(capi.MACHINE, {"metadata": {"annotations": {DELETE_FIRST: ""}}}, last)
    cluster.patch(capi.MACHINE_DEPLOYMENT, {"spec": {"replicas": 2, "deletion": None}})
    cluster.running(3)
    assert cluster.workers().keys() == {first, second}

    old = settled(cluster)
    first_by_name = cluster.vms()[first].vmid
    cluster.patch(capi.MACHINE_DEPLOYMENT, {"spec": {"template": {"spec": cluster.new_template("a", memoryMiB=5120)}}})
    cluster.running(3, has_memory(5120, 2))
    assert comings_and_goings(cluster, old) == "+-+-"
    assert next(write.vmid for write in cluster.writes() if write.action == "destroy") == first_by_name

    old = settled(cluster)
    rollout = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
    template = {"spec": cluster.new_template("b", memoryMiB=6144)}
    cluster.patch(capi.MACHINE_DEPLOYMENT, {"spec": {"template": template, "rollout": rollout}})
    cluster.running(3, has_memory(6144, 2))
    assert comings_and_goings(cluster, old) == "-+-+"
    cluster.until(lambda: len(cluster.list(capi.MACHINE_SET)) == 1)


def test_a_control_plane_rolls_one_machine_at_a_time_and_stays_spread(site, launch):
    cluster = launch(control_planes=3, workers=0, on=site)
    old = settled(cluster)
    cluster.patch(CONTROL_PLANE, {"spec": {"machineTemplate": {"spec": cluster.new_template("a", memoryMiB=5120)}}})
    vms = cluster.running(3, has_memory(5120, 3))
    assert comings_and_goings(cluster, old) == "+-+-+-"
    assert sorted(vm.host for vm in vms.values()) == ["pve1", "pve2", "pve3"]


def test_a_tainted_hosts_worker_is_replaced_through_its_health_check(site, launch):
    cluster = launch(on=site)
    [(name, worker)] = cluster.workers(PROXMOX_MACHINE).items()
    host, old = worker["status"]["proxmoxNode"], settled(cluster)
    spec = {"unschedulable": True, "taints": [{"key": "maintenance", "effect": "NoExecute"}]}
    cluster.kube.create(PROXMOX_HOST, {"metadata": {"name": host}, "spec": spec})
    try:
        vms = cluster.running(2, lambda vms: name not in vms)
    finally:
        cluster.kubectl("delete", "proxmoxhost", host)
    [(successor, machine)] = cluster.workers().items()
    assert (vms[successor].host != host, names.REMEDIATE_ANNOTATION in annotations_of(machine)) == (True, False)
    assert comings_and_goings(cluster, old) == "-+"
    assert not cluster.nodes or cluster.nodes.names() == vms.keys()


def test_objects_without_owners_and_status_are_owned_again_as_after_a_restore(site, launch):
    """Velero restores neither. A reference to a UID that no longer exists would have the object collected instead."""
    cluster = launch(on=site)
    expected = {("MachineSet", "MachineDeployment", True), ("ProxmoxMachine", "Machine", True)}
    expected |= {("Machine", owner, True) for owner in ("MachineSet", "KubeadmControlPlane")}
    expected |= {(kind, "Cluster", False) for kind in ("KubeadmControlPlane", "ProxmoxCluster")}
    expected |= {(kind, "Cluster", False) for kind in ("MachineDeployment", "MachineHealthCheck", TEMPLATE.kind)}
    cluster.until(lambda: _assert_equal(ownership(cluster), expected))
    machines, old = cluster.running(2).keys(), settled(cluster)

    cluster.patch(capi.CLUSTER, {"spec": {"paused": True}})
    for resource in KINDS:
        for obj in cluster.list(resource):
            cluster.kube.patch(resource, key_of(obj), {"metadata": {"ownerReferences": None}})
            cluster.kube.patch(resource, key_of(obj), {"status": None}, subresource="status")
    cluster.patch(capi.CLUSTER, {"spec": {"paused": False}})

    cluster.until(lambda: _assert_equal(ownership(cluster), expected))
    assert cluster.running(2).keys() == machines
    assert comings_and_goings(cluster, old) == ""


def _assert_equal(found, expected):
    assert found == expected
    return True
