"""What becomes of a machine's place in line when its reconcile ends."""

from capmox_py.controllers.context import Context
from capmox_py.controllers.drain import EVICTING
from capmox_py.controllers.groups import wanted_replicas
from capmox_py.controllers.machine.place import WaitingForRoom
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.wait import Wait
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Backoff
from capmox_py.kube.objects import Key, is_deleting
from capmox_py.placement.datacenter import Datacenter
from capmox_py.scheduler.request import Member


def settle_place(context: Context, key: Key, store: RecordStore | None, wait: Wait | None) -> None:
    """Keeps, passes on or gives up the machine's place. `wait` is None also for a reconcile that has failed."""
    if store is None or (wait and wait.reason and not find_condition(store.obj, EVICTING)):  # its drain answers
        context.fleet.roll_call.answer(key)
    if isinstance(wait, WaitingForRoom):
        return
    for datacenter in context.fleet.datacenters():
        if (member := datacenter.waiting_member(key)) is None:
            continue
        obj = context.cache.proxmox_machines.get(key)
        is_gone, is_move = obj is None or is_deleting(obj), datacenter.waits_to_move(key)
        is_in_error = wait is None or isinstance(wait.then, Backoff)
        if is_gone and not is_move:
            is_replaced = _gets_successor(context, datacenter, member)
            (datacenter.pass_on_place if is_replaced else datacenter.stop_waiting)(key)
        elif store and not is_gone and (is_move or not store.record) and is_in_error:
            datacenter.keep_place(key)
        else:
            datacenter.stop_waiting(key)


def _gets_successor(context: Context, datacenter: Datacenter, member: Member) -> bool:
    """Returns whether Cluster API will replace the machine. Those that a rollout will remove do not fill its group."""
    others = [machine.member for machine in datacenter.machines()]
    others += [waiter.request.member for waiter in datacenter.waiters()]
    peers = (each for each in others if (each.group, each.revision) == (member.group, member.revision))
    staying = {each.name for each in peers if not (each.deleting or each.outdated)} - {member.name}
    wanted = wanted_replicas(context, member)
    return wanted is None or len(staying) < wanted
