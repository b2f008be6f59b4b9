"""What a MachineDeployment or a control plane does next with its Machines. No I/O."""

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


@dataclass(frozen=True)
class Step:
    create: int = 0
    delete: tuple[str, ...] = ()


def deployment_step(members: Sequence[Member], replicas: int, surge: int = 1, unavailable: int = 0) -> Step:
    """A Machine that is being deleted still holds its place, so its successor comes only when it is gone."""
    live = sorted((member for member in members if not member.deleting), key=_deletion_order)
    if unhealthy := [member for member in live if member.unhealthy]:
        return Step(delete=_names(unhealthy))
    current = [member for member in live if not member.outdated]
    outdated = [member for member in live if member.outdated]
    room = replicas + (surge if any(member.outdated for member in members) else 0) - len(members)
    spare = len(outdated) + sum(member.ready for member in current) - (replicas - unavailable)
    return Step(
        create=max(0, min(replicas - len(current), room)),
        delete=_names(current[: max(0, len(current) - replicas)] + outdated[: max(0, spare)]),
    )


def control_plane_step(members: Sequence[Member], replicas: int, surge: int = 1) -> Step:
    """One Machine at a time, and a lone one is never remediated: etcd would not survive either."""
    if any(member.deleting for member in members):
        return Step()
    ordered = sorted(members, key=lambda member: (not member.outdated, _deletion_order(member)))
    if len(members) > 1 and (unhealthy := [member for member in ordered if member.unhealthy]):
        return Step(delete=_names(unhealthy[:1]))
    wanted = replicas + (surge if any(member.outdated for member in members) else 0)
    settled = all(member.ready or member.outdated for member in members)
    if len(members) < wanted:
        return Step(create=int(settled))
    if len(members) > wanted or (settled and any(member.outdated for member in members)):
        return Step(delete=_names(ordered[:1]))
    return Step()


def emptiest_domain(members: Sequence[Member], domains: Sequence[str]) -> str | None:
    """Up-to-date Machines count first, so that a rollout ends evenly spread."""
    current = Counter(member.failure_domain for member in members if not member.outdated)
    total = Counter(member.failure_domain for member in members)
    return min(domains, key=lambda domain: (current[domain], total[domain], domain), default=None)


def pace_of(group: Object, replicas: int) -> tuple[int, int]:
    """maxSurge and maxUnavailable, as numbers of Machines, from a v1beta2 or v1beta1 spec."""
    spec = group["spec"]
    strategy = dig(spec, "rollout", "strategy") or spec.get("strategy") or spec.get("rolloutStrategy")
    surge = -(-_hundredths(dig(strategy, "rollingUpdate", "maxSurge", default=1), replicas) // 100)
    unavailable = _hundredths(dig(strategy, "rollingUpdate", "maxUnavailable", default=0), replicas) // 100
    return surge, unavailable if surge or unavailable else 1


def _hundredths(amount: int | str, replicas: int) -> int:
    return int(amount.removesuffix("%")) * replicas if isinstance(amount, str) else amount * 100


def _deletion_order(member: Member) -> tuple[bool, bool, str, str]:
    return not member.delete_first, member.ready, member.created, member.name


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return tuple(member.name for member in members)
