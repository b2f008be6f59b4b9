"""Drains hosts. For a machine under a `NoExecute` taint, asks Cluster API for a replacement, and never deletes one.

It works on a whole cluster at once, because only one of its machines may be replaced at a time.
"""

import time

from pydantic import ValidationError

from capmox_py.controllers.cache import is_paused, is_selected
from capmox_py.controllers.context import Context
from capmox_py.controllers.drain import Drain, Resident, has_evicting_taints
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, is_deleting, key_of
from capmox_py.placement.datacenter import Datacenter
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.scheduler.request import Request

_REPLACEMENT_SECONDS = 60  # a cluster that stays a machine short for longer has been scaled down


class EvictionReconciler:
    """Its keys are those of Clusters."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._strength: dict[Key, tuple[int, float]] = {}  # how many machines it had during a replacement, and when
        self._promises: dict[Key, tuple[Datacenter, Request]] = {}  # the room that its replacement counts on
        self._clear: set[Key] = set()  # clusters with no request or condition of ours left to take back

    def __call__(self, key: Key) -> Outcome:
        cache, context = self._context.cache, self._context
        cluster = cache.clusters.get(key)
        if key in self._clear and cluster and not has_evicting_taints(context):
            return None
        self._clear.discard(key)
        objects = cache.proxmox_machines.by_index("cluster", key)
        proxmox_cluster = cache.proxmox_cluster_of(objects[0]) if objects else None
        if not cluster or not proxmox_cluster or is_paused(cluster, cluster) or is_deleting(cluster):
            self._strength.pop(key, None)
            self._promises.pop(key, None)
            return None
        if not is_selected(proxmox_cluster, context.settings.watch_filter):
            return None
        try:
            session = context.connections.session(key_of(proxmox_cluster))
            if session is None:
                return None
            residents = [Resident(obj, machine) for obj in objects if (machine := cache.machine_of(obj))]
            promised = [r for other, (dc, r) in self._promises.items() if other != key and dc is session.datacenter]
            return self._drain(key, Drain(context, key, session, proxmox_cluster, residents, promised))
        except (ProxmoxError, ValidationError):
            return Again(context.settings.poll_seconds)  # the cluster's own condition tells of both

    def _drain(self, key: Key, drain: Drain) -> Outcome:
        # Between one machine's end and its replacement's beginning, only the count shows that core is still at work.
        count, counted_at = self._strength.get(key, (0, 0))
        is_short = len(drain.residents) < count and time.monotonic() - counted_at < _REPLACEMENT_SECONDS
        conditions = drain.run(is_short=is_short)
        if not is_short and (drain.in_motion() or drain.replacement):
            self._strength[key] = len(drain.residents), time.monotonic()
        if drain.replacement:
            self._promises[key] = drain.session.datacenter, drain.replacement
        elif not is_short and all(each.host and not each.is_going for each in drain.in_motion()):
            self._promises.pop(key, None)
        if conditions or key in self._promises:
            return Again(self._context.settings.poll_seconds)
        self._strength.pop(key, None)
        self._clear.add(key)
        return None
