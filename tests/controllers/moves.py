"""The vocabulary of the tests of live migration."""

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, key_of, labels_of
from tests.waiting import eventually

MIGRATE = "/nodes/{node}/qemu/{vmid}/migrate"
DRAIN = {"unschedulable": True, "taints": [{"key": "maintenance", "effect": "NoExecute"}]}
LIVE = {"evictionStrategy": "LiveMigrate"}
IF_POSSIBLE = {"evictionStrategy": "LiveMigrateIfPossible"}


def move_to(rig, host, name="m"):
    rig.patch(name, {"metadata": {"annotations": {names.MOVE_TO_ANNOTATION: host}}})


def is_asked_to_move(rig, name="m"):
    return names.MOVE_TO_ANNOTATION in annotations_of(rig.get(name))


def arrives(rig, host, name="m"):
    """Waits until Proxmox, the record, the status and the Machine's label all agree that the move is over."""

    def check():
        vm, record = rig.vm(name), rig.record(name)
        label = labels_of(rig.get(name, capi.MACHINE)).get(names.HOST_LABEL)
        assert (vm.host, record["placement"]["host"], rig.get(name)["status"]["proxmoxNode"], label) == (host,) * 4
        assert (vm.lock, record.keys() & {"migration", "failedMigrations"}) == (None, set())
        assert (is_asked_to_move(rig, name), rig.condition(name, "Migrating")) == (False, {})
        return True

    eventually(check)


def migrating(rig, reason, name="m", saying=""):
    return rig.reaches(reason, name, type="Migrating", saying=saying)


def all_joined(rig, count):
    """Returns the machines' names, by their hosts."""
    by_host = {}
    for machine in rig.all_provisioned(count):
        name = key_of(machine).name
        by_host.setdefault(rig.joined(name)["status"]["proxmoxNode"], []).append(name)
    return by_host


def drained(rig, host, reason="Drained", saying=""):
    return rig.reaches(reason, host, type="Drained", resource=PROXMOX_HOST, saying=saying)


def charged_gib(rig, *hosts):
    return [rig.get(host, PROXMOX_HOST)["status"]["charged"]["memoryMiB"] // 1024 for host in hosts]
