"""The preemptions that have not led to a provisioned machine yet, kept in one annotation on the ProxmoxCluster.

Each is written before any of its victims is deleted. It has to outlive both the controller and the waiting Machine.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.base import Model

PREEMPTIONS_ANNOTATION = names.ANNOTATION_PREFIX + "preemptions"


class Preemption(Model):
    cluster: str
    group: str  # see `Member.group_name`
    host: str
    victims: list[str]  # ProxmoxMachines, as namespace/name. Being listed here makes no machine a victim
    waiting: list[str]  # the group's machines that may get the room, the preemptor first
    newest: str  # when the group's newest machine was created. A later one may get the room too
    mover: str | None = None  # the drained machine that it is for, which may get the room by migrating


class _Annotation(Model):
    pending: list[Preemption]


def read_preemptions(annotations: Mapping[str, str]) -> list[Preemption]:
    """Returns none for an annotation that cannot be read. Whoever spoilt it may also remove it."""
    if text := annotations.get(PREEMPTIONS_ANNOTATION):
        with suppress(ValidationError):
            return _Annotation.model_validate_json(text).pending
    return []


def encode_preemptions(preemptions: Sequence[Preemption]) -> str | None:
    return _Annotation(pending=list(preemptions)).model_dump_json(by_alias=True) if preemptions else None
