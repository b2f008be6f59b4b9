"""A group's pending preemption. While it stands the group begins no other, so a broken template does bounded harm."""

from collections.abc import Iterable, Mapping

from capmox_py.api.preemption import Preemption, read_preemptions
from capmox_py.kube.objects import Object, annotations_of, key_of
from capmox_py.placement.holds import Hold
from capmox_py.scheduler.request import Member

Pending = Mapping[tuple[str, str, str], Preemption]  # by `preemption_key`

_NAMED_WAITERS = 20  # room goes to the first in line, and an annotation has a limit


def preemption_key(member: Member) -> tuple[str, str, str]:
    return member.namespace, member.cluster, member.group_name


def pending_in(proxmox_clusters: Iterable[Object]) -> Pending:
    return {
        (key_of(obj).namespace, each.cluster, each.group): each
        for obj in proxmox_clusters
        for each in read_preemptions(annotations_of(obj))
    }


def new_preemption(member: Member, hold: Hold, waiting: Iterable[Member], placed: Iterable[Member]) -> Preemption:
    """Returns the record of a preemption. `waiting` is in the line's order."""
    waiters, others = ([each for each in some if each.group == member.group] for some in (waiting, placed))
    has_vm = {each.name for each in others}  # a drain asks in the name of the machine that is to leave
    names = dict.fromkeys(each.name for each in (member, *waiters) if each.name not in has_vm)
    return Preemption(
        cluster=member.cluster,
        group=member.group_name,
        host=hold.host,
        victims=[str(victim) for victim in hold.victims],
        waiting=list(names)[:_NAMED_WAITERS],
        newest=max(each.created for each in (member, *waiters, *others)),
        mover=member.name if member.name in has_vm else None,
    )


def has_led_to(preemption: Preemption, provisioned: Member, host: str) -> bool:
    """Returns whether this provisioned machine of the group has got its room since the preemption."""
    has_moved = (provisioned.name, host) == (preemption.mover, preemption.host)
    return has_moved or provisioned.name in preemption.waiting or provisioned.created > preemption.newest
