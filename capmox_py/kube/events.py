"""Kubernetes Events, sent in the background. They are a courtesy: losing one must never hold up or fail a reconcile."""

import json
import threading
import uuid
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

import structlog

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import shorten
from capmox_py.kube.errors import Conflict, KubeError, NotFound
from capmox_py.kube.objects import Key, Object, key_of, owner_reference, timestamp
from capmox_py.kube.resources import EVENT
from capmox_py.threads import IDLE_SECONDS, THREADS
from capmox_py.turns import Turn, next_turn

MAX_REMEMBERED = 2048  # beyond this the least recent Event is forgotten, sent or not
MAX_MESSAGE_BYTES = 1024
REPEAT_SECONDS = 60  # a repeat within this time is only counted; the count goes out with a later one

log = structlog.get_logger()

_Identity = tuple[str, str, str, str]  # the object's UID, type, reason, message


@dataclass(slots=True)
class _Series:
    encoded: str  # the Event, in a third of the room that its dicts take
    last_timestamp: str
    queued_at: float
    count: int = 1
    sent_count: int = 0


class Recorder:
    def __init__(self, client: Client, component: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._client = client.with_timeout(10)
        self._component = component
        self._changed = threading.Condition()
        self._series: OrderedDict[_Identity, _Series] = OrderedDict()
        self._unsent: dict[_Identity, Turn] = {}
        self._stopping = False
        self._sender: threading.Thread | None = None

    def start(self) -> None:
        self._sender = THREADS.start("events", lambda: self.step(IDLE_SECONDS) or not self._stopping)

    def step(self, wait_seconds: float = 0) -> bool:
        """Sends the next Event, and returns whether one was waiting."""
        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._stopping, wait_seconds)
            if not self._unsent:
                return False
            identity = min(self._unsent, key=self._unsent.__getitem__)
            del self._unsent[identity]
            series = self._series[identity]
            event = json.loads(series.encoded) | {"count": series.count, "lastTimestamp": series.last_timestamp}
        try:
            self._send(key_of(event), event, repeat=series.sent_count > 0)
            series.sent_count = event["count"]
        except KubeError as error:
            log.debug("an Event was not recorded", reason=event["reason"], cause=error.message)
        return True

    def normal(self, obj: Object, reason: str, message: str) -> None:
        self._record(obj, "Normal", reason, message)

    def warning(self, obj: Object, reason: str, message: str) -> None:
        self._record(obj, "Warning", reason, message)

    def stop(self, timeout_seconds: float = 2) -> None:
        """Sends what is waiting, for at most that long."""
        with self._changed:
            self._stopping = True
            turn = next_turn(self._unsent.values())
            for identity, series in self._series.items():
                if series.count > series.sent_count:
                    self._unsent.setdefault(identity, turn)
            self._changed.notify()
        if self._sender:
            self._sender.join(timeout_seconds)
        with self._changed:
            self._unsent.clear()

    def _record(self, obj: Object, type: str, reason: str, message: str) -> None:
        try:
            event = self._event(obj, type, reason, shorten(message, MAX_MESSAGE_BYTES))
        except Exception:
            log.exception("cannot make an Event", reason=reason)
            return
        identity, now = (obj["metadata"]["uid"], type, reason, event["message"]), self._clock.monotonic()
        with self._changed:
            series = self._series.get(identity)
            if series is None:
                series = self._series[identity] = _Series(json.dumps(event), event["firstTimestamp"], now)
                if len(self._series) > MAX_REMEMBERED:
                    self._unsent.pop(self._series.popitem(last=False)[0], None)
            else:
                self._series.move_to_end(identity)
                series.count += 1
                series.last_timestamp = event["firstTimestamp"]
                if now - series.queued_at < REPEAT_SECONDS:
                    return
            series.queued_at = now
            self._unsent.setdefault(identity, next_turn(self._unsent.values()))
            self._changed.notify()

    def _event(self, obj: Object, type: str, reason: str, message: str) -> Object:
        key = key_of(obj)
        name = f"{key.name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}"
        return {
            "metadata": {"namespace": key.namespace or "default", "name": name},
            "involvedObject": owner_reference(obj, controller=False) | {"namespace": key.namespace},
            "type": type,
            "reason": reason,
            "message": message,
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": timestamp(self._clock.now()),
        }

    def _send(self, key: Key, event: Object, repeat: bool) -> None:
        if not repeat:
            with suppress(Conflict):  # an earlier attempt arrived, and only its answer was lost
                self._client.create(EVENT, event)
                return
        try:
            self._client.patch(EVENT, key, {"count": event["count"], "lastTimestamp": event["lastTimestamp"]})
        except NotFound:  # Events expire after an hour
            self._client.create(EVENT, event)
