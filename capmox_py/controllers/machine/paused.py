"""Watches the migration of a paused machine, so that it does not keep its hosts' turn once it has ended.

Nothing is written to the machine or its VM. The record is brought up to date when the pause is over.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from capmox_py.controllers.context import Context
from capmox_py.controllers.vm.migration import is_at_rest
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, key_of
from capmox_py.placement.requests import own_record
from capmox_py.proxmox.errors import ProxmoxError


@dataclass
class PausedMigrations:
    context: Context
    since: dict[Key, float] = field(default_factory=dict)  # when each was first found paused

    def follow(self, key: Key) -> Outcome:
        """Returns when to look again, or None for a machine that has no such migration."""
        context, obj = self.context, self.context.cache.proxmox_machines.get(key)
        record = own_record(obj) if obj and context.is_paused(obj) else None
        if not (obj and record and record.migration) or record.migration.stalled:
            self.since.pop(key, None)
            return None
        now, cluster = context.clock.monotonic(), context.cache.proxmox_cluster_of(obj)
        seconds = now - self.since.setdefault(key, now)
        session = context.usable_session(key_of(cluster)) if cluster else None
        if session and session.datacenter.fingerprint == record.datacenter:
            with suppress(ProxmoxError):
                if is_at_rest(session, record.vmid, record.migration, seconds, context.settings.settle_seconds):
                    context.fleet.note_at_rest(key)
                    return None
        return Again(context.settings.poll_seconds)
