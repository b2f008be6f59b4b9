"""Kills a controller that runs in this process, at a chosen write, by cutting it off from both servers."""

import json
import threading
from collections import Counter
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.kube.errors import Unavailable
from capmox_py.kube.objects import dig
from capmox_py.kube.transport import Transport
from capmox_py.proxmox import transport
from capmox_py.proxmox.call import send
from capmox_py.proxmox.errors import NoAnswer


class When(StrEnum):
    BEFORE = "before"  # the write is never sent
    AFTER = "after"  # it takes effect, and its reply is never seen
    DURING = "during"  # it is still on its way when the next controller starts


class Crash(NamedTuple):
    when: When
    write: str

    def __str__(self):
        return f"{self.when} {self.write}"


class Wire:
    """All that one controller sends passes through here. `on_request` is called first, on the sender's thread."""

    def __init__(self, crash=None, on_request=lambda: None):
        self.writes = []  # their names, which are the same from run to run
        self.is_cut = False
        self.in_flight = None  # sends the write that a crash left on its way
        self._crash = crash
        self._on_request = on_request
        self._counts = Counter()
        self._record = {}
        self._lock = threading.Lock()

    def tap(self, rig, patch):
        """Carries what the controller of a stepped rig sends, for as long as `patch` lasts."""
        kube = rig.controller_kube._transport
        send = kube.send

        def to_kubernetes(method, path, query, timeout_seconds, body=None, content_type=""):
            deliver = partial(send, method, path, query, timeout_seconds, body, content_type)
            return self.to_kubernetes(method, path, body, deliver) if "/namespaces/" in path else deliver()

        patch.setattr(kube, "send", to_kubernetes)
        patch.setattr(transport, "send", self.to_proxmox)

    def to_proxmox(self, call, *arguments):
        traits = [f"{call.method} {call.template}"] if call.is_write else []
        return self._carry(lambda: traits, lambda: send(call, *arguments), NoAnswer("dead"))

    def to_kubernetes(self, method, path, body, deliver):
        return self._carry(lambda: self._traits(method, path, body), deliver, Unavailable(0, "dead"))

    def _carry(self, traits, deliver, silence):
        self._on_request()
        with self._lock:
            if self.is_cut:
                raise silence
            names = [self._numbered(trait) for trait in traits()]
            self.writes += names[:1]
            if self._crash and self._crash.write in names:
                try:
                    if self._crash.when is When.AFTER:
                        deliver()
                    elif self._crash.when is When.DURING:
                        self.in_flight = deliver
                finally:
                    self.is_cut = True
                raise silence
        return deliver()

    def _numbered(self, trait):
        self._counts[trait] += 1
        return f"{trait} #{self._counts[trait]}"

    def _traits(self, method, path, body):
        """What a write is known by. Timing can merge two writes of the record into one, which then has both traits."""
        if method == "GET":
            return []
        plural, *rest = path.partition("/namespaces/")[2].split("/")[1:]
        what = " ".join([method, plural, *rest[1:]])
        if RECORD_ANNOTATION in (annotations := dig(body, "metadata", "annotations", default={})):
            old, new = self._record, json.loads(annotations[RECORD_ANNOTATION] or "{}")
            if old and new:
                changes = [field for field in new | old if new.get(field) != old.get(field)] or ["again"]
            else:
                changes = ["made" if new else "removed"]
            self._record = new
            return [f"{what} record {change}" for change in changes]
        conditions = dig(body, "status", "conditions", default=[])
        reason = body.get("reason") or next((c["reason"] for c in conditions if c["type"] == "Ready"), "")
        return [f"{what} {reason}".strip()]


class WiredTransport(Transport):
    def __init__(self, kubeconfig, wire):
        super().__init__(kubeconfig, pool_size=32)
        self._wire = wire

    def send(self, method, path, query, timeout_seconds, body=None, content_type="application/json"):
        def deliver():
            return Transport.send(self, method, path, query, timeout_seconds, body, content_type)

        return self._wire.to_kubernetes(method, path, body, deliver)
