"""How a step ends a reconcile: it raises what the object is waiting for, and when to look again.

Only a function whose name starts with `require_`, `await_` or `ensure_` does that, and a test holds the steps to it.
"""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from capmox_py.api.validation import describe
from capmox_py.kube.controller import Again, Backoff, Outcome
from capmox_py.kube.objects import Object
from capmox_py.proxmox.errors import Busy, ConfigChanged, NoSuchVm, ProxmoxError

M = TypeVar("M", bound=BaseModel)


class Wait(Exception):
    """All is going as it should. With `then` None, an event will wake the object.

    Without a reason there is nothing worth telling, and the conditions stay as they are.
    """

    def __init__(self, reason: str = "", message: str = "", then: Outcome = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.then = then


class Trouble(Wait):
    """Something is wrong, and someone may have to act. It is never final: the object is looked at again."""

    def __init__(self, reason: str, message: str, then: Outcome = Backoff()) -> None:  # noqa: B008
        super().__init__(reason, message, then)


def require_parsed(model: type[M], data: Object, prefix: str = "") -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Trouble("InvalidConfiguration", prefix + "; ".join(describe(error)), then=None) from error


def as_wait(error: Wait | ProxmoxError) -> Wait:
    """Returns what an object waits for after a step has raised this."""
    if isinstance(error, Busy | ConfigChanged | NoSuchVm):
        return Wait(then=Backoff())  # things have moved meanwhile; the next look tells what there is to tell
    return error if isinstance(error, Wait) else Trouble(error.reason, str(error))


def at_once() -> Wait:
    """Returns the Wait for a step that has changed what the next one must read."""
    return Wait(then=Again(0))


def soonest(*outcomes: Outcome) -> Outcome:
    timers = [outcome for outcome in outcomes if isinstance(outcome, Again)]
    return min(timers, key=lambda timer: timer.seconds) if timers else next(filter(None, outcomes), None)
