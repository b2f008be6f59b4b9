"""The controllers of a chaos run: one that is killed again and again, and now and then a rival beside it."""

import random
import time
from contextlib import contextmanager

from tests.sweeps.invariants import TRUE_REPORT
from tests.sweeps.stories import pause, until

_COMPLAINT = "another controller"
_RIVALRY_SECONDS = 10
_COMPLAINT_SECONDS = 40


class Controllers:
    def __init__(self, rig, replicas, witness, plan):
        self.kills = 0
        self.may_kill = True
        self._rig, self._replicas, self._witness, self._plan = rig, replicas, witness, plan
        self._random = random.Random(f"kills {plan.seed}")
        self._rivals = []  # all that have ever had one
        self._is_spared = False
        self._replace()

    def start(self, rig):
        settings = {"settle_seconds": self._plan.settle_seconds, "clones_per_storage": 4, "poll_seconds": 1}
        replica = self._replicas.start(rig, self._plan.mutation, **settings)
        self._witness.keep_secret(replica.secret)
        return replica

    def tick(self):
        if self.current is None:
            return
        replica, now = self.current, time.monotonic()
        assert replica.process.poll() is None, f"the controller has exited: {replica.log[-2000:]}"
        if self._kill_at is None:
            if _is_working(replica):
                self._kill_at = now + self._random.uniform(0, 2 * self._plan.kill_seconds)
        elif now > self._kill_at and self.may_kill and not self._is_spared:
            self._kill()
            self._replace()

    @contextmanager
    def stopped(self):
        self._kill()
        yield
        self._replace()

    def run_a_rival(self):
        """A story in which a second controller works on the same objects, without leader election."""
        self._is_spared = True
        self._witness.budget.begin_rivalry()
        both = [self.current, self.start(self._rig)]
        self._rivals += both
        yield from until(lambda: all(map(_is_working, both)), "the rival to start")
        deadline = time.monotonic() + _COMPLAINT_SECONDS
        yield from pause(_RIVALRY_SECONDS)
        while not all(map(_has_complained, both)) and time.monotonic() < deadline:
            yield from pause(1)
        for replica in both:
            if not _has_complained(replica):
                self._witness.note(TRUE_REPORT, f"{replica.login} logged no error about its rival")
        both[1].kill()
        self._witness.budget.end_rivalry()
        self._is_spared = False

    def check_for_false_alarms(self):
        for replica in self._replicas:
            if replica not in self._rivals and _has_complained(replica):
                self._witness.note(TRUE_REPORT, f"{replica.login} logged an error about a rival, and had none")

    def _kill(self):
        self.current.kill()
        self.current = None
        self.kills += 1

    def _replace(self):
        self.current, self._kill_at = self.start(self._rig), None


def _is_working(replica):
    return '"reconciling"' in replica.log


def _has_complained(replica):
    return any(_COMPLAINT in line and '"error"' in line for line in replica.log.splitlines())
