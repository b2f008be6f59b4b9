"""Rebuilds the line after a restart. Until waiting machines and drains have asked again, those below them wait."""

import threading
from collections.abc import Iterable

from capmox_py.clock import Clock
from capmox_py.kube.objects import Key
from capmox_py.scheduler.request import Member

PATIENCE_SECONDS = 15  # a machine that has not asked by then, as when its Proxmox is down, holds up nobody


class RollCall:
    """The machines that were in line before the restart, and have not asked again yet. Thread-safe."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._missing: dict[Key, Member] = {}
        self._ends_at = 0.0

    def begin(self, members: Iterable[Member]) -> None:
        with self._lock:
            self._missing = {Key(member.namespace, member.name): member for member in members}
            self._ends_at = self._clock.monotonic() + PATIENCE_SECONDS

    def answer(self, key: Key) -> None:
        with self._lock:
            self._missing.pop(key, None)

    def awaits_higher_than(self, member: Member) -> bool:
        return any(other.tier < member.tier for other in self._awaited())

    def awaits_older_than(self, member: Member) -> bool:
        return any(other.tier == member.tier and other.created < member.created for other in self._awaited())

    def _awaited(self) -> list[Member]:
        with self._lock:
            return list(self._missing.values()) if self._clock.monotonic() < self._ends_at else []
