"""What is written to a clone, and what is read from its guest: the pure parts."""

import pytest

from capmox_py.api.network import NetworkDevice
from capmox_py.api.record import Record
from capmox_py.controllers.machine.leases import renewed
from capmox_py.controllers.machine.wanted import changes_after_join, changes_for
from capmox_py.datacenter import properties
from tests.scheduler.builders import a_config, a_machine

MAC = "BC:24:11:00:00:09"
ISO = "local:iso/capmox-py-100-0123456789abcdef.iso"
TUNED = {
    "tag": "30",
    "mtu": "1400",
    "queues": "4",
    "firewall": "1",
    "rate": "12.5",
    "trunks": "2;3",
    "host-tunnel": "0",
}


def a_record(**size):
    size = {"memoryMiB": 4096, "sockets": 1, "cores": 2, "memoryRequestMiB": 4096, "cpuRequestMilli": 2000} | size
    identity = {"datacenter": "d", "namespace": "n", "name": "m", "token": "0123456789abcdef", "vmid": 100}
    place = {"placement": {"host": "pve1", "size": size}, "iso": {"host": "pve1", "volume": ISO}}
    return Record.model_validate(identity | place)


def written(nic=None, record=None, **template):
    """The changes to a clone. Once they are applied, there must be none left."""
    record, spec = record or a_record(), a_machine(network={"networkDevices": [{"name": "net0", **(nic or {})}]})
    template = {"net0": f"virtio={MAC},bridge=vmbr0"} | template
    changes = changes_for(record, spec, a_config(**template))
    assert changes_for(record, spec, a_config(**template | changes)) == {}
    return changes


@pytest.mark.parametrize(
    ("nic", "differences"),
    [
        ({"bridge": "vmbr0"}, {}),
        ({}, {}),
        ({"vlan": 40, "queues": 2}, {"tag": "40", "queues": "2"}),
        ({"model": "e1000"}, {"virtio": None, "e1000": MAC}),
        ({"bridge": "vnet1"}, {"bridge": "vnet1", "tag": None, "mtu": None}),
    ],
)
def test_a_nic_keeps_what_the_spec_does_not_set(nic, differences):
    inherited = {"virtio": MAC, "bridge": "vmbr0"} | TUNED
    changes = written(nic, net0=properties.render(inherited))
    assert ("net0" in changes) == bool(differences)
    if differences:
        assert properties.parse(changes["net0"]) == properties.parse(properties.render(inherited | differences))


def test_a_link_that_is_down_comes_up():
    assert written(net0=f"virtio={MAC},bridge=vmbr0,link_down=1")["net0"] == f"virtio={MAC},bridge=vmbr0"


@pytest.mark.parametrize(
    ("template", "slot"),
    [
        ({}, "ide0"),
        ({"scsihw": "lsi"}, "ide0"),
        ({"scsihw": "virtio-scsi-single", "machine": "q35"}, "scsi30"),
        ({"scsihw": "virtio-scsi-pci", "scsi30": "ceph:vm-100-cloudinit,media=cdrom"}, "scsi29"),
        ({"arch": "aarch64"}, "scsi30"),
        ({"machine": "virt-9.2"}, "scsi30"),
    ],
)
def test_the_slot_of_the_iso(template, slot):
    assert [key for key, value in written(**template).items() if value == f"{ISO},media=cdrom"] == [slot]


def test_arm_loses_its_ide_drives_even_one_that_holds_the_iso():
    changes = written(arch="aarch64", ide0=f"{ISO},media=cdrom", ide2="none,media=cdrom")
    assert (changes["ide0"], changes["ide2"], changes["scsi30"]) == (None, None, f"{ISO},media=cdrom")


def test_the_balloons_floor_is_set_only_after_the_join():
    record = a_record(balloonMiB=1024)
    changes = written(record=record, balloon=0, shares=0)
    assert (changes["balloon"], changes["shares"]) == (4096, None)
    assert changes_after_join(record, a_config(balloon=4096)) == {"balloon": 1024}
    assert changes_after_join(record, a_config(balloon=3000)) == {}
    assert changes_after_join(a_record(), a_config(balloon=4096)) == {}


@pytest.mark.parametrize(
    ("known", "reported", "expected"),
    [
        pytest.param(["10.0.0.5"], ["10.0.0.6/24"], ["10.0.0.6"], id="a new lease replaces the old"),
        pytest.param(["10.0.0.5"], ["10.0.0.9/24", "10.0.0.5/24"], ["10.0.0.5"], id="one more address is no lease"),
        pytest.param(["10.0.0.5"], ["169.254.1.1/16"], ["10.0.0.5"], id="a lapsed lease stays"),
        pytest.param(["10.0.0.5"], ["10.0.0.1/24", "10.0.0.9/32", "10.0.0.6/24"], ["10.0.0.6"], id="VIPs do not count"),
        pytest.param(["10.0.0.5", "fd00::5"], ["10.0.0.6/24"], ["10.0.0.6", "fd00::5"], id="the other family stays"),
        pytest.param(["10.0.0.5"], ["10.0.0.6/24", "10.0.0.7/24"], ["10.0.0.6"], id="one for one"),
        pytest.param([], ["10.0.0.6/24"], ["10.0.0.6"], id="the first lease that the agent tells of"),
    ],
)
def test_leases_are_renewed(known, reported, expected):
    nics = [NetworkDevice(name="net0", dhcp4=True)]
    assert renewed(nics, {"net0": reported}, {"net0": known}, ["10.0.0.1"]) == {"net0": expected}
