"""An admin who edits our VMs in Proxmox: enlarges one, or removes our line from its notes."""

import random

from tests.sweeps.lives import MACHINE_GIB
from tests.sweeps.stories import pause

_ENLARGED_SECONDS = 12


class Edits:
    def __init__(self, pve, witness, mischief, lives, plan):
        self._pve, self._witness, self._mischief, self._lives = pve, witness, mischief, lives
        self._random = random.Random(f"edits {plan.seed}")
        self._enlarged_mib = 1024 * MACHINE_GIB * (plan.room_per_host - 1)  # so that two more are too many
        self._removed_notes = {}  # by UUID

    def keep_resizing(self):
        while True:
            yield from pause(self._random.uniform(0, 2 * _ENLARGED_SECONDS))
            life = yield from self._lives.borrow(lambda record: record and record.provisioned)
            vm = self._witness.vm_of(life.name)
            if vm.is_running and self._mischief.is_listed_truly(vm.host) and not self._is_enlarged(vm):
                self._witness.resize(vm, self._enlarged_mib)
                self._mischief.count("VMs enlarged")
                yield from pause(_ENLARGED_SECONDS)
            life.is_borrowed = False

    def keep_removing_notes(self):
        """Only once the UUID is recorded: until then the line is the only proof, and a condition asks for it back."""
        while True:
            yield from pause(self._random.uniform(0, 6))
            life = yield from self._lives.borrow(lambda record: record and record.uuid)
            self.remove_notes(self._witness.vm_of(life.name))
            life.is_borrowed = False

    def _is_enlarged(self, vm):
        return int(vm.config["memory"]) == self._enlarged_mib

    def has_notes(self, uuid):
        return uuid not in self._removed_notes

    def remove_notes(self, vm):
        if self.has_notes(vm.uuid):
            self._removed_notes[vm.uuid] = vm.config["description"]
            self._pve.edit_guest(vm.vmid, description="The admin's own notes")
            self._mischief.count("notes removed")

    def put_notes_back(self, vm):
        if notes := self._removed_notes.pop(vm.uuid, None):
            self._pve.edit_guest(vm.vmid, description=notes)
