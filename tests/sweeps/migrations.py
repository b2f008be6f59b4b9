"""What must hold around migrations, judged from Proxmox's side. It is made for a stepped rig."""

import re
from collections import Counter

from capmox_py.api import names
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, key_of, labels_of
from capmox_py.placement.requests import own_record
from tests.controllers.moves import MIGRATE
from tests.sweeps.invariants import NO_STRANGER, Violation

IN_BUDGET = "no host over budget during a move"
ONE_PER_HOST = "one migration for each host"
QUORUM = "a control plane migrates one machine at a time, at full strength"
RECORDED_FIRST = "no migration without its record"
NEVER_RESTARTED = "no provisioned VM restarted"


class MoveWitness:
    """Looks at every request, and at every change that a task makes to a guest."""

    def __init__(self, rig):
        self._rig, self._pve = rig, rig.pve
        self._guests = rig.pve._datacenter.guests  # copying them for each look would take most of the time
        self._budgets = {host.name: host.memory_gib * 1024 for host in rig.pve.spec.hosts}
        self._found = {}
        rig.pve.faults.before("*", "*", lambda _: self._look(), times=None)
        rig.pve.faults.before("POST", MIGRATE, self._migration_requested, times=None)

    def violations(self):
        self._look()
        ours = {write.uuid for write in self._rig.writes("clone")}
        starts = Counter(write.uuid for write in self._rig.writes("start"))
        for write in self._rig.writes():
            if write.uuid not in ours:
                self._note(NO_STRANGER, write)
            elif write.action == "crash" or starts[write.uuid] > 1:
                self._note(NEVER_RESTARTED, write)
        return list(self._found.values())

    def assert_at_rest(self):
        """Fails unless no machine is on the move, and every record, status and label has its VM's host."""
        for obj in self._rig.list():
            if (record := own_record(obj)) and record.provisioned:
                vm, machine = self._guests[record.vmid], self._rig.get(key_of(obj).name, capi.MACHINE)
                told = record.placement.host, obj["status"]["proxmoxNode"], labels_of(machine).get(names.HOST_LABEL)
                asked = annotations_of(obj).get(names.MOVE_TO_ANNOTATION)
                assert (told, vm.lock, record.migration, asked) == ((vm.host,) * 3, None, None, None), obj["status"]
        return True

    def _look(self):
        used = Counter()
        for vm in (vm for vm in self._guests.values() if vm.is_running):
            # A second process that outlives the lock is reported to the admin, and no longer charged.
            used.update(dict.fromkeys({vm.host, vm.lock and vm.also_on} - {None}, int(vm.config["memory"])))
        for host in (host for host, mib in used.items() if mib > self._budgets[host]):
            self._note(IN_BUDGET, f"{host} holds {used[host]} MiB")
        moves = self._moves()
        if busy := [
            host for host, count in Counter(host for _, *hosts in moves for host in hosts).items() if count > 1
        ]:
            self._note(ONE_PER_HOST, f"{busy} in {moves}")
        if len([vmid for vmid, *_ in moves if self._is_control_plane(vmid)]) > 1:
            self._note(QUORUM, moves)

    def _moves(self):
        """Returns the VMID, source and target of each migration that runs."""
        tasks = (task for task in self._pve._datacenter.tasks.running if task.type == "qmigrate" and task.log)
        return [(int(task.id), task.host, re.search(r"to node '(.*)'", task.log[0])[1]) for task in tasks]

    def _migration_requested(self, call):
        vmid, records = int(call.params["vmid"]), filter(None, map(own_record, self._rig.list()))
        recorded = [
            (each.vmid, each.migration.source, each.migration.target.host) for each in records if each.migration
        ]
        if (vmid, call.host, call.params["target"]) not in recorded:
            self._note(RECORDED_FIRST, call)
        peers = [vm for vm in self._guests.values() if self._is_control_plane(vm.vmid) and vm.vmid != vmid]
        if self._is_control_plane(vmid) and self._guests[vmid].status == "running":
            for peer in (peer for peer in peers if peer.status == "paused"):
                self._note(QUORUM, f"VM {vmid} was sent off while VM {peer.vmid} was paused")

    def _is_control_plane(self, vmid):
        return vmid in self._guests and self._guests[vmid].name.startswith("cp")

    def _note(self, invariant, evidence):
        self._found.setdefault(invariant, Violation(invariant, str(evidence)))
