"""The Placer's answer: the scheduler's decision, and what the line adds to it."""

from dataclasses import dataclass, replace

from capmox_py.placement.holds import Hold
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.request import Member


@dataclass(frozen=True)
class Answer(Decision):
    hold: Hold | None = None
    behind: Member | None = None  # the waiting machine that the message names as being ahead
    gave_way: bool = False  # some room was taken or held for a machine ahead

    @classmethod
    def of(cls, decision: Decision) -> "Answer":
        return cls(**vars(decision))

    @property
    def victims(self) -> tuple[Member, ...]:
        return self.hold.victims if self.hold else ()

    def holding(self, hold: Hold) -> "Answer":
        lack = refusal.message if (refusal := self.verdicts.refused.get(hold.host)) else ""
        message = f"{self.message}. It holds {hold.host}: {lack}"
        if hold.victims:
            message += f". It preempts {', '.join(map(str, hold.victims))} there"
        elif hold.placement:
            message += ". It fits there once the machines that are being deleted have gone"
        return replace(self, hold=hold, message=message)

    def in_line_behind(self, other: Member) -> "Answer":
        standing = f", which has priority {other.priority}" if other.priority else ""
        return replace(self, behind=other, message=f"{self.message}. It is in line behind {other}{standing}")
