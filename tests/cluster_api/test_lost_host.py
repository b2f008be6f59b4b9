"""A host dies under a cluster, and comes back after the cluster has been moved.

The host has only workers: kubeadm's control plane asks etcd before it remediates, and this suite has no etcd members.
"""

from capmox_py.api.leftover import LEFTOVER, OUT_OF_SERVICE_TAINT
from capmox_py.controllers.cache import PROXMOX_LEFTOVER
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, dig, is_deleting, key_of, owner_of
from tests.cluster_api.clusterctl import LATER_VERSIONS
from tests.cluster_api.management import Management
from tests.cluster_api.nodes import NODE
from tests.cluster_api.workload import PROXMOX_HOST

UNREACHABLE = {"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]}}


def claimants(cluster):
    """Returns the leftovers that own a live claim."""
    claims = (claim for claim in cluster.list(capi.IP_ADDRESS_CLAIM) if not is_deleting(claim))
    return {owner["name"] for claim in claims if (owner := owner_of(claim, PROXMOX_LEFTOVER.group, LEFTOVER))}


def waiting(cluster):
    leftovers = cluster.list(PROXMOX_LEFTOVER)
    return {key_of(each).name for each in leftovers if dig(find_condition(each, "Ready"), "reason") == "HostOffline"}


def test_a_lost_hosts_machines_are_replaced_and_their_leftovers_move_with_the_cluster(
    management, launch, pve, tmp_path
):
    cluster = launch(workers=3)
    cluster.until(lambda: not [iso for iso in pve.isos() if "capmox-py" in iso.volid])
    vms, workers = cluster.vms(), cluster.workers()
    host = max({vm.host for vm in vms.values()} - {vm.host for name, vm in vms.items() if name not in workers})
    lost = {name: vm.vmid for name, vm in vms.items() if vm.host == host}
    spec = {"taints": [{"key": OUT_OF_SERVICE_TAINT, "effect": "NoExecute"}]}

    with Management(tmp_path / "target", management.clusterctl, pve) as target:
        try:
            pve.set_host(host, "offline")
            for name in lost:
                cluster.nodes.kube.patch(NODE, Key("", name), UNREACHABLE, subresource="status")
            cluster.kube.create(PROXMOX_HOST, {"metadata": {"name": host}, "spec": spec})
            cluster.until(lambda: waiting(cluster) == claimants(cluster) == lost.keys())
            whole = cluster.running(4, but=lost)
            assert cluster.nodes.names() == whole.keys()

            target.start(LATER_VERSIONS[-1])
            management.run("move", "-n", cluster.name, "--to-kubeconfig", target.server.kubeconfig)
            cluster.until(lambda: not cluster.list(PROXMOX_LEFTOVER))
            cluster.server = target.server
            cluster.until(lambda: waiting(cluster) == claimants(cluster) == lost.keys())

            pve.set_host(host, "online")
            cluster.until(lambda: all(pve.calls.journal("stop", vmid) for vmid in lost.values()))
            cluster.until(lambda: not (cluster.list(PROXMOX_LEFTOVER) or claimants(cluster)))
            assert cluster.running(4).keys() == whole.keys()
            cluster.delete()
            cluster.until(lambda: not cluster.vms())
        finally:
            pve.set_host(host, "online")
            cluster.server = management.server
            cluster.kubectl("delete", "proxmoxhost", host, "--ignore-not-found")
