"""What this process remembers of an object with a record. Losing it costs time and calls, never safety."""

from dataclasses import dataclass

from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.vm.authors import STAMP_ANNOTATION
from capmox_py.controllers.vm.retries import Retries
from capmox_py.controllers.vm.writes import Writes
from capmox_py.kube.objects import Object, annotations_of


@dataclass(slots=True)
class VmMemory:
    uid: str
    writes: Writes
    retries: Retries
    texts: tuple[str | None, ...] = ()  # the record and stamp that it saw last, and any that it has sent since
    record: str | None = None  # to put back if a tool takes it away
    host: str | None = None  # where the VM was last seen, or is being sent

    def is_foreign(self, obj: Object) -> bool:
        """Returns whether someone else has written the record: another controller, a restore or an admin."""
        return any(text not in (None, *self.texts) for text in texts_of(obj))

    def keep_record(self, obj: Object) -> None:
        text = annotations_of(obj)[RECORD_ANNOTATION]
        self.record = next((known for known in self.texts if known == text), text)  # no second copy of the string


def texts_of(obj: Object) -> tuple[str | None, ...]:
    """Returns the object's record and stamp, unparsed."""
    return tuple(map(annotations_of(obj).get, (RECORD_ANNOTATION, STAMP_ANNOTATION)))
