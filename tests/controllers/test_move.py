"""Objects that arrive without status and under new UIDs, as `clusterctl move` or a restore brings them."""

from contextlib import suppress

import pytest

from capmox_py.api.record import read_record
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import key_of
from tests.controllers.backup import OWNERS_FIRST
from tests.controllers.rig import a_lab
from tests.waiting import eventually

# As release 0.1.0 writes it. Every later release must open it whole.
FIRST_FORMAT = (
    '{"version":1,"datacenter":"AB:CD","namespace":"default","name":"m","token":"00ff","vmid":100,"placement":{"host":'
    '"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":2048,"cpuRequestMilli":500,"balloonMiB":'
    '2048,"cpuLimitMilli":1500,"cpuUnits":50},"source":{"vmid":9000,"host":"pve2","route":"shared","storage":"ceph"},'
    '"numa":{"nodes":[1],"policy":"bind","affinity":"8-15"},"failureDomain":"rack-a","isoStorage":"local","diskBytes":'
    '{"ceph":1024},"pciMappings":["gpu"]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-100-00ff.iso"},"uuid":'
    '"11111111-2222-3333-4444-555555555555","addresses":{"net0":["192.0.2.20"]},"provisioned":true}'
)


def move(rig):
    """Source and target are one API server here, so the originals go before the copies come."""
    rig.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
    for machine in rig.list():
        rig.reaches("Paused", key_of(machine).name, type="Paused")
    rig.reaches("Paused", "c", type="Paused", resource=PROXMOX_CLUSTER)
    objects = [(resource, obj) for resource in OWNERS_FIRST for obj in rig.list(resource)]
    for resource, obj in reversed(objects):
        rig.kube.delete(resource, key_of(obj))
        if resource == PROXMOX_MACHINE:
            rig.polls(1)  # the controller sees it being deleted, as if its VM were going too
        with suppress(NotFound):  # it had no finalizer, or is a pool: no pause keeps its provider from letting go
            rig.kube.patch(resource, key_of(obj), {"metadata": {"finalizers": None}})
    new_uids = {}
    for resource, obj in objects:
        old = obj["metadata"]
        metadata = {key: old[key] for key in ("labels", "annotations", "finalizers") if key in old}
        metadata["ownerReferences"] = [ref | {"uid": new_uids[ref["uid"]]} for ref in old.get("ownerReferences", [])]
        new_uids[old["uid"]] = rig.create(resource, old["name"], metadata, spec=obj["spec"])["metadata"]["uid"]
    rig.patch("c", {"spec": {"paused": False}}, capi.CLUSTER)


@pytest.mark.servers
def test_a_move_writes_nothing_to_proxmox_and_brings_back_addresses_charges_and_spread(rig):
    rig.start(a_lab(hosts=2))
    rig.pve.add_guest(500, "pve2", {"name": "ballast", "memory": 32768})
    rig.cluster(resourceOverride={"memoryRequestToLimitPercent": 50})
    dhcp = {"networkDevices": [{"bridge": "vmbr0"}, {"name": "net1", "bridge": "vmbr1", "dhcp4": True}]}
    before = rig.joined(rig.machine(memoryMiB=16384, network=dhcp))["status"]
    assert (before["proxmoxNode"], len(before["addresses"])) == ("pve1", 3)
    rig.pve.calls.clear()

    move(rig)
    after = rig.provisioned()["status"]
    rig.polls(5)
    assert rig.pve.calls.matching("WRITE") == []
    assert after | {"conditions": None} == before | {"conditions": None}
    assert len(rig.list(capi.IP_ADDRESS_CLAIM)) == 1

    # pve1 is the emptier, so only its sibling there can send this one to pve2.
    assert rig.provisioned(rig.machine("sibling"))["status"]["proxmoxNode"] == "pve2"
    # Its row says 16 GiB. Only the record knows that it is charged 8.
    rig.reaches("WaitingForHost", rig.machine("large", memoryMiB=131072), saying="57344 MiB of 65536 left")


def test_a_machine_that_is_moved_in_the_middle_of_its_clone_keeps_that_clone(rig):
    rig.start()
    held = rig.pve.faults.hold_task("qmclone")
    rig.cluster()
    rig.machine()
    held.wait()
    eventually(lambda: rig.list(capi.IP_ADDRESS))

    move(rig)
    rig.reaches("Settling")
    held.release()
    rig.provisioned()
    assert len(rig.writes("clone")) == 1


def test_what_is_deleted_for_a_move_keeps_its_vm_even_if_it_is_not_paused(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())

    rig.patch("m", {"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}})
    rig.delete("m", PROXMOX_MACHINE)
    rig.reaches("Paused", type="Paused")
    rig.polls()
    assert rig.vm().status == "running"


def test_the_first_format_of_the_record_opens_whole():
    assert read_record({"capmox-py.cluster.x-k8s.io/placement": FIRST_FORMAT}).encode() == FIRST_FORMAT
