"""The Prometheus metrics that are read off the controller's state at each scrape. A scrape asks Proxmox nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.cluster.spread import CONTROL_PLANE_SPREAD
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.lost_hosts import LostHosts
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Controller
from capmox_py.kube.objects import Object, dig, is_deleting, key_of
from capmox_py.proxmox.errors import ProxmoxError

_MIB = 2**20
# Each gauge's labels and help text.
_GAUGES = {
    "queue_depth": ("controller", "Objects that wait for a worker."),
    "waiting_machines": ("rule", "Machines that wait for a host, under each rule that refused them one."),
    "line_length": ("datacenter", "Machines that wait in line."),
    "line_age_seconds": ("datacenter", "The age of the oldest place in line."),
    "quota_used": ("quota resource", "What a quota's machines have, in bytes, cores or pieces."),
    "quota_hard": ("quota resource", "The most that they may have, in bytes, cores or pieces."),
    "host_memory_charged_bytes": ("datacenter host", "Memory charged to a host."),
    "host_cpu_charged_cores": ("datacenter host", "CPU charged to a host."),
    "host_memory_budget_bytes": ("datacenter host cluster", "The most that may be charged."),
    "host_cpu_budget_cores": ("datacenter host cluster", "The most that may be charged."),
    "proxmox_up": ("cluster reason", "Whether the controller can use a ProxmoxCluster's login."),
    "control_plane_spread": ("cluster reason", f"A ProxmoxCluster's condition {CONTROL_PLANE_SPREAD}."),
    "machine_pending_seconds": ("cluster machine reason", "The age of a ProxmoxMachine that is not provisioned yet."),
    "host_offline_seconds": ("datacenter host", "How long a host has been offline."),
    "host_lost": ("datacenter host", "Whether an offline host counts as lost."),
    "leftovers": ("cluster host reason", "ProxmoxLeftovers, by what they wait for."),
}

Samples = Iterator[tuple[str, Sequence[str], float]]  # each with its gauge, its labels' values and its own


@dataclass(eq=False)
class Gauges(Collector):
    context: Context
    controllers: Sequence[Controller]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"capmox_py_{name}", about, labels=labels.split())
            for name, (labels, about) in _GAUGES.items()
        }
        for controller in self.controllers:
            gauges["queue_depth"].add_metric([controller.name], len(controller.queue))
        for read in (_lines, _quotas, _charges, _budgets, _clusters, _pending_machines, _outages, _leftovers):
            for name, labels, value in read(self.context):
                gauges[name].add_metric(labels, value)
        yield from gauges.values()


def _lines(context: Context) -> Samples:
    everyone = (waiter for datacenter in context.fleet.datacenters() for waiter in datacenter.waiters())
    for rule, count in sorted(Counter(rule for waiter in everyone for rule in waiter.answer.rules).items()):
        yield "waiting_machines", [rule], count
    for session in context.connections.sessions():
        waiters = session.datacenter.waiters()
        # A drain's place is as old as the machine that is to leave, which says nothing of its wait.
        oldest = min((each.rank.since for each in waiters if not each.request.is_drain), default=None)
        yield "line_length", [session.label], len(waiters)
        yield "line_age_seconds", [session.label], _age_seconds(context, oldest) if oldest else 0


def _quotas(context: Context) -> Samples:
    quotas = context.fleet.quotas
    for quota in quotas.all:
        used = {**dict.fromkeys(quota.spec.limits, 0), **context.fleet.used(quotas, quota)}
        for name, amounts in (("quota_used", used), ("quota_hard", quota.spec.limits)):
            for resource, amount in sorted(amounts.items()):
                yield name, [quota.metadata.name, resource], amount / 1000 if resource == "cpu" else amount


def _charges(context: Context) -> Samples:
    for session in context.connections.sessions():
        for host in session.snapshot().hosts():
            yield "host_memory_charged_bytes", [session.label, host.name], host.charged().memory_mib * _MIB
            yield "host_cpu_charged_cores", [session.label, host.name], host.charged().cpu_milli / 1000


def _budgets(context: Context) -> Samples:
    """Yields each host's budgets under each cluster's adjustments. One that is turned off has no sample."""
    for session, cluster in _connected_clusters(context):
        hints = dig(cluster, "spec", "schedulerHints", default={})
        caps = context.fleet.quotas.max_adjustments(key_of(cluster).namespace)
        for host in (replace(each, max_adjustments=caps) for each in session.snapshot().hosts()):
            budget = host.budget(hints.get("memoryAdjustment"), hints.get("cpuAdjustment"))
            labels = [session.label, host.name, str(key_of(cluster))]
            if budget.memory_mib is not None:
                yield "host_memory_budget_bytes", labels, budget.memory_mib * _MIB
            if budget.cpu_milli is not None:
                yield "host_cpu_budget_cores", labels, budget.cpu_milli / 1000


def _clusters(context: Context) -> Samples:
    for obj in context.cache.proxmox_clusters.list():
        key, spread = key_of(obj), find_condition(obj, CONTROL_PLANE_SPREAD)
        try:  # by cluster, because a Proxmox that has never answered has no name
            if context.connections.session(key):
                yield "proxmox_up", [str(key), ""], 1
        except ProxmoxError as error:
            yield "proxmox_up", [str(key), error.reason], 0
        if spread and context.is_selected(obj):
            yield "control_plane_spread", [str(key), spread["reason"]], spread["status"] == "True"


def _pending_machines(context: Context) -> Samples:
    for obj in context.cache.unprovisioned():
        if not is_deleting(obj) and context.is_selected(obj) and not context.is_paused(obj):
            labels = [str(cluster_key(obj) or ""), str(key_of(obj)), _reason_of(obj)]
            yield "machine_pending_seconds", labels, _age_seconds(context, obj["metadata"]["creationTimestamp"])


def _outages(context: Context) -> Samples:
    """Yields the hosts that are offline. One counts as lost if it is lost to any cluster."""
    for session in context.connections.sessions():
        theirs = (view for view in _connected_clusters(context) if view[0].datacenter is session.datacenter)
        views = [LostHosts(each, context.fleet.host_objects, cluster) for each, cluster in [(session, {}), *theirs]]
        for host, seconds in sorted(session.outages.seconds.items()):
            yield "host_offline_seconds", [session.label, host], seconds
            yield "host_lost", [session.label, host], any(view.listed_loss_of(host) for view in views)


def _leftovers(context: Context) -> Samples:
    counts = Counter(
        (str(cluster_key(obj) or ""), dig(obj, "status", "proxmoxNode", default=""), _reason_of(obj))
        for obj in filter(context.is_selected, context.cache.leftovers.list())
    )
    for labels, count in sorted(counts.items()):
        yield "leftovers", labels, count


def _connected_clusters(context: Context) -> list[tuple[Session, Object]]:
    clusters = context.cache.proxmox_clusters.list()
    return [(session, obj) for obj in clusters if (session := context.usable_session(key_of(obj)))]


def _reason_of(obj: Object) -> str:
    return str(dig(find_condition(obj, "Ready"), "reason", default=""))


def _age_seconds(context: Context, timestamp: str) -> float:
    return (context.clock.now() - datetime.fromisoformat(timestamp)).total_seconds()
