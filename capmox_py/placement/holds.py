"""Which host a waiting machine holds, and whom it would preempt there. Pure: each question is asked of a fork."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from capmox_py.api.placement import Placement
from capmox_py.api.preemption import Preemption
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot


@dataclass(frozen=True)
class Hold:
    host: str
    victims: tuple[Member, ...] = ()  # to delete
    leaving: tuple[Member, ...] = ()  # being deleted already
    placement: Placement | None = None  # what the machine gets once all those have gone; None if that is not enough


def without(snapshot: Snapshot, members: Iterable[Member]) -> Snapshot:
    return reduce(Snapshot.without_machine, (member.id for member in members), snapshot)


def gives_way(other: Member, priority: int) -> bool:
    return other.deleting or (other.priority < priority and not other.is_control_plane)


def may_be_preempted(other: Member, priority: int) -> bool:
    """Returns whether a machine of that priority may have it deleted. `other` has had its quota applied."""
    is_real = other.supposed is None and not other.deleting
    return is_real and other.preemptible and other.removable and gives_way(other, priority)


@dataclass(frozen=True)
class HoldSearch:
    priority: int
    snapshot: Snapshot
    giving_way: Mapping[str, Sequence[Member]]  # by host: the machines being deleted, and lower-priority workers
    fit: Callable[[Snapshot, str], Placement | None]  # the waiting machine's placement on that host of that fork
    pending: Preemption | None  # its group's last preemption, unless that has led to a provisioned machine
    cleared: Container[str]  # the hosts on which the snapshot already lacks those who leave for a machine ahead

    def find(self, hosts: Sequence[str]) -> Hold | None:
        """Returns the hold on one of these hosts, which are sorted by how little they lack."""
        begun_on = self.pending.host if self.pending else None
        hosts = [host for host in hosts if host in self.giving_way or host in self.cleared]
        hosts.sort(key=lambda host: host != begun_on)
        cheapest = None
        for host in hosts:
            if hold := self._with_room(host):
                if not hold.victims:
                    return hold
                cheapest = hold if cheapest is None or _costs_less(hold, cheapest) else cheapest
        return cheapest or next((Hold(host) for host in hosts if self._could_fit(host)), None)

    def _with_room(self, host: str) -> Hold | None:
        """Removes every possible victim, and puts back each that leaves room, the most important first."""
        others = self.giving_way.get(host, ())
        leaving = tuple(each for each in others if each.deleting)
        candidates = sorted(
            filter(self._may_remove, others), key=lambda each: (-each.priority, each.created, str(each))
        )
        if not (leaving or candidates or host in self.cleared):
            return None
        fork, victims = without(self.snapshot, [*leaving, *candidates]), []
        if (placement := self.fit(fork, host)) is None:
            return None
        for candidate in candidates:
            machine = self.snapshot.machine(candidate.id)
            assert machine
            if spared := self.fit(with_it := fork.with_machine(machine), host):
                fork, placement = with_it, spared
            else:
                victims.append(candidate)
        return Hold(host, tuple(victims), leaving, placement)

    def _may_remove(self, other: Member) -> bool:
        """Returns whether it may be a victim. A group may finish a preemption, as after a crash, but begin no other."""
        is_open = self.pending is None or str(other) in self.pending.victims
        return is_open and may_be_preempted(other, self.priority)

    def _could_fit(self, host: str) -> bool:
        return self.fit(without(self.snapshot, self.giving_way.get(host, ())), host) is not None


def _costs_less(one: Hold, other: Hold) -> bool:
    """Compares as kube-scheduler does: the lowest top priority, then the fewest victims, then the youngest."""
    harm = [(hold.victims[0].priority, len(hold.victims)) for hold in (one, other)]
    return harm[0] < harm[1] if harm[0] != harm[1] else one.victims[0].created > other.victims[0].created
