"""The real controllers, core's stand-in and the simulator on one thread and a manual clock.

Whatever would start a thread becomes a part of the world instead. A part has `due()`, the time of its next work, and
`step()`, which does that work. The world moves only while a test waits, and skips the time in which nothing is due.

Reconciles never overlap here. A test of what happens while a call hangs needs the mark `servers`.
"""

import json
import math
import random
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from capmox_py.controllers.connection import Connection
from capmox_py.controllers.predecessor import Predecessor
from capmox_py.kube.controller import Controller
from capmox_py.kube.errors import KubeError
from capmox_py.kube.events import Recorder
from capmox_py.kube.informer import Informer
from capmox_py.threads import IDLE_SECONDS, THREADS
from tests import waiting
from tests.clock import ManualClock
from tests.stepped.kubernetes import Api
from tests.stepped.proxmox import Network

ROUND_SECONDS = 0.001
BURST_SECONDS = 0.1  # a world that never comes to rest lets the test look this often
# These read the system's time, or default to the clock that does.
_READERS_OF_TIME = ("capmox_py.clock", "capmox_py.controllers", "capmox_py.lab.core", "capmox_py.lab.pve", "tenacity")


class Part(NamedTuple):
    due: object
    step: object


class World:
    """`patience` multiplies every timeout of a test's waits."""

    def __init__(self, patch, patience=1):
        self.clock = ManualClock()
        self.monotonic = self.clock.monotonic
        self.patience = patience
        self.api = Api(self.clock)
        self.is_stepping = False
        self._parts = [Part(each.due, each.step) for each in (self.api, Network(self, patch))]
        self._held = []  # (client, resource)
        patch.setattr(waiting, "timeline", self)
        patch.setattr(Informer, "start", lambda informer: self._add_informer(informer))
        patch.setattr(Controller, "start", lambda controller: self._add_controller(controller))
        patch.setattr(Recorder, "start", lambda recorder: self._add_recorder(recorder))
        patch.setattr(Connection, "start", lambda connection: self._add_connection(connection))
        patch.setattr(Predecessor, "start", lambda predecessor: self._add_predecessor(predecessor))
        _replace_time(self.clock, patch)
        _forbid_threads(patch)

    # Moving

    def run(self, seconds, until=lambda: False):
        """Lets that much time pass, or less if `until` holds sooner."""
        end = self.monotonic() + seconds
        self.catch_up()
        while self.monotonic() < end and not until():
            self.jump_to(min(end, *(part.due() for part in self._parts)))
            self.catch_up()

    def pause(self, _, deadline):
        """Goes on to the next moment at which something happens."""
        self.jump_to(min(deadline, *(part.due() for part in self._parts)))
        self.catch_up()

    def catch_up(self):
        """Does all the work that is due."""
        if self.is_stepping:
            _needs_servers("a fault's callback waits")
        end, self.is_stepping = self.monotonic() + BURST_SECONDS, True
        try:
            while self._round() and self.monotonic() < end:
                self.clock.advance(ROUND_SECONDS)
        finally:
            self.is_stepping = False

    def jump_to(self, moment):
        self.clock.advance(max(0, moment - self.monotonic()) + 1e-6)  # just past it, whatever the rounding

    @contextmanager
    def watch_held(self, client, resource):
        """That client's informers hear of no change to that kind until the block ends."""
        self._held.append((client, resource))
        try:
            yield
        finally:
            self._held.remove((client, resource))

    def _round(self):
        stepped, now = False, self.monotonic()
        for due, step in list(self._parts):
            if due() <= now:
                step()
                stepped, now = True, self.monotonic()
        return stepped

    # Parts

    def _add_informer(self, informer):
        changes = self.api.changes[informer.resource]
        position = len(changes)
        try:
            informer.fold_list(informer._pages())
        except KubeError as error:
            informer._report(error)
            if not informer.wait_synced(0):  # its kind is not optional
                raise
        informer._synced.set()

        def due():
            is_behind = position < len(changes) and not informer._stopped.is_set()
            return 0 if is_behind and (informer._client, informer.resource) not in self._held else math.inf

        def step():
            nonlocal position
            news, position = changes[position:], len(changes)
            for change, namespace, text in news:
                if informer._namespace in (None, "", namespace):
                    informer.fold_event(change, json.loads(text))

        self._parts.append(Part(due, step))

    def _add_controller(self, controller):
        queue = controller.queue

        def due():
            if queue.closed or not (queue._waiting or queue._due):
                return math.inf
            return 0 if queue._waiting else min(queue._due.values())

        self._parts.append(Part(due, controller.step))

    def _add_recorder(self, recorder):
        def send_all(*_):
            while recorder.step():
                pass

        recorder._sender = SimpleNamespace(join=send_all)
        self._parts.append(Part(lambda: 0 if recorder._unsent else math.inf, send_all))

    def _add_connection(self, connection):
        poller = connection.poller

        def next_question():
            questions = [each for lane in poller._lanes.values() for each in lane.questions if not each.done]
            return min((0 if poller._closed else each._due for each in questions), default=math.inf)

        self._add_loop(lambda: min(connection.step(), 1), connection._closed)
        self._parts.append(Part(next_question, poller.step))

    def _add_predecessor(self, predecessor):
        def step():
            predecessor.step()
            return min(predecessor._poll_seconds, 1 if predecessor.is_running else IDLE_SECONDS)

        def wait_gone(seconds):
            if predecessor.is_running:
                self.run(seconds)
            return not predecessor.is_running

        predecessor.wait_gone = wait_gone
        self._add_loop(step, predecessor._stopped, step())

    def _add_loop(self, step, stopped, first_seconds=0):
        """`step` returns the seconds until it is due again."""
        due = self.monotonic() + first_seconds

        def step_and_rest():
            nonlocal due
            due = step() + self.monotonic()

        self._parts.append(Part(lambda: math.inf if stopped.is_set() else due, step_and_rest))


@contextmanager
def stepped_world(patience=1):
    """Seeds `random` too, so that a failure comes again."""
    state = random.getstate()
    random.seed(0)
    try:
        with pytest.MonkeyPatch.context() as patch:
            yield World(patch, patience)
    finally:
        random.setstate(state)


def wants_servers(test):
    is_asked = test.config.getoption("--servers") or test.get_closest_marker("servers")
    return bool(is_asked) or "api_server" in test.fixturenames


def _replace_time(clock, patch):
    class ManualDatetime(datetime):
        @classmethod
        def now(cls, zone):
            return clock.now().astimezone(zone)

    manual_time = SimpleNamespace(monotonic=clock.monotonic, time=lambda: clock.now().timestamp(), sleep=clock.advance)
    for name, module in list(sys.modules.items()):
        if name.startswith(_READERS_OF_TIME):
            for attribute, real, manual in (("time", time, manual_time), ("datetime", datetime, ManualDatetime)):
                if getattr(module, attribute, None) is real:
                    patch.setattr(module, attribute, manual)


def _forbid_threads(patch):
    """With one thread, a wait for another would never end."""
    wait, test_thread = threading.Condition.wait, threading.current_thread()

    def wait_unless_stepped(condition, timeout=None):
        if threading.current_thread() is test_thread and (timeout is None or timeout > 0):
            _needs_servers("something waits for another thread")
        return wait(condition, timeout)

    patch.setattr(threading.Condition, "wait", wait_unless_stepped)
    patch.setattr(THREADS, "start", lambda name, _: _needs_servers(f"the thread {name} has no part in World"))


def _needs_servers(cause):
    pytest.fail(f"{cause}, which a stepped test cannot do; mark the test with pytest.mark.servers")
