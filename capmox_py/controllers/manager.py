"""Wires the controllers together, and starts and stops them."""

import threading
from collections.abc import Callable
from functools import partial

import structlog

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.controllers.cache import Cache
from capmox_py.controllers.cluster.locations import reconcile_locations
from capmox_py.controllers.cluster.reconciler import reconcile_cluster
from capmox_py.controllers.connections import CONTROLLER, Connections
from capmox_py.controllers.context import Context
from capmox_py.controllers.eviction import EvictionReconciler
from capmox_py.controllers.findings import reconcile_findings
from capmox_py.controllers.gauges import Gauges
from capmox_py.controllers.host import reconcile_host
from capmox_py.controllers.leftover.reconciler import LeftoverReconciler
from capmox_py.controllers.machine.reconciler import MachineReconciler
from capmox_py.controllers.metrics import Metrics
from capmox_py.controllers.predecessor import Predecessor
from capmox_py.controllers.preemption import PREEMPTIONS, reconcile_preemptions
from capmox_py.controllers.quota import QuotaReconciler
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.template import reconcile_template
from capmox_py.controllers.triggers import Queues, Triggers
from capmox_py.kube.client import Client
from capmox_py.kube.controller import Again, Controller, Outcome
from capmox_py.kube.events import Recorder
from capmox_py.kube.objects import Key
from capmox_py.kube.store import Store
from capmox_py.placement.fleet import Fleet
from capmox_py.placement.shared_state import SharedState
from capmox_py.proxmox import credentials
from capmox_py.proxmox.errors import BadCredentials

SPARE_WORKERS = 100  # started only while others wait for a slow server

log = structlog.get_logger()


class Manager:
    """Runs the controllers, once. A process that has stopped it, or has lost its Lease, exits."""

    def __init__(self, kube: Client, settings: Settings, clock: Clock = SYSTEM_CLOCK) -> None:
        self.metrics = Metrics()
        self._stopped = threading.Event()
        self._predecessor = Predecessor(kube, settings.poll_seconds, self._stopped, clock)
        cache = Cache(kube, settings.namespace, settings.watch_filter)
        shared = SharedState(
            wake_drain=lambda cluster: self._queues.evictions.add(cluster),
            wake_preemption=lambda: self._queues.preemptions.add(PREEMPTIONS),
        )
        fleet = Fleet(
            cache.proxmox_machines, cache.member_of, settings.clones_per_storage, self._wake_machine, clock, shared
        )
        connections = Connections(
            fleet,
            self.metrics,
            settings.poll_seconds,
            lambda cluster: self._triggers.connection_changed(cluster),
            lambda: self._triggers.listing_changed(),
            clock,
        )
        events = Recorder(kube, "capmox-py", clock)
        self._context = context = Context(settings, kube, cache, events, fleet, connections, self.metrics, clock)
        machines = MachineReconciler(context, partial(self._wake_machine, urgent=True))
        leftovers = LeftoverReconciler(context, lambda key: self._queues.leftovers.add(key))
        self._controllers = [
            self._controller("machine", machines, settings.concurrency, cache.proxmox_machines),
            self._controller("cluster", partial(reconcile_cluster, context), 2, cache.proxmox_clusters),
            self._controller("locations", partial(reconcile_locations, context), 1),
            self._controller("template", partial(reconcile_template, context), 1, cache.templates),
            self._controller("host", partial(reconcile_host, context), 1),
            self._controller("eviction", EvictionReconciler(context), 1),
            self._controller("leftover", leftovers, 2, cache.leftovers),
            self._controller("quota", QuotaReconciler(context), 1),
            self._controller("preemption", partial(reconcile_preemptions, context), 1),
            self._controller("findings", partial(reconcile_findings, context), 1),
        ]
        self._queues = Queues(*(controller.queue for controller in self._controllers))
        self._triggers = Triggers(cache, fleet, self._queues)
        self.metrics.registry.register(Gauges(context, self._controllers))

    def start(self, give_up: threading.Event | None = None) -> None:
        """Returns once the workers run, or on `give_up`. Until Kubernetes can be read, it says why and waits."""
        self._predecessor.start()
        for informer in self._context.cache:
            informer.start()
        for is_ready in (self._predecessor.wait_gone, *(informer.wait_synced for informer in self._context.cache)):
            while not is_ready(0.1):
                if give_up and give_up.is_set():
                    return
        self._triggers.subscribe()
        self._context.events.start()
        self._context.connections.start()
        self._connect()
        for controller in self._controllers:
            controller.start()
        log.info("reconciling", machines=len(self._context.cache.proxmox_machines.keys()))

    def stop(self) -> bool:
        """Returns whether all work has ended, so that a successor may start."""
        self._stopped.set()
        for controller in self._controllers:
            controller.queue.close()
        ended = [controller.stop() for controller in self._controllers]
        for informer in self._context.cache:
            informer.stop()
        self._context.connections.close()
        self._context.events.stop()
        return all(ended)

    def _connect(self) -> None:
        try:
            if login := credentials.from_environment(self._context.settings.environment):
                self._context.connections.bind(CONTROLLER, login)
        except BadCredentials as error:
            log.error("the controller's own Proxmox login cannot be used", cause=str(error))

    def _controller(
        self, name: str, reconcile: Callable[[Key], Outcome], workers: int, kind: Store | None = None
    ) -> Controller:
        """Makes a controller. With the cache of its `kind`, it serves clusters in turn and has spare workers."""
        settings = self._context.settings

        def unless_capmox_runs(key: Key) -> Outcome:
            return Again(settings.poll_seconds) if self._predecessor.is_running else reconcile(key)

        return Controller(
            name,
            unless_capmox_runs,
            workers,
            spare_workers=SPARE_WORKERS if kind else 0,
            party_of=lambda key: kind and kind.values_by_key("cluster", key),
            clock=self._context.clock,
            max_backoff_seconds=settings.max_backoff_seconds,
            observe=partial(self.metrics.reconciled, name),
        )

    def _wake_machine(self, key: Key, urgent: bool = False) -> None:
        self._queues.machines.add(key, urgent)
