"""A small datacenter, and a client for it that is no more than `requests`."""

import io
import time

import pycdlib
import requests

from capmox_py.lab.pve import LabSpec

GIB = 1 << 30
TEMPLATE = "/nodes/a/qemu/900"
VM = "/nodes/a/qemu/101"


def a_spec(**keys):
    template = {
        "name": "base",
        "template": 1,
        "tags": "k8s",
        "memory": 2048,
        "agent": 1,
        "boot": "order=scsi0",
        "scsi0": "ceph:base-900-disk-0,size=10G",
        "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0",
    }
    vm = template | {"name": "web", "template": 0, "cores": 2, "scsi0": "ceph:vm-101-disk-0,size=10G"}
    lab = {
        "hosts": [{"name": "a", "memoryGiB": 64, "cpus": 16, "sockets": 2}, {"name": "b", "memoryGiB": 32, "cpus": 8}],
        "storages": [
            {"name": "ceph", "type": "rbd", "shared": True, "content": ["images"]},
            {"name": "thick", "type": "lvm", "content": ["images"], "sizeGiB": 100, "usedGiB": 70},
            {"name": "zfs", "type": "zfspool", "content": ["images"]},
            {"name": "local", "type": "dir", "content": ["iso"]},
        ],
        "pciMappings": [{"name": "gpu", "devices": {"a": 1}}],
        "pools": ["k8s"],
        "bridges": ["vmbr0", "vmbr1"],
        "guests": [
            {"vmid": 900, "host": "a", "config": template, "snapshots": {"old": {"memory": 1024}}},
            {"vmid": 101, "host": "a", "status": "stopped", "config": vm},
            {"vmid": 102, "host": "b", "config": {"name": "db", "memory": 4096}},
            {"vmid": 103, "host": "a", "type": "lxc", "config": {"hostname": "dns", "memory": 256}},
        ],
    }
    return LabSpec.model_validate(lab | keys)


class Api:
    def __init__(self, env, url=None):
        self.url = url or env["PROXMOX_URL"]
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = env["PROXMOX_CA_FILE"]
        if "PROXMOX_TOKEN" in env:
            self.session.headers["Authorization"] = f"PVEAPIToken={env['PROXMOX_TOKEN']}={env['PROXMOX_SECRET']}"
        else:
            self.log_in(env["PROXMOX_USER"], env["PROXMOX_PASSWORD"])

    def log_in(self, user, password):
        login = self.ok("POST", "/access/ticket", username=user, password=password)
        self.ticket = self.session.cookies["PVEAuthCookie"] = login["ticket"]
        self.session.headers["CSRFPreventionToken"] = login["CSRFPreventionToken"]

    def raw(self, method, path, **arguments):
        return self.session.request(method, f"{self.url}/api2/json{path}", timeout=30, **arguments)

    def send(self, method, path, /, **params):
        return self.raw(method, path, **{"data" if method in ("POST", "PUT") else "params": params})

    def ok(self, method, path, /, **params):
        response = self.send(method, path, **params)
        assert response.status_code == 200, (response.reason, response.text)
        return response.json()["data"]

    def get(self, path, /, **params):
        return self.ok("GET", path, **params)

    def error(self, method, path, /, **params):
        response = self.send(method, path, **params)
        return response.status_code, response.json()["errors"] if response.status_code == 400 else response.reason

    def outcome(self, upid):
        return eventually(lambda: self.get(f"/nodes/{upid.split(':')[1]}/tasks/{upid}/status").get("exitstatus"))

    def log(self, upid):
        return "\n".join(line["t"] for line in self.get(f"/nodes/{upid.split(':')[1]}/tasks/{upid}/log"))

    def run(self, method, path, /, **params):
        return self.outcome(self.ok(method, path, **params))

    def clone(self, newid=200, **params):
        return self.ok("POST", f"{TEMPLATE}/clone", newid=newid, **params)

    def upload(self, name, data, host="a", storage="local", **fields):
        file = {"filename": (name, data, "application/octet-stream")}
        return self.raw("POST", f"/nodes/{host}/storage/{storage}/upload", data={"content": "iso"} | fields, files=file)

    def rows(self):
        return {row["id"]: row for row in self.get("/cluster/resources")}


def eventually(probe):
    deadline = time.monotonic() + 30
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def an_iso(files, label="cidata"):
    iso, image = pycdlib.PyCdlib(), io.BytesIO()
    iso.new(vol_ident=label, rock_ridge="1.09")
    for index, (name, text) in enumerate(files.items()):
        iso.add_fp(io.BytesIO(text.encode()), len(text), f"/F{index}.;1", rr_name=name)
    iso.write_fp(image)
    return image.getvalue()
