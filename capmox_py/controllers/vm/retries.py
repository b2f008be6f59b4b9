"""Paces the retries of a step that fails. The queue's back-off cannot, since each failure wakes the object anew."""

from dataclasses import dataclass

from capmox_py.clock import Clock
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.controller import Again

FIRST_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class Setback:
    """A failed attempt at a step. It stays in the condition through the retries, until the step is passed."""

    step: str
    reason: str
    message: str
    count: int
    retry_at: float


@dataclass(slots=True)
class Retries:
    clock: Clock
    max_seconds: float
    inputs: object = None
    setback: Setback | None = None

    def note_inputs(self, inputs: object) -> None:
        """Forgets the setback when a user has changed something that may cure it."""
        if inputs != self.inputs:
            self.inputs, self.setback = inputs, None

    def set_back(self, step: str, reason: str, message: str) -> Trouble:
        count = self.setback.count + 1 if self.setback and self.setback.step == step else 1
        seconds = min(FIRST_RETRY_SECONDS * 2 ** min(count - 1, 20), self.max_seconds)
        self.setback = Setback(step, reason, message, count, self.clock.monotonic() + seconds)
        return Trouble(reason, message, Again(seconds))

    def await_retry(self) -> None:
        if self.setback and (seconds := self.setback.retry_at - self.clock.monotonic()) > 0:
            raise Trouble(self.setback.reason, self.setback.message, Again(seconds))
