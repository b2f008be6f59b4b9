"""Judges whether a VM that starts has room on its host, given what the controller could know when it placed it."""

import math
import time
from typing import NamedTuple

from capmox_py.kube.objects import key_of
from capmox_py.placement.requests import own_record

# From the listing that a placement rests on, until the watch shows that placement's record.
_LAG_SECONDS = 4


class _Resize(NamedTuple):
    at: float
    old_mib: int


class Budget:
    """The controller answers for the guests that were always there, and for those that it has put there."""

    def __init__(self, pve):
        self.excused = set()  # the UUIDs of VMs that someone else has put where they are
        self._pve = pve
        self._placed_at = {}  # by a machine's name and host
        self._resizes = {}  # by UUID
        self._rivalries = []  # [from, until]

    def note_machine(self, machine):
        if record := own_record(machine):
            self._placed_at.setdefault((key_of(machine).name, record.placement.host), time.monotonic())

    def note_resize(self, vm):
        self._resizes[vm.uuid] = _Resize(time.monotonic(), int(vm.config["memory"]))

    def begin_rivalry(self):
        self._rivalries.append([time.monotonic(), math.inf])

    def end_rivalry(self):
        self._rivalries[-1][1] = time.monotonic() + _LAG_SECONDS

    def overdraft(self, vmid, host):
        """Returns the evidence if the host is over its budget once that VM runs."""
        here = [vm for vm in self._pve.guests().values() if vm.host == host and not self._is_excused(vm)]
        placed_at = next((self._placed_at.get((vm.name, host), 0) for vm in here if vm.vmid == vmid), 0)
        running = [vm for vm in here if vm.is_running or (vm.vmid == vmid and not vm.lock)]
        used_mib = sum(self._known_mib(vm, placed_at) for vm in running)
        budget_mib = 1024 * next(each.memory_gib for each in self._pve.spec.hosts if each.name == host)
        return f"with VM {vmid}, {host} runs {used_mib} MiB of {budget_mib:g}" if used_mib > budget_mib else None

    def _is_excused(self, vm):
        placed_at = self._placed_at.get((vm.name, vm.host), 0)
        return vm.uuid in self.excused or any(start < placed_at < end for start, end in self._rivalries)

    def _known_mib(self, vm, at):
        resize = self._resizes.get(vm.uuid)
        return resize.old_mib if resize and at < resize.at + _LAG_SECONDS else int(vm.config["memory"])
