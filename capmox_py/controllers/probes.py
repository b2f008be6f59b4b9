"""Plain HTTP for the kubelet's probes and for Prometheus."""

import flask
from cheroot import wsgi
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from capmox_py.threads import THREADS, Threads


def health_app(threads: Threads = THREADS) -> flask.Flask:
    """`/healthz` fails while a thread is blocked or dead, which a restart cures.

    Neither probe asks Proxmox or the Lease: a replica that does not lead still serves the webhooks, and restarting
    the pod cures no outage elsewhere. It is started last, so that an answer means that the webhooks listen.
    """

    def healthz() -> tuple[str, int]:
        blocked = threads.blocked()
        return "\n".join(blocked or ["ok"]) + "\n", 500 if blocked else 200

    app = flask.Flask(__name__)
    app.add_url_rule("/healthz", "healthz", healthz)
    app.add_url_rule("/readyz", "readyz", lambda: "ok\n")
    return app


def metrics_app(registry: CollectorRegistry) -> flask.Flask:
    app = flask.Flask(__name__)
    app.add_url_rule("/metrics", "metrics", lambda: (generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}))
    return app


def serve(app: flask.Flask, address: tuple[str, int]) -> wsgi.Server:
    """Returns once it listens. Raises OSError if it cannot."""
    server = wsgi.Server(address, app, numthreads=2)
    server.prepare()
    THREADS.serve(f"http-{address[1]}", server.serve)
    return server
