"""The simulator's memory of what was asked of it and what that did to guests."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any


@dataclass
class Call:
    method: str
    route: str
    """The path's template, such as `/nodes/{node}/qemu/{vmid}/clone`."""
    path: str
    params: dict[str, Any]
    """As sent, with the path's variables, and without a password or an upload's bytes."""
    caller: str
    host: str
    """The host that the path names, else the one that took the request."""
    status: int | None = None
    """What the client saw: None before the answer, and if the connection was reset."""
    at: float = field(default_factory=lambda: time.monotonic())

    def matches(self, method: str, path: str) -> bool:
        """Tests the call. `method` is like `POST`, `PUT|POST`, `WRITE` or `*`; `path` is a glob for path or route."""
        is_write = self.method != "GET" and self.path != "/access/ticket"
        if not (method == "*" or self.method in method.split("|") or (method == "WRITE" and is_write)):
            return False
        return fnmatchcase(self.path, path) or fnmatchcase(self.route, path)


@dataclass(frozen=True)
class Write:
    """A change to a guest, noted when it took effect."""

    vmid: int
    uuid: str | None
    """The guest's SMBIOS UUID at that moment; for a clone, the one that it is going to have."""
    action: str
    """Such as clone, undo-clone, create, config, resize, start, shutdown, stop, migrate, destroy or exec."""
    caller: str
    """A token's or user's id, or `admin` for what was done through the simulator's own methods."""
    at: float = field(default_factory=lambda: time.monotonic())


class Calls:
    """Iterates over the latest calls, oldest first. The counts cover all calls since the last `clear`."""

    def __init__(self, history: int | None) -> None:
        self._lock = threading.Lock()
        self._calls: deque[Call] = deque(maxlen=history)
        self._writes: deque[Write] = deque(maxlen=history)
        self._counts: Counter[str] = Counter()
        self._in_flight: Counter[str] = Counter()
        self._peaks: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Call]:
        with self._lock:
            return iter(list(self._calls))

    def matching(self, method: str = "*", path: str = "*") -> list[Call]:
        return [call for call in self if call.matches(method, path)]

    def journal(self, action: str | None = None, vmid: int | None = None) -> list[Write]:
        with self._lock:
            return [write for write in self._writes if action in (None, write.action) and vmid in (None, write.vmid)]

    @property
    def counts(self) -> Counter[str]:
        """Returns the number of calls by method and route, such as `GET /cluster/resources`."""
        with self._lock:
            return self._counts.copy()

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def peak_in_flight(self) -> Counter[str]:
        """Returns, by host, the most requests that were open at once."""
        with self._lock:
            return self._peaks.copy()

    def clear(self) -> None:
        """Forgets the calls, their counts and peaks, and the journal."""
        with self._lock:
            for record in (self._calls, self._writes, self._counts, self._peaks):
                record.clear()

    def note(self, write: Write) -> None:
        with self._lock:
            self._writes.append(write)

    @contextmanager
    def answering(self, call: Call) -> Iterator[None]:
        with self._lock:
            self._in_flight[call.host] += 1
            self._peaks[call.host] = max(self._peaks[call.host], self._in_flight[call.host])
        try:
            yield
        finally:
            with self._lock:
                self._in_flight[call.host] -= 1
                self._counts[f"{call.method} {call.route}"] += 1
                self._calls.append(call)
