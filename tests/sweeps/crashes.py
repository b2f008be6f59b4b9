"""The crash sweep: one machine's life, over and over, with the controller dying at another write each time."""

import math
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.controllers.manager import Manager
from capmox_py.controllers.settings import Settings
from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import KubeError
from capmox_py.kube.objects import dig
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.core import Core
from capmox_py.placement.requests import own_record
from capmox_py.proxmox import transport
from capmox_py.proxmox.call import Interrupted
from capmox_py.proxmox.errors import ProxmoxError
from tests.controllers.rig import QUICK, USER_DATA, Rig, a_lab
from tests.sweeps.invariants import Witness
from tests.sweeps.wire import Crash, Wire, WiredTransport
from tests.waiting import eventually

SIDE_BY_SIDE = 6
SETTLE_SECONDS = 1
PATIENCE_SECONDS = 90


class Outcome(NamedTuple):
    crash: Crash | None
    has_crashed: bool
    writes: list[str]  # those of the first controller
    violations: list


class Sweep:
    """Set `lab`, `machine` (fields of its spec) and `settings` before a run to change what is lived through."""

    def __init__(self, kube, kubeconfig, logs):
        self.kube, self.kubeconfig, self.logs = kube, kubeconfig, logs
        # pve1 is too full, so a placement that forgets the budget shows.
        hog = {"vmid": 500, "host": "pve1", "status": "running", "config": {"name": "hog", "memory": 63488}}
        self.lab = a_lab(hosts=2, guests=[*a_lab().guests, hog])
        self.machine = {}
        self.settings = QUICK | {"settle_seconds": SETTLE_SECONDS, "poll_seconds": 2}
        # From the successor's start until a write that was on its way lands. None is once the life is over.
        self.late_seconds = 0.8 * SETTLE_SECONDS
        self.wires = {}  # by Proxmox login
        self._thread = threading.local()
        self._cores = []

    def discover(self):
        """The writes of a life without a crash."""
        outcome = self.live(None)
        assert not outcome.violations, outcome.violations
        return outcome.writes

    def run(self, crashes):
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            return list(pool.map(self.live, crashes))

    def live(self, crash):
        with ExitStack() as cleanup:
            return _Life(self, self._namespace(), crash, cleanup).run()

    def close(self):
        for core in self._cores:
            core.stop()

    def _namespace(self):
        """Each thread has one, with the stand-in for core, and lives one life at a time there."""
        if not hasattr(self._thread, "namespace"):
            self._thread.namespace = name = f"crash-{uuid.uuid4().hex[:10]}"
            self.kube.create(NAMESPACE, {"metadata": {"name": name}})
            core = Core(self.kube, name)
            core.start()
            self._cores.append(core)
        return self._thread.namespace


@pytest.fixture
def sweep(kube, controller_kubeconfig, logs, monkeypatch):
    sweep = Sweep(kube, controller_kubeconfig, logs)

    def send(call, endpoint, headers, login):
        return sweep.wires[login].to_proxmox(call, endpoint, headers, login)

    monkeypatch.setattr(transport, "send", send)
    yield sweep
    sweep.close()


def is_report(write):
    """Nothing is read back from these, and whether one is made at all can depend on how long a step takes."""
    return " status" in write or " events" in write


def assert_all_held(outcomes):
    broken = [f"{outcome.crash}: {outcome.violations}" for outcome in outcomes if outcome.violations]
    assert not broken, "\n".join(broken)
    missed = [str(o.crash) for o in outcomes if not o.has_crashed and not is_report(o.crash.write)]
    assert not missed, f"these crashes never happened: {missed}"


class _Life:
    """In a Proxmox of its own, where strangers are quick to take a VMID."""

    def __init__(self, sweep, namespace, crash, cleanup):
        self._sweep, self._crash, self._cleanup = sweep, crash, cleanup
        self._name = f"life-{uuid.uuid4().hex[:10]}"  # of its cluster and its machine
        self._rig = cleanup.enter_context(closing(Rig(sweep.kube, None, namespace)))
        self._pve = self._rig.pve = self._rig.simulate(sweep.lab)
        self._rig.secret("bootstrap", value=USER_DATA)
        self._witness = cleanup.enter_context(closing(Witness(self._rig)))
        self._pve.faults.before("*", "*", lambda _: self._take_freed_vmid(), times=None)
        self._has_namesake = False
        self._visitor = None
        self._lands_at = math.inf
        self._landing = threading.Lock()
        self._wire = Wire(crash)
        self._first = self._start_controller("first", self._wire)
        self._successor = None

    def run(self):
        rig, witness, name = self._rig, self._witness, self._name
        rig.cluster(name)
        self._await("the cluster", lambda: dig(rig.get(name, capi.CLUSTER), "status", "initialization"))
        rig.machine(name, name, **self._sweep.machine)
        self._await("the machine", self._has_joined)
        witness.check_provisioned(self._machine())
        witness.delete(name)
        self._await("the machine's deletion", lambda: self._machine() is None)
        rig.delete(name, capi.CLUSTER)
        self._await("the cluster's deletion", lambda: not rig.list(PROXMOX_CLUSTER))
        self._lands_at = 0
        self._land_if_due()
        violations = witness.violations(str(self._sweep.logs))
        return Outcome(self._crash, self._wire.is_cut, list(self._wire.writes), violations)

    def _machine(self):
        return self._witness.machines.get(self._rig.key(self._name))

    def _has_joined(self):
        machine = self._machine()
        record = machine and own_record(machine)
        return record and not record.iso and dig(find_condition(machine, "Ready"), "status") == "True"

    def _await(self, what, is_there):
        def check():
            if self._wire.is_cut and not self._successor:
                self._replace_controller()
            self._land_if_due()
            assert is_there(), f"{self._crash}: {what} is stuck at {find_condition(self._machine() or {}, 'Ready')}"
            return True

        eventually(check, PATIENCE_SECONDS)

    def _start_controller(self, name, wire):
        login = f"{name}@pve!{self._name}"
        environment = self._pve.add_token(login)
        self._witness.keep_secret(environment["PROXMOX_SECRET"])
        self._sweep.wires[login] = wire
        client = self._cleanup.enter_context(closing(Client(WiredTransport(self._sweep.kubeconfig, wire), True, 30)))
        manager = Manager(client, Settings(environment, self._rig.namespace, **self._sweep.settings))
        self._cleanup.callback(manager.stop)
        manager.start()
        return manager

    def _replace_controller(self):
        self._first.stop()  # only to end its threads: it has been cut off already
        self._take_recorded_vmid()
        self._lands_at = time.monotonic() + (self._sweep.late_seconds or math.inf)
        self._successor = self._start_controller("second", Wire(on_request=self._land_if_due))

    def _land_if_due(self):
        """The successor's requests wait for this, so however busy the computer, it lands within the settling time."""
        with self._landing:
            if self._wire.in_flight and time.monotonic() >= self._lands_at:
                if self._visitor:  # it leaves just in time for a late clone to succeed
                    self._pve.remove_guest(self._visitor.vmid)
                with suppress(KubeError, ProxmoxError, Interrupted):
                    self._wire.in_flight()
                self._wire.in_flight = None

    def _take_recorded_vmid(self):
        """While no controller runs, a stranger takes the VMID that was chosen and not cloned to yet."""
        record = next(map(own_record, self._rig.list()), None)
        if record and not record.uuid and record.vmid not in self._pve.guests():
            self._visitor = self._witness.add_stranger(record.vmid, "pve1", "stranger", "running")

    def _take_freed_vmid(self):
        """Before anyone can see that our VM is gone, another has its VMID, its name and its host."""
        with self._witness.lock:
            freed = [write.vmid for write in self._rig.writes("destroy") if write.vmid not in self._pve.guests()]
            if freed and not self._has_namesake:
                self._has_namesake = True
                # Proxmox itself would refuse to destroy one that runs, or to shut down one that does not.
                is_destroy = self._crash and self._crash.write.startswith("DELETE")
                self._witness.add_stranger(freed[0], "pve2", self._name, "stopped" if is_destroy else "running")
