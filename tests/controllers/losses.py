"""The vocabulary of the tests in which a host is lost."""

from contextlib import suppress

from capmox_py.api import names
from capmox_py.api.leftover import OUT_OF_SERVICE_TAINT
from capmox_py.controllers.cache import PROXMOX_HOST, PROXMOX_LEFTOVER
from capmox_py.kube import capi
from capmox_py.kube.errors import Conflict
from capmox_py.kube.objects import annotations_of, dig, is_deleting, key_of

ONE_ADDRESS = {"addresses": ["192.0.2.20"], "prefix": 24, "gateway": "192.0.2.1"}


def taint(rig, host, effect="NoExecute"):
    with suppress(Conflict):
        rig.host(host)
    rig.patch(host, {"spec": {"taints": [{"key": OUT_OF_SERVICE_TAINT, "effect": effect}]}}, PROXMOX_HOST)


def untaint(rig, host):
    rig.patch(host, {"spec": {"taints": None}}, PROXMOX_HOST)


def lose(rig, host):
    rig.pve.set_host(host, "offline")
    taint(rig, host, "NoSchedule")  # so that it drains nothing when it is back


def leave_behind(rig, name="m", host="pve2"):
    """Deletes a machine while its host is lost. Returns its VM, once a leftover waits for that."""
    vm = rig.vm(name)
    lose(rig, host)
    rig.delete(name)
    rig.gone(name, capi.MACHINE)
    leftover_reaches(rig, "HostOffline", name)
    return vm


def leftover_reaches(rig, reason, name="m", saying=""):
    return rig.reaches(reason, name, saying=saying, resource=PROXMOX_LEFTOVER)


def check_health(rig, cluster="c"):
    spec = {"clusterName": cluster, "selector": {"matchLabels": {names.CLUSTER_NAME_LABEL: cluster}}}
    rig.create(capi.MACHINE_HEALTH_CHECK, cluster, spec=spec)


def requests(rig):
    return [key_of(m).name for m in rig.list(capi.MACHINE) if names.REMEDIATE_ANNOTATION in annotations_of(m)]


def names_on(rig, host):
    return [key_of(machine).name for machine in rig.list() if dig(machine, "status", "proxmoxNode") == host]


def claim_owners(rig):
    """Returns the kinds of each live claim's owners, by its name."""
    claims = [claim for claim in rig.list(capi.IP_ADDRESS_CLAIM) if not is_deleting(claim)]
    return {
        key_of(c).name: [each["kind"] for each in dig(c, "metadata", "ownerReferences", default=[])] for c in claims
    }


def metric(rig, name):
    """Returns its samples as (labels without the datacenter, value)."""
    samples = (each for family in rig.manager.metrics.registry.collect() for each in family.samples)
    found = (each for each in samples if each.name == name)
    return [({k: v for k, v in each.labels.items() if k != "datacenter"}, each.value) for each in found]
