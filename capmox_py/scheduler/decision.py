"""The scheduler's answer, with its reasons as values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from capmox_py.api.placement import Placement

WAITING_FOR_HOST = "WaitingForHost"
TEMPLATE_NOT_FOUND = "TemplateNotFound"
TEMPLATE_AMBIGUOUS = "TemplateAmbiguous"
OUTSIDE_LIMIT_RANGE = "OutsideLimitRange"
BOOT_VOLUME_TOO_SMALL = "BootVolumeTooSmall"
INVALID_CONFIGURATION = "InvalidConfiguration"


class Unplaceable(Exception):
    """A request that no host can cure. `schedule` turns it into a decision."""

    def __init__(self, reason: str, message: str, rule: str = "template") -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.rule = rule


@dataclass(frozen=True)
class Refusal:
    rule: str
    message: str
    shortfall: int = field(default=0, compare=False)  # in the rule's own unit; it ranks the nearest misses


@dataclass(frozen=True)
class Verdict:
    """What one host said: a refusal, or else its scores."""

    host: str
    refusal: Refusal | None = None
    scores: Mapping[str, int] = field(default_factory=dict)  # by rule, each 0 to 100
    total: int = 0  # their weighted sum


@dataclass(frozen=True)
class Warning:
    """Something about a placement that its owner should hear of, in the form of an Event."""

    reason: str
    message: str


@dataclass(frozen=True)
class Decision:
    placement: Placement | None
    verdicts: tuple[Verdict, ...]  # one for every host, sorted by name
    reason: str = ""  # for the machine's condition; empty when it is placed
    message: str = ""
    warnings: tuple[Warning, ...] = ()

    @property
    def rules(self) -> frozenset[str]:
        """The rules that refused some host."""
        return frozenset(verdict.refusal.rule for verdict in self.verdicts if verdict.refusal)
