"""Hosts that are cut off, fenced or removed."""

import pytest

from tests.simulator.lab import VM, Api, eventually

THREE_HOSTS = {"hosts": [{"name": name, "memoryGiB": 64, "cpus": 16} for name in "abc"]}
pytestmark = pytest.mark.parametrize("pve", [THREE_HOSTS], indirect=True, ids=[""])


def view(api):
    """Returns whether the host that answers has quorum, and the hosts that it lists as online."""
    quorate = api.get("/cluster/status")[0]["quorate"]
    return quorate, "".join(row["node"] for row in api.get("/nodes") if row["status"] == "online")


def test_each_side_of_a_split_lists_the_other_as_offline_and_only_the_larger_may_write(pve):
    few, many = (Api(pve.env(), pve.url_of(host)) for host in "ab")
    pve.start_guest(101)
    pve.cut_off("a")
    pve.add_guest(300, "b")

    assert (view(few), view(many)) == ((0, "a"), (1, "bc"))
    assert many.error("GET", f"{VM}/config") == (595, "No route to host")
    assert ("qemu/300" in many.rows(), "qemu/300" in few.rows()) == (True, False)
    assert few.get("/cluster/nextid", vmid=300) == "300"
    assert few.run("POST", f"{VM}/status/stop") == "OK"
    assert "no quorum" in few.error("DELETE", VM)[1]

    pve.rejoin()
    assert view(few) == (1, "abc")
    assert few.run("DELETE", VM) == "OK"


def test_a_host_that_boots_without_quorum_starts_its_guests_only_when_it_has_it(pve):
    pve.edit_guest(102, onboot=1)
    pve.set_host("b", "offline")
    pve.cut_off("b")
    pve.set_host("b", "online")
    assert pve.guest(102).status == "stopped"
    pve.rejoin()
    assert pve.guest(102).status == "running"


@pytest.mark.parametrize("mishap", ["power cut", "split"])
def test_ha_fences_a_host_and_starts_its_guests_elsewhere(pve, mishap):
    pve.set_timing(ha_fence=0)
    pve.start_guest(101)
    pve.add_guest(300, "a", {"scsi0": "thick:vm-300-disk-0,size=1G"})
    for vmid in (101, 300):
        pve.set_ha(vmid)

    pve.set_host("a", "offline") if mishap == "power cut" else pve.cut_off("a")

    eventually(lambda: pve.guest(101).host != "a")
    found = [(vm.host, vm.status, vm.ha_state) for vm in map(pve.guest, (101, 300, 103))]
    assert found == [("b", "running", "started"), ("c", "stopped", "error"), ("a", "stopped", None)]


def test_a_host_that_is_back_in_time_keeps_its_ha_guests(pve):
    pve.start_guest(101)
    pve.set_ha(101)
    pve.set_host("a", "offline")
    pve.set_host("a", "online")
    assert (pve.guest(101).host, pve.guest(101).status) == ("a", "running")


@pytest.mark.parametrize("with_configs", [False, True])
def test_the_guests_of_a_removed_host_stay_listed_until_its_folder_goes(pve, api, with_configs):
    pve.set_host("b", "offline")
    pve.remove_host("b", with_configs=with_configs)

    assert view(api) == (1, "ac")
    assert ("node/b" in api.rows(), "qemu/102" in api.rows()) == (False, not with_configs)
    assert api.send("GET", "/cluster/nextid", vmid=102).ok == with_configs
