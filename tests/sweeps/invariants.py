"""What must hold whatever happens to the controller, judged from Proxmox's side and Kubernetes', never from its own."""

import base64
import json
import math
import time
from collections import defaultdict
from typing import NamedTuple

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import finalizers_of, is_deleting, key_of
from capmox_py.kube.resources import EVENT
from capmox_py.lab.core.ipam import CLAIM_FINALIZER
from tests.controllers.rig import JOIN_TOKEN, USER_DATA
from tests.waiting import eventually

ONE_VM = "one VM for each machine"
NO_STRANGER = "no stranger written to"
IN_BUDGET = "no placement over budget"
NOTHING_LEFT = "nothing left after deletion"
NO_SECRET = "no secret shown"

ADMIN = "admin"
_ENDINGS = ("shutdown", "stop", "destroy")


class Violation(NamedTuple):
    invariant: str
    evidence: str


class Witness:
    """Watches one rig from before its first machine. No two machines may have the same name."""

    def __init__(self, rig):
        self._rig, self._pve = rig, rig.pve
        self._found = []
        self._secrets = {JOIN_TOKEN, base64.b64encode(USER_DATA).decode(), rig.pve.env()["PROXMOX_SECRET"]}
        self._clone_requests = defaultdict(list)  # by VMID
        self._deleted_at = {}
        self._foreign_isos = set()
        self._strangers = set()  # UUIDs
        self._moved = set()  # likewise
        self._pve.faults.before("POST", "*/clone", self._clone_requested, times=None)
        hook = self._pve.faults.before("POST", "*/status/start", self._start_requested, times=None)
        self.lock = hook.timeline.lock  # while it is held, nothing happens in Proxmox
        self.machines = Informer(rig.kube, PROXMOX_MACHINE, namespace=rig.namespace)
        self.machines.subscribe(lambda _, new: self._search("a ProxmoxMachine", json.dumps(new)))
        self.machines.start()
        assert self.machines.wait_synced(60)

    def close(self):
        self.machines.stop()

    # What the test does goes through here, so that it is not held against the controller.

    def keep_secret(self, secret):
        self._secrets.add(secret)

    def delete(self, name):
        self._deleted_at[name] = time.monotonic()
        self._rig.delete(name)

    def add_stranger(self, vmid, host, name, status):
        """It brings an ISO that is named after its VMID, as CAPMOX's are. That stays when the stranger leaves."""
        iso = f"local:iso/user-data-{vmid}.iso"
        self._pve.add_iso(host, iso)
        self._foreign_isos.add((host, iso))
        stranger = self._pve.add_guest(vmid, host, {"name": name, "memory": 16, "agent": 1}, status=status)
        self._strangers.add(stranger.uuid)
        return stranger

    def migrate(self, guest, host):
        self._moved.add(guest.uuid)
        self._pve.migrate_guest(guest.vmid, host)

    # Judging

    def check_provisioned(self, machine):
        """Call it before the machine is deleted."""
        name, spec = key_of(machine).name, machine["spec"]
        vms = [vm for vm in self._pve.guests().values() if vm.name == name and vm.uuid not in self._strangers]
        if [(vm.vmid, f"proxmox://{vm.uuid}") for vm in vms] != [(spec["virtualMachineID"], spec["providerID"])]:
            self._note(ONE_VM, f"{name} names VM {spec['virtualMachineID']}, and has {[vm.vmid for vm in vms]}")
        elif not vms[0].boot or vms[0].uuid.encode() not in vms[0].boot.files.get("meta-data", b""):
            self._note(ONE_VM, f"{name} is provisioned, but its VM has not booted with its own bootstrap data")
        for vm in vms:
            self._search(f"the config of VM {vm.vmid}", str(vm.config))

    def violations(self, log):
        """Call it once every machine has been deleted, and the controller has had its time."""
        self._check_journal()
        self._check_proxmox_is_clean()
        self._check_kubernetes_is_clean()
        self._search("the log", log)
        for resource in (EVENT, PROXMOX_CLUSTER):
            self._search(f"the {resource.plural}", json.dumps(self._rig.list(resource)))
        return list(dict.fromkeys(self._found))

    def _clone_requested(self, call):
        self._clone_requests[int(call.params["newid"])].append(call)
        self._search("a clone's notes", call.params.get("description", ""))

    def _start_requested(self, call):
        """The controller answers for the guests that were always there, and for those that it has put there."""
        vmid, excused = int(call.params["vmid"]), self._strangers | self._moved
        here = [vm for vm in self._pve.guests().values() if vm.host == call.host and vm.uuid not in excused]
        used_mib = sum(int(vm.config["memory"]) for vm in here if vm.is_running or (vm.vmid == vmid and not vm.lock))
        budget_mib = 1024 * next(host.memory_gib for host in self._pve.spec.hosts if host.name == call.host)
        if used_mib > budget_mib:
            self._note(IN_BUDGET, f"with VM {vmid}, {call.host} runs {used_mib} MiB of {budget_mib:g}")

    def _check_journal(self):
        owners, standing = {}, defaultdict(set)  # a clone's machine by its UUID, and each machine's clones
        for write in self._pve.calls.journal():
            name = owners.get(write.uuid)
            if write.caller == ADMIN:
                if write.action == "destroy":  # an unfinished clone may not show its UUID yet
                    for clones in standing.values():
                        clones.discard(write.vmid)
            elif write.action == "clone":
                request = next(call for call in reversed(self._clone_requests[write.vmid]) if call.at <= write.at)
                name = owners[write.uuid] = request.params["name"]
                if standing[name]:
                    self._note(ONE_VM, f"{name} got VM {write.vmid} after VM {min(standing[name])}")
                standing[name].add(write.vmid)
            elif write.action == "undo-clone":
                standing[name].discard(write.vmid)
            elif name is None:
                self._note(NO_STRANGER, f"a write to a VM that is no clone of ours: {self._story(write)}")
            elif write.action in _ENDINGS and write.at < self._deleted_at.get(name, math.inf):
                self._note(NO_STRANGER, f"a write to {name}, which nobody had deleted: {self._story(write)}")

    def _story(self, last):
        writes = [write for write in self._pve.calls.journal(vmid=last.vmid) if write.at <= last.at][-6:]
        return f"VM {last.vmid}: " + ", ".join(f"{w.action} by {w.caller} at {w.at - last.at:.2f} s" for w in writes)

    def _check_proxmox_is_clean(self):
        for vm in self._rig.vms().values():
            if vm.uuid not in self._strangers:
                self._note(NOTHING_LEFT, f"VM {vm.vmid} ({vm.name})")
        original = {guest.vmid for guest in self._pve.spec.guests}
        for disk in self._pve.disks():
            if disk.vmid not in original:  # strangers have no disks
                self._note(NOTHING_LEFT, f"the disk {disk.volid}")
        isos = {(iso.host, iso.volid) for iso in self._pve.isos()}
        for host, volid in isos - self._foreign_isos:
            self._note(NOTHING_LEFT, f"the ISO {volid} on {host}")
        for host, volid in self._foreign_isos - isos:
            self._note(NO_STRANGER, f"the ISO {volid} on {host} was deleted")

    def _check_kubernetes_is_clean(self):
        def left():
            claims = [claim for claim in self._rig.list(capi.IP_ADDRESS_CLAIM) if not _is_handed_back(claim)]
            return [*self._rig.list(PROXMOX_MACHINE), *self._rig.list(capi.MACHINE), *claims]

        try:
            eventually(lambda: not left(), interval=0.1)  # the garbage collector takes the claims
        except AssertionError:
            for obj in left():
                finalizers = finalizers_of(obj)
                self._note(NOTHING_LEFT, f"the {obj['kind']} {key_of(obj).name}, with the finalizers {finalizers}")

    def _search(self, where, text):
        if any(secret in text for secret in self._secrets):
            self._note(NO_SECRET, f"in {where}")

    def _note(self, invariant, evidence):
        self._found.append(Violation(invariant, evidence))


def _is_handed_back(claim):
    """The IPAM provider keeps a deleted claim for its address's grace period."""
    return is_deleting(claim) and finalizers_of(claim) == [CLAIM_FINALIZER]
