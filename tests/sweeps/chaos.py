"""The chaos run: machines come and go while Proxmox misbehaves and the controller is killed.

The seed decides every draw. Threads and processes still interleave as they like, so no two runs are quite the same.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import dig
from tests.controllers.rig import a_lab, a_template
from tests.sweeps.invariants import Witness
from tests.sweeps.mischief import Mischief

TICK_SECONDS = 0.1
STUCK_SECONDS = 300
MACHINE_GIB = 4
SHAPES = [
    {},
    {"templateID": 9001},  # on local storage, so it is migrated to its host
    {"disks": {"additionalVolumes": [{"disk": "scsi1", "sizeGb": 10, "storage": "ceph"}]}},
]


@dataclass(frozen=True)
class Plan:
    seed: int
    lifetimes: int
    room_per_host: int  # in machines; a few more than fit are asked for
    kill_seconds: float  # the mean time that a controller is left to work
    settle_seconds: float
    fault_share: float  # of all writes, and of all tasks
    calm_lifetimes: int = 0  # the last so many see faults and no kills


@dataclass
class Figures:
    plan: Plan
    seconds: float = 0
    ended: Counter = field(default_factory=Counter)  # lifetimes, by how far they got
    kills: int = 0
    faults: Counter = field(default_factory=Counter)
    resident_mib: dict[int, float] = field(default_factory=dict)  # by the number of lifetimes that had ended

    def __str__(self):
        def listed(counts):
            return ", ".join(f"{count} {kind}" for kind, count in counts.most_common())

        memory = ", ".join(f"{count}: {mib:.1f}" for count, mib in self.resident_mib.items())
        lines = [
            f"seed {self.plan.seed}: {self.ended.total()} lifetimes in {self.seconds:.0f} s ({listed(self.ended)})",
            f"kills: {self.kills}",
            f"faults: {self.faults.total()} ({listed(self.faults)})",
            memory and f"resident MiB of the last controller, by lifetimes ended: {memory}",
        ]
        return "\n".join(filter(None, lines))


@dataclass
class _Life:
    created_at: float
    delete_at: float | None  # None until it is provisioned, unless it is to be cut short
    is_provisioned: bool = False
    is_deleted: bool = False


class Chaos:
    def __init__(self, rig, replicas, plan):
        self._rig, self._replicas, self._plan = rig, replicas, plan
        self._random = random.Random(plan.seed)
        self._lives = {}
        self._kill_at = None
        self.figures = Figures(plan)

    def run(self):
        """Returns the violations."""
        rig, plan, started = self._rig, self._plan, time.monotonic()
        rig.simulate = partial(rig.simulate, seed=plan.seed, history=None)  # the whole journal is judged
        rig.start(self._lab(), controller=False)
        rig.pve.set_timing(clone=0.2, task=0.03, boot=0.1, stats_lag=1, lock_wait=2)
        # An address rests for a minute after its machine has gone, so it takes many.
        rig.cluster(ipv4Config={"addresses": ["198.18.0.20-198.18.7.250"], "prefix": 21, "gateway": "198.18.0.1"})
        self._witness = witness = Witness(rig)
        self._mischief = mischief = Mischief(rig.pve, witness, plan)
        self._start_controller()
        try:
            while self.figures.ended.total() < plan.lifetimes:
                self._tend_controller()
                self._tend_machines()
                mischief.tick()
                time.sleep(TICK_SECONDS)
            mischief.end()
            return witness.violations(self._replicas.log)
        finally:
            witness.close()
            self.figures.seconds, self.figures.faults = time.monotonic() - started, mischief.counts()

    def _lab(self):
        gib = self._plan.room_per_host * MACHINE_GIB + 1  # and a little for strangers
        hosts = [{"name": f"pve{n}", "memoryGiB": gib, "cpus": 32} for n in (1, 2, 3)]
        return a_lab(hosts, guests=[a_template(), a_template(9001, storage="local-lvm")])

    def _start_controller(self):
        settings = {"settle_seconds": self._plan.settle_seconds, "clones_per_storage": 4, "poll_seconds": 1}
        replica = self._replicas.start(self._rig, **settings)
        self._witness.keep_secret(replica.secret)
        self._kill_at = None

    def _tend_controller(self):
        replica, plan, now = self._replicas[-1], self._plan, time.monotonic()
        assert replica.process.poll() is None, f"the controller has exited: {replica.log[-2000:]}"
        if self._kill_at is None:
            if '"reconciling"' in replica.log:
                self._kill_at = now + self._random.uniform(0, 2 * plan.kill_seconds)
        elif now > self._kill_at and self.figures.ended.total() < plan.lifetimes - plan.calm_lifetimes:
            replica.kill()
            self.figures.kills += 1
            self._start_controller()

    def _tend_machines(self):
        for name, life in list(self._lives.items()):
            machine = self._witness.machines.get(self._rig.key(name))
            if machine:
                self._tend(name, life, machine)
            elif life.is_deleted:
                self._bury(name, life)
        ended = self.figures.ended.total()
        for number in range(ended + len(self._lives), min(ended + 4 * self._plan.room_per_host, self._plan.lifetimes)):
            self._create(f"m{number}")

    def _create(self, name):
        self._rig.machine(name, memoryMiB=1024 * MACHINE_GIB, **self._random.choice(SHAPES))
        now, is_cut_short = time.monotonic(), self._random.random() < 0.3
        self._lives[name] = _Life(now, now + self._random.uniform(0, 4) if is_cut_short else None)

    def _tend(self, name, life, machine):
        now, ready = time.monotonic(), find_condition(machine, "Ready") or {}
        assert now < life.created_at + STUCK_SECONDS, f"{name} is stuck: {ready}; {machine['metadata']}"
        self._mischief.follow_advice(ready.get("message", ""))
        if life.is_deleted:
            return
        if not life.is_provisioned and dig(machine, "status", "initialization", "provisioned"):
            self._witness.check_provisioned(machine)
            life.is_provisioned, life.delete_at = True, now + self._random.uniform(0, 2)
        # Core would leave a ProxmoxMachine behind whose Machine it had not seen yet.
        if life.delete_at and now > life.delete_at and dig(machine, "metadata", "ownerReferences"):
            self._mischief.before_deletion(machine)
            self._witness.delete(name)
            life.is_deleted = True

    def _bury(self, name, life):
        del self._lives[name]
        self.figures.ended["provisioned" if life.is_provisioned else "deleted on the way"] += 1
        count, plan = self.figures.ended.total(), self._plan
        if plan.calm_lifetimes and count > plan.lifetimes - plan.calm_lifetimes and count % 50 == 0:
            self.figures.resident_mib[count] = self._replicas[-1].resident_mib
