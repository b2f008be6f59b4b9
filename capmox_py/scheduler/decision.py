"""The scheduler's answer, with its reasons as values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import NamedTuple

from capmox_py.api.placement import Placement

WAITING_FOR_HOST = "WaitingForHost"
TEMPLATE_NOT_FOUND = "TemplateNotFound"
TEMPLATE_AMBIGUOUS = "TemplateAmbiguous"
OUTSIDE_LIMIT_RANGE = "OutsideLimitRange"
BOOT_VOLUME_TOO_SMALL = "BootVolumeTooSmall"
INVALID_CONFIGURATION = "InvalidConfiguration"


class Cure(Flag):
    """What may make a rule accept a host that it refused.

    Every waiting machine also tries again when a host changes, a guest changes, or a machine's charge is taken off.
    """

    NOTHING_ELSE = 0
    MACHINE_CHANGED = auto()  # one of ours was placed, has arrived, has other labels, or is being deleted
    STORAGE_CHANGED = auto()
    USE_CHANGED = auto()  # a host really uses less memory, or a guest has warmed up
    HOST_ANSWERS = auto()
    CONFIG_EDITED = auto()  # no listing shows that, so the machine tries again on a timer


class Unplaceable(Exception):
    """A request that no host can cure. `schedule` turns it into a decision."""

    def __init__(self, reason: str, message: str, label: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.label = label  # what the refusal is filed under, if not the rule that raised it


@dataclass(frozen=True)
class Refusal:
    rule: str
    message: str
    shortfall: int = field(default=0, compare=False)  # in the rule's own unit; it ranks the nearest misses
    is_lasting: bool = field(default=False, compare=False)  # it would take other hardware, and not room or a setting


@dataclass(frozen=True)
class Verdict:
    """What one host said: a refusal, or else its scores."""

    host: str
    refusal: Refusal | None = None
    scores: Mapping[str, int] = field(default_factory=dict)  # by rule, each 0 to 100
    total: int = 0  # their weighted sum


class Scores(NamedTuple):
    rule: str
    weight: int
    of_feasible_hosts: bytes  # a plan keeps millions of them


@dataclass(frozen=True)
class Verdicts:
    """What every host said, sorted by name. It is kept in columns, since few decisions are ever read host by host."""

    hosts: Sequence[str] = ()
    refusals: Sequence[Refusal | None] = ()
    scores: Sequence[Scores] = ()

    def __iter__(self) -> Iterator[Verdict]:
        feasible = enumerate(self.totals())
        for host, refusal in zip(self.hosts, self.refusals, strict=True):
            if refusal:
                yield Verdict(host, refusal)
            else:
                index, total = next(feasible)
                yield Verdict(host, None, {each.rule: each.of_feasible_hosts[index] for each in self.scores}, total)

    @cached_property
    def refused(self) -> dict[str, Refusal]:
        return {host: refusal for host, refusal in zip(self.hosts, self.refusals, strict=True) if refusal}

    @cached_property
    def rules(self) -> frozenset[str]:
        """The rules that refused some host."""
        return frozenset(refusal.rule for refusal in self.refusals if refusal)

    def totals(self) -> list[int]:
        """Returns each feasible host's weighted sum."""
        varying = [each for each in self.scores if each.of_feasible_hosts.strip(each.of_feasible_hosts[:1])]
        common = sum(each.weight * each.of_feasible_hosts[0] for each in self.scores if each not in varying)
        totals = [common] * len(self.scores[0].of_feasible_hosts) if self.scores else []
        for _, weight, scores in varying:
            totals = [total + weight * score for total, score in zip(totals, scores, strict=True)]
        return totals


@dataclass(frozen=True)
class Warning:
    """Something about a placement that its owner should hear of, in the form of an Event."""

    reason: str
    message: str


@dataclass(frozen=True)
class Decision:
    placement: Placement | None
    verdicts: Verdicts
    reason: str = ""  # for the machine's condition; empty when it is placed
    message: str = ""
    warnings: tuple[Warning, ...] = ()
    remarks: tuple[str, ...] = ()  # on what looks like a mistake in the request, though it refuses nothing by itself
    cures: Cure = Cure.NOTHING_ELSE  # of the rules that refused some host
    rejected: Placement | None = None  # what it would have got, had a check after the rules not failed

    @property
    def rules(self) -> frozenset[str]:
        """The rules that refused some host."""
        return self.verdicts.rules
