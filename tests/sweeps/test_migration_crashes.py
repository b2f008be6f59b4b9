"""The controller dies before, during and after each write of a migration."""

from contextlib import closing, suppress

import pytest

from capmox_py.controllers.vm import tasks
from capmox_py.kube.errors import KubeError
from capmox_py.proxmox.call import Interrupted
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.scheduler.charges import PlacedMachine
from tests.controllers.moves import DRAIN, LIVE, MIGRATE, move_to
from tests.controllers.rig import SteppedRig, a_lab, a_template
from tests.stepped.world import stepped_world
from tests.sweeps.migrations import IN_BUDGET, RECORDED_FIRST, MoveWitness
from tests.sweeps.wire import Crash, When, Wire
from tests.waiting import eventually, let_pass

SETTINGS = {"settle_seconds": 4, "poll_seconds": 2, "max_backoff_seconds": 2}
SEND = f"POST {MIGRATE} #1"
STORIES = ["by annotation", "in a drain", "under HA", "after a failure", "with its lock left", "withdrawn at the crash"]


class Life:
    """A machine moves from pve1 to pve2. Each host holds one such VM, and at the crash another asks for pve2."""

    def __init__(self, rig, story, crash):
        self.rig, self.wire, self._story, self._has_successor = rig, Wire(crash), story, False

    def run(self):
        rig = self.rig
        hosts = [{"name": name, "memoryGiB": 6, "cpus": 8} for name in ("pve1", "pve2")]
        rig.start(a_lab(hosts, guests=[a_template(storage="local-lvm"), a_template(9001, "pve2", "local-lvm")]))
        rig.cluster(schedulerHints=LIVE)
        rig.joined(rig.machine())
        rig.polls(1)
        self.witness = MoveWitness(rig)
        rig.pve.set_timing(stats_lag=2, ha_delay=1, tasks={"qmigrate": 8})
        with pytest.MonkeyPatch.context() as self._wiring:
            self.wire._record = rig.record()
            self.wire.tap(rig, self._wiring)
            self._begin()
            eventually(self._has_ended, timeout=120)
        return self

    def _begin(self):
        rig = self.rig
        if self._story == "under HA":
            rig.pve.set_ha(100)
        elif self._story == "after a failure":
            rig.pve.faults.fail_task("qmigrate")
        elif self._story == "with its lock left":
            rig.pve.faults.kill_task("qmigrate", stage="resumed")
        rig.host("pve1", **DRAIN) if self._story == "in a drain" else move_to(rig, "pve2")

    def _has_ended(self):
        """The other machine may get pve2 first, if the crash came before anything was sent."""
        rig = self.rig
        if self.wire.is_cut and not self._has_successor:
            self._replace_controller()
        if rig.condition("m", "Migrating").get("reason") == "VMLocked":
            rig.pve.clear_up_migration(100)
        is_taken = any(vm.host == "pve2" and vm.is_running for vm in rig.vms().values())
        return is_taken and (self.witness.violations() or self.witness.assert_at_rest())

    def _replace_controller(self):
        rig, self._has_successor = self.rig, True
        rig.stop_controller()
        self._wiring.undo()
        if self._story == "withdrawn at the crash":
            move_to(rig, None)
        rig.machine("other", sourceNode="pve2", templateID=9001, allowedNodes=["pve2"])
        rig.start_controller()
        if self.wire.in_flight:
            let_pass(0.8 * SETTINGS["settle_seconds"])
            with suppress(KubeError, ProxmoxError, Interrupted):
                self.wire.in_flight()
            let_pass(3)


def live(story, crash=None):
    """Returns the first controller's writes, whether it died, and the invariants that were broken."""
    with stepped_world() as world, closing(SteppedRig(world, SETTINGS)) as rig:
        life = Life(rig, story, crash).run()
        if not (broken := [each.invariant for each in life.witness.violations()]):
            assert [disk.host for disk in rig.pve.disks() if disk.vmid == 100] == [rig.vm().host]
            assert len(rig.writes("migrate")) == (rig.vm().host == "pve2")
        return life.wire.writes, life.wire.is_cut, broken


@pytest.mark.usefixtures("logs")
@pytest.mark.parametrize("story", STORIES)
def test_the_invariants_hold_wherever_the_controller_dies(story, capsys):
    writes, _, broken = live(story)
    writes = [write for write in writes if " events" not in write and (story == STORIES[0] or " status" not in write)]
    assert (broken, SEND in writes) == ([], True)

    outcomes = {str(Crash(when, write)): live(story, Crash(when, write))[1:] for write in writes for when in When}
    with capsys.disabled():
        print(f"\n{story}: {len(outcomes)} crashes, at {len(writes)} writes")
    assert {crash: outcome for crash, outcome in outcomes.items() if outcome != (True, [])} == {}


@pytest.mark.usefixtures("logs")
def test_a_target_that_is_not_charged_is_caught(monkeypatch):
    monkeypatch.setattr(PlacedMachine, "arrival", None)
    assert IN_BUDGET in live(STORIES[0], Crash(When.AFTER, SEND))[2]


@pytest.mark.usefixtures("logs")
def test_a_successor_that_does_not_wait_for_a_late_request_is_caught(monkeypatch):
    monkeypatch.setattr(tasks, "settle", lambda _: True)
    assert RECORDED_FIRST in (live("withdrawn at the crash", Crash(When.DURING, SEND))[2])
