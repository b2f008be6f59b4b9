"""How a template VM becomes a machine's VM: routes, clone options, hand-made templates, disks and devices."""

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE_TEMPLATE
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

BY_TAGS = {"sourceNode": None, "templateID": None, "templateSelector": {"matchTags": ["K8s"]}}


def clone_of(rig, name):
    vmid = str(rig.vm(name).vmid)
    [call] = [call for call in rig.pve.calls.matching("POST", "*/clone") if call.params["newid"] == vmid]
    return call.params


def test_local_copies_serve_their_own_hosts_and_another_host_is_reached_by_migration(rig):
    copies = [a_template(9000 + n, f"pve{n}", "local-lvm", tags="k8s") for n in (1, 2)]
    rig.start(a_lab(guests=copies))
    rig.cluster()
    for host in ("pve1", "pve2", "pve3"):
        rig.machine(host, allowedNodes=[host], **BY_TAGS)
    rig.all_provisioned(3)

    assert [(clone_of(rig, host)["vmid"], rig.vm(host).host) for host in ("pve1", "pve2")] == [
        ("9001", "pve1"),
        ("9002", "pve2"),
    ]
    assert [write.vmid for write in rig.writes("migrate")] == [rig.vm("pve3").vmid]
    assert (rig.vm("pve3").host, len(rig.vm("pve3").boot.cidata_sources)) == ("pve3", 1)

    rig.machine(allowedNodes=["pve3"], full=False, **BY_TAGS)
    rig.reaches("WaitingForHost", saying="a linked clone cannot leave local storage")
    assert len(rig.writes("clone")) == 3


def test_a_failed_migration_is_reported_with_the_volume_that_bars_it(rig):
    rig.start(a_lab(guests=[a_template(storage="local-lvm")]))
    rig.pve.add_iso("pve1", "local:iso/rescue.iso")
    mount = {"ide2": "local:iso/rescue.iso,media=cdrom"}
    rig.pve.faults.before("POST", "*/migrate", lambda _: rig.pve.edit_guest(100, **mount))
    rig.cluster(allowedNodes=["pve2"])

    rig.reaches("MigrationFailed", rig.machine(), saying="'local:iso/rescue.iso': local cdrom image")


def test_each_match_policy(rig):
    templates = [a_template(9000, tags="k8s;old"), a_template(9001, tags="k8s;new;gpu")]
    rig.start(a_lab(guests=templates))
    rig.cluster()
    for policy in ("exact", "uniqueSubset", "bestSubset"):
        rig.machine(policy.lower(), **BY_TAGS | {"templateSelector": {"matchTags": ["k8s"], "matchPolicy": policy}})

    rig.reaches("TemplateNotFound", "exact", saying="9000 also has old")
    rig.reaches("TemplateAmbiguous", "uniquesubset", saying="9000 and 9001")
    rig.provisioned("bestsubset")
    assert clone_of(rig, "bestsubset")["vmid"] == "9000"


def test_every_clone_option_arrives(rig):
    lab = a_lab(pools=["capi"]).model_dump(by_alias=True)
    lab["storages"] += [{"name": "nfs", "type": "nfs", "shared": True, "content": ["images", "iso"]}]
    rig.start(a_lab(**lab))
    rig.core.hold_nodes()
    rig.cluster()
    limits = {"start": 700, "end": 700}
    rig.provisioned(rig.machine(storage="nfs", format="qcow2", pool="capi", vmIDRange=limits, isoStorage="nfs"))
    rig.provisioned(rig.machine("linked", full=False, isoStorage="local"))

    vm = rig.vm()
    assert (vm.vmid, vm.pool) == (700, "capi")
    assert vm.config["scsi0"].startswith("nfs:700/vm-700-disk-0.qcow2,")
    assert vm.config["ide0"].startswith("nfs:iso/")
    assert rig.vm("linked").config["scsi0"].startswith("ceph:base-9000-disk-0/vm-100-disk-0,")
    assert rig.vm("linked").config["ide0"].startswith("local:iso/")
    rig.reaches("NoFreeVMID", rig.machine("surplus", vmIDRange=limits), saying="from 700 to 700")


def test_a_clone_of_a_snapshot_is_sized_and_charged_by_that_snapshot(rig):
    source = a_template(template=None, scsi0="ceph:vm-9000-disk-0,size=20G")
    rig.start(a_lab(guests=[source | {"status": "stopped", "snapshots": {"golden": {"memory": 3072}}}]))
    rig.cluster()
    rig.machine(snapName="goldne", memoryMiB=None)
    rig.reaches("TemplateNotFound", saying="has no snapshot goldne")
    assert rig.writes() == []

    rig.patch("m", {"spec": {"snapName": "golden"}})
    assert rig.provisioned()["status"]["size"]["memoryMiB"] == int(rig.vm().config["memory"]) == 3072
    assert clone_of(rig, "m")["snapname"] == "golden"


def test_hand_made_templates_boot_from_their_disk_with_our_iso_as_the_only_seed(rig):
    quirks = {
        "legacy-boot": {"boot": "c", "bootdisk": "scsi0"},
        "cloud-init-drive": {"ide2": "ceph:vm-9001-cloudinit,media=cdrom", "ciuser": "admin"},
        "disk-on-ide0": {"ide0": "ceph:base-9002-disk-1,size=1G"},
        "large-balloon": {"memory": 16384, "balloon": 8192},
        "protected": {"protection": 1},
        "as-asked": {"memory": 4096, "sockets": 1, "onboot": 0, "scsi0": "ceph:base-9005-disk-0,size=40G"},
    }
    rig.start(a_lab(guests=[a_template(9000 + n, **options) for n, options in enumerate(quirks.values())]))
    rig.cluster()
    for n, name in enumerate(quirks):
        rig.machine(name, templateID=9000 + n)
    rig.all_provisioned(len(quirks))

    assert {name: len(rig.vm(name).boot.cidata_sources) for name in quirks} == dict.fromkeys(quirks, 1)
    assert rig.vm("legacy-boot").config["boot"] == "c"
    assert "-disk-" in rig.vm("disk-on-ide0").config["ide0"]
    assert rig.vm("large-balloon").config["balloon"] == 4096
    assert rig.vm("as-asked").config["onboot"] == 0
    assert rig.writes("resize", rig.vm("as-asked").vmid) == []

    for name in quirks:
        rig.delete(name)
    eventually(lambda: not rig.list())
    rig.assert_nothing_left()


def test_a_cloud_image_keeps_its_tuning_and_sees_its_seed_on_x86_and_on_arm(rig):
    def a_cloud_image(vmid, **options):
        tuning = {
            "scsihw": "virtio-scsi-single",
            "scsi0": f"ceph:base-{vmid}-disk-0,discard=on,iothread=1,size=20G,ssd=1",
            "net0": "virtio=BC:24:11:00:00:09,bridge=vmbr0,mtu=1400,queues=4,tag=30",
            "ide2": f"ceph:vm-{vmid}-cloudinit,media=cdrom",
            "balloon": 1024,
        }
        return a_template(vmid, **tuning, **options) | {"behaviour": {"lacksAhci": True}}

    rig.start(a_lab(guests=[a_cloud_image(9000, machine="q35"), a_cloud_image(9001, arch="aarch64")]))
    rig.cluster()
    for name in (rig.machine("x86"), rig.machine("arm", templateID=9001)):
        rig.provisioned(name)
        vm = rig.vm(name)
        assert vm.config["net0"].endswith(",bridge=vmbr0,mtu=1400,queues=4,tag=30")
        assert vm.config["scsi0"].endswith(",discard=on,iothread=1,size=40G,ssd=1")
        assert (vm.boot.memory_mib, "user-data" in vm.boot.files) == (4096, True)


def test_a_boot_volume_below_the_templates_is_refused_before_any_clone(rig):
    rig.start()
    rig.cluster()
    rig.machine(disks={"bootVolume": {"disk": "scsi0", "sizeGb": 10}})
    rig.reaches("BootVolumeTooSmall", saying="set it to at least 20")
    assert rig.writes() == []


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_data_disks_are_made_once_and_go_with_the_vm(rig, reply_is_lost):
    rig.start()
    rig.cluster()
    if reply_is_lost:
        rig.pve.faults.lose_reply("POST", "*/config")
    volumes = [{"disk": "scsi1", "sizeGb": 200}, {"disk": "virtio0", "sizeGb": 5, "storage": "local-lvm"}]
    rig.provisioned(rig.machine(disks={"additionalVolumes": volumes}))

    made = [(disk.volid.partition(":")[0], disk.size_bytes >> 30) for disk in rig.pve.disks() if "-100-" in disk.volid]
    assert sorted(made) == [("ceph", 20), ("ceph", 200), ("local-lvm", 5)]
    rig.delete()
    rig.gone()
    rig.assert_nothing_left()


def test_one_gpu_serves_one_machine_and_the_next_waits(rig):
    rig.start(a_lab(guests=[a_template(machine="q35")], pciMappings=[{"name": "gpu", "devices": {"pve2": 1}}]))
    rig.cluster()
    gpu = [{"mapping": "gpu", "pcie": True}]
    rig.provisioned(rig.machine("first", pciDevices=gpu))
    assert (rig.vm("first").host, rig.vm("first").config["hostpci0"]) == ("pve2", "mapping=gpu,pcie=1")
    rig.reaches("WaitingForHost", rig.machine(pciDevices=gpu), saying="0 of 1 free")

    rig.delete("first")
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve2"


def test_a_machine_template_tells_the_autoscaler_the_size_that_its_machines_would_get(rig):
    rig.start()
    rig.cluster()
    rig.deployment("workers", 0, memoryMiB=None, numCores=None)

    def status():
        return rig.get("workers", PROXMOX_MACHINE_TEMPLATE)["status"]

    eventually(lambda: status()["capacity"] == {"cpu": "2", "memory": "2048Mi", "ephemeral-storage": "40Gi"})
    assert status()["nodeInfo"] == {"architecture": "amd64", "operatingSystem": "linux"}

    sizing = {"limitRange": {"default": {"memoryMiB": 6144}}, "resourceOverride": {"limitCPUToMemoryPercent": 100}}
    rig.patch("c", {"spec": sizing}, PROXMOX_CLUSTER)
    eventually(lambda: status()["capacity"] == {"cpu": "6", "memory": "6144Mi", "ephemeral-storage": "40Gi"})


def test_the_autoscaler_is_told_of_gpus_and_of_arm_and_that_costs_no_call_again(rig):
    template = a_template(arch="aarch64", hostpci0="mapping=gpu")
    rig.start(a_lab(guests=[template], pciMappings=[{"name": "gpu", "devices": {"pve1": 2}}]))
    rig.cluster()
    rig.deployment("workers", 0, pciDevices=[{"mapping": "gpu"}])

    def status():
        return rig.get("workers", PROXMOX_MACHINE_TEMPLATE)["status"]

    eventually(lambda: status()["capacity"]["nvidia.com/gpu"] == "2")
    assert status()["nodeInfo"] == {"architecture": "arm64", "operatingSystem": "linux"}
    rig.pve.calls.clear()
    rig.host("pve1")
    rig.polls(10)
    assert list(rig.pve.calls.counts) == ["GET /cluster/resources"]
