"""Where our machines are, indexed so that counting a machine's siblings does not visit everyone else's."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from capmox_py.api.meta import LabelSelector
from capmox_py.scheduler.request import Key, Member


@dataclass(eq=False)
class Cohort:
    """Machines that differ only in name and age, such as those of one MachineSet."""

    sample: Member
    members: dict[str, dict[Key, Member]] = field(default_factory=dict)  # by host


class SiblingIndex:
    """Machines that are being deleted are left out: they still cost memory, but are no company to spread away from."""

    def __init__(self) -> None:
        self._cohorts: dict[Hashable, Cohort] = {}
        self._index: dict[Hashable, set[Cohort]] = {}

    def add(self, member: Member, host: str) -> None:
        if member.deleting:
            return
        identity = _identity(member)
        if identity not in self._cohorts:
            self._cohorts[identity] = Cohort(member)
            for term in _terms(member):
                self._index.setdefault(term, set()).add(self._cohorts[identity])
        self._cohorts[identity].members.setdefault(host, {})[member.key] = member

    def remove(self, member: Member, host: str) -> None:
        if member.deleting:
            return
        identity = _identity(member)
        cohort = self._cohorts[identity]
        del cohort.members[host][member.key]
        if not cohort.members[host]:
            del cohort.members[host]
        if not cohort.members:
            del self._cohorts[identity]
            for term in _terms(member):
                self._index[term].remove(cohort)
                if not self._index[term]:
                    del self._index[term]

    def siblings(self, member: Member) -> list[Cohort]:
        """The same cluster's control plane, or the same MachineDeployment, else all of the cluster's workers."""
        return list(self._index.get(_family(member), ()))

    def selected(self, namespace: str, selector: LabelSelector) -> list[Cohort]:
        terms = [("label", namespace, *label) for label in (selector.match_labels or {}).items()]
        shortest = min((self._index.get(term, set()) for term in [("namespace", namespace), *terms]), key=len)
        return [cohort for cohort in shortest if selector.matches(cohort.sample.labels)]


def count_by_host(cohorts: list[Cohort], but: Key) -> Mapping[str, int]:
    counts: Counter[str] = Counter()
    for cohort in cohorts:
        for host, members in cohort.members.items():
            counts[host] += len(members) - (but in members)
    return counts


def _identity(member: Member) -> Hashable:
    return member.namespace, member.cluster, frozenset(member.labels.items()), member.revision, member.outdated


def _family(member: Member) -> Hashable:
    if member.is_control_plane:
        return "control plane", member.namespace, member.cluster
    if member.deployment:
        return "deployment", member.namespace, member.cluster, member.deployment
    return "workers", member.namespace, member.cluster


def _terms(member: Member) -> Iterator[Hashable]:
    yield "namespace", member.namespace
    yield _family(member)
    if member.deployment and not member.is_control_plane:
        yield "workers", member.namespace, member.cluster
    for label in member.labels.items():
        yield "label", member.namespace, *label
