"""What operators do to objects: back them up, lose them, restore them as Velero does, and copy them by hand."""

import json
from contextlib import suppress

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import annotations_of, key_of
from tests.waiting import eventually

OWNERS_FIRST = [
    capi.CLUSTER,
    PROXMOX_CLUSTER,
    capi.IN_CLUSTER_IP_POOL,
    capi.MACHINE,
    PROXMOX_MACHINE,
    PROXMOX_LEFTOVER,
    capi.IP_ADDRESS_CLAIM,
    capi.IP_ADDRESS,
]


def back_up(rig):
    return [(resource, obj) for resource in OWNERS_FIRST for obj in rig.list(resource)]


def wipe(rig):
    """Removes the cluster's objects and none of its VMs. Stop the controller first."""

    def is_empty():
        objects = back_up(rig)
        for resource, obj in objects:
            with suppress(NotFound):
                rig.kube.delete(resource, key_of(obj))
                rig.kube.patch(resource, key_of(obj), {"metadata": {"finalizers": None}})
        return not objects

    eventually(is_empty)


def restore(rig, backup):
    """Creates the objects without status, UIDs or owners. The Clusters are paused until all are there."""
    for resource, obj in backup:
        paused = {"paused": True} if resource == capi.CLUSTER else {}
        rig.kube.create(resource, exported(obj) | {"spec": obj["spec"] | paused})
    for cluster in rig.list(capi.CLUSTER):
        rig.patch(key_of(cluster).name, {"spec": {"paused": False}}, capi.CLUSTER)


def exported(obj):
    kept = ("namespace", "name", "labels", "annotations", "finalizers")
    return {"metadata": {key: value for key, value in obj["metadata"].items() if key in kept}, "spec": obj["spec"]}


def copy_of(obj, old, new):
    """The object after a search-and-replace through its whole file."""
    return json.loads(json.dumps(exported(obj)).replace(old, new))


def with_record(obj, **changes):
    """The object with fields of its record changed. None removes one: `seal=None` gives the first release's record."""
    record = json.loads(annotations_of(obj)[RECORD_ANNOTATION]) | changes
    text = json.dumps({field: value for field, value in record.items() if value is not None})
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations_of(obj) | {RECORD_ANNOTATION: text}}}
