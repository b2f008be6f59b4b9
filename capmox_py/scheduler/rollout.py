"""Keeps a rolling update as evenly spread as it began.

A surge machine arrives while every host still has its share, so spread scores tie and load would decide. Then an
old machine is removed from some other host. Putting the new machine beside the one that goes next undoes that.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.siblings import Cohort
from capmox_py.scheduler.snapshot import Snapshot


class _Sibling(NamedTuple):
    member: Member
    host: str


@dataclass(frozen=True)
class Rollout:
    snapshot: Snapshot  # with all hosts, since a full host's siblings count for its domain
    siblings: Mapping[str, int]  # by host
    turns: Mapping[str, int]  # see `removal_turns`

    def next_in_line(self, candidates: list[HostView], key: str) -> list[HostView]:
        """Returns the candidates in the domain with the fewest siblings. The sibling that goes next breaks a tie."""
        counts: dict[str | None, int] = {}
        turns: dict[str | None, int] = {}
        for name, count in self.siblings.items():
            if host := self.snapshot.host(name):
                domain = host.labels.get(key)
                counts[domain] = counts.get(domain, 0) + count
                if name in self.turns:
                    turns[domain] = min(self.turns[name], turns.get(domain, self.turns[name]))
        domains = [host.labels.get(key) for host in candidates]
        ranks = [(each is None, counts.get(each, 0), each not in turns, turns.get(each, 0)) for each in domains]
        best = min(ranks)
        return [host for host, rank in zip(candidates, ranks, strict=True) if rank == best]


def is_rolling(member: Member, siblings: list[Cohort]) -> bool:
    """Returns whether a rolling update of the machine's group is under way."""
    return any(_outdated(member, cohort) for cohort in siblings)


def removal_turns(member: Member, siblings: list[Cohort]) -> dict[str, int]:
    """Returns, for each host with an outdated sibling, how many others Cluster API removes before one of that host."""
    order = "Oldest" if member.is_control_plane else member.deletion_order
    by_set: defaultdict[str, list[_Sibling]] = defaultdict(list)
    for cohort in siblings:
        if outdated := _outdated(member, cohort):
            by_set["" if member.is_control_plane else cohort.sample.revision] += outdated
    turns: dict[str, int] = {}
    # A MachineDeployment empties its oldest MachineSet first.
    oldest_first = sorted(by_set.values(), key=lambda machines: min(each.member.created for each in machines))
    for turn, sibling in enumerate(each for machines in oldest_first for each in _in_order(machines, order)):
        turns.setdefault(sibling.host, turn)
    return turns


def _in_order(machines: list[_Sibling], order: str) -> list[_Sibling]:
    """Returns the machines in the order in which Cluster API deletes them.

    `Random` gives all healthy machines the same priority, and Cluster API breaks every tie by name.
    """
    by_name = sorted(machines, key=lambda each: each.member.name)
    if order not in ("Oldest", "Newest"):
        return by_name
    return sorted(by_name, key=lambda each: each.member.created, reverse=order == "Newest")


def _outdated(member: Member, cohort: Cohort) -> list[_Sibling]:
    flagged = cohort.sample.outdated
    if cohort.sample.deployment != member.deployment:  # a lone worker's siblings have updates of their own
        return []
    if not flagged and not _is_other_revision(cohort.sample, member):
        return []
    found = (_Sibling(other, host) for host, members in cohort.members.items() for other in members.values())
    return [each for each in found if flagged or _is_older(each.member, member)]


def _is_other_revision(other: Member, member: Member) -> bool:
    return bool(other.revision and member.revision) and other.revision != member.revision


def _is_older(other: Member, member: Member) -> bool:
    """Returns whether the other was created first. A machine that is only planned is newer than any that exists."""
    return bool(other.created) and (not member.created or other.created < member.created)
