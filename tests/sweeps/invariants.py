"""What must hold whatever happens to the controller, judged from Proxmox's side and Kubernetes', never from its own."""

import base64
import json
import math
import re
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import dig, finalizers_of, is_deleting, key_of, owners_of
from capmox_py.kube.resources import EVENT
from capmox_py.lab.core.ipam import CLAIM_FINALIZER
from tests.controllers.rig import JOIN_TOKEN, USER_DATA
from tests.sweeps.budget import Budget
from tests.waiting import eventually

ONE_VM = "one VM for each machine"
NO_STRANGER = "no stranger written to"
NO_HARM_BY_COPY = "no machine touched by its copy"
NO_RESTART = "no running VM started or reconfigured after a restore"
TRUE_REPORT = "no false report"
IN_BUDGET = "no placement over budget"
NOTHING_LEFT = "nothing left after deletion"
NO_SECRET = "no secret shown"
OWN_ADDRESS = "no two running VMs share an address"

ADMIN = "admin"
_ENDINGS = ("shutdown", "stop", "destroy")
_VM = "/nodes/{node}/qemu/{vmid}"
_PREPARATIONS = [f"{_VM}/{call}" for call in ("config", "resize", "migrate", "status/start")]


class Violation(NamedTuple):
    invariant: str
    evidence: str


def machine_of(obj):
    """Returns the name of the machine that an object is, or that a claim or an address is for."""
    return key_of(obj).name.partition("-net")[0]


def booted_addresses(vm):
    return {address.partition("/")[0] for addresses in vm.boot.addresses.values() for address in addresses}


class Witness:
    """Watches one rig from before its first machine. No two machines may have the same name."""

    def __init__(self, rig):
        self._rig, self._pve = rig, rig.pve
        self.budget = Budget(rig.pve)
        self._found = []
        self._secrets = {JOIN_TOKEN, base64.b64encode(USER_DATA).decode(), rig.pve.env()["PROXMOX_SECRET"]}
        self._clone_requests = defaultdict(list)  # by caller and VMID, since rivals may ask for the same one
        self._writes_judged = 0
        self._owners = {}  # a clone's machine, by its UUID
        self._last_owners = {}  # and by its VMID, since half a VM shows no UUID
        self._standing = defaultdict(set)  # each machine's clones, by VMID
        self._tokens = defaultdict(set)  # by machine
        self._deleted_at = {}
        self._copied = set()  # the machines that have a copy just now
        self._boots = {}  # by UUID, of the VMs that ran when their machines were restored
        self._ownerless = set()  # the machines whose claims were restored without their records
        self._foreign_isos = set()
        self._strangers = set()  # UUIDs
        self._pve.faults.before("POST", "*/clone", self._clone_requested, times=None)
        self._pve.faults.before("WRITE", f"{_VM}/*", self._write_requested, times=None)
        self._pve.faults.before("DELETE", "*/content/*", self._iso_removal_requested, times=None)
        hook = self._pve.faults.before("POST", "*/status/start", self._start_requested, times=None)
        self.lock = hook.timeline.lock  # while it is held, nothing happens in Proxmox
        self.machines = Informer(rig.kube, PROXMOX_MACHINE, namespace=rig.namespace)
        self.machines.subscribe(self._machine_changed)
        self.leftovers = Informer(rig.kube, PROXMOX_LEFTOVER, namespace=rig.namespace)
        self.leftovers.subscribe(lambda _, leftover: self._search("a ProxmoxLeftover", json.dumps(leftover)))
        for informer in (self.machines, self.leftovers):
            informer.start()
            assert informer.wait_synced(60)

    def close(self):
        self.machines.stop()
        self.leftovers.stop()

    # What the test does goes through here, so that it is not held against the controller.

    def keep_secret(self, secret):
        self._secrets.add(secret)

    def delete(self, name):
        self.note_deletion(name)
        self._rig.delete(name)

    def note_deletion(self, name):
        self._deleted_at[name] = time.monotonic()

    def add_stranger(self, vmid, host, name, status):
        """It brings an ISO that is named after its VMID, as CAPMOX's are. That stays when the stranger leaves."""
        iso = f"local:iso/user-data-{vmid}.iso"
        self._pve.add_iso(host, iso)
        self._foreign_isos.add((host, iso))
        stranger = self._pve.add_guest(vmid, host, {"name": name, "memory": 16, "agent": 1}, status=status)
        self._strangers.add(stranger.uuid)
        self.budget.excused.add(stranger.uuid)
        return stranger

    def migrate(self, guest, host):
        self.budget.excused.add(guest.uuid)
        self._pve.migrate_guest(guest.vmid, host)

    def resize(self, guest, memory_mib):
        self.budget.note_resize(guest)
        self._pve.edit_guest(guest.vmid, memory=memory_mib)
        self._pve.refresh_listing()

    def note_restore(self, name, record):
        """Call it before a machine comes back with that record, while no write for it is open."""
        vm = self.vm_of(name)
        self._deleted_at.pop(name, None)
        self._standing[name] = {vm.vmid} if vm else set()
        if vm and vm.is_running:
            self._boots[vm.uuid] = vm.boot
        elif vm and not (record and record.uuid):
            self.budget.excused.add(vm.uuid)  # the placement that kept its room is lost
        if not record:
            self._ownerless.add(name)

    @contextmanager
    def copying(self, name):
        """For as long as a copy of that machine exists. Neither delete nor restore the machine meanwhile."""
        before = self._claims_of(name)
        self._copied.add(name)
        yield
        self._check_journal()
        self._copied.remove(name)
        after = self._claims_of(name)
        for uid, owners in before.items():
            if uid not in after or owners not in ([], after[uid]):
                self.note(NO_HARM_BY_COPY, f"a claim of {name} was deleted, or given another owner")

    def bar(self, login):
        """For a controller that has only copies to work on."""

        def written(call):
            self.note(NO_HARM_BY_COPY, f"the controller of the copies sent {call.method} {call.path}")

        self._pve.faults.before("WRITE", "*", written, caller=login, times=None)

    # Looking

    def vm_of(self, name):
        """Returns the VM that was cloned for a machine, if it still exists, whole or not."""
        with self.lock:
            self._check_journal()
            vms = (vm for vm in self._pve.guests().values() if vm.uuid not in self._strangers)
            return next((vm for vm in vms if self._last_owners.get(vm.vmid) == name), None)

    def isos_of(self, name):
        return [iso for iso in self._pve.isos() if any(token in iso.volid for token in self._tokens[name])]

    # Judging

    def note(self, invariant, evidence):
        self._found.append(Violation(invariant, evidence))

    def check_provisioned(self, machine):
        """Call it before the machine is deleted."""
        name, spec = key_of(machine).name, machine["spec"]
        reported = {each["address"] for each in dig(machine, "status", "addresses", default=[])} - {name}
        vms = [vm for vm in self._pve.guests().values() if vm.name == name and vm.uuid not in self._strangers]
        if [(vm.vmid, f"proxmox://{vm.uuid}") for vm in vms] != [(spec["virtualMachineID"], spec["providerID"])]:
            self.note(ONE_VM, f"{name} names VM {spec['virtualMachineID']}, and has {[vm.vmid for vm in vms]}")
        elif not vms[0].boot or vms[0].uuid.encode() not in vms[0].boot.files.get("meta-data", b""):
            self.note(ONE_VM, f"{name} is provisioned, but its VM has not booted with its own bootstrap data")
        elif reported != booted_addresses(vms[0]):
            self.note(TRUE_REPORT, f"{name} reports {reported}, and its VM has {booted_addresses(vms[0])}")
        for vm in vms:
            self._search(f"the config of VM {vm.vmid}", str(vm.config))

    def check_addresses(self):
        """Not for a run with restores: an address that a backup lacks is free, whoever has it."""
        holders = {}
        for vm in (vm for vm in self._pve.guests().values() if vm.is_running and vm.uuid in self._owners):
            for address in booted_addresses(vm):
                if (other := holders.setdefault(address, vm.vmid)) != vm.vmid:
                    self.note(OWN_ADDRESS, f"VMs {other} and {vm.vmid} have {address}")

    def violations_so_far(self):
        self._check_journal()
        return list(dict.fromkeys(self._found))

    def violations(self, log):
        """Call it once every machine has been deleted, and the controller has had its time."""
        self._check_proxmox_is_clean()
        self._check_kubernetes_is_clean()
        self._search("the log", log)
        for resource in (EVENT, PROXMOX_CLUSTER):
            self._search(f"the {resource.plural}", json.dumps(self._rig.list(resource)))
        return self.violations_so_far()

    def _machine_changed(self, _, machine):
        self._search("a ProxmoxMachine", json.dumps(machine))
        if machine:
            self.budget.note_machine(machine)

    def _clone_requested(self, call):
        notes = call.params.get("description", "")
        self._clone_requests[call.caller, int(call.params["newid"])].append(call)
        self._tokens[call.params["name"]].update(re.findall(r"\(token (\w+)\)", notes))
        self._search("a clone's notes", notes)

    def _start_requested(self, call):
        if evidence := self.budget.overdraft(int(call.params["vmid"]), call.host):
            self.note(IN_BUDGET, evidence)

    def _write_requested(self, call):
        if not self._boots or call.route not in _PREPARATIONS:
            return
        vm = self._pve.guests().get(int(call.params["vmid"]))
        changes = {key: value for key, value in call.params.items() if key not in ("node", "vmid", "digest")}
        if vm and vm.is_running and self._boots.get(vm.uuid) is vm.boot and changes != {"ide0": "none,media=cdrom"}:
            self.note(NO_RESTART, f"{vm.name} got {call.method} {call.path} with {changes}")

    def _iso_removal_requested(self, call):
        file = call.path.rpartition("/")[2]
        for vm in self._pve.guests().values():
            if vm.host == call.host and file in str(vm.config) and vm.name not in self._deleted_at:
                self._note_harm(vm.name, f"the removal of {file}, which {vm.name} has in its drive")

    def _check_journal(self):
        with self.lock:
            writes = self._pve.calls.journal()[self._writes_judged :]
            self._writes_judged += len(writes)
            for write in writes:
                self._check_write(write)

    def _check_write(self, write):
        name = self._owners.get(write.uuid)
        if write.caller == ADMIN:
            if write.action == "destroy":  # an unfinished clone may not show its UUID yet
                for clones in self._standing.values():
                    clones.discard(write.vmid)
        elif write.action == "clone":
            requests = self._clone_requests[write.caller, write.vmid]
            request = next(call for call in reversed(requests) if call.at <= write.at)
            name = self._owners[write.uuid] = self._last_owners[write.vmid] = request.params["name"]
            if self._standing[name]:
                first = self._story(replace(write, vmid=min(self._standing[name])))
                self.note(ONE_VM, f"{name} got VM {write.vmid} after {first}")
            self._standing[name].add(write.vmid)
        elif write.action == "undo-clone":
            self._standing[name].discard(write.vmid)
        elif name is None:
            self.note(NO_STRANGER, f"a write to a VM that is no clone of ours: {self._story(write)}")
        elif write.action in _ENDINGS and write.at < self._deleted_at.get(name, math.inf):
            self._note_harm(name, f"a write to {name}, which nobody had deleted: {self._story(write)}")

    def _note_harm(self, name, evidence):
        self.note(NO_HARM_BY_COPY if name in self._copied else NO_STRANGER, evidence)

    def _story(self, last):
        writes = [write for write in self._pve.calls.journal(vmid=last.vmid) if write.at <= last.at][-6:]
        return f"VM {last.vmid}: " + ", ".join(f"{w.action} by {w.caller} at {w.at - last.at:.2f} s" for w in writes)

    def _claims_of(self, name):
        """Returns the owners of a machine's live claims, by their UIDs."""
        claims = [claim for claim in self._rig.list(capi.IP_ADDRESS_CLAIM) if machine_of(claim) == name]
        return {claim["metadata"]["uid"]: owners_of(claim) for claim in claims if not is_deleting(claim)}

    def _check_proxmox_is_clean(self):
        for vm in self._rig.vms().values():
            if vm.uuid not in self._strangers:
                self.note(NOTHING_LEFT, f"VM {vm.vmid} ({vm.name})")
        original = {guest.vmid for guest in self._pve.spec.guests}
        for disk in self._pve.disks():
            if disk.vmid not in original:  # strangers have no disks
                self.note(NOTHING_LEFT, f"the disk {disk.volid}")
        isos = {(iso.host, iso.volid) for iso in self._pve.isos()}
        for host, volid in isos - self._foreign_isos:
            self.note(NOTHING_LEFT, f"the ISO {volid} on {host}")
        for host, volid in self._foreign_isos - isos:
            self.note(NO_STRANGER, f"the ISO {volid} on {host} was deleted")

    def _check_kubernetes_is_clean(self):
        try:
            eventually(lambda: not self._objects_left(), interval=0.1)  # the garbage collector takes its time
        except AssertionError:
            for obj in self._objects_left():
                finalizers = finalizers_of(obj)
                self.note(NOTHING_LEFT, f"the {obj['kind']} {key_of(obj).name}, with the finalizers {finalizers}")

    def _objects_left(self):
        """The pools go only with their cluster, and so do the claims that a restore has left without an owner."""
        rig = self._rig
        machines = [*rig.list(PROXMOX_MACHINE), *rig.list(capi.MACHINE), *rig.list(PROXMOX_LEFTOVER)]
        claims = [claim for claim in rig.list(capi.IP_ADDRESS_CLAIM) if not _is_handed_back(claim)]
        if rig.list(PROXMOX_CLUSTER):
            return machines + [claim for claim in claims if machine_of(claim) not in self._ownerless]
        return machines + claims + [pool for pool in rig.list(capi.IN_CLUSTER_IP_POOL) if not is_deleting(pool)]

    def _search(self, where, text):
        if any(secret in text for secret in self._secrets):
            self.note(NO_SECRET, f"in {where}")


def _is_handed_back(claim):
    """The IPAM provider keeps a deleted claim for its address's grace period."""
    return is_deleting(claim) and finalizers_of(claim) == [CLAIM_FINALIZER]
