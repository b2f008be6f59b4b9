"""Seeded chaos around migrations, on a manual clock. Hosts are nearly full, so that a lost charge overfills one."""

import os
import random
from collections import Counter
from contextlib import closing

import pytest

from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube.objects import is_deleting, key_of
from capmox_py.placement import placer
from capmox_py.scheduler.charges import PlacedMachine
from tests.controllers.moves import DRAIN, LIVE, MIGRATE, all_joined, move_to
from tests.controllers.rig import SteppedRig, a_lab
from tests.stepped.world import stepped_world
from tests.sweeps.migrations import IN_BUDGET, ONE_PER_HOST, MoveWitness
from tests.waiting import eventually, let_pass

SETTINGS = {"settle_seconds": 6, "poll_seconds": 3, "max_backoff_seconds": 2, "shutdown_seconds": 1}
HOSTS = ["pve1", "pve2", "pve3", "pve4"]
STAGES = ["queued", "locked", "work", "moved", "resumed", "unlocking"]
ROUNDS = 600 if os.environ.get("E2E_LONG") else 120


class Chaos:
    def __init__(self, rig, seed):
        self._rig, self._random, self._seed = rig, random.Random(seed), seed
        self._drained = self._dead = None
        self._visitors = []
        self.deeds = Counter()

    def run(self, rounds):
        """Returns the violations. It ends at the first."""
        self._set_up()
        deeds = {
            self._ask_for_move: 8,
            self._toggle_drain: 2,
            self._come_or_go: 4,
            self._restart: 1,
            self._cut_power: 1,
        }
        for _ in range(rounds):
            [deed] = self._random.choices(list(deeds), list(deeds.values()))
            self.deeds[deed.__name__.strip("_").replace("_", " ")] += 1
            deed()
            let_pass(self._random.uniform(0, 6))
            self._act_as_admin(probability=0.3)
            if violations := self._witness.violations():
                return violations
        return self._judge_the_end()

    def _set_up(self):
        rig = self._rig
        simulate = rig.simulate
        rig.simulate = lambda lab: simulate(lab, seed=self._seed, history=None)
        rig.start(a_lab([{"name": name, "memoryGiB": 12, "cpus": 32} for name in HOSTS]))
        for name in HOSTS:
            rig.host(name)
        rig.cluster(control_plane="cp", schedulerHints=LIVE)
        rig.control_plane("cp", 3)
        rig.deployment("workers", 4)
        self._names = sorted(name for names in all_joined(rig, 7).values() for name in names)
        self._pve, self._witness = rig.pve, MoveWitness(rig)
        for name in self._names[-2:]:
            rig.pve.set_ha(rig.vm(name).vmid)
        rig.pve.set_timing(stats_lag=2, ha_delay=1, tasks={"qmigrate": 3})
        faults = rig.pve.faults
        self._faults = {
            **{f"failed at {stage}": faults.fail_task("qmigrate", stage=stage, probability=0.05) for stage in STAGES},
            **{f"killed at {stage}": faults.kill_task("qmigrate", stage=stage, probability=0.03) for stage in STAGES},
            "lost reply": faults.lose_reply("POST", MIGRATE, probability=0.15),
            "late request": faults.deliver_late("POST", MIGRATE, seconds=4, probability=0.1),
            "dropped request": faults.drop("POST", MIGRATE, probability=0.05),
            "refusal": faults.refuse("POST", MIGRATE, probability=0.05),
            "dropped read": faults.drop("GET", "/nodes/*", probability=0.02),
        }
        for stage in ("moved", "resumed"):
            faults.hold_task("qmigrate", seconds=2, stage=stage, probability=0.5)

    def _ask_for_move(self):
        move_to(self._rig, self._random.choice(HOSTS), self._random.choice(self._names))

    def _toggle_drain(self):
        host = self._drained or self._random.choice(HOSTS)
        self._rig.patch(host, {"spec": dict.fromkeys(DRAIN) if self._drained else DRAIN}, PROXMOX_HOST)
        self._drained = None if self._drained else host

    def _come_or_go(self):
        """Other machines compete for the room, and some are deleted on their way to another host."""
        if len(self._visitors) < 3:
            self._visitors.append(self._rig.machine(f"visitor-{self.deeds['come or go']}"))
            move_to(self._rig, self._random.choice(HOSTS), self._visitors[-1])
        else:
            self._rig.delete(self._visitors.pop(self._random.randrange(3)))

    def _restart(self):
        self._rig.restart_controller()

    def _cut_power(self):
        """Only while a migration runs, and never the template's host, where a clone would need an admin too."""
        running = [vm for vm in self._pve.guests().values() if vm.also_on]
        hosts = sorted({host for vm in running for host in (vm.host, vm.also_on)} - {"pve1"})
        if hosts and not self._dead:
            self._dead = self._random.choice(hosts)
            self._pve.set_host(self._dead, "offline")
            self.deeds["host died in a migration"] += 1

    def _act_as_admin(self, probability):
        """Switches a host on again, and does what a machine's condition asks for."""
        rig = self._rig
        if self._dead and self._random.random() < probability:
            self._pve.set_host(self._dead, "online")
            self._dead = None
        moving = {int(task.id) for task in self._pve.tasks("qmigrate") if task.exit_status is None}
        for obj in rig.list():
            name, vmid = key_of(obj).name, obj["spec"].get("virtualMachineID")
            vm = self._pve.guests().get(vmid)
            if not vm or vmid in moving or self._dead or self._random.random() >= probability:
                continue
            reasons = {each["reason"] for each in obj.get("status", {}).get("conditions", ())}
            if reasons & {"VMLocked", "VMNotRunning"} or (not vm.lock and (vm.also_on or vm.status == "paused")):
                self._pve.clear_up_migration(vmid)
                self.deeds["cleared up"] += 1
                if not vm.is_running and not is_deleting(obj) and name in self._names:
                    self._pve.start_guest(vmid)

    def _judge_the_end(self):
        self.deeds.update({name: fault.hits for name, fault in self._faults.items() if fault.hits})
        for fault in self._faults.values():
            fault.release()
        if self._drained:
            self._toggle_drain()
        for name in self._visitors:
            self._rig.delete(name)

        def is_over():
            self._act_as_admin(probability=1)
            return len(self._rig.list()) == len(self._rig.vms()) == 7 and self._witness.assert_at_rest()

        eventually(is_over, timeout=300)
        self._rig.all_provisioned(7)
        self.deeds["migrations"] = len(self._rig.writes("migrate"))
        return self._witness.violations()


def run(seed, rounds=ROUNDS):
    with stepped_world() as world, closing(SteppedRig(world, SETTINGS)) as rig:
        chaos = Chaos(rig, seed)
        return chaos.run(rounds), chaos.deeds


@pytest.mark.usefixtures("logs")
def test_migrations_that_fail_in_every_way(capsys):
    seed = int(os.environ.get("E2E_SEED") or random.randrange(10**6))
    with capsys.disabled():
        print(f"\nE2E_SEED={seed}")
        violations, deeds = run(seed)
        print(", ".join(f"{count} {deed}" for deed, count in deeds.most_common()))

    assert (violations, deeds["migrations"] > 5) == ([], True)


@pytest.mark.usefixtures("logs")
@pytest.mark.parametrize(
    ("guard", "invariant"),
    [((PlacedMachine, "arrival", None), IN_BUDGET), ((placer, "in_the_way", lambda *_: None), ONE_PER_HOST)],
    ids=["the target's charge", "turns"],
)
def test_the_run_fails_once_a_guard_is_taken_out(monkeypatch, guard, invariant):
    monkeypatch.setattr(*guard)
    assert any(invariant in {each.invariant for each in run(seed)[0]} for seed in range(10))
