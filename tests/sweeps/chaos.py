"""The chaos run: machines come and go while Proxmox misbehaves, operators slip, and the controller is killed.

The seed decides every draw. Threads and processes still interleave as they like, so no two runs are quite the same.
"""

import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from capmox_py.kube.resources import NAMESPACE
from tests.controllers.rig import Rig, a_lab, a_template
from tests.sweeps.copies import Copies
from tests.sweeps.edits import Edits
from tests.sweeps.invariants import Witness
from tests.sweeps.lives import MACHINE_GIB, Lives
from tests.sweeps.mischief import Mischief
from tests.sweeps.processes import Controllers
from tests.sweeps.restores import Restores
from tests.sweeps.stories import until

TICK_SECONDS = 0.1
# Of each hundred lifetimes, how many have ended when the cluster is backed up for a restore, and when a rival starts.
RESTORES_AT, RIVAL_AT = (5, 60), 30


@dataclass(frozen=True)
class Plan:
    seed: int
    lifetimes: int
    room_per_host: int  # in machines; a few more than fit are asked for
    kill_seconds: float  # the mean time that a controller is left to work
    settle_seconds: float
    fault_share: float  # of all writes, and of all tasks
    calm_lifetimes: int = 0  # the last so many see no kills, and so no restore of the cluster and no rival
    copies_at_once: int = 2
    has_restores_and_rivals: bool = True
    mutation: str | None = None  # a guard that every controller lacks; see mutant.py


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


class Chaos:
    def __init__(self, rig, replicas, plan):
        self._rig, self._replicas, self._plan = rig, replicas, plan
        self._stories = []
        self.figures = Figures(plan)

    def run(self):
        """Returns the violations. It ends at the first, since what follows would only be its echo."""
        started = time.monotonic()
        with ExitStack() as cleanup:
            self._set_up(cleanup)
            cleanup.callback(lambda: self._count(time.monotonic() - started))
            while not self._lives.are_over:
                self._tick()
                if violations := self._witness.violations_so_far():
                    return violations
                time.sleep(TICK_SECONDS)
            return self._judge_the_end()

    def _set_up(self, cleanup):
        rig, plan = self._rig, self._plan
        rig.simulate = partial(rig.simulate, seed=plan.seed, history=None)  # the whole journal is judged
        rig.start(self._lab(), controller=False)
        rig.pve.set_timing(clone=0.2, task=0.03, boot=0.1, stats_lag=1, lock_wait=2, ha_fence=3)
        # An address rests for a minute after its machine has gone, so it takes many.
        pool = {"addresses": ["198.18.0.20-198.18.7.250"], "prefix": 21, "gateway": "198.18.0.1"}
        rig.cluster(ipv4Config=pool, lostHostTimeoutSeconds=1)
        self._witness = witness = cleanup.enter_context(closing(Witness(rig)))
        self._mischief = mischief = Mischief(rig.pve, witness, plan)
        self._lives = lives = Lives(rig, witness, mischief, plan)
        self._controllers = Controllers(rig, self._replicas, witness, plan)
        edits = Edits(rig.pve, witness, mischief, lives, plan)
        copies = Copies(rig, self._other_namespace(cleanup), witness, mischief, lives, edits, plan)
        self._stories += [edits.keep_resizing(), edits.keep_removing_notes()]
        self._stories += [copies.keep_copying() for _ in range(plan.copies_at_once)]
        if plan.has_restores_and_rivals:
            restores = Restores(rig, witness, mischief, lives, edits, plan)
            self._stories += [self._upheavals(restores), *(restores.keep_restoring_machines() for _ in range(3))]

    def _lab(self):
        gib = self._plan.room_per_host * MACHINE_GIB + 1  # and a little for strangers
        hosts = [{"name": f"pve{n}", "memoryGiB": gib, "cpus": 32} for n in (1, 2, 3)]
        return a_lab(hosts, guests=[a_template(), a_template(9001, storage="local-lvm")])

    def _other_namespace(self, cleanup):
        """Returns its rig. It has a cluster on the same Proxmox, and a controller that sees no other namespace."""
        name = f"{self._rig.namespace}-copies"
        self._rig.kube.create(NAMESPACE, {"metadata": {"name": name}})
        rig = cleanup.enter_context(closing(Rig(self._rig.kube, None, name)))
        rig.simulate = lambda _: self._rig.pve
        rig.start(controller=False).cluster()
        replica = self._controllers.start(rig)
        cleanup.callback(replica.kill)
        self._witness.bar(replica.login)
        return rig

    def _upheavals(self, restores):
        """A story of the mishaps that concern every machine, one after the other."""
        for count in range(self._plan.lifetimes - self._plan.calm_lifetimes):
            yield from until(lambda count=count: len(self._lives.ended) >= count, "the next lifetime's end")
            if self._is_calm:  # a mishap can outlast many lifetimes, so this story may lag far behind the count
                return
            if count % 100 in RESTORES_AT:
                yield from restores.restore_cluster(self._controllers)
            elif count % 100 == RIVAL_AT:
                yield from self._controllers.run_a_rival()
                self._mischief.count("rival controllers")

    @property
    def _is_calm(self):
        return len(self._lives.ended) >= self._plan.lifetimes - self._plan.calm_lifetimes

    def _tick(self):
        self._controllers.may_kill = not self._is_calm
        self._controllers.tick()
        self._lives.tick()
        self._mischief.tick()
        for story in self._stories:
            next(story, None)
        # A restore that began before the calm may still have the controller stopped.
        if self._plan.calm_lifetimes and self._is_calm and (controller := self._controllers.current):
            self.figures.resident_mib.setdefault(len(self._lives.ended) // 50 * 50, controller.resident_mib)

    def _judge_the_end(self):
        self._mischief.end()
        self._controllers.check_for_false_alarms()
        if violations := self._witness.violations(self._replicas.log):
            return violations
        self._rig.delete("c", capi.CLUSTER)
        self._rig.gone("c", PROXMOX_CLUSTER)
        return self._witness.violations(self._replicas.log)

    def _count(self, seconds):
        figures = self.figures
        figures.seconds, figures.kills, figures.faults = seconds, self._controllers.kills, self._mischief.counts()
        figures.ended = Counter(self._lives.ended.values())
