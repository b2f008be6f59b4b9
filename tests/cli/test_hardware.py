"""What `plan` makes of storage, devices and containers, as the simulator shows them."""

import json

import pytest

from capmox_py.lab.pve import PRIVILEGES
from tests.cli.builders import a_cluster, a_deployment, a_host, a_simulator, a_template, placed, plan, run

ISOS = {"name": "local", "type": "dir", "content": ["iso"]}


def planned(env, replicas=1, hosts=("oak",), **spec):
    """Returns how many machines are placed, and what the last one is told."""
    result = plan(env, [a_cluster(allowedNodes=list(hosts)), a_template(**spec), a_deployment(replicas=replicas)])
    return sum(map(bool, placed(result).values())), json.loads(result.stdout)["machines"][-1].get("message", "")


@pytest.mark.parametrize(("sparse", "full", "count"), [(False, True, 2), (True, True, 3), (False, False, 3)])
def test_zfs_holds_a_full_clone_to_its_size_unless_it_is_sparse(sparse, full, count):
    tank = {"name": "tank", "type": "zfspool", "content": ["images"], "sizeGiB": 250, "sparse": sparse}
    with a_simulator(storages=[tank, ISOS]) as pve:
        found, message = planned(pve.env(), 3, full=full, disks={"bootVolume": {"disk": "scsi0", "sizeGb": 100}})
    assert (found, "GiB left, and the disks need 100 GiB" in message) == (count, count == 2)


def test_a_mediated_card_serves_as_many_machines_as_it_has_shares_left():
    with a_simulator(pciMappings=[{"name": "gpu", "devices": {"oak": 1}, "mdevTypes": {"nvidia-63": 4}}]) as pve:
        share = "mapping=gpu,mdev=nvidia-63"
        pve.edit_guest(800, hostpci0=share)
        for vmid, status in ((300, "running"), (301, "stopped")):
            pve.add_guest(vmid, "oak", {"name": status, "hostpci0": share}, status=status)
        pve.refresh_listing()
        count, message = planned(pve.env(), 3)
        assert (count, "needs 1 of the type nvidia-63 of the mapping gpu; 0 free" in message) == (2, True)

        acl = {"/": PRIVILEGES[9] - {"Sys.Audit", "Sys.Modify"}, "/nodes": ["Sys.Audit"]}
        assert "at one VM a card; grant Sys.Audit on /" in planned(pve.add_token("capi@pve!t", acl))[1]
        pve.edit_guest(800, hostpci0="mapping=gpu,mdev=nvidia-64")
        assert "offers no mediated type nvidia-64" in planned(pve.env())[1]


@pytest.mark.parametrize(("limit", "milli"), [({}, 0), ({"cores": 3}, 3000), ({"cpulimit": "0.5"}, 1000)])
def test_a_container_is_charged_its_limit_and_never_the_whole_host(pve, limit, milli):
    pve.add_guest(300, "yew", {"hostname": "proxy", "memory": 512, **limit}, type="lxc")
    pve.refresh_listing()
    yew = json.loads(run(pve.env(), "hosts", "-o", "json").stdout)["hosts"][-1]
    assert (yew["memoryMiB"]["charged"], yew["cpuMilli"]["charged"]) == (512, milli)


@pytest.mark.parametrize(("sockets", "nodes", "warnings"), [(1, None, []), (2, [0], ["NumaNodeMissing"])])
def test_hugepages_for_more_sockets_than_numa_nodes_are_bound_before_a_start_can_fail(pve, sockets, nodes, warnings):
    pve.edit_guest(800, hugepages="2", numa=1)
    host = a_host("oak", numaNodes=[{"id": 0, "cpus": "0-31", "memoryMiB": 131072}])
    result = plan(pve.env(), [host, a_cluster(allowedNodes=["oak"]), a_template(numSockets=sockets)])
    (machine,) = json.loads(result.stdout)["machines"]
    assert (machine.get("numaNodes") or None) == nodes
    assert [each["reason"] for each in machine.get("warnings", [])] == warnings


def test_only_root_may_clone_a_usb_device_unless_it_is_spices(pve):
    pve.edit_guest(800, usb0="spice", usb1="host=SPICE")
    assert planned(pve.env()) == (1, "")
    pve.edit_guest(800, usb2="host=1234:5678")
    message = "template 800 has a USB device by address, which only root@pam may clone; use a resource mapping in usb2"
    assert planned(pve.env()) == (0, message)
    assert message in run(pve.env(), "doctor").stdout
