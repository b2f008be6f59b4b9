import re

import pytest

from tests.simulator.lab import GIB, TEMPLATE, VM, Api, eventually


def test_the_cluster_listing_lags_and_a_hosts_does_not(pve, api):
    pve.set_timing(statsLag=600)
    api.clone(name="new")
    api.ok("PUT", f"{VM}/config", memory=8192)
    pve.remove_guest(102)
    pve.add_guest(102, "a", {"name": "successor"})
    rows = api.rows()
    live = {"id": "qemu/200", "type": "qemu", "vmid": 200, "node": "a", "tags": "k8s"}
    assert rows["qemu/200"] == live | {"status": "unknown"}
    assert rows["qemu/101"]["maxmem"] == 2 * GIB
    assert (rows["qemu/102"]["name"], rows["qemu/102"]["node"]) == ("db", "a")
    assert {row["name"]: row["maxmem"] for row in api.get("/nodes/a/qemu")}["web"] == 8 * GIB
    assert [row["name"] for row in api.get("/nodes/a/lxc")] == ["dns"]
    pve.set_timing(statsLag=0.02)
    pve.edit_guest(200, name="newer")
    eventually(lambda: api.rows()["qemu/200"]["name"] == "newer")


def test_a_dead_hosts_guests_look_alive_until_the_figures_expire(pve, api):
    pve.set_host("b", "offline")
    rows = api.rows()
    assert (rows["node/b"]["status"], rows["node/b"]["maxmem"], "uptime" in rows["node/b"]) == (
        "offline",
        32 * GIB,
        False,
    )
    assert rows["qemu/102"]["status"] == "running"
    pve.set_timing(statsExpiry=0)
    pve.freeze_statistics("a")
    rows = api.rows()
    assert {rows[key]["status"] for key in ("qemu/102", "qemu/101", "node/a", "storage/a/ceph")} == {"unknown"}
    assert not [row for row in rows.values() if "maxmem" in row]


def test_a_host_in_maintenance_is_online(pve, api):
    pve.set_host("b", "maintenance")
    assert {"status": "online", "hastate": "maintenance"}.items() <= api.rows()["node/b"].items()
    assert api.get("/cluster/ha/status/manager_status")["lrm_status"]["b"] == {"mode": "maintenance"}
    assert api.outcome(api.clone(target="b")) == "OK"


def test_a_token_for_one_pool_sees_little_and_loses_sight_of_its_own_vm(pve):
    acl = {
        "/pool/k8s": ["VM.Allocate", "VM.Audit"],
        "/vms/900": ["VM.Clone"],
        "/storage/ceph": ["Datastore.AllocateSpace"],
        "/sdn/zones/localnetwork/vmbr0": ["SDN.Use"],
    }
    scoped, path = Api(pve.add_token("u@pve!pool", acl)), "/nodes/a/qemu/200"
    assert scoped.error("POST", f"{TEMPLATE}/clone", newid=200) == (403, "Permission check failed")
    held = pve.faults.hold_task("qmclone")
    upid = scoped.clone(pool="k8s")
    assert scoped.error("GET", f"{path}/config")[0] == 403
    held.release()
    assert scoped.outcome(upid) == "OK"
    rows = scoped.rows()
    assert rows.keys() == {"qemu/200", "node/a", "node/b"}
    assert ("pool" in rows["qemu/200"], "maxmem" in rows["node/a"], rows["node/a"]["status"]) == (
        False,
        False,
        "online",
    )
    assert scoped.get("/cluster/tasks") == []
    assert scoped.run("DELETE", path) == "OK"
    assert scoped.error("GET", f"{path}/config")[0] == 403
    assert scoped.error("GET", "/cluster/nextid", vmid=101) == (400, {"vmid": "VM 101 already exists"})
    assert [scoped.get("/cluster/nextid") for _ in range(2)] == ["100", "100"]


def test_numa_topology_shows_only_in_the_report(api):
    status = api.get("/nodes/a/status")
    assert {"sockets": 2, "cores": 8, "cpus": 16}.items() <= status["cpuinfo"].items()
    assert "numa" not in str(status).lower()
    lscpu = api.get("/nodes/a/report").split("# lscpu\n")[1]
    assert re.findall(r"NUMA node\d CPU\(s\): +(\S+)", lscpu) == ["0-3,8-11", "4-7,12-15"]


def test_pools_and_mappings(api):
    api.ok("PUT", "/pools", poolid="k8s", vms="101")
    assert "VM 101 is already a pool member" in api.error("PUT", "/pools/k8s", vms="101")[1]
    assert [member["vmid"] for member in api.get("/pools", poolid="k8s")[0]["members"]] == [101]
    assert api.rows()["qemu/101"]["pool"] == "k8s"
    [mapping] = api.get("/cluster/mapping/pci")
    assert (mapping["id"], ["node=a" in device.split(",") for device in mapping["map"]]) == ("gpu", [True])


@pytest.mark.parametrize("pve", [{"nextId": {"lower": 103, "upper": 105}}], indirect=True)
def test_the_range_of_next_id_bounds_only_the_suggestion(api):
    assert api.get("/cluster/nextid") == "104"
    api.clone(104)
    assert api.error("GET", "/cluster/nextid") == (500, "unable to get any free VMID in range [103, 105]")
    assert (api.get("/cluster/nextid", vmid=105), api.outcome(api.clone(105))) == ("105", "OK")
