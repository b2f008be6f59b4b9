"""The Prometheus metrics that name a cluster or a machine in trouble. A scrape asks Proxmox nothing."""

from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily

from capmox_py.controllers.cache import cluster_key, is_selected
from capmox_py.controllers.cluster.spread import CONTROL_PLANE_SPREAD
from capmox_py.controllers.context import Context
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Object, dig, is_deleting, key_of
from capmox_py.proxmox.errors import ProxmoxError


def trouble_gauges(context: Context) -> Iterator[GaugeMetricFamily]:
    yield from (_proxmox_up(context), _control_plane_spread(context), _pending_machines(context))


def _proxmox_up(context: Context) -> GaugeMetricFamily:
    """Counts by cluster, because a Proxmox that has never answered has no name."""
    about = "Whether the controller can use a ProxmoxCluster's login."
    gauge = GaugeMetricFamily("capmox_py_proxmox_up", about, labels=["cluster", "reason"])
    for key in context.cache.proxmox_clusters.keys():  # noqa: SIM118
        try:
            if context.connections.session(key):
                gauge.add_metric([str(key), ""], 1)
        except ProxmoxError as error:
            gauge.add_metric([str(key), error.reason], 0)
    return gauge


def _control_plane_spread(context: Context) -> GaugeMetricFamily:
    about = f"A ProxmoxCluster's condition {CONTROL_PLANE_SPREAD}."
    gauge = GaugeMetricFamily("capmox_py_control_plane_spread", about, labels=["cluster", "reason"])
    for obj in context.cache.proxmox_clusters.list():
        condition = find_condition(obj, CONTROL_PLANE_SPREAD)
        if condition and is_selected(obj, context.settings.watch_filter):
            gauge.add_metric([str(key_of(obj)), condition["reason"]], condition["status"] == "True")
    return gauge


def _pending_machines(context: Context) -> GaugeMetricFamily:
    about = "The age of a ProxmoxMachine that is not provisioned yet."
    gauge = GaugeMetricFamily("capmox_py_machine_pending_seconds", about, labels=["cluster", "machine", "reason"])
    now = context.clock.now()
    for obj in context.cache.proxmox_machines.list():
        if _is_pending(context, obj):
            reason = dig(find_condition(obj, "Ready"), "reason", default="")
            age = now - datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
            gauge.add_metric([str(cluster_key(obj) or ""), str(key_of(obj)), reason], age.total_seconds())
    return gauge


def _is_pending(context: Context, obj: Object) -> bool:
    if dig(obj, "status", "initialization", "provisioned") or is_deleting(obj):
        return False
    cluster = context.cache.clusters.get(key) if (key := cluster_key(obj)) else None
    return is_selected(obj, context.settings.watch_filter) and not capi.is_paused(obj, cluster)
