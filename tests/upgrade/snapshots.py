"""Puts objects and VMs back as an earlier release left them.

Each file was taken from a run of that release, which was cut off at one step of a machine's life. Its keys:

- `objects`: without UIDs. The Cluster and the Machines are core's, and are made anew.
- `deleting`: the Machine has been deleted.
- `vm`: as in a lab file.
- `iso`: where the bootstrap ISO is.
- `seed`: the files on that ISO, but for the user data. A running VM has booted with them.
- `underWay`: the request whose task is still running.

`${NAMESPACE}` and `${DATACENTER}` stand for the two things that differ in each test.
"""

import io
from string import Template

import pycdlib
import requests
import yaml

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from capmox_py.kube.objects import is_deleting
from tests.controllers.backup import OWNERS_FIRST
from tests.controllers.rig import GROUP, USER_DATA
from tests.waiting import eventually

RELEASE_LOGIN = "release@pve!test"
_KINDS = {resource.kind: resource for resource in OWNERS_FIRST}


def put_back(rig, folder):
    """Returns the machines' snapshots by name. Call it while no controller runs."""
    env = rig.pve.add_token(RELEASE_LOGIN)
    root_ca = _call(env, "GET", "/nodes/pve1/certificates/info")[0]

    def read(file):
        text = Template(file.read_text()).substitute(NAMESPACE=rig.namespace, DATACENTER=root_ca["fingerprint"])
        return yaml.safe_load(text)

    reference = {"apiGroup": GROUP, "kind": PROXMOX_CLUSTER.kind, "name": "c"}
    rig.create(capi.CLUSTER, "c", spec={"infrastructureRef": reference})
    for obj in read(folder / "cluster.yaml")["objects"]:
        _create(rig, obj)
    snapshots = {file.stem.partition("-")[2]: read(file) for file in sorted(folder.glob("[0-9]*.yaml"))}
    for name, snapshot in snapshots.items():
        _put_back_in_proxmox(rig.pve, env, snapshot)
        _put_back_in_kubernetes(rig, name, snapshot)
    return snapshots


def _put_back_in_kubernetes(rig, name, snapshot):
    rig.owner_for(name)
    for obj in snapshot["objects"]:
        _create(rig, obj)
    if snapshot.get("deleting"):
        eventually(lambda: rig.get(name, capi.MACHINE)["metadata"]["finalizers"])
        rig.delete(name)
        eventually(lambda: is_deleting(rig.get(name)))


def _create(rig, obj):
    resource, metadata = _KINDS[obj["kind"]], obj["metadata"]
    owners = [
        owner | {"uid": rig.get(owner["name"], _KINDS[owner["kind"]])["metadata"]["uid"]}
        for owner in metadata.get("ownerReferences", [])
    ]
    rig.create(resource, metadata["name"], metadata | {"ownerReferences": owners}, spec=obj["spec"])
    if "status" in obj:
        rig.kube.patch(resource, rig.key(metadata["name"]), {"status": obj["status"]}, subresource="status")


def _put_back_in_proxmox(pve, env, snapshot):
    if iso := snapshot.get("iso"):
        pve.add_iso(iso["host"], iso["volume"], _image(snapshot["seed"]))
    if vm := snapshot.get("vm"):
        pve.add_guest(**vm)
        if "seed" in snapshot and not iso:
            _boot_and_eject(pve, vm, snapshot["seed"])
    if request := snapshot.get("underWay"):
        _call(env, "POST", request["path"], request["params"])


def _boot_and_eject(pve, vm, seed):
    """A simulated guest learns its addresses from an ISO, when it starts."""
    volume = "local:iso/ejected.iso"
    pve.add_iso(vm["host"], volume, _image(seed))
    pve.edit_guest(vm["vmid"], ide0=f"{volume},media=cdrom")
    pve.start_guest(vm["vmid"])
    pve.edit_guest(vm["vmid"], ide0=vm["config"]["ide0"])
    pve.remove_volume(vm["host"], volume)


def _image(seed):
    iso, image = pycdlib.PyCdlib(), io.BytesIO()
    iso.new(joliet=3, vol_ident="cidata")
    for name, data in ({name: text.encode() for name, text in seed.items()} | {"user-data": USER_DATA}).items():
        iso.add_fp(io.BytesIO(data), len(data), f"/{name[:4].upper()}.;1", joliet_path=f"/{name}")
    iso.write_fp(image)
    return image.getvalue()


def _call(env, method, path, params=None):
    headers = {"Authorization": f"PVEAPIToken={env['PROXMOX_TOKEN']}={env['PROXMOX_SECRET']}"}
    with requests.Session() as session:
        session.trust_env = False
        url = f"{env['PROXMOX_URL']}/api2/json{path}"
        reply = session.request(method, url, data=params, headers=headers, verify=env["PROXMOX_CA_FILE"], timeout=30)
    reply.raise_for_status()
    return reply.json()["data"]
