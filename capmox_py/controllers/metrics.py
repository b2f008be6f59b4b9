"""The Prometheus metrics that are counted as things happen. `gauges` has those that are read at each scrape."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="capmox_py", registry=self.registry)
        histogram = partial(Histogram, namespace="capmox_py", registry=self.registry)
        self._reconciles = counter("reconciles", "Reconciles, by how they ended.", ["controller", "result"])
        self._reconcile_seconds = histogram("reconcile_seconds", "How long a reconcile takes.", ["controller"])
        self._calls = counter("proxmox_calls", "Calls to Proxmox.", ["method", "path", "result"])
        self._call_seconds = histogram("proxmox_call_seconds", "How long Proxmox takes to answer.", ["method"])
        self.provision_seconds = histogram(
            "provision_seconds",
            "From a ProxmoxMachine's creation until it is provisioned.",
            buckets=(5, 15, 30, 60, 120, 300, 600, 1200, 3600),
        )
        self.preemptions = counter("preemptions", "Machines that were preempted, by their namespace.", ["namespace"])

    def reconciled(self, controller: str, result: str, seconds: float) -> None:
        self._reconciles.labels(controller, result).inc()
        self._reconcile_seconds.labels(controller).observe(seconds)

    def called(self, method: str, path: str, result: str, seconds: float) -> None:
        self._calls.labels(method, path, result).inc()
        self._call_seconds.labels(method).observe(seconds)
