"""Where our machines are, indexed so that counting a machine's siblings does not visit everyone else's."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from capmox_py.api.meta import LabelSelector
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.shared_map import SharedMap, replaced

_NONE: SharedMap[Hashable, Hashable] = SharedMap()


@dataclass(frozen=True)
class Cohort:
    """Machines that differ only in name and age, such as those of one MachineSet."""

    sample: Member
    members: dict[str, dict[Hashable, Member]]  # by host, then by ID


@dataclass(frozen=True)
class SiblingIndex:
    """Indexes machines by group. Those that are being deleted are left out, since they do not count for spread."""

    _cohorts: SharedMap[Hashable, Cohort] = field(default_factory=SharedMap)  # by identity
    _identities: SharedMap[Hashable, SharedMap[Hashable, Hashable]] = field(default_factory=SharedMap)  # by term

    def put(self, member: Member, host: str, *, present: bool) -> "SiblingIndex":
        """Returns a copy in which the machine is on the host, or no longer is."""
        if member.deleting:
            return self
        identity, identities = _identity(member), self._identities
        old = self._cohorts.get(identity) or Cohort(member, {})
        on_host = replaced(old.members.get(host, {}), member.id, member if present else None)
        members = replaced(old.members, host, on_host or None)
        if not (old.members and members):
            for term in _terms(member):
                found = (identities.get(term) or _NONE).put(identity, identity if members else None)
                identities = identities.put(term, found if found.shards else None)
        return SiblingIndex(self._cohorts.put(identity, Cohort(old.sample, members) if members else None), identities)

    def of(self, member: Member) -> list[Cohort]:
        """Returns the same cluster's control plane, or the same MachineDeployment, else all the cluster's workers."""
        return self._find(member.group)

    def selected(self, namespace: str, selector: LabelSelector) -> list[Cohort]:
        terms = [("label", namespace, *label) for label in (selector.match_labels or {}).items()]
        rarest = min(
            [*terms, ("namespace", namespace)], key=lambda term: len((self._identities.get(term) or _NONE).shards)
        )
        return [cohort for cohort in self._find(rarest) if selector.matches(cohort.sample.labels)]

    def _find(self, term: Hashable) -> list[Cohort]:
        return list(filter(None, map(self._cohorts.get, (self._identities.get(term) or _NONE).values())))


def count_by_host(cohorts: list[Cohort]) -> Mapping[str, int]:
    counts: dict[str, int] = {}
    for cohort in cohorts:
        counts |= {host: counts.get(host, 0) + len(members) for host, members in cohort.members.items()}
    return counts


def _identity(member: Member) -> Hashable:
    return member.namespace, member.cluster, frozenset(member.labels.items()), member.revision, member.outdated


def _terms(member: Member) -> Iterator[Hashable]:
    yield "namespace", member.namespace
    yield member.group
    if member.deployment and not member.is_control_plane:
        yield "workers", member.namespace, member.cluster
    for label in member.labels.items():
        yield "label", member.namespace, *label
