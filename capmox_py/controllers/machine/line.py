"""What becomes of a machine's place in line when its reconcile ends."""

from capmox_py.api import names
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine.place import WaitingForRoom
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import Key, is_deleting
from capmox_py.scheduler.request import Member


def settle_place(context: Context, key: Key, store: RecordStore | None, verdict: Wait | None) -> None:
    """`verdict` is None also for a reconcile that has failed."""
    if store is None or (verdict and verdict.reason):
        context.fleet.roll_call.answer(key)
    if isinstance(verdict, WaitingForRoom):
        return
    for datacenter in context.fleet.datacenters():
        if (member := datacenter.waiting_member(key)) is None:
            continue
        obj = context.cache.proxmox_machines.get(key)
        if (obj is None or is_deleting(obj)) and not datacenter.waits_to_move(key):
            (datacenter.pass_on_place if _gets_successor(context, member) else datacenter.stop_waiting)(key)
        elif store and not store.record and (verdict is None or isinstance(verdict.then, Backoff)):
            datacenter.keep_place(key)
        else:
            datacenter.stop_waiting(key)


def _gets_successor(context: Context, member: Member) -> bool:
    cluster = context.cache.clusters.get(Key(member.namespace, member.cluster))
    has_group = member.is_control_plane or member.deployment or names.SET_NAME_LABEL in member.labels
    return bool(has_group and cluster and not is_deleting(cluster))
