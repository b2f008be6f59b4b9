"""The Prometheus metrics that are counted as things happen. `gauges` has those that are read at each scrape."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._reconciles = Counter(
            "capmox_py_reconciles", "Reconciles, by how they ended.", ["controller", "result"], registry=registry
        )
        self._reconcile_seconds = Histogram(
            "capmox_py_reconcile_seconds", "How long a reconcile takes.", ["controller"], registry=registry
        )
        self._calls = Counter(
            "capmox_py_proxmox_calls", "Calls to Proxmox.", ["method", "path", "result"], registry=registry
        )
        self._call_seconds = Histogram(
            "capmox_py_proxmox_call_seconds", "How long Proxmox takes to answer.", ["method"], registry=registry
        )
        self.provision_seconds = Histogram(
            "capmox_py_provision_seconds",
            "From a ProxmoxMachine's creation until it is provisioned.",
            buckets=(5, 15, 30, 60, 120, 300, 600, 1200, 3600),
            registry=registry,
        )
        self.preemptions = Counter(
            "capmox_py_preemptions",
            "Machines that were preempted, by their namespace.",
            ["namespace"],
            registry=registry,
        )

    def reconciled(self, controller: str, result: str, seconds: float) -> None:
        self._reconciles.labels(controller, result).inc()
        self._reconcile_seconds.labels(controller).observe(seconds)

    def called(self, method: str, path: str, result: str, seconds: float) -> None:
        self._calls.labels(method, path, result).inc()
        self._call_seconds.labels(method).observe(seconds)
