import pytest

from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.charges import PlacedMachine
from tests.scheduler.builders import a_datacenter, a_request, host_of, refusals

DATA = {"disk": "scsi1", "sizeGb": 50}


@pytest.mark.parametrize(
    ("storage", "message"),
    [
        ({"hosts": ["pve2"]}, "is absent"),
        ({"active": False, "gib": 0}, "is inactive"),
        ({"content": "backup"}, "lacks the content type images"),
        ({"used": 951}, "is over 95% full"),
        ({"used": 950}, None),
        ({"type": "lvm", "gib": 100, "used": 81}, "has 19 GiB left, and the disks need 20 GiB"),
        ({"type": "lvm", "gib": 100, "used": 80}, None),
        ({"type": "lvmthin", "gib": 10}, None),
    ],
)
def test_the_target_storage(storage, message):
    lab = a_datacenter(2).storage("data", **storage)

    refusal = refusals(lab.decide(a_request(storage="data", format="qcow2"))).get("pve1")

    assert refusal == (message and f"storage: storage data {message}")


def test_without_a_target_the_templates_storage_counts():
    lab = a_datacenter(2).storage("ceph", ["pve2"], shared=True, active=False)

    assert refusals(lab.decide(a_request())) == {"pve2": "storage: storage ceph is inactive"}


def test_a_data_disks_storage_counts():
    lab = a_datacenter(2).storage("fast", ["pve2"])

    assert host_of(lab.decide(a_request(disks={"additionalVolumes": [DATA | {"storage": "fast"}]}))) == "pve2"


def test_a_hidden_storage_refuses_nothing():
    lab = a_datacenter(2)
    lab.storages, lab.audited_storages = {}, frozenset()

    decision = lab.decide(a_request(storage="secret"))

    assert (refusals(decision), decision.placement.iso_storage) == ({}, "local")


def test_the_disks_are_the_clones_with_the_boot_disk_grown_and_the_data_disks_added():
    lab = a_datacenter().storage("fast")
    lab.template(scsi2="fast:base-1,size=5G", ide2="local:iso/tools.iso,media=cdrom,size=1G", boot="order=ide2;scsi0")
    volumes = [DATA, {"disk": "scsi3", "sizeGb": 7, "storage": "fast"}]

    placement = lab.put("pve1", disks={"bootVolume": {"disk": "scsi0", "sizeGb": 100}, "additionalVolumes": volumes})

    assert (placement.disk_bytes, placement.source.storage) == ({"ceph": 150 * GIB, "fast": 12 * GIB}, "ceph")


@pytest.mark.parametrize(("shared", "hosts"), [(True, ["pve1", None, None]), (False, ["pve1", "pve2", None])])
def test_thick_lvm_keeps_room_for_machines_already_placed(shared, hosts):
    lab = a_datacenter(2).storage("san", type="lvm", shared=shared, gib=30)
    lab.template("pve1", tags="k8s").template("pve2", 9001, tags="k8s")

    placed = [lab.place(a_request(storage="san", templateSelector={"matchTags": ["k8s"]})) for _ in range(3)]

    assert list(map(host_of, placed)) == hosts


def test_disks_that_have_arrived_are_not_counted_twice():
    lab, request = a_datacenter().storage("san", type="lvm", gib=40), a_request(storage="san")
    placement = lab.place(request).placement
    lab.storage("san", type="lvm", gib=40, used=20)

    assert host_of(lab.decide(a_request(storage="san"))) is None
    lab.assume(PlacedMachine(request.member, placement, vmid=200, arrived=True))
    assert host_of(lab.decide(a_request(storage="san"))) == "pve1"


def test_a_clone_that_must_migrate_needs_room_where_it_is_made():
    lab = a_datacenter(2).storage("data", ["pve2"])

    assert refusals(lab.decide(a_request(storage="data")))["pve2"] == (
        "storage: the clone must first be made on pve1, where storage data is absent"
    )


@pytest.mark.parametrize(
    ("others", "spec", "chosen"),
    [
        pytest.param({"aaa": {"shared": True}}, {}, "local", id="the host's own before a shared one"),
        pytest.param({"local": {"content": "iso,backup"}, "seeds": {}}, {}, "seeds", id="a dedicated one"),
        pytest.param({"local": {"used": 990}, "nfs": {"shared": True}}, {}, "nfs", id="a full one last"),
        pytest.param({"local": {"active": False}, "nfs": {"shared": True}}, {}, "nfs", id="never an inactive one"),
        pytest.param({"nfs": {"shared": True}}, {"isoStorage": "nfs"}, "nfs", id="isoStorage decides"),
        pytest.param({"local": {"content": "backup"}}, {}, None, id="none takes ISOs"),
        pytest.param({}, {"isoStorage": "ceph"}, None, id="isoStorage takes no ISOs"),
        pytest.param({}, {"isoStorage": "nfs"}, None, id="isoStorage is absent"),
    ],
)
def test_the_iso_storage(others, spec, chosen):
    lab = a_datacenter()
    for name, storage in others.items():
        lab.storage(name, **{"type": "dir", "content": "iso"} | storage)

    decision = lab.decide(a_request(**spec))

    assert (decision.placement and decision.placement.iso_storage) == chosen
    assert decision.rules == (set() if chosen else {"storage"})


def test_a_host_needs_the_storage_of_an_iso_that_the_template_has_mounted():
    lab = a_datacenter(2).storage("isos", ["pve1"], shared=True, content="iso")
    lab.template(ide2="isos:iso/drivers.iso,media=cdrom")

    assert refusals(lab.decide(a_request())) == {
        "pve2": "storage: storage isos is absent, and template 9000 has isos:iso/drivers.iso in ide2"
    }


def test_a_copy_whose_own_storage_is_full_gives_way_to_another():
    lab = a_datacenter(3).storage("thin").storage("thin", ["pve1"], used=990)
    for vmid, host in [(9001, "pve1"), (9002, "pve2")]:
        lab.template(host, vmid, tags="k8s", scsi0="thin:base-0,size=20G")
    selector = {"matchTags": ["k8s"]}

    source = lab.decide(a_request(templateSelector=selector, allowedNodes=["pve3"])).placement.source

    assert (source.vmid, source.route) == (9002, "migrate")
