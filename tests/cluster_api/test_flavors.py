"""The shipped templates, from `clusterctl generate cluster` to deletion."""

import json

import yaml

from capmox_py.kube import capi
from capmox_py.kube.objects import dig, key_of
from tests.cluster_api.workload import KUBERNETES, PROXMOX_CLUSTER, PROXMOX_MACHINE
from tests.release.files import rendered


def test_a_cloud_init_cluster_comes_up_and_its_deletion_leaves_nothing(launch, pve):
    cluster = launch(workers=2)
    vms = cluster.vms()
    assert cluster.nodes.names() == set(vms)
    assert cluster.the(capi.CLUSTER)["spec"]["controlPlaneEndpoint"]["port"] == 6443
    for machine in cluster.list(capi.MACHINE):
        files, role = (
            vms[key_of(machine).name].boot.files,
            "join" if key_of(machine).name in cluster.workers() else "init",
        )
        assert f"kubeadm {role} --config".encode() in files["user-data"]
        # The template has the kubelet take its provider ID from this key.
        assert machine["spec"]["providerID"] == f"proxmox://{yaml.safe_load(files['meta-data'])['instance-id']}"

    def volumes():
        return [each.volid for each in pve.disks() + pve.isos() for vm in vms.values() if f"-{vm.vmid}-" in each.volid]

    cluster.until(lambda: not [volume for volume in volumes() if volume.endswith(".iso")])
    assert volumes()
    cluster.delete()
    kinds = [capi.CLUSTER, PROXMOX_CLUSTER, capi.MACHINE, PROXMOX_MACHINE]
    cluster.until(lambda: not any(map(cluster.list, kinds)))
    assert (cluster.vms(), volumes()) == ({}, [])
    cluster.until(lambda: not any(map(cluster.list, [capi.IP_ADDRESS_CLAIM, capi.IP_ADDRESS, capi.IN_CLUSTER_IP_POOL])))


def test_an_auto_cluster_finds_its_template_and_gives_kube_vip_the_claimed_address(launch, pve):
    tags = pve.guest(9000).config["tags"]
    pve.edit_guest(9000, tags=f"k8s;{KUBERNETES}")
    try:
        cluster = launch("auto")
    finally:
        pve.edit_guest(9000, tags=tags)

    host = cluster.the(capi.CLUSTER)["spec"]["controlPlaneEndpoint"]["host"]
    assert cluster.kube.get(capi.IP_ADDRESS, cluster.key(f"{cluster.name}-endpoint"))["spec"]["address"] == host
    (seed,) = (vm.boot.files for name, vm in cluster.vms().items() if name not in cluster.workers())
    assert seed["user-data"].startswith(b"## template: jinja\n")
    files = yaml.safe_load(rendered(seed["user-data"].decode(), seed["meta-data"]))["write_files"]
    (pod,) = (yaml.safe_load(file["content"]) for file in files if file["path"].endswith("kube-vip.yaml"))
    assert {"name": "address", "value": host} in pod["spec"]["containers"][0]["env"]


def test_a_flatcar_cluster_comes_up(launch):
    for vm in launch("flatcar").vms().values():
        config = json.loads(vm.boot.files["user-data"])
        assert "kubeadm.service" in [unit["name"] for unit in config["systemd"]["units"]]


def test_a_cluster_class_can_change_its_variables(launch):
    cluster = launch("topology")
    before = cluster.vms()
    variables = cluster.the(capi.CLUSTER)["spec"]["topology"]["variables"]
    values = {each["name"]: each["value"] for each in variables}
    values["machine"] |= {
        "numSockets": 2,
        "numCores": 1,
        "memoryMiB": 6144,
        "bootVolume": {"disk": "scsi0", "sizeGb": 50},
    }
    values["ipv4Config"]["addresses"].append(values["controlPlaneAddress"] + "0")
    values |= {"dnsServers": ["192.0.2.53"], "allowedNodes": ["pve2", "pve3"], "memoryAdjustment": 120}
    values |= {"numaPolicy": "best-effort", "sshAuthorizedKeys": ["ssh-ed25519 BBBB"], "vipInterface": "ens18"}
    changed = [{"name": name, "value": value} for name, value in values.items()]
    cluster.patch(capi.CLUSTER, {"spec": {"topology": {"variables": changed}}})

    def is_new(vm):
        return "size=50G" in vm.config["scsi0"] and b"BBBB" in vm.boot.files["user-data"]

    after = cluster.running(2, lambda vms: all(map(is_new, vms.values())))
    assert not before.keys() & after.keys()
    assert {(int(vm.config["memory"]), int(vm.config["sockets"])) for vm in after.values()} == {(6144, 2)}
    assert {vm.host for vm in after.values()} <= {"pve2", "pve3"}
    spec = cluster.the(PROXMOX_CLUSTER)["spec"]
    assert (spec["dnsServers"], dig(spec, "schedulerHints", "memoryAdjustment")) == (["192.0.2.53"], 120)
    assert spec["ipv4Config"]["addresses"] == values["ipv4Config"]["addresses"]
