"""Plain HTTP for the kubelet's probes and for Prometheus."""

import threading

import flask
from cheroot import wsgi
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest


def health_app() -> flask.Flask:
    """Neither probe asks Proxmox or the Lease: a replica that does not lead still serves the webhooks, and restarting
    the pod cures no outage elsewhere. It is started last, so that an answer means that the webhooks listen."""
    app = flask.Flask(__name__)
    for path in ("/healthz", "/readyz"):
        app.add_url_rule(path, path, lambda: "ok\n")
    return app


def metrics_app(registry: CollectorRegistry) -> flask.Flask:
    app = flask.Flask(__name__)
    app.add_url_rule("/metrics", "metrics", lambda: (generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}))
    return app


def serve(app: flask.Flask, address: tuple[str, int]) -> wsgi.Server:
    """Returns once it listens. Raises OSError if it cannot."""
    server = wsgi.Server(address, app, numthreads=2)
    server.prepare()
    threading.Thread(target=server.serve, name="http", daemon=True).start()
    return server
