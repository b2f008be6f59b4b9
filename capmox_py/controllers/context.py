"""What every controller works with."""

from contextlib import suppress
from dataclasses import dataclass, field

from capmox_py.clock import Clock
from capmox_py.controllers.cache import Cache, is_selected
from capmox_py.controllers.connection import Session
from capmox_py.controllers.connections import Connections
from capmox_py.controllers.metrics import Metrics
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.vm.writes import Writes
from capmox_py.kube.capi import is_paused
from capmox_py.kube.client import Client
from capmox_py.kube.events import Recorder
from capmox_py.kube.objects import Key, Object
from capmox_py.placement.fleet import Fleet
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.scheduler.request import Member


@dataclass(frozen=True)
class Context:
    settings: Settings
    kube: Client
    cache: Cache
    events: Recorder
    fleet: Fleet
    connections: Connections
    metrics: Metrics
    clock: Clock
    handed_over: dict[str, Writes] = field(default_factory=dict)  # deleted machines' writes, by their leftovers' UIDs

    def is_selected(self, obj: Object) -> bool:
        return is_selected(obj, self.settings.watch_filter)

    def is_paused(self, obj: Object) -> bool:
        return is_paused(obj, self.cache.cluster_of(obj))

    def standing_of(self, proxmox_machine: Object) -> Member:
        """Returns the machine with the priority that its quota leaves it."""
        return self.fleet.quotas.standing(self.cache.member_of(proxmox_machine))

    def usable_session(self, proxmox_cluster: Key) -> Session | None:
        """Returns None while the cluster cannot use its Proxmox. The cluster's own condition says why."""
        with suppress(ProxmoxError):
            return self.connections.session(proxmox_cluster)
        return None
