"""The controller dies before, during and after each write of a leftover's life."""

from contextlib import closing, suppress
from functools import partial

import pytest

from capmox_py.api.leftover import LEFTOVER_FINALIZER
from capmox_py.api.names import MACHINE_FINALIZER
from capmox_py.controllers.cache import PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.controllers.leftover import flow, handover
from capmox_py.kube import capi
from capmox_py.kube.errors import KubeError
from capmox_py.kube.objects import finalizers_of, is_deleting
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.call import Interrupted
from capmox_py.proxmox.errors import ProxmoxError
from tests.controllers.losses import lose
from tests.controllers.rig import QUICK, SteppedRig
from tests.stepped.world import stepped_world
from tests.sweeps.crashes import is_report
from tests.sweeps.wire import Crash, When, Wire
from tests.waiting import eventually, let_pass

DUAL_STACK = {"ipv6Config": {"addresses": ["2001:db8::20-2001:db8::30"], "prefix": 64, "gateway": "2001:db8::1"}}
KEEPERS = {PROXMOX_MACHINE: MACHINE_FINALIZER, PROXMOX_LEFTOVER: LEFTOVER_FINALIZER}


class Life:
    """A machine with an ISO and two claims is deleted on a lost host. That host returns, or is removed."""

    def __init__(self, rig, crash, ending):
        self.rig, self.wire, self.losses, self._ending = rig, Wire(crash), [], ending
        self._has_successor = False

    def run(self):
        rig = self.rig
        rig.start()
        rig.core.hold_nodes()
        rig.cluster(**DUAL_STACK)
        rig.provisioned(rig.machine(allowedNodes=["pve2"]))
        self._uuid = rig.vm().uuid
        with pytest.MonkeyPatch.context() as self._wiring, pytest.MonkeyPatch.context() as patch:
            self.wire.tap(rig, self._wiring)
            patch.setattr(rig.world.api, "_store", partial(self._store, rig.world.api._store))
            rig.pve.faults.before("*", "*", lambda _: self._take_freed_vmid(), times=None)
            lose(rig, "pve2")
            rig.delete()
            self._await(lambda: not rig.list(capi.MACHINE))
            if self._ending == "the host is removed":
                rig.pve.remove_host("pve2", with_configs=False)
            else:
                rig.pve.set_host("pve2", "online")
            self._await(lambda: not rig.list(PROXMOX_LEFTOVER))
        return self

    def left(self):
        """Returns what is left that should not be, and the writes that a stranger got."""
        rig = self.rig
        rig.polls(2)
        vms = [vm.vmid for vm in rig.vms().values() if vm.uuid == self._uuid and self._ending != "the host is removed"]
        claims = [claim["metadata"]["name"] for claim in rig.list(capi.IP_ADDRESS_CLAIM) if not is_deleting(claim)]
        harm = [write for write in rig.writes() if write.uuid != self._uuid]
        return [*vms, *rig.pve.isos(), *claims, *rig.list(PROXMOX_LEFTOVER), *harm]

    def _await(self, is_there):
        def check():
            if self.wire.is_cut and not self._has_successor:
                self._replace_controller()
            return is_there()

        eventually(check)

    def _replace_controller(self):
        rig, self._has_successor = self.rig, True
        rig.stop_controller()
        self._wiring.undo()
        if self._ending == "the host returns at the crash":
            rig.pve.set_host("pve2", "online")
        rig.start_controller()
        if self.wire.in_flight:
            let_pass(0.8 * QUICK["settle_seconds"])
            with suppress(KubeError, ProxmoxError, Interrupted):
                self.wire.in_flight()

    def _store(self, store, *arguments):
        """Judges each state that the API ever has."""
        answer, rig = store(*arguments), self.rig
        has_vm = any(vm.uuid == self._uuid for vm in rig.vms().values()) and "pve2" in rig.pve._datacenter.hosts
        objects = [
            obj for kind, finalizer in KEEPERS.items() for obj in rig.list(kind) if finalizer in finalizers_of(obj)
        ]
        records = [record for obj in objects if (record := own_record(obj))]
        if (has_vm or rig.pve.isos()) and not any(record.iso and record.uuid == self._uuid for record in records):
            self.losses.append("the record")
        if has_vm and sum(not is_deleting(claim) for claim in rig.list(capi.IP_ADDRESS_CLAIM)) != 2:
            self.losses.append("a claim")
        if len(rig.list(PROXMOX_LEFTOVER)) > 1:
            self.losses.append("a second leftover")
        return answer

    def _take_freed_vmid(self):
        if 100 not in self.rig.pve.guests():
            self.rig.pve.add_guest(100, "pve2", {"name": "m"}, status="stopped")


def live(crash, ending):
    """Returns the first controller's writes, whether it died, and all that went wrong."""
    with stepped_world() as world, closing(SteppedRig(world)) as rig:
        life = Life(rig, crash, ending).run()
        return life.wire.writes, life.wire.is_cut, [*dict.fromkeys(life.losses), *life.left()]


@pytest.mark.usefixtures("logs")
@pytest.mark.parametrize(
    ("ending", "count"), [("the host returns", 11), ("the host returns at the crash", 5), ("the host is removed", 3)]
)
def test_no_crash_loses_the_record_the_iso_or_a_claim(ending, count):
    writes, _, harm = live(None, ending)
    writes = [write for write in writes if not is_report(write)]
    assert harm == []
    # Until the machine has gone, or from then on, an ending is no different from the first.
    writes = {"the host returns at the crash": writes[:5], "the host is removed": writes[5:]}.get(ending, writes)
    assert len(writes) == count, writes

    outcomes = {str(Crash(when, write)): live(Crash(when, write), ending)[1:] for write in writes for when in When}
    assert {crash: outcome for crash, outcome in outcomes.items() if outcome != (True, [])} == {}


@pytest.mark.usefixtures("logs")
def test_the_sweep_sees_claims_that_are_not_handed_over(monkeypatch):
    monkeypatch.setattr(handover, "own", lambda *_: None)
    monkeypatch.setattr(flow, "keep_claims", lambda *_: None)
    assert "a claim" in live(None, "the host returns")[2]
