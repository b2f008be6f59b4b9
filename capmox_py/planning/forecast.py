"""What every forecast starts from: the datacenter once the machines of the files, and the live ones, have a place."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from capmox_py.kube.objects import Key
from capmox_py.planning.expand import Group, expand, single, waiting_machines
from capmox_py.planning.findings import warn_of_findings
from capmox_py.planning.grouping import grouped
from capmox_py.planning.live_groups import live_groups, topology_groups
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.messages import InputError, Track, counted
from capmox_py.planning.place import PlannedMachine, place, template_of
from capmox_py.planning.state import DatacenterState, ExistingMachine, cluster_of
from capmox_py.scheduler.request import Member

_SETTINGS = ("ProxmoxCluster", "ProxmoxHost", "ProxmoxQuota")


@dataclass(frozen=True)
class HostedMachine:
    """A machine that has a host, or that the plan has given one."""

    member: Member
    host: str
    failure_domain: str | None
    template: str | None  # the machine template that it was made from, if that is known
    existing: ExistingMachine | None = None


class Forecast:
    def __init__(self, state: DatacenterState, stated: list[Group]) -> None:
        self.state = state
        self.stated = [self.supposed(group) for group in stated]
        self.planned: list[PlannedMachine] = []
        self._successors: dict[Hashable, Group | None] = {}  # by the ID of the machine

    @cached_property
    def live(self) -> list[Group]:
        """The live groups of this datacenter that the files do not state again."""
        stated = {group.member.group for group in self.stated if group.replicas is not None}
        return self._here(group for group in live_groups(self.state.catalog) if group.member.group not in stated)

    @cached_property
    def groups(self) -> list[Group]:
        """The control planes, MachineDeployments and MachineSets, those of the files first."""
        return [group for group in (*self.stated, *self.live) if group.replicas is not None]

    def plan(self, track: Track, *, explains: bool) -> None:
        """Places the files' machines, and a successor for each live machine on a host that is supposed gone.

        If there is none, it places the live machines that wait, to show why they do.
        """
        displaced = self.state.displaced
        lost = [each for each in self._unstated if each.origin.key in displaced] if displaced else []
        owners = [group for group in self.live if any(group.owns(each.member) for each in lost)] if lost else []
        self.planned = place([*self.stated, *owners, *self._ownerless(lost)], self.state, track)
        if not self.planned and (explains or not self.stated):
            for group in self._waiting:
                self.state.placer.line.leave(group.member.id)  # or it would take room twice
            self.planned = place(self._waiting, self.state, track)
        warn_of_findings(self.planned, self.state)
        if self.planned and all(each.input_error for each in self.planned):  # there is nothing else to show
            self.raise_input_error()

    def raise_input_error(self) -> None:
        for error in filter(None, (each.input_error for each in self.planned)):
            raise error

    def place_all(self, track: Track) -> None:
        """Places the files' machines, and every live machine that has no host yet. Warns of those that find none."""
        self.planned = place([*self.stated, *self.live, *self._ownerless(self._unstated)], self.state, track)
        self.raise_input_error()
        if waiting := self.waiting:
            first = f"{waiting[0].member.name}: {waiting[0].decision.message}"
            self.state.catalog.notify("warning", f"{counted(len(waiting), 'machine')} would wait as it is. {first}")

    @property
    def waiting(self) -> list[PlannedMachine]:
        return [each for each in self.planned if not each.decision.placement]

    @cached_property
    def machines(self) -> list[HostedMachine]:
        """The machines that are not being deleted, the oldest first. Ask only after placing."""
        found = [
            HostedMachine(each.member, each.host, each.failure_domain, template_of(each), each)
            for each in sorted(self.state.existing.values(), key=lambda each: each.member.created)
            if each.host and not each.member.deleting
        ]
        for number, each in enumerate(self.planned):
            if placement := each.decision.placement:
                member = replace(each.member, created=f"~{number:06}")  # sorts after every timestamp
                found.append(HostedMachine(member, placement.host, each.failure_domain, None))
        return found

    def machines_of(self, group: Group) -> list[HostedMachine]:
        return [each for each in self.machines_beside(group) if group.replicas is not None and group.owns(each.member)]

    def machines_beside(self, group: Group) -> list[HostedMachine]:
        """Returns the machines of the group's whole cluster."""
        return self._machines_by_cluster.get(cluster_of(group.member), [])

    def revision_of(self, group: Group) -> str:
        """Returns the revision that its next machine would have: that of its machines, unless the template changes."""
        current = (each for each in self.machines_of(group) if each.template in (None, group.source.key.name))
        return next((each.member.revision for each in current), group.source.key.name)

    def owner_of(self, member: Member) -> Group | None:
        groups = self._groups_by_cluster.get(cluster_of(member), ())
        return next((group for group in groups if group.owns(member)), None)

    def successor_of(self, hosted: HostedMachine) -> Group | None:
        """Returns what its replacement would be made from: its group, or else its own spec if that is valid."""
        if hosted.member.id not in self._successors:
            self._successors[hosted.member.id] = self.owner_of(hosted.member) or self._own_spec(hosted)
        return self._successors[hosted.member.id]

    def _own_spec(self, hosted: HostedMachine) -> Group | None:
        if hosted.existing is None:
            return next(each.group for each in self.planned if each.member.id == hosted.member.id)
        catalog, key = self.state.catalog, hosted.existing.key
        with suppress(InputError):
            return self.supposed(single(catalog.of("ProxmoxMachine")[key], catalog))
        return None

    def _ownerless(self, machines: list[Group]) -> list[Group]:
        return [each for each in machines if not self.owner_of(each.member)]

    @cached_property
    def _waiting(self) -> list[Group]:
        return self._here(waiting_machines(self.state.catalog, self.state.existing))

    @cached_property
    def _unstated(self) -> list[Group]:
        """The live machines without a host that the files do not state again."""
        stated = {group.origin.key for group in self.stated if group.replicas is None}
        return [each for each in self._waiting if each.origin.key not in stated]

    def _here(self, groups: Iterable[Group]) -> list[Group]:
        return [self.supposed(group) for group in groups if not self.is_elsewhere(group)]

    @cached_property
    def _groups_by_cluster(self) -> dict[Key, list[Group]]:
        return grouped((cluster_of(each.member), each) for each in self.groups)

    @cached_property
    def _machines_by_cluster(self) -> dict[Key, list[HostedMachine]]:
        return grouped((cluster_of(each.member), each) for each in self.machines)

    def is_elsewhere(self, group: Group) -> bool:
        """Returns whether its cluster has machines only in another datacenter, and if so notes that it is left out."""
        if is_left_out := (cluster := cluster_of(group.member)) in self.state.clusters_elsewhere:
            self.state.catalog.notify("note", f"the cluster {cluster} is in another datacenter, and left out")
        return is_left_out

    def supposed(self, group: Group) -> Group:
        """Returns the group with the hosts that are supposed added among its candidates, and without those gone."""
        spec, cluster = self.state.what_if.specs(group.spec, group.cluster, self.state.placer.snapshot)
        return replace(group, spec=spec, cluster=cluster)


def stated_groups(catalog: Catalog, *, required: bool) -> list[Group]:
    """Returns the groups of the files. If they are `required`, files that ask for no machine are an error.

    Files that only have settings are tried out on the live machines instead.
    """
    tries_settings = catalog.live and catalog.files and all(each.kind in _SETTINGS for each in catalog.files)
    return expand(catalog, list(topology_groups(catalog)), required=required and not tries_settings)
