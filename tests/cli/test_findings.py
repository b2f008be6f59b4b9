"""What `plan` warns of. tests/controllers/test_findings.py holds `doctor` and the controller to the same words."""

import pytest
import yaml

from tests.cli.builders import a_cluster, a_deployment, a_host, a_simulator, a_template, plan, run

TWO_ADDRESSES = {"addresses": ["198.51.100.50-198.51.100.51"], "prefix": 24, "gateway": "198.51.100.1"}
STORAGES = [
    {"name": "tank", "type": "rbd", "content": ["images"], "sizeGiB": 1000, "usedGiB": 152},
    {"name": "local", "type": "dir", "content": ["iso"]},
]


@pytest.fixture(scope="module")
def env():
    with a_simulator(bridges=["vmbr0"], pools=["capi"], storages=STORAGES) as pve:
        pve.edit_guest(800, tags="k8s;v1.33")
        pve.refresh_listing()
        yield pve.env()


def warnings(env, cluster=None, template=None, more=(), replicas=3, **machine):
    objects = [a_cluster(**cluster or {}), a_template(**template or {}), a_deployment(replicas=replicas, **machine)]
    result = plan(env, [*objects, *more])
    assert result.exit_code == 0
    return [line.split(": ", 2)[2] for line in result.stderr.splitlines()]


def test_sound_files_get_no_warning(env):
    assert warnings(env, template={"pool": "capi"}, version="v1.33.4") == []


def test_a_cluster_is_warned_of_once(env):
    cluster = {"ipv4Config": TWO_ADDRESSES, "failureDomainKey": "zone"}
    disks = {"disks": {"bootVolume": {"disk": "scsi0", "sizeGb": 300}}}

    assert warnings(env, cluster, disks, [a_host("oak", "a"), a_host("ash", "b")]) == [
        "ProxmoxCluster shop: ipv4Config has addresses for 2 of 3 machines; add some, or the rest will wait",
        "ProxmoxCluster shop: the failureDomainKey zone is no label of elm, yew, so machines there are in no domain; "
        "add it to each one's ProxmoxHost",
        "ProxmoxCluster shop: machines' disks on storage tank can grow to 900 GiB, and 848 GiB is free",
    ]


def test_and_so_is_a_machine_template(env):
    template = {"pool": "cpai", "network": {"networkDevices": [{"bridge": "vmbr1"}]}}

    found = warnings(env, {}, template, version="v1.34.0")

    assert [each.removeprefix("ProxmoxMachineTemplate nodes: ") for each in found] == [
        "there is no pool cpai; Proxmox has capi",
        "the bridge vmbr1 of net0 does not exist on ash, elm, oak, so a VM cannot start there",
        "the version is v1.34.0, but by its tags template 800 is an image of Kubernetes 1.33",
    ]


def test_a_template_that_cannot_leave_its_host(pve):
    pve.edit_guest(800, ide2="local:iso/x.iso,media=cdrom")

    assert warnings(pve.env()) == [
        "ProxmoxMachineTemplate nodes: the machine cannot go to ash, elm: template 800 on oak cannot be brought here: "
        "a VM with local:iso/x.iso in ide2 cannot migrate; take it out of the template"
    ]


@pytest.mark.parametrize("command", ["plan", "capacity"])
@pytest.mark.parametrize("holder", ["ProxmoxCluster shop", "ProxmoxMachineTemplate nodes"])
def test_a_misspelt_host_is_told_once_of_the_object_that_names_it(env, command, holder):
    misspelt, in_cluster = {"allowedNodes": ["oak", "eml"]}, holder == "ProxmoxCluster shop"
    specs = [a_cluster(**misspelt), a_template()] if in_cluster else [a_cluster(), a_template(**misspelt)]
    objects = [*specs, a_deployment("a"), a_deployment("b")]

    lines = run(env, command, "-f", "-", stdin=yaml.safe_dump_all(objects)).stderr.splitlines()

    assert [line for line in lines if "eml" in line] == [
        f"warning: stdin: {holder}: allowedNodes has eml, which Proxmox does not list"
    ]
