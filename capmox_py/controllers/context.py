"""What every controller works with."""

from dataclasses import dataclass, field

from capmox_py.clock import Clock
from capmox_py.controllers.cache import Cache
from capmox_py.controllers.connections import Connections
from capmox_py.controllers.metrics import Metrics
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.vm.writes import Writes
from capmox_py.kube.client import Client
from capmox_py.kube.events import Recorder
from capmox_py.placement.fleet import Fleet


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
    bequests: dict[str, Writes] = field(default_factory=dict)  # of deleted machines, by the UID of each one's leftover
