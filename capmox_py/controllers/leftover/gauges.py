"""The Prometheus metrics of lost hosts and leftovers. A scrape asks Proxmox nothing."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capmox_py.controllers.cache import cluster_key, is_selected
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.lost_hosts import LostHosts
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Object, dig, key_of
from capmox_py.proxmox.errors import ProxmoxError


class LossGauges(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels, lost_hosts = ["datacenter", "host"], self._lost_hosts()
        offline = GaugeMetricFamily(
            "capmox_py_host_offline_seconds", "How long a host has been offline.", labels=labels
        )
        lost = GaugeMetricFamily("capmox_py_host_lost", "Whether an offline host counts as lost.", labels=labels)
        for session in self._context.connections.sessions():
            for host, seconds in sorted(session.outages.seconds.items()):
                offline.add_metric([session.label, host], seconds)
                lost.add_metric([session.label, host], (session.datacenter.fingerprint, host) in lost_hosts)
        yield from (offline, lost, self._leftovers())

    def _lost_hosts(self) -> set[tuple[str, str]]:
        """Returns the hosts that are lost to any cluster, each with its datacenter."""
        context, found = self._context, set()
        views: list[tuple[Session, Object | None]] = [(session, None) for session in context.connections.sessions()]
        for obj in context.cache.proxmox_clusters.list():
            with suppress(ProxmoxError):
                if session := context.connections.session(key_of(obj)):
                    views.append((session, obj))
        for session, cluster in views:
            lost = LostHosts(session, context.fleet.host_objects, cluster)
            found |= {
                (session.datacenter.fingerprint, host) for host in filter(lost.listed_loss_of, session.outages.seconds)
            }
        return found

    def _leftovers(self) -> GaugeMetricFamily:
        about = "ProxmoxLeftovers, by what they wait for."
        leftovers = GaugeMetricFamily("capmox_py_leftovers", about, labels=["cluster", "host", "reason"])
        counts = Counter(
            (
                str(cluster_key(obj) or ""),
                dig(obj, "status", "proxmoxNode", default=""),
                dig(find_condition(obj, "Ready"), "reason", default=""),
            )
            for obj in self._context.cache.leftovers.list()
            if is_selected(obj, self._context.settings.watch_filter)
        )
        for labels, count in sorted(counts.items()):
            leftovers.add_metric(labels, count)
        return leftovers
