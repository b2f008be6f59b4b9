"""What the loss of a host, or of all the hosts with one label value, does to every cluster."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from capmox_py.findings.words import first_few
from capmox_py.planning.expand import Group
from capmox_py.planning.forecast import Forecast, Resident
from capmox_py.planning.messages import InputError, Track, counted, untracked
from capmox_py.planning.newcomers import Newcomers
from capmox_py.planning.state import DatacenterState
from capmox_py.planning.what_if import no_such, with_listing
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.control_plane import quorum
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.request import Member


@dataclass(frozen=True)
class Problem:
    reason: Literal["QuorumLost", "NoRoom"]
    namespace: str
    cluster: str
    message: str


@dataclass(frozen=True)
class Scenario:
    lost: str  # the host's name, or the label's value
    hosts: Sequence[str]
    machines: int  # that are lost with them, or with a host that is offline already
    replacements: Mapping[str, int]  # by the host that they would go to
    problems: Sequence[Problem]
    notes: Sequence[str]


def rehearse(forecast: Forecast, losses: Mapping[str, list[str]], track: Track = untracked) -> list[Scenario]:
    """Returns what each loss does, by itself."""
    if not forecast.residents and not forecast.planned:
        forecast.state.catalog.notify("warning", "there is no machine to lose in this datacenter")
    rehearsal = _Rehearsal(forecast)
    return [rehearsal.lose(*loss) for loss in track(sorted(losses.items()), "trying losses")]


def losses(state: DatacenterState, label: str | None) -> dict[str, list[str]]:
    """Returns the hosts that each scenario loses, by the host's name or the label's value."""
    hosts, found = state.placer.snapshot.hosts(), defaultdict(list)
    if label is None:
        return {host.name: [host.name] for host in hosts}
    for host in (host for host in hosts if label in host.labels):
        found[host.labels[label]].append(host.name)
    if not found:
        known = {key for host in hosts for key in host.labels}
        raise InputError(f"--by {label}: {no_such('host label', label, known)}; ProxmoxHosts give hosts their labels")
    if unlabelled := [host.name for host in hosts if label not in host.labels]:
        state.catalog.notify("warning", f"no scenario loses {first_few(unlabelled)}, for want of the label {label}")
    return found


class _Rehearsal:
    def __init__(self, forecast: Forecast) -> None:
        self._state = forecast.state
        self._residents = forecast.residents
        self._control_planes: dict[Hashable, list[Resident]] = defaultdict(list)
        self._successors: dict[Hashable, Newcomers] = {}  # by the machine's ID
        by_group: dict[int, Newcomers] = {}
        for resident in self._residents:
            if resident.member.is_control_plane:
                self._control_planes[resident.member.group].append(resident)
            if group := forecast.successor_of(resident):
                if id(group) not in by_group:
                    by_group[id(group)] = Newcomers(group, self._state, forecast.revision_of(group))
                self._successors[resident.member.id] = by_group[id(group)]
        self._hosts = self._state.placer.snapshot.inventory.listing.hosts
        self._down = {name for name, host in self._hosts.items() if host.state == "offline"}
        self._down |= {each.host for each in self._residents} - self._hosts.keys()  # removed from the datacenter

    def lose(self, name: str, hosts: list[str]) -> Scenario:
        gone = self._down.union(hosts)
        lost = [each for each in self._residents if each.host in gone]
        problems = list(self._quorum_problems(gone, {each.member.group for each in lost}))
        replacements, homeless = self._replace(lost, gone)
        problems += [_no_room(*each) for each in homeless]
        return Scenario(name, hosts, len(lost), dict(sorted(replacements.items())), problems, list(self._notes(gone)))

    def _quorum_problems(self, gone: set[str], struck: set[Hashable]) -> Iterator[Problem]:
        for machines in (machines for group, machines in self._control_planes.items() if group in struck):
            member, left = machines[0].member, sum(each.host not in gone for each in machines)
            if len(machines) == 1:
                message = f"{member.name} is its only control-plane machine; it takes three to survive a loss"
            else:
                message = (
                    f"{left} of its {len(machines)} control-plane machines would be left, "
                    f"and a quorum takes {quorum(len(machines))}"
                )
            if left < quorum(len(machines)):
                yield Problem("QuorumLost", member.namespace, member.cluster, message)

    def _replace(
        self, lost: list[Resident], hosts: set[str]
    ) -> tuple[Counter[str], list[tuple[Group, list[Member], Decision]]]:
        """Returns how many replacements each host takes, and for each group that has any, the machines without one."""
        placer = self._state.placer
        for resident in lost:
            placer = placer.without_machine(resident.member.id)
        rows = placer.snapshot.inventory.listing.hosts
        offline = {name: replace(rows[name], state="offline") for name in hosts & rows.keys()}
        placer = replace(placer, snapshot=with_listing(placer.snapshot, hosts={**rows, **offline}))

        taken: Counter[str] = Counter()
        homeless: dict[Newcomers, tuple[Group, list[Member], Decision]] = {}
        domains = {
            group: [each.failure_domain for each in machines if each.host not in hosts]
            for group, machines in self._control_planes.items()
        }
        replaceable = [each.member for each in lost if each.member.id in self._successors]
        for member in sorted(replaceable, key=lambda each: self._successors[each.id].tier):
            newcomers = self._successors[member.id]
            if newcomers not in homeless:
                request, decision = newcomers.decide(placer, domains.get(member.group, ()))
                if placement := decision.placement:
                    placer = placer.with_machine(PlacedMachine(request.member, placement))
                    domains.get(member.group, []).append(request.failure_domain)
                    taken[placement.host] += 1
                    continue
                homeless[newcomers] = newcomers.group, [], decision
            homeless[newcomers][1].append(member)
        return taken, list(homeless.values())

    def _notes(self, gone: set[str]) -> Iterator[str]:
        hosts, down = len(self._hosts), len(gone & self._hosts.keys())
        if 2 * down >= hosts:
            yield (
                f"with {down} of {counted(hosts, 'host')} down, Proxmox loses its own quorum unless it has a "
                "QDevice, and then starts no VM"
            )


def _no_room(group: Group, members: list[Member], decision: Decision) -> Problem:
    message = f"no room to replace {first_few([each.name for each in members])}: {decision.message}"
    return Problem("NoRoom", group.member.namespace, group.member.cluster, message)
