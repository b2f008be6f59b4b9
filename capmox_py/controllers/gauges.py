"""The Prometheus metrics that are read off the controller's state at each scrape."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capmox_py.controllers.context import Context
from capmox_py.controllers.trouble_gauges import trouble_gauges
from capmox_py.kube.controller import Controller
from capmox_py.kube.objects import dig, key_of
from capmox_py.proxmox.errors import ProxmoxError

_MIB = 2**20


class Gauges(Collector):
    def __init__(self, context: Context, controllers: Sequence[Controller]) -> None:
        self._context = context
        self._controllers = controllers

    def collect(self) -> Iterator[GaugeMetricFamily]:
        depth = GaugeMetricFamily("capmox_py_queue_depth", "Objects that wait for a worker.", labels=["controller"])
        for controller in self._controllers:
            depth.add_metric([controller.name], len(controller.queue))
        yield depth
        yield self._waiting()
        yield from self._lines()
        yield from self._quotas()
        yield from self._charges()
        yield from self._budgets()
        yield from trouble_gauges(self._context)

    def _waiting(self) -> GaugeMetricFamily:
        about = "Machines that wait for a host, under each rule that refused them one."
        waiting = GaugeMetricFamily("capmox_py_waiting_machines", about, labels=["rule"])
        datacenters = self._context.fleet.datacenters()
        counts = Counter(
            rule for datacenter in datacenters for each in datacenter.waiters() for rule in each.answer.rules
        )
        for rule, count in sorted(counts.items()):
            waiting.add_metric([rule], count)
        return waiting

    def _lines(self) -> Iterator[GaugeMetricFamily]:
        labels = ["datacenter"]
        length = GaugeMetricFamily("capmox_py_line_length", "Machines that wait in line.", labels=labels)
        age = GaugeMetricFamily("capmox_py_line_age_seconds", "The age of the oldest place in line.", labels=labels)
        now = self._context.clock.now()
        sessions = {session.datacenter: session for session in self._context.connections.sessions()}
        for datacenter, session in sessions.items():
            waiters = datacenter.waiters()
            # A drain's place is as old as the machine that is to leave, which says nothing of its wait.
            oldest = min((each.rank.since for each in waiters if not each.request.is_drain), default=None)
            length.add_metric([session.label], len(waiters))
            age.add_metric([session.label], (now - datetime.fromisoformat(oldest)).total_seconds() if oldest else 0)
        yield from (length, age)

    def _quotas(self) -> Iterator[GaugeMetricFamily]:
        labels, unit = ["quota", "resource"], "in bytes, cores or pieces"
        used = GaugeMetricFamily("capmox_py_quota_used", f"What a quota's machines have, {unit}.", labels=labels)
        hard = GaugeMetricFamily("capmox_py_quota_hard", f"The most that they may have, {unit}.", labels=labels)
        quotas = self._context.fleet.quotas
        for quota in quotas.all:
            use = {**dict.fromkeys(quota.spec.limits, 0), **self._context.fleet.used(quotas, quota)}
            for gauge, amounts in ((used, use), (hard, quota.spec.limits)):
                for resource, amount in sorted(amounts.items()):
                    gauge.add_metric([quota.metadata.name, resource], amount / 1000 if resource == "cpu" else amount)
        yield from (used, hard)

    def _charges(self) -> Iterator[GaugeMetricFamily]:
        labels = ["datacenter", "host"]
        memory = GaugeMetricFamily("capmox_py_host_memory_charged_bytes", "Memory charged to a host.", labels=labels)
        cpu = GaugeMetricFamily("capmox_py_host_cpu_charged_cores", "CPU charged to a host.", labels=labels)
        for session in self._context.connections.sessions():
            for host in session.datacenter.snapshot(session.inventory_cache).hosts():
                memory.add_metric([session.label, host.name], host.charged().memory_mib * _MIB)
                cpu.add_metric([session.label, host.name], host.charged().cpu_milli / 1000)
        yield from (memory, cpu)

    def _budgets(self) -> Iterator[GaugeMetricFamily]:
        """A budget follows from a cluster's adjustments. One that is turned off has no sample."""
        labels = ["datacenter", "host", "cluster"]
        memory = GaugeMetricFamily("capmox_py_host_memory_budget_bytes", "The most that may be charged.", labels=labels)
        cpu = GaugeMetricFamily("capmox_py_host_cpu_budget_cores", "The most that may be charged.", labels=labels)
        for cluster in self._context.cache.proxmox_clusters.list():
            try:
                session = self._context.connections.session(key_of(cluster))
            except ProxmoxError:
                continue
            if session is None:
                continue
            hints = dig(cluster, "spec", "schedulerHints", default={})
            caps = self._context.fleet.quotas.max_adjustments(key_of(cluster).namespace)
            for host in session.datacenter.snapshot(session.inventory_cache).hosts():
                budget = replace(host, max_adjustments=caps).budget(
                    hints.get("memoryAdjustment"), hints.get("cpuAdjustment")
                )
                values = [session.label, host.name, str(key_of(cluster))]
                if budget.memory_mib is not None:
                    memory.add_metric(values, budget.memory_mib * _MIB)
                if budget.cpu_milli is not None:
                    cpu.add_metric(values, budget.cpu_milli / 1000)
        yield from (memory, cpu)
