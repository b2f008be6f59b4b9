"""The machines of a chaos run: it creates them, does what their conditions ask, and deletes them."""

import random
import re
import time
from dataclasses import dataclass, field

from capmox_py.controllers.cache import PROXMOX_LEFTOVER
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import dig, owners_of
from capmox_py.placement.requests import own_record
from tests.sweeps.stories import STUCK_SECONDS

MACHINE_GIB = 4
SHAPES = [
    {},
    {"templateID": 9001},  # on local storage, so it is migrated to its host
    {"disks": {"additionalVolumes": [{"disk": "scsi1", "sizeGb": 10, "storage": "ceph"}]}},
]
_ADOPTION = re.compile(r"set spec.virtualMachineID to (\d+) and spec.providerID to (proxmox://[-0-9a-f]+)")


@dataclass
class Life:
    name: str
    uid: str | None  # of its ProxmoxMachine; the watch may still show the one from before a restore
    delete_at: float | None = None  # None until it is provisioned, unless it is to be cut short
    began_at: float = field(default_factory=time.monotonic)
    may_be_cut_short: bool = True
    is_restored: bool = False
    has_lost_its_vm: bool = False  # it was deleted after the backup that brought it back
    may_lose_its_address: bool = False  # the backup lacks the address that its VM was given
    is_provisioned: bool = False
    is_deleted: bool = False
    is_borrowed: bool = False  # by a story, and not deleted meanwhile


class Lives:
    def __init__(self, rig, witness, mischief, plan):
        self.living = {}
        self.ended = {}  # how far each machine got, by name
        self.is_lending = True
        self.is_suspended = False
        self._rig, self._witness, self._mischief, self._plan = rig, witness, mischief, plan
        self._random = random.Random(plan.seed)
        self._created = 0

    @property
    def are_over(self):
        return self._created == self._plan.lifetimes and not self.living and not self.is_suspended

    def tick(self):
        if self.is_suspended:
            return
        for life in list(self.living.values()):
            if machine := self.machine(life):
                self._tend(life, machine)
            elif life.is_deleted and not self._has_leftover(life):
                self.end(life.name, "provisioned" if life.is_provisioned else "deleted on the way")
        while len(self.living) < 4 * self._plan.room_per_host and self._created < self._plan.lifetimes:
            self._create(f"m{self._created}")
            self._created += 1

    def machine(self, life):
        machine = self._witness.machines.get(self._rig.key(life.name))
        return machine if machine and machine["metadata"]["uid"] == life.uid else None

    def borrow(self, suits):
        """A story that waits for a machine whose record `suits`, and returns its life. Set `is_borrowed` back later."""
        while True:
            free = [life for life in self.living.values() if not (life.is_borrowed or life.is_deleted)]
            machines = [(life, self.machine(life)) for life in free if not life.has_lost_its_vm]
            if self.is_lending and (fit := [life for life, obj in machines if obj and suits(own_record(obj))]):
                life = self._random.choice(fit)
                life.is_borrowed = True
                return life
            yield

    def begin(self, name, **traits):
        self.living[name] = life = Life(name, self._rig.get(name)["metadata"]["uid"], **traits)
        if life.has_lost_its_vm or (life.may_be_cut_short and self._random.random() < 0.3):
            life.delete_at = life.began_at + self._random.uniform(0, 4)
        return life

    def end(self, name, how):
        del self.living[name]
        self.ended.setdefault(name, how)

    def _create(self, name):
        self._rig.machine(name, memoryMiB=1024 * MACHINE_GIB, **self._random.choice(SHAPES))
        self.begin(name)

    def _tend(self, life, machine):
        now, ready = time.monotonic(), find_condition(machine, "Ready") or {}
        assert now < life.began_at + STUCK_SECONDS, f"{life} is stuck: {ready}; {machine['metadata']}"
        self._mischief.follow_advice(ready.get("message", ""))
        if life.is_deleted:
            return
        if life.is_restored:
            self._help_back(life, machine, ready)
        is_provisioned = dig(machine, "status", "initialization", "provisioned")
        if is_provisioned and not (life.is_provisioned or life.has_lost_its_vm):
            self._witness.check_provisioned(machine)
            life.is_provisioned, life.delete_at = True, now + self._random.uniform(0, 2)
        # Core would leave a ProxmoxMachine behind whose Machine it had not seen yet.
        if life.delete_at and now > life.delete_at and owners_of(machine) and not life.is_borrowed:
            self._mischief.before_deletion(machine)
            self._witness.delete(life.name)
            life.is_deleted = True

    def _has_leftover(self, life):
        """Only the server can say that it has none: the two kinds have a watch each."""
        key = self._rig.key(life.name)
        if leftover := self._witness.leftovers.get(key) or self._rig.kube.find(PROXMOX_LEFTOVER, key):
            ready = find_condition(leftover, "Ready") or {}
            assert time.monotonic() < life.began_at + STUCK_SECONDS, f"the leftover of {life} is stuck: {ready}"
            self._mischief.count("leftovers", once_for=leftover["metadata"]["uid"])
            self._mischief.follow_advice(ready.get("message", ""))
        return leftover is not None

    def _help_back(self, life, machine, ready):
        """Does what the condition of a restored machine asks. One that asks for too much stays stuck."""
        if (advice := _ADOPTION.search(ready.get("message", ""))) and not dig(machine, "spec", "providerID"):
            spec = {"virtualMachineID": int(advice[1]), "providerID": advice[2]}
            self._rig.patch(life.name, {"spec": spec})
            self._mischief.count("adoptions confirmed by the admin", once_for=life.uid)
        elif ready.get("reason") == "AddressLost" and life.may_lose_its_address:
            life.delete_at = life.delete_at or time.monotonic()
            self._mischief.count("addresses lost in a restore", once_for=life.uid)
