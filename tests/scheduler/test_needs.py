"""Each fact costs a call to Proxmox, so a request asks only for those that it takes."""

import pytest

from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.charges import PlacedMachine
from tests.scheduler.builders import a_datacenter, a_member, a_request, numa_nodes


@pytest.fixture
def lab():
    lab = a_datacenter(sockets=2).host("pve2", sockets=1).host("pve3", numaNodes=numa_nodes(2))
    lab.host("pve4", sockets=2, state="offline")
    for number in range(1, 5):
        lab.guest(f"pve{number}", vmid=100 + number)
    lab.guest("pve1", vmid=200, container=True).guest("pve1", vmid=201)
    lab.assume(PlacedMachine(member := a_member(), lab.put("pve1", member), vmid=201, arrived=True))
    return lab


def test_a_plain_request_needs_only_its_template(lab):
    assert lab.needs(a_request()) == Needs(configs={9000})


def test_an_unknown_template_needs_nothing(lab):
    assert lab.needs(a_request(templateID=1, hints={"numa": {}})) == Needs()


def test_numa_needs_undeclared_topologies_and_other_peoples_vms_on_hosts_with_several_nodes(lab):
    assert lab.needs(a_request(hints={"numa": {}})) == Needs(configs={9000, 101, 103}, sockets={"pve1", "pve2"})


def test_only_candidates_are_read(lab):
    assert lab.needs(a_request(hints={"numa": {}}, allowedNodes=["pve3", "pve4"])) == Needs(configs={9000, 103})


def test_a_device_needs_the_mappings_and_other_peoples_vms_even_if_only_the_template_names_it(lab):
    expected = Needs(configs={9000, 101, 102, 103}, pci_devices=True)

    assert lab.needs(a_request(pciDevices=[{"mapping": "gpu"}])) == expected
    assert lab.template(hostpci0="mapping=gpu").needs(a_request()) == expected
