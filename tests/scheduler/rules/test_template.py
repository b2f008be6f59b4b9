import pytest

from tests.scheduler.builders import Datacenter, a_datacenter, a_request, refusals

LOCAL = {"scsi0": "thin:base-0,size=20G"}
K8S = {"templateSelector": {"matchTags": ["k8s"]}}


@pytest.fixture
def lab():
    return a_datacenter(3).storage("thin").storage("san", type="iscsidirect").storage("thick", type="lvm")


def source(lab, host, **spec):
    source = lab.decide(a_request(allowedNodes=[host], **spec)).placement.source
    return source.vmid, source.route


@pytest.mark.parametrize(
    ("template", "spec", "route"),
    [
        pytest.param({}, {}, "shared", id="shared storage"),
        pytest.param({}, {"full": False}, "shared", id="a linked clone on shared storage"),
        pytest.param({"ide2": "none,media=cdrom"}, {}, "shared", id="an empty drive is no volume"),
        pytest.param({}, {"storage": "thin"}, "migrate", id="a local target"),
        pytest.param(LOCAL, {}, "migrate", id="local storage"),
        pytest.param(LOCAL, {"storage": "ceph"}, "migrate", id="a local source with a shared target"),
        pytest.param({"ide2": "thin:vm-9000-cloudinit,media=cdrom"}, {}, "migrate", id="a local cloud-init drive"),
        pytest.param({"efidisk0": "thin:base-1,size=4M"}, {}, "migrate", id="a local EFI disk"),
    ],
)
def test_routes(lab, template, spec, route):
    lab.template(**template)

    assert source(lab, "pve1", **spec) == (9000, "local")
    assert source(lab, "pve2", **spec) == (9000, route)


@pytest.mark.parametrize(
    ("template", "spec", "reason"),
    [
        (LOCAL, {"full": False}, "a linked clone cannot leave local storage"),
        ({"ide2": "local:iso/debian.iso,media=cdrom"}, {}, "a VM with local:iso/debian.iso in ide2 cannot migrate"),
        ({"scsi0": "san:lun0,size=20G"}, {}, "disks on san, of type iscsidirect, cannot migrate"),
        (LOCAL | {"hostpci0": "0000:01:00.0"}, {"root_login": True}, "a VM with a PCI device by address cannot"),
    ],
)
def test_a_host_that_no_route_reaches_is_told_why(lab, template, spec, reason):
    found = refusals(lab.template(**template).decide(a_request(**spec)))

    assert list(found) == ["pve2", "pve3"]
    assert found["pve2"].startswith(f"template: template 9000 on pve1 cannot be brought here: {reason}")


def test_copies_serve_their_own_host_and_others_take_the_cheapest_route(lab):
    lab.template("pve1", 9001, "k8s", **LOCAL).template("pve2", 9002, "k8s")

    assert [source(lab, host, **K8S) for host in lab.hosts] == [(9001, "local"), (9002, "local"), (9002, "shared")]


def test_the_copy_on_a_storage_that_the_host_has_goes_first(lab):
    lab.storage("tank", ["pve1"], type="zfspool").template("pve1", 9001, "k8s", scsi0="tank:base-0,size=20G")

    assert source(lab.template("pve2", 9002, "k8s", **LOCAL), "pve3", **K8S) == (9002, "migrate")


def test_a_size_left_to_the_template_comes_from_the_copy_that_is_cloned(lab):
    lab.template("pve1", 9001, "k8s", memory=1024).template("pve2", 9002, "k8s", memory=4096)

    assert [lab.put(host, gib=None, **K8S).size.memory_mib for host in ("pve1", "pve2")] == [1024, 4096]


def test_a_copy_that_does_not_go_with_the_spec_is_passed_over(lab):
    lab.template("pve1", 9001, "k8s", scsi0="ceph:base-0,size=50G").template("pve2", 9002, "k8s")

    assert source(lab, "pve1", disks={"bootVolume": {"disk": "scsi0", "sizeGb": 30}}, **K8S) == (9002, "shared")


@pytest.mark.parametrize(("state", "reason"), [("offline", "WaitingForHost"), ("maintenance", "")])
def test_a_template_is_within_reach_while_its_host_is_up(state, reason):
    decision = Datacenter().host("pve1", state=state).host("pve2").template().decide(a_request())

    assert decision.reason == reason
    assert ("template 9000 on pve1 is out of reach: that host is offline" in decision.message) == bool(reason)


def test_a_config_that_could_not_be_read_means_waiting(lab):
    del lab.configs[9000]

    assert lab.decide(a_request()).message == (
        "0/3 hosts fit: 3 template. pve1, pve2, pve3: the config of template 9000 on pve1 could not be read"
    )


def test_a_template_that_has_moved_is_followed(lab):
    assert lab.template("pve3").put("pve2").source.host == "pve3"


def test_an_ordinary_vm_is_cloned_only_from_where_the_spec_says(lab):
    lab.guest("pve2", 2, 2, vmid=300, scsi0="ceph:vm-300-disk-0,size=8G")

    assert source(lab, "pve1", templateID=300, sourceNode="pve2") == (300, "shared")
    assert lab.decide(a_request(templateID=300)).reason == "TemplateNotFound"
    assert lab.decide(a_request(templateID=300, sourceNode="pve2", full=False)).reason == "InvalidConfiguration"


@pytest.mark.parametrize(
    ("tags", "policy", "outcome"),
    [
        (["K8s", "Ubuntu"], "exact", 9001),
        (["k8s"], "exact", "TemplateNotFound"),
        (["gpu"], "uniqueSubset", 9002),
        (["k8s"], "uniqueSubset", "TemplateAmbiguous"),
        (["k8s"], "bestSubset", 9001),
        (["big"], "bestSubset", "TemplateAmbiguous"),
        (["talos"], "bestSubset", "TemplateNotFound"),
    ],
)
def test_match_policies(lab, tags, policy, outcome):
    lab.template(vmid=9001, tags="k8s;ubuntu").template(vmid=9002, tags="k8s;gpu;big")
    lab.template(vmid=9003, tags="big;debian;db")

    decision = lab.decide(a_request(templateSelector={"matchTags": tags, "matchPolicy": policy}))

    assert (decision.reason or decision.placement.source.vmid) == outcome


def boot(disk, size_gb):
    return {"disks": {"bootVolume": {"disk": disk, "sizeGb": size_gb}}}


@pytest.mark.parametrize(
    ("template", "spec", "reason", "words"),
    [
        ({}, {"templateID": 1}, "TemplateNotFound", "there is no VM 1; correct templateID"),
        ({}, {"templateID": None, "sourceNode": None}, "InvalidConfiguration", "names no template"),
        ({"tags": "k8s;v1"}, K8S, "TemplateNotFound", "9000 also has v1"),
        ({}, boot("scsi0", 19), "BootVolumeTooSmall", "set it to at least 20"),
        ({"scsi0": "ceph:base-0,size=20481M"}, boot("scsi0", 20), "BootVolumeTooSmall", "set it to at least 21"),
        ({}, boot("virtio0", 30), "InvalidConfiguration", "has no disk virtio0"),
        ({"ide2": "none,media=cdrom"}, boot("ide2", 30), "InvalidConfiguration", "one that it has: scsi0"),
        ({}, {"disks": {"additionalVolumes": [{"disk": "scsi0", "sizeGb": 1}]}}, "InvalidConfiguration", "uses scsi0"),
        ({}, {"pciDevices": [{"mapping": "gpu", "pcie": True}]}, "InvalidConfiguration", "needs machine type q35"),
        ({"hostpci15": "mapping=nic"}, {"pciDevices": [{"mapping": "gpu"}]}, "InvalidConfiguration", "room for 0"),
        ({"hostpci0": "0000:01:00.0"}, {}, "InvalidConfiguration", "only root@pam may clone"),
        ({"scsi0": "thick:base-0,size=20G"}, {"full": False}, "InvalidConfiguration", "plain LVM has no linked"),
        ({"hugepages": 1024}, {"memoryMiB": 1536}, "InvalidConfiguration", "a multiple of 1024"),
        ({}, {"memoryMiB": 8}, "InvalidConfiguration", "at least 16"),
    ],
)
def test_what_no_host_can_cure_is_said_even_while_no_host_is_allowed(lab, template, spec, reason, words):
    decision = lab.template(**template).decide(a_request(allowedNodes=["elsewhere"], **spec))

    assert (decision.placement, decision.reason) == (None, reason)
    assert words in decision.message
