"""What a MachineDeployment does next with its sets, and a set or a control plane with its Machines. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from capmox_py.kube.objects import Object, dig


@dataclass(frozen=True)
class Member:
    name: str
    created: str = ""
    outdated: bool = False
    ready: bool = True  # its node has joined
    deleting: bool = False
    unhealthy: bool = False  # a MachineHealthCheck wants it replaced
    delete_first: bool = False
    failure_domain: str | None = None

    @property
    def is_healthy(self) -> bool:
        return self.ready and not self.unhealthy


@dataclass(frozen=True)
class Step:
    create: int = 0
    delete: tuple[str, ...] = ()


@dataclass(frozen=True)
class SetSize:
    """A MachineSet in numbers. A Machine that is being deleted still exists, and is not available."""

    wanted: int = 0
    existing: int = 0
    available: int = 0


@dataclass(frozen=True)
class Pace:
    surge: int = 1
    unavailable: int = 0
    on_delete: bool = False  # old Machines stay until someone deletes them


def resize(new: SetSize, old: Sequence[SetSize], replicas: int, pace: Pace) -> list[int]:
    """Returns the next `replicas` of a deployment's new set and then of its old ones, which come oldest first."""
    taken = sum(max(each.wanted, each.existing) for each in (new, *old))
    room = max(0, replicas + (0 if pace.on_delete else pace.surge) - taken)
    grown = min(replicas, new.wanted + room)
    if pace.on_delete:
        return [grown, *_shrink_on_delete(old, replicas - grown)]
    sizes = [grown, *_shrink(new, old, grown, floor=max(0, replicas - pace.unavailable))]
    at_rest = all(size == each.wanted == each.existing for size, each in zip(sizes, (new, *old), strict=True))
    broken = [n for n, each in enumerate(old, 1) if each.available < each.existing]
    if at_rest and broken and new.available == new.existing:
        sizes[broken[0]] -= 1  # or an old Machine that never becomes available would halt the rollout
    return sizes


def _shrink(new: SetSize, old: Sequence[SetSize], grown: int, floor: int) -> list[int]:
    """Shrinks old sets, first by their unavailable Machines, as far as `floor` Machines stay available."""
    sizes = [each.wanted for each in old]
    leaving = sum(max(0, each.existing - each.wanted) for each in old) + max(0, new.existing - min(grown, new.wanted))
    budget = sum(sizes) + min(new.wanted, new.available) - leaving - floor
    spare = sum(each.available for each in (new, *old)) - floor
    for only_unavailable in (True, False):
        for n, each in enumerate(old):
            cut = min(budget, sizes[n] - (each.available if only_unavailable else 0))
            if cut > 0 and each.available:  # the set chooses its victims, so any of them may be an available one
                cut = min(cut, max(0, spare) + sizes[n] - each.existing)
                spare -= min(each.available, max(0, each.existing - sizes[n] + cut))
            sizes[n] -= max(0, cut)
            budget -= max(0, cut)
    return sizes


def _shrink_on_delete(old: Sequence[SetSize], room: int) -> list[int]:
    sizes = [min(each.wanted, each.existing) for each in old]
    for n in range(len(sizes)):
        sizes[n] -= min(sizes[n], max(0, sum(sizes) - room))
    return sizes


def set_step(members: Sequence[Member], replicas: int, order: str = "Random", max_in_flight: int | None = None) -> Step:
    """Returns a MachineSet's next step. A Machine that is being deleted holds its place until it is gone."""
    in_flight = sum(member.deleting and member.unhealthy for member in members)
    sick = [member for member in _by_age(members, "Newest") if member.unhealthy and not member.deleting]
    if sick := sick if max_in_flight is None else sick[: max(0, max_in_flight - in_flight)]:
        return Step(delete=_names(sick))
    ranked = sorted(
        _by_age(members, order), key=lambda each: (not each.deleting, not each.delete_first, each.is_healthy)
    )
    surplus = ranked[: max(0, len(members) - replicas)]
    return Step(max(0, replicas - len(members)), _names([member for member in surplus if not member.deleting]))


def control_plane_step(members: Sequence[Member], replicas: int, surge: int = 1) -> Step:
    """Returns a control plane's next step. For etcd's sake that is one Machine, and a lone one is never remediated."""
    if any(member.deleting for member in members):
        return Step()
    if len(members) > 1 and (unhealthy := [member for member in _by_age(members, "Oldest") if member.unhealthy]):
        return Step(delete=_names(unhealthy[:1]))
    wanted = replicas + (surge if any(member.outdated for member in members) else 0)
    settled = all(member.ready or member.outdated for member in members)
    if len(members) < wanted:
        return Step(create=int(settled))
    if len(members) > wanted or (settled and any(member.outdated for member in members)):
        return Step(delete=(_next_to_leave(members).name,))
    return Step()


def _next_to_leave(members: Sequence[Member]) -> Member:
    """Returns the oldest Machine of the fullest failure domain, among those with the best reason to go."""
    crowd = Counter(member.failure_domain for member in members)
    return min(
        _by_age(members, "Oldest"),
        key=lambda each: (not each.delete_first, not each.outdated, each.ready, -crowd[each.failure_domain]),
    )


def emptiest_domain(members: Sequence[Member], domains: Sequence[str]) -> str | None:
    """Returns the domain with the fewest Machines. Up-to-date ones count first, so that a rollout ends even."""
    current = Counter(member.failure_domain for member in members if not member.outdated)
    total = Counter(member.failure_domain for member in members)
    return min(domains, key=lambda domain: (current[domain], total[domain], domain), default=None)


def pace_of(group: Object, replicas: int) -> Pace:
    """Reads the strategy of a v1beta2 or v1beta1 spec, with percentages turned into numbers of Machines."""
    spec = group["spec"]
    strategy = dig(spec, "rollout", "strategy") or spec.get("strategy") or spec.get("rolloutStrategy")
    surge = share_of(dig(strategy, "rollingUpdate", "maxSurge", default=1), replicas, round_up=True)
    unavailable = share_of(dig(strategy, "rollingUpdate", "maxUnavailable", default=0), replicas)
    return Pace(surge, unavailable if surge or unavailable else 1, dig(strategy, "type") == "OnDelete")


def share_of(amount: int | str, total: int, *, round_up: bool = False) -> int:
    """Returns a number as it is, and a percentage as that share of `total`."""
    if isinstance(amount, int):
        return amount
    return (int(amount.removesuffix("%")) * total + (99 if round_up else 0)) // 100


def _by_age(members: Sequence[Member], order: str) -> list[Member]:
    """Sorts by a set's deletion order. Names break ties, and Cluster API's `Random` makes every pair a tie."""
    by_name = sorted(members, key=lambda member: member.name)
    if order == "Random":
        return by_name
    return sorted(by_name, key=lambda member: member.created, reverse=order == "Newest")


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return tuple(member.name for member in members)
