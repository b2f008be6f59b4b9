"""Tells which process wrote a record, so that two controllers that run by mistake notice each other."""

import secrets
import socket
from typing import NamedTuple, Self

import structlog

from capmox_py.api import names
from capmox_py.clock import Clock
from capmox_py.kube.objects import Object, annotations_of, key_of

STAMP_ANNOTATION = names.ANNOTATION_PREFIX + "written-by"
_REMINDER_SECONDS = 300
_PRECISE_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"

log = structlog.get_logger()


class Stamp(NamedTuple):
    """It goes with each write of a record. No two are alike, so other processes see each write as a change."""

    author: str
    time: str
    uid: str  # of the object that it was written to

    @classmethod
    def of(cls, obj: Object) -> Self | None:
        parts = annotations_of(obj).get(STAMP_ANNOTATION, "").split()
        return cls(*parts) if len(parts) == len(cls._fields) else None


def is_restored(obj: Object) -> bool:
    """Returns whether the record was last written to an earlier object: before a restore, or a move."""
    stamp = Stamp.of(obj)
    return stamp is not None and stamp.uid != obj["metadata"]["uid"]


class Author:
    """This process, and the rivals that it has met."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self._started = clock.now().strftime(_PRECISE_TIME)
        self._logged_at: dict[str, float] = {}  # by rival
        self._answered: set[str] = set()

    def stamp(self, obj: Object, *, keeps_uid: bool = False) -> str:
        """Returns the stamp for a write. With `keeps_uid`, a restored object still counts as restored afterwards."""
        if old := Stamp.of(obj):
            self._answered |= {old.author} & self._logged_at.keys()
        uid = old.uid if old and keeps_uid else obj["metadata"]["uid"]
        return " ".join(Stamp(self._name, self._clock.now().strftime(_PRECISE_TIME), uid))

    def wrote(self, obj: Object) -> bool:
        return _author_of(obj) == self._name

    def rival_wrote(self, obj: Object) -> bool:
        return _author_of(obj) in self._logged_at

    def owes_answer(self, obj: Object) -> bool:
        """Returns whether a rival wrote the record, and may not know of this process yet."""
        return self.rival_wrote(obj) and _author_of(obj) not in self._answered

    def witness(self, obj: Object) -> None:
        """Takes note of a stamp. One from before this process began is a predecessor's, or comes from a backup."""
        stamp, now = Stamp.of(obj), self._clock.monotonic()
        if not stamp or stamp.author == self._name or stamp.time < self._started or is_restored(obj):
            return
        if now - self._logged_at.get(stamp.author, -_REMINDER_SECONDS) >= _REMINDER_SECONDS:
            self._logged_at[stamp.author] = now
            log.error(
                "another controller works on the same machines, and together they can overfill a host; "
                "stop one, or run both with --leader-elect",
                rival=stamp.author,
                object=str(key_of(obj)),
            )


def _author_of(obj: Object) -> str | None:
    return stamp.author if (stamp := Stamp.of(obj)) else None
