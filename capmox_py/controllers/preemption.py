"""Carries out the preemptions that the Placer proposes: records each, then deletes its victims' Machines.

Cluster API drains their nodes. One worker does this for all datacenters, so each choice sees the one before.
"""

from collections.abc import Sequence
from contextlib import suppress

from capmox_py.api.preemption import PREEMPTIONS_ANNOTATION, Preemption, encode_preemptions, read_preemptions
from capmox_py.controllers.context import Context
from capmox_py.kube.controller import Again, Backoff, Outcome
from capmox_py.kube.errors import NotFound
from capmox_py.kube.objects import Key, Object, annotations_of, key_of
from capmox_py.placement.datacenter import Datacenter
from capmox_py.placement.holds import Hold, may_be_preempted
from capmox_py.placement.preemptions import has_led_to, new_preemption, preemption_key
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import FRESH_SECONDS
from capmox_py.scheduler.request import Member

PREEMPTIONS = Key("", "preemptions")  # this controller's only key


def reconcile_preemptions(context: Context, _: Key) -> Outcome:
    _close_those_that_succeeded(context)
    outcome: Outcome = None
    for datacenter in context.fleet.datacenters():
        try:
            if datacenter.next_preemption() is None:
                continue
            # It chooses again, so that nobody is removed from a host that has just died, or while another has room.
            for login in datacenter.logins_with_victims():
                login.refresh(FRESH_SECONDS)
            if found := datacenter.next_preemption():
                outcome = _preempt(context, datacenter, *found)
        except ProxmoxError:
            outcome = outcome or Backoff()  # the clusters' conditions tell of that
    return outcome


def _preempt(context: Context, datacenter: Datacenter, member: Member, hold: Hold) -> Outcome:
    cache = context.cache
    obj = cache.proxmox_machines.get(_key(member))
    cluster = cache.proxmox_cluster_of(obj) if obj else None
    victims = [_confirmed(context, victim, member.priority) for victim in hold.victims]
    if not (obj and cluster and all(victims)) or not _still_waits(context, obj, member.priority):
        return Backoff()  # a change is on its way to the line
    if preemption_key(member) not in context.fleet.preemptions:
        waiting = [waiter.request.member for waiter in datacenter.waiters()]
        placed = [machine.member for machine in datacenter.machines()]
        preemption = new_preemption(member, hold, waiting, placed)
        _save(context, cluster, [*read_preemptions(annotations_of(cluster)), preemption])
        names = ", ".join(preemption.victims)
        context.events.normal(obj, "Preempting", f"deleting the Machines of {names}, to make room on {hold.host}")
    for victim, machine in filter(None, victims):
        with suppress(NotFound):
            cache.machines.delete(machine)
            message = f"its Machine is deleted to make room on {hold.host} for {member}, of priority {member.priority}"
            context.events.warning(victim, "Preempted", message)
            context.metrics.preemptions.labels(key_of(victim).namespace).inc()
        context.fleet.track(key_of(victim))
    return Again(0)


def _still_waits(context: Context, obj: Object, priority: int) -> bool:
    """Returns whether the machine still wants the room. The line hears of a change only at its next reconcile."""
    member = context.standing_of(obj)
    return member.priority >= priority and not member.deleting and not context.is_paused(obj)


def _confirmed(context: Context, victim: Member, priority: int) -> tuple[Object, Object] | None:
    """Returns the victim's ProxmoxMachine and Machine, if the objects as they are now still allow its removal."""
    obj = context.cache.proxmox_machines.get(_key(victim))
    machine = context.cache.machine_of(obj) if obj else None
    if obj and machine and may_be_preempted(context.standing_of(obj), priority):
        return obj, machine
    return None


def _close_those_that_succeeded(context: Context) -> None:
    if not (pending := context.fleet.preemptions):
        return
    machines = (machine for datacenter in context.fleet.datacenters() for machine in datacenter.machines())
    for member, host in ((machine.member, machine.placement.host) for machine in machines if machine.arrived):
        if (preemption := pending.get(preemption_key(member))) and has_led_to(preemption, member, host):
            obj = context.cache.proxmox_machines.get(_key(member))
            cluster = context.cache.proxmox_cluster_of(obj) if obj else None
            if cluster and not context.is_paused(cluster):
                others = [each for each in read_preemptions(annotations_of(cluster)) if each != preemption]
                _save(context, cluster, others)


def _save(context: Context, cluster: Object, preemptions: Sequence[Preemption]) -> None:
    if (text := encode_preemptions(preemptions)) != annotations_of(cluster).get(PREEMPTIONS_ANNOTATION):
        patch = {"metadata": {"annotations": {PREEMPTIONS_ANNOTATION: text}}}
        context.cache.proxmox_clusters.patch(cluster, patch, precondition=True)


def _key(member: Member) -> Key:
    return Key(member.namespace, member.name)
