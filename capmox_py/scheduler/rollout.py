"""Keeps a rolling update as evenly spread as it began.

A surge machine arrives while every host still has its share, so spread scores tie and load would decide. Then the
oldest machine is removed from some other host. Putting the new machine beside the one that goes next undoes that.
"""

from capmox_py.scheduler.census import Cohort
from capmox_py.scheduler.request import Member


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
                if other.key != member.key and (flagged or _is_older(other, member)):
                    oldest[host] = min(other.created, oldest.get(host, other.created))
    return oldest


def _is_other_revision(other: Member, member: Member) -> bool:
    return bool(other.revision and member.revision) and other.revision != member.revision


def _is_older(other: Member, member: Member) -> bool:
    """A machine that is only planned is newer than any that exists."""
    return bool(other.created) and (not member.created or other.created < member.created)
