"""What the loss of a host, or of all the hosts with one label value, does to every cluster."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from capmox_py.findings.words import first_few
from capmox_py.planning.forecast import Forecast
from capmox_py.planning.grouping import grouped
from capmox_py.planning.messages import InputError, Track, counted
from capmox_py.planning.newcomers import Newcomers
from capmox_py.planning.state import DatacenterState
from capmox_py.planning.what_if import no_such, with_listing
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.control_plane import quorum
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.domains import next_domains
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


def rehearse(forecast: Forecast, losses: Mapping[str, list[str]], track: Track) -> list[Scenario]:
    """Returns what each loss does, by itself."""
    if not forecast.machines and not forecast.planned:
        forecast.state.catalog.notify("warning", "there is no machine to lose in this datacenter")
    rehearsal = _Rehearsal(forecast)
    return [rehearsal.lose(*loss) for loss in track(sorted(losses.items()), "trying losses")]


def losses(state: DatacenterState, label: str | None) -> dict[str, list[str]]:
    """Returns the hosts that each scenario loses, by the host's name or the label's value."""
    hosts = state.placer.snapshot.hosts()
    if label is None:
        return {host.name: [host.name] for host in hosts}
    found = grouped((host.labels[label], host.name) for host in hosts if label in host.labels)
    if not found:
        problem = no_such("host label", label, {key for host in hosts for key in host.labels}, cutoff=0.5)
        raise InputError(f"--by {label}: {problem}; ProxmoxHosts give hosts their labels")
    if unlabelled := [host.name for host in hosts if label not in host.labels]:
        state.catalog.notify("warning", f"no scenario loses {first_few(unlabelled)}, for want of the label {label}")
    return found


class _Rehearsal:
    def __init__(self, forecast: Forecast) -> None:
        self._machines = machines = forecast.machines
        self._control_planes = grouped((each.member.group, each) for each in machines if each.member.is_control_plane)
        self._successors: dict[Hashable, Newcomers] = {}  # by the machine's ID
        by_group: dict[int, Newcomers] = {}
        for hosted in machines:
            if group := forecast.successor_of(hosted):
                if id(group) not in by_group:
                    by_group[id(group)] = Newcomers(group, forecast.state, forecast.revision_of(group))
                self._successors[hosted.member.id] = by_group[id(group)]
        self._placer = forecast.state.placer
        self._hosts = self._placer.snapshot.inventory.listing.hosts
        self._down = {name for name, host in self._hosts.items() if host.state == "offline"}
        self._down |= {each.host for each in machines} - self._hosts.keys()  # removed from the datacenter

    def lose(self, name: str, hosts: list[str]) -> Scenario:
        gone = self._down.union(hosts)
        lost = [each.member for each in self._machines if each.host in gone]
        replacements, no_room = self._replace(lost, gone)
        problems = [*self._quorum_problems(gone, {each.group for each in lost}), *no_room]
        return Scenario(name, hosts, len(lost), dict(sorted(replacements.items())), problems, list(self._notes(gone)))

    def _quorum_problems(self, gone: set[str], struck: set[Hashable]) -> Iterator[Problem]:
        for group, machines in self._control_planes.items():
            member, size, least = machines[0].member, len(machines), quorum(len(machines))
            if group in struck and (left := sum(each.host not in gone for each in machines)) < least:
                message = f"{left} of its {size} control-plane machines would be left, and a quorum takes {least}"
                if size == 1:
                    message = f"{member.name} is its only control-plane machine; it takes three to survive a loss"
                yield Problem("QuorumLost", member.namespace, member.cluster, message)

    def _replace(self, lost: list[Member], gone: set[str]) -> tuple[Counter[str], list[Problem]]:
        """Returns how many replacements each host takes, and a problem for each group that finds no room."""
        placer = self._placer
        for member in lost:
            placer = placer.without_machine(member.id)
        rows = {name: replace(row, state="offline") if name in gone else row for name, row in self._hosts.items()}
        placer = replace(placer, snapshot=with_listing(placer.snapshot, hosts=rows))

        taken: Counter[str] = Counter()
        refused: dict[Newcomers, tuple[Decision, list[str]]] = {}  # with the machines that get no replacement
        survivors = (each for machines in self._control_planes.values() for each in machines if each.host not in gone)
        domains = grouped((each.member.group, each.failure_domain) for each in survivors)
        replaceable = ((each, self._successors[each.id]) for each in lost if each.id in self._successors)
        for member, newcomers in sorted(replaceable, key=lambda pair: pair[1].tier):
            if newcomers not in refused:
                tied = next_domains(newcomers.offered_domains(placer.snapshot), domains[member.group])
                request, decision = newcomers.decide_among(placer, tied)
                if placement := decision.placement:
                    placer = placer.with_machine(PlacedMachine(request.member, placement))
                    domains[member.group].append(request.failure_domain)
                    taken[placement.host] += 1
                    continue
                refused[newcomers] = decision, []
            refused[newcomers][1].append(member.name)
        return taken, [_no_room(newcomers.group.member, *refusal) for newcomers, refusal in refused.items()]

    def _notes(self, gone: set[str]) -> Iterator[str]:
        hosts, down = len(self._hosts), len(gone & self._hosts.keys())
        if 2 * down >= hosts:
            yield (
                f"with {down} of {counted(hosts, 'host')} down, Proxmox loses its own quorum unless it has a "
                "QDevice, and then starts no VM"
            )


def _no_room(group: Member, decision: Decision, names: list[str]) -> Problem:
    message = f"no room to replace {first_few(names)}: {decision.message}"
    return Problem("NoRoom", group.namespace, group.cluster, message)
