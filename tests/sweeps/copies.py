"""An operator who exports a ProxmoxMachine, edits the file, applies it, and then deletes the copy."""

import itertools
import random
from typing import NamedTuple

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import annotations_of, owners_of
from tests.controllers.backup import copy_of, exported, with_record
from tests.sweeps.stories import deck, until


class Kind(NamedTuple):
    replaced: str | None  # `name` or `namespace`, through the whole file. None gives it another name, and no more
    record: str  # `sealed`, `unsealed` as release 0.1.0 wrote it, or `removed`
    has_notes: bool  # whether the VM still has our line

    def suits(self, record):
        """Until there is a VM, a copy that lacks the seal is simply one more machine."""
        return record and (record.uuid or (self.record == "sealed" and self.has_notes))


# Without a seal and without the notes, another controller cannot tell a copy from the original. Those two are left out.
KINDS = [
    Kind(None, "sealed", has_notes=True),
    Kind("name", "sealed", has_notes=True),
    Kind("name", "sealed", has_notes=False),  # only the seal tells
    Kind("name", "unsealed", has_notes=True),
    Kind("name", "unsealed", has_notes=False),
    Kind("name", "removed", has_notes=True),
    Kind("name", "removed", has_notes=False),
    Kind("namespace", "sealed", has_notes=True),
    Kind("namespace", "sealed", has_notes=False),  # only the seal tells
    Kind("namespace", "unsealed", has_notes=True),  # only the notes tell
    Kind("namespace", "removed", has_notes=True),  # only the notes tell
]


class Copies:
    """`elsewhere` is the rig of another namespace, which has a controller of its own."""

    def __init__(self, rig, elsewhere, witness, mischief, lives, edits, plan):
        self._rig, self._elsewhere = rig, elsewhere
        self._witness, self._mischief, self._lives, self._edits = witness, mischief, lives, edits
        self._random = random.Random(f"copies {plan.seed}")
        self._kinds = deck(self._random, KINDS)
        self._names = (f"copy{number}" for number in itertools.count())

    def keep_copying(self):
        while True:
            yield from self._copy(next(self._kinds))

    def _copy(self, kind):
        def suits(record):
            return kind.suits(record) and (not kind.has_notes or self._edits.has_notes(record.uuid))

        life = yield from self._lives.borrow(suits)
        if not kind.has_notes:
            self._edits.remove_notes(self._witness.vm_of(life.name))
        rig = self._elsewhere if kind.replaced == "namespace" else self._rig
        with self._witness.copying(life.name):
            yield from self._apply_and_delete(rig, self._edited(self._lives.machine(life), kind))
        self._mischief.count("copies in another namespace" if rig is self._elsewhere else "copies")
        life.is_borrowed = False

    def _edited(self, original, kind):
        if kind.replaced == "namespace":
            copy = copy_of(original, self._rig.namespace, self._elsewhere.namespace)
        elif kind.replaced == "name":
            copy = copy_of(original, original["metadata"]["name"], next(self._names))
        else:
            copy = exported(original)
            copy["metadata"]["name"] = next(self._names)
        if kind.record == "removed":
            copy["metadata"]["annotations"] = {k: v for k, v in annotations_of(copy).items() if k != RECORD_ANNOTATION}
        return with_record(copy, seal=None) if kind.record == "unsealed" else copy

    def _apply_and_delete(self, rig, copy):
        name = copy["metadata"]["name"]
        rig.kube.create(PROXMOX_MACHINE, copy)
        rig.owner_for(name)
        yield from until(lambda: owners_of(rig.get(name)), f"core to own {rig.key(name)}")
        if self._random.random() < 0.7:  # the others are deleted before the controller has said anything
            yield from until(lambda: find_condition(rig.get(name), "Ready"), f"a condition on {rig.key(name)}")
        rig.delete(name)
        yield from until(lambda: not rig.kube.find(capi.MACHINE, rig.key(name)), f"the deletion of {rig.key(name)}")
