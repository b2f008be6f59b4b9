"""Keeps a rolling update as evenly spread as it began.

A surge machine arrives while every host still has its share, so spread scores tie and load would decide. Then the
oldest machine is removed from some other host. Putting the new machine beside the one that goes next undoes that.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.siblings import Cohort


@dataclass(frozen=True)
class Rollout:
    hosts: Sequence[HostView]  # all of them, since a full host's siblings count for its domain
    siblings: Mapping[str, int]  # by host
    oldest: Mapping[str, str]  # see `oldest_outdated`

    def next_in_line(self, candidates: list[HostView], key: str) -> list[HostView]:
        """Returns the candidates in the domain with the fewest siblings. The oldest outdated sibling breaks a tie."""
        counts: Counter[str | None] = Counter()
        ages: dict[str | None, str] = {}
        for host in self.hosts:
            domain = host.labels.get(key)
            counts[domain] += self.siblings.get(host.name, 0)
            if (age := self.oldest.get(host.name)) is not None:
                ages[domain] = min(age, ages.get(domain, age))

        def rank(host: HostView) -> tuple[bool, int, bool, str]:
            domain = host.labels.get(key)
            return domain is None, counts[domain], domain not in ages, ages.get(domain, "")

        best = min(map(rank, candidates))
        return [host for host in candidates if rank(host) == best]


def oldest_outdated(member: Member, siblings: list[Cohort]) -> dict[str, str]:
    """For each host with an outdated sibling, when the oldest was created. Empty unless an update is under way."""
    oldest: dict[str, str] = {}
    for cohort in siblings:
        if cohort.sample.deployment != member.deployment:  # a lone worker's siblings have updates of their own
            continue
        flagged = cohort.sample.outdated
        if not flagged and not _is_other_revision(cohort.sample, member):
            continue
        for host, members in cohort.members.items():
            for other in members.values():
                if flagged or _is_older(other, member):
                    oldest[host] = min(other.created, oldest.get(host, other.created))
    return oldest


def _is_other_revision(other: Member, member: Member) -> bool:
    return bool(other.revision and member.revision) and other.revision != member.revision


def _is_older(other: Member, member: Member) -> bool:
    """A machine that is only planned is newer than any that exists."""
    return bool(other.created) and (not member.created or other.created < member.created)
