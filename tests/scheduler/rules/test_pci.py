import pytest

from tests.scheduler.builders import a_datacenter, a_request, host_of, refusals

GPU = {"mapping": "gpu"}


@pytest.fixture
def lab():
    lab = a_datacenter(2)
    lab.pci_devices = {"gpu": {"pve2": 1}}
    return lab


def test_one_gpu_serves_one_machine_and_the_next_waits_for_it(lab):
    first, second = a_request(pciDevices=[GPU]), a_request(pciDevices=[GPU])

    assert lab.place(first).placement.pci_mappings == ["gpu"]
    assert refusals(lab.decide(second)) == {
        "pve1": "pci: has no device of the mapping gpu",
        "pve2": "pci: needs 1 of the mapping gpu; 0 of 1 free",
    }
    lab.forget(first.member)
    assert host_of(lab.decide(second)) == "pve2"


def test_a_stopped_guest_keeps_its_device(lab):
    lab.guest("pve2", status="stopped", hostpci0="mapping=gpu,pcie=1")

    assert host_of(lab.decide(a_request(pciDevices=[GPU], hints={"countStoppedGuests": False}))) is None


def test_a_templates_device_is_inherited_and_costs_the_template_nothing(lab):
    lab.template("pve2", hostpci0="mapping=gpu")

    assert refusals(lab.decide(a_request(pciDevices=[GPU])))["pve2"] == "pci: needs 2 of the mapping gpu; 1 of 1 free"
    assert [host_of(lab.place(a_request())) for _ in range(2)] == ["pve2", None]


def test_an_unknown_mapping_is_named(lab):
    assert "there is no PCI mapping tpu" in lab.decide(a_request(pciDevices=[{"mapping": "tpu"}])).message
