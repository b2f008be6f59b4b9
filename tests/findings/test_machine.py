from dataclasses import replace

import pytest

from capmox_py.findings.machine import Software, machine_findings, software_of
from tests.scheduler.builders import a_datacenter, a_request


def reasons(lab, software=None, facts=None, **machine):
    snapshot = lab.observed().observe(replace(lab.inventory(), **facts or {}))
    return [each.reason for each in machine_findings(a_request(**machine), software or Software(), ["pve1"], snapshot)]


@pytest.mark.parametrize(
    ("tags", "software", "differs"),
    [
        ("k8s;v1.33", Software("v1.34.0"), True),
        ("kube-v1.34.1", Software("v1.34.10"), True),
        ("v1.34", Software("v1.34.3+rke2r1"), False),
        ("v1.33;v1.34.3", Software("v1.34.3"), False),
        ("ubuntu-24.04;v1.11.2;21.33", Software("v1.34.3"), False),
        ("v1.33", Software("v1.34.3", is_talos=True), False),
        ("v1.33", Software(), False),
    ],
)
def test_an_image_of_another_version(tags, software, differs):
    assert reasons(a_datacenter().template(tags=tags), software) == ["ImageVersionDiffers"] * differs


@pytest.mark.parametrize(
    ("bridge", "listed", "sees", "is_missing"),
    [
        ("vmbr9", ["vmbr0"], {"sees_all_bridges": True}, True),
        ("vmbr9", ["vmbr0"], {}, False),
        ("vmbr9", [], {"sees_all_bridges": True}, False),
        ("tenant", ["vmbr0"], {"sees_all_bridges": True}, False),
        ("tenant", ["vmbr0"], {"sees_all_bridges": True, "sees_all_vnets": True}, True),
        (None, ["vmbr0"], {"sees_all_bridges": True}, True),
    ],
)
def test_a_bridge_is_missing_only_if_the_login_would_see_it(bridge, listed, sees, is_missing):
    lab, network = a_datacenter().template(net0="virtio,bridge=vmbr5"), {"networkDevices": [{"bridge": bridge}]}

    found = reasons(lab, facts={"bridges": {"pve1": frozenset(listed)}, **sees}, network=network)

    assert found == ["BridgeNotFound"] * is_missing


def test_so_is_a_pool_or_a_storage():
    lab, spec = a_datacenter(), {"pool": "capi", "storage": "cehp"}

    assert reasons(lab, facts={"sees_all_pools": True}, **spec) == ["PoolNotFound", "StorageNotFound"]
    assert reasons(lab, facts={"audited_storages": frozenset(["ceph"])}, **spec) == []


def test_talos_is_known_by_its_provider_and_ignores_vrfs():
    talos = {"spec": {"template": {"spec": {"bootstrap": {"configRef": {"kind": "TalosConfigTemplate"}}}}}}
    network = {"networkDevices": [{"bridge": "vmbr0"}], "vrfs": [{"name": "red", "table": 10}]}

    assert software_of({"kind": "TalosControlPlane", "spec": {"version": "v1.34.3"}}) == ("v1.34.3", True)
    assert reasons(a_datacenter(), software_of(talos), network=network) == ["NetworkFieldsIgnored"]
    assert reasons(a_datacenter(), network=network) == []


def test_a_route_that_names_another_table_than_its_vrfs_is_warned_of():
    def network(table):
        vrf = {"name": "red", "table": 10, "routes": [{"to": "10.0.0.0/8", "table": table}]}
        return {"networkDevices": [{"bridge": "vmbr0"}], "vrfs": [vrf]}

    assert reasons(a_datacenter(), network=network(5)) == ["NetworkFieldsIgnored"]
    assert reasons(a_datacenter(), network=network(10)) == []
