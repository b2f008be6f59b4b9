"""The calls that CAPMOX makes in a machine's life, with JSON bodies as its client sends them."""

from tests.simulator.lab import GIB, TEMPLATE, an_iso

NEW = "/nodes/b/qemu/100"
ISO = "local:iso/user-data-100.iso"
FILE = f"/nodes/b/storage/local/content/{ISO}"


def send(api, method, path, /, **body):
    response = api.raw(method, path, json=body or None)
    assert response.ok, response.text
    return response.json()["data"]


def do(api, method, path, /, **body):
    assert api.outcome(send(api, method, path, **body)) == "OK"


def test_scheduling(api):
    assert api.get("/version")["release"] == "9.2"
    assert api.get("/cluster/status")[0]["type"] == "cluster"
    assert api.get("/nodes/a/status")["memory"]["total"] == 64 * GIB
    assert {row["vmid"]: row.get("template") for row in api.get("/nodes/a/qemu")} == {900: 1, 101: None}
    assert [row["maxmem"] for row in api.get("/nodes/a/lxc")] == [GIB // 4]
    assert [row["tags"] for row in api.get("/cluster/resources", type="vm") if row["template"]] == ["k8s"]
    assert api.get("/cluster/nextid") == api.get("/cluster/nextid", vmid=100) == "100"


def test_from_clone_to_deletion(pve, api):
    do(api, "POST", f"{TEMPLATE}/clone", newid=100, name="m", full=1, format="raw", storage="ceph", target="b")
    do(api, "POST", f"{NEW}/config", sockets=2, cores=2, memory=4096, net0="virtio,bridge=vmbr1,mtu=1500")
    do(api, "PUT", f"{NEW}/resize", disk="scsi0", size="50G")
    assert [row["storage"] for row in api.get("/nodes/b/storage") if "iso" in row["content"]] == ["local"]
    assert api.outcome(api.upload("user-data-100.iso", an_iso({"user-data": "x"}), "b").json()["data"]) == "OK"
    do(api, "POST", f"{NEW}/config", tags="k8s;ip_net0_10.0.0.5;go-proxmox+cloud-init")
    do(api, "POST", f"{NEW}/config", ide0=f"{ISO},media=cdrom", boot="order=scsi0;ide0")
    do(api, "POST", f"{NEW}/status/start")
    assert api.get(f"{NEW}/status/current")["qmpstatus"] == "running"
    assert api.get(f"{NEW}/agent/get-osinfo")["result"]
    pid = send(api, "POST", f"{NEW}/agent/exec", command=["cloud-init", "status"], **{"input-data": ""})["pid"]
    assert api.get(f"{NEW}/agent/exec-status", pid=pid)["out-data"] == "status: done\n"

    do(api, "POST", f"{NEW}/config", ide0="none,media=cdrom")
    assert api.get(FILE)["size"]
    do(api, "DELETE", FILE)
    do(api, "POST", f"{NEW}/config", tags="")
    config = api.get(f"{NEW}/config", current=1)
    assert (config["ide0"], config["boot"], pve.isos()) == ("none,media=cdrom", "order=scsi0;ide0", [])

    pve.pause_guest(100)
    for method, path in ("POST", f"{NEW}/status/resume"), ("POST", f"{NEW}/status/stop"), ("DELETE", NEW):
        do(api, method, path)
    assert 100 not in pve.guests()
