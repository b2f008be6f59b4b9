"""All that goes wrong in Proxmox during a chaos run, and the admin who does what the conditions ask."""

import random
import re
import time
from collections import Counter
from contextlib import contextmanager

from capmox_py.placement.requests import own_record

_ADVICE = re.compile(r"`qm unlock (\d+)( && qm destroy \1([^`]*))?`")
_SECOND_THOUGHTS_SECONDS = 15


class Mischief:
    seconds_between_mishaps = 1

    def __init__(self, pve, witness, plan):
        self._pve, self._witness = pve, witness
        self._random = random.Random(f"mischief {plan.seed}")
        self._hosts = [host.name for host in pve.spec.hosts]
        self.late_seconds = plan.settle_seconds / 2
        self._counts = Counter()
        self._undoings = []  # (when, how)
        self._backups = set()  # VMIDs
        self._advised_at = {}  # by UUID
        self._shells = {}  # by VMID: the names and hosts of VMs that are about to be destroyed
        self._down = None  # a host
        self._frozen = set()  # hosts
        self._steadiers = 0
        self._counted = set()
        self._next_mishap_at = 0
        self._faults = self._inject(plan.fault_share)
        pve.faults.before("POST", "*/clone", self._race_for_vmid, probability=plan.fault_share)
        pve.faults.before("DELETE", "/nodes/{node}/qemu/{vmid}", self._covet_vmid, probability=0.5)
        pve.faults.before("*", "*", lambda _: self._take_freed_vmids(), times=None)

    def tick(self):
        now = time.monotonic()
        with self._witness.lock:
            self._take_freed_vmids()
            for undoing in [undoing for undoing in self._undoings if undoing[0] < now]:
                self._undoings.remove(undoing)
                undoing[1]()
            if now > self._next_mishap_at:
                self._next_mishap_at = now + self._random.expovariate(1 / self.seconds_between_mishaps)
                mishaps = self._mishaps()
                self._random.choices([*mishaps], weights=[*mishaps.values()])[0]()

    def end(self):
        """Whatever is still on its way lands now."""
        time.sleep(self.late_seconds)
        self._pve.faults.clear()

    @contextmanager
    def steady(self):
        """Keeps every host up, and listed as it is."""
        with self._witness.lock:
            self._restore_power()
            for host in self._hosts:
                self._thaw_listing(host)
        self._steadiers += 1
        yield
        self._steadiers -= 1

    def is_listed_truly(self, host):
        return host != self._down and host not in self._frozen

    def count(self, kind, once_for=None):
        if once_for is None or (kind, once_for) not in self._counted:
            self._counted.add((kind, once_for))
            self._counts[kind] += 1

    def counts(self):
        return +(self._counts + Counter({kind: sum(f.hits for f in faults) for kind, faults in self._faults.items()}))

    def before_deletion(self, machine):
        """Now and then the VM has been replaced by hand. Not while a write of ours may be open: nothing guards that."""
        record = own_record(machine)
        if record and record.provisioned and not record.iso and self._random.random() < 0.1:
            with self._witness.lock:
                if vm := self._witness.vm_of(record.name):
                    self._pve.remove_guest(vm.vmid)
                    self._add_stranger("VMs replaced by a namesake", vm.vmid, vm.host, vm.name)

    def follow_advice(self, message):
        """Runs the command in a condition, with the care that the condition asks for."""
        if not (advice := _ADVICE.search(message)):
            return
        with self._witness.lock:
            vm = self._pve.guests().get(int(advice[1]))
            if vm is None or vm.vmid in self._backups or not self._is_idle(vm):
                return
            if not advice[2]:
                if vm.lock:
                    self._pve.lock_guest(vm.vmid, None)
                    self._counts["unlocks by the admin"] += 1
            elif vm.lock in ("clone", "destroyed") or self._has_thought_twice(vm):
                self.destroy(vm, with_unreferenced_disks="--destroy-unreferenced-disks" in advice[3])

    def destroy(self, vm, with_unreferenced_disks):
        self._pve.remove_guest(vm.vmid)
        for disk in self._pve.disks() if with_unreferenced_disks else []:
            if disk.vmid == vm.vmid and disk.host in (None, vm.host):
                self._pve.remove_volume(vm.host, disk.volid)
        self._counts["removals by the admin"] += 1

    def _has_thought_twice(self, vm):
        """A VM without a lock looks fine, and the condition may be an old one about another."""
        now = time.monotonic()
        return now > self._advised_at.setdefault(vm.uuid, now) + _SECOND_THOUGHTS_SECONDS

    def _inject(self, share):
        faults, late = self._pve.faults, self.late_seconds
        often, seldom = {"probability": share / 4}, {"probability": share / 8}
        return {
            "lost replies": [faults.lose_reply("WRITE", "*", how, **seldom) for how in (596, "reset")],
            "late writes": [faults.deliver_late("WRITE", "*", seconds, **seldom) for seconds in (late / 5, late)],
            "refusals": [faults.refuse("WRITE", "*", **often), faults.refuse("GET", "*", probability=share / 20)],
            "dropped requests": [faults.drop("*", "*", **seldom)],
            "failed tasks": [faults.fail_task("*", **often), faults.fail_task("qmclone", stage="named", **often)],
            "tasks with warnings": [faults.warn_task("*", **often)],
            "slow tasks": [faults.hold_task("*", 4 * late, stage, **seldom) for stage in ("queued", "work")],
            "killed tasks": [
                faults.kill_task("*", **seldom),
                faults.kill_task("qmclone", "named", **often),
                faults.kill_task("qmdestroy", "emptied", **often),
            ],
        }

    # Strangers

    def _race_for_vmid(self, call):
        with self._witness.lock:
            if (vmid := int(call.params["newid"])) not in self._pve.guests():
                self._add_stranger("VMIDs taken before the clone", vmid, self._random.choice(self._hosts), "stranger")

    def _covet_vmid(self, call):
        with self._witness.lock:
            if vm := self._pve.guests().get(int(call.params["vmid"])):
                self._shells.setdefault(vm.vmid, vm)

    def _take_freed_vmids(self):
        with self._witness.lock:
            for vmid in self._shells.keys() - self._pve.guests().keys() if self._shells else []:
                vm = self._shells.pop(vmid)
                self._add_stranger("freed VMIDs taken by a namesake", vmid, vm.host, vm.name)

    def _add_stranger(self, kind, vmid, host, name):
        self._witness.add_stranger(vmid, host, name, self._random.choice(["running", "stopped"]))
        self._happened(kind, 10, lambda: vmid in self._pve.guests() and self._pve.remove_guest(vmid))

    # Mishaps

    def _mishaps(self):
        """Returns each with its weight."""
        return {self._cut_power: 1, self._split: 0.5, self._freeze_listing: 1, self._migrate: 4, self._back_up: 4}

    def _cut_power(self):
        if not (self._down or self._steadiers):
            self._down = host = self._random.choice(self._hosts)
            self._put_under_ha(host)
            self._pve.set_host(host, "offline")
            self._happened("power cuts", 6, self._restore_power)

    def _split(self):
        """The controller's calls go to the first host, so now and then it is on the side without quorum."""
        if not (self._down or self._steadiers):
            self._down = host = self._random.choice(self._hosts)
            self._put_under_ha(host)
            self._pve.cut_off(host)
            self._happened("splits", 6, self._restore_power)

    def _put_under_ha(self, host):
        """Some of the VMs that could run anywhere, so that HA restarts them if their host stays away."""
        for vm in self._pve.guests().values():
            is_free = (
                vm.drives and not vm.lock and all(drive.storage in ("", None, "ceph") for drive in vm.drives.values())
            )
            if vm.host == host and vm.is_running and is_free and self._random.random() < 0.3:
                self._witness.budget.excused.add(vm.uuid)
                self._pve.set_ha(vm.vmid)
                self._counts["VMs put under HA"] += 1

    def _restore_power(self):
        if self._down:
            self._pve.rejoin()
            self._pve.set_host(self._down, "online")
        self._down = None

    def _freeze_listing(self):
        if not self._steadiers:
            host = self._random.choice(self._hosts)
            self._frozen.add(host)
            self._pve.freeze_statistics(host)
            self._happened("stale listings", 10, lambda: self._thaw_listing(host))

    def _thaw_listing(self, host):
        self._frozen.discard(host)
        self._pve.freeze_statistics(host, False)

    def _migrate(self):
        vm, host = self._an_idle_vm(), self._random.choice(self._hosts)
        # Proxmox moves no VM that has a local ISO in its drive.
        if vm and host not in (vm.host, self._down) and "local:iso" not in str(vm.config):
            self._witness.migrate(vm, host)
            self._counts["migrations"] += 1

    def _back_up(self):
        def finish():
            self._backups.remove(vm.vmid)
            if vm.vmid in self._pve.guests() and self._pve.guest(vm.vmid).lock == "backup":
                self._pve.lock_guest(vm.vmid, None)

        if (vm := self._an_idle_vm()) and vm.vmid not in self._backups:
            self._backups.add(vm.vmid)
            self._pve.lock_guest(vm.vmid)
            self._happened("backup locks", 3, finish)

    def _an_idle_vm(self):
        vms = [vm for vm in self._pve.guests().values() if vm.drives and not vm.is_template and not vm.lock]
        vm = self._random.choice(vms) if vms else None
        return vm if vm and self._is_idle(vm) else None

    def _is_idle(self, vm):
        locks = [lock for task in self._pve.tasks() if task.exit_status is None for lock in task.locks]
        return vm.host != self._down and not any(lock.endswith(f"/{vm.vmid}") for lock in locks)

    def _happened(self, kind, longest_seconds, undo):
        self._counts[kind] += 1
        self._undoings.append((time.monotonic() + self._random.uniform(0.5, longest_seconds), undo))
