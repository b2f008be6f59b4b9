"""An operator who loses one machine's objects, or the whole cluster's, and restores an earlier backup as Velero does.

A real restore takes minutes. So here too, the last controller's writes have ended by the time the objects come back.
"""

import random
import re
from contextlib import ExitStack, suppress

from capmox_py.controllers.cache import PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import annotations_of, dig, is_deleting, key_of
from capmox_py.placement.requests import own_record
from tests.controllers.backup import back_up, exported, restore, wipe
from tests.sweeps.invariants import machine_of
from tests.sweeps.stories import deck, pause, until

PAUSED = "cluster.x-k8s.io/paused"
_MACHINE_KINDS = [capi.MACHINE, PROXMOX_MACHINE]
_ADDRESS_KINDS = [capi.IP_ADDRESS_CLAIM, capi.IP_ADDRESS]
_LISTING_SECONDS = 1.5  # until a running controller has read the listing again
# When the backup of one machine is taken. Left to chance, most would find it waiting for room.
_MOMENTS = [
    lambda record: not record,
    lambda record: record and not record.uuid,
    lambda record: record and not record.uuid,
    lambda record: record and record.uuid and not record.provisioned,
    lambda record: record and record.provisioned,
]


class Backup:
    """Like Velero's, it leaves out what is being deleted."""

    def __init__(self, rig, names):
        objects = [(kind, _unpaused(obj)) for kind, obj in back_up(rig) if not is_deleting(obj)]
        objects = [(kind, obj) for kind, obj in objects if kind != PROXMOX_LEFTOVER]  # as good as being deleted
        held = {kind: {key_of(o).name for k, o in objects if k == kind} for kind in _MACHINE_KINDS + _ADDRESS_KINDS}
        whole = held[capi.MACHINE] & held[PROXMOX_MACHINE] & set(names)
        kept = dict.fromkeys(_MACHINE_KINDS, whole) | dict.fromkeys(_ADDRESS_KINDS, held[capi.IP_ADDRESS_CLAIM])
        self.objects = [(kind, obj) for kind, obj in objects if kind not in kept or key_of(obj).name in kept[kind]]
        self.records = {key_of(obj).name: own_record(obj) for kind, obj in self.objects if kind == PROXMOX_MACHINE}
        self.claimants = {machine_of(obj) for kind, obj in self.objects if kind == capi.IP_ADDRESS_CLAIM}

    def addresses_of(self, name):
        return {obj["spec"]["address"] for kind, obj in _of_machine(self.objects, name) if kind == capi.IP_ADDRESS}


class Restores:
    def __init__(self, rig, witness, mischief, lives, edits, plan):
        self._rig, self._witness, self._mischief, self._lives, self._edits = rig, witness, mischief, lives, edits
        self._random = random.Random(f"restores {plan.seed}")
        self._moments = deck(self._random, _MOMENTS)

    def keep_restoring_machines(self):
        """The controller runs meanwhile."""
        while True:
            life = yield from self._lives.borrow(next(self._moments))
            backup = Backup(self._rig, [life.name])
            yield from pause(self._random.uniform(0, 10))
            yield from self._restore_machine(life, backup)

    def restore_cluster(self, controllers):
        rig, lives = self._rig, self._lives
        backup = Backup(rig, lives.living)
        yield from pause(self._random.uniform(0, 10))
        lives.is_lending = False
        yield from until(lambda: not any(life.is_borrowed for life in lives.living.values()), "the other stories")
        lives.is_suspended = True
        rig.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
        with self._mischief.steady():
            with controllers.stopped():
                wipe(rig)
                yield from self._await_last_writes()
                names = {*lives.living, *backup.records, *backup.claimants}
                traits = {name: self._prepare(name, backup) for name in sorted(names)}
                restore(rig, backup.objects)
            for name in lives.living.keys() - backup.records.keys():
                lives.end(name, "lost in a restore")
            restored = [lives.begin(name, **traits[name]) for name in backup.records]
            lives.is_suspended, lives.is_lending = False, True
            self._mischief.count("restores of the cluster")
            yield from self._await_adoptions([life for life in restored if not life.may_be_cut_short])

    def _restore_machine(self, life, backup):
        rig, name = self._rig, life.name
        life.uid = None  # nobody tends it any more
        yield from self._pause_machine(name)
        yield from self._await_last_writes()
        with ExitStack() as stack:
            traits = self._prepare(name, backup)
            if not traits["may_be_cut_short"]:
                stack.enter_context(self._mischief.steady())
                self._rig.pve.refresh_listing()
                yield from pause(_LISTING_SECONDS)
            yield from until(lambda: not self._remove_objects(name), f"the loss of {name}")
            for kind, obj in reversed(_of_machine(backup.objects, name)):  # an address first, or its claim gets another
                rig.kube.create(kind, exported(obj))
            life = self._lives.begin(name, **traits)
            self._mischief.count("restores of a machine")
            yield from self._await_adoptions([] if life.may_be_cut_short else [life])

    def _pause_machine(self, name):
        rig, paused = self._rig, {"metadata": {"annotations": {PAUSED: ""}}}
        for kind in _MACHINE_KINDS:
            rig.patch(name, paused, kind)
        yield from until(lambda: dig(find_condition(rig.get(name), "Paused"), "status") == "True", f"{name} to pause")
        for claim in rig.list(capi.IP_ADDRESS_CLAIM):
            if machine_of(claim) == name:
                with suppress(NotFound):
                    rig.patch(key_of(claim).name, paused, capi.IP_ADDRESS_CLAIM)

    def _remove_objects(self, name):
        """Returns those that it found."""
        objects = _of_machine(back_up(self._rig), name)
        for kind, obj in objects:
            with suppress(NotFound):
                self._rig.kube.patch(kind, key_of(obj), {"metadata": {"finalizers": None}})
                self._rig.kube.delete(kind, key_of(obj))
        return objects

    def _await_last_writes(self):
        yield from pause(2 * self._mischief.late_seconds)  # as long as a controller would wait
        running = [task for task in self._rig.pve.tasks() if task.exit_status is None]
        yield from until(lambda: all(task.exit_status is not None for task in running), "the last tasks to end")
        self._rig.pve.refresh_listing()

    def _prepare(self, name, backup):
        """Does in Proxmox what is the admin's to do for a machine, and returns what to expect of its next life."""
        record, vm = backup.records.get(name), self._witness.vm_of(name)
        has_uuid = bool(record and record.uuid)
        # The backup knows nothing of a younger machine's VM, and half a VM does not say whose it is.
        if vm and (name not in backup.records or vm.lock in ("clone", "destroyed")):
            self._mischief.destroy(vm, with_unreferenced_disks=True)
            vm = None
        self._remove_stray_isos(name, record, vm)
        if vm and not has_uuid:
            self._edits.put_notes_back(vm)
            vm = self._witness.vm_of(name)
        self._witness.note_restore(name, record)
        has_token = bool(vm and record and record.token in vm.config["description"])
        return {
            "is_restored": True,
            "has_lost_its_vm": has_uuid and not vm,
            "may_lose_its_address": bool(vm and _given_addresses(vm) - backup.addresses_of(name)),
            # Until the admin has confirmed it, nothing ties a VM to a machine that lacks its token. And for some
            # minutes, a silent host's row may show the name of the VMID's last guest.
            "may_be_cut_short": not vm or has_uuid or (has_token and self._mischief.is_listed_truly(vm.host)),
        }

    def _remove_stray_isos(self, name, record, vm):
        """Nothing leads the controller to an ISO that is neither in the record nor in its VM's drive.

        One that merely lies on the VM's host is found only if nobody migrates the VM first.
        """
        recorded = record and record.iso and (vm or record.uuid) and (record.iso.host, record.iso.volume)
        for iso in self._witness.isos_of(name):
            if (iso.host, iso.volid) != recorded and not (vm and vm.host == iso.host and iso.volid in str(vm.config)):
                self._rig.pve.remove_volume(iso.host, iso.volid)

    def _await_adoptions(self, lives):
        """A machine without its token finds its VM by name, which the listing lacks while the VM's host is down."""

        def has_its_vm(life):
            return self._lives.living.get(life.name) is not life or dig(self._lives.machine(life), "spec", "providerID")

        yield from until(lambda: all(map(has_its_vm, lives)), f"{lives} to find their VMs")


def _of_machine(objects, name):
    return [(kind, obj) for kind, obj in objects if kind in _MACHINE_KINDS + _ADDRESS_KINDS and machine_of(obj) == name]


def _given_addresses(vm):
    return set(re.findall(r"ip_net0_([\d.]+)", vm.config.get("tags", "")))


def _unpaused(obj):
    annotations = {key: value for key, value in annotations_of(obj).items() if key != PAUSED}
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
