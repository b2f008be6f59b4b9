"""`capmox-py run`: the controller."""

import os
import socket
import threading
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capmox_py.cli.errors import CommandError
from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging
from capmox_py.cli.signals import stop_on_signal
from capmox_py.controllers.settings import Settings

if TYPE_CHECKING:
    from capmox_py.controllers.manager import Manager
    from capmox_py.kube.lease import LeaderElection

LEASE_NAME = "capmox-py-leader"
_DEFAULT = Settings()
_M_ARENA_MAX = -8  # from glibc's malloc.h


def _flag(panel: str, name: str, help: str, **options: Any) -> Any:
    """Returns an option with a variable of its own, since in a pod a variable is easier to add than an argument."""
    variable = "CAPMOX_PY_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, show_envvar=False, help=help, rich_help_panel=panel, **options)


_SCOPE, _PROXMOX, _LEADER, _SERVING, _LOGS = "Kubernetes", "Proxmox", "Leader election", "Serving", "Logs"


def run(
    kubeconfig: Annotated[
        Path | None, _flag(_SCOPE, "kubeconfig", "By default $KUBECONFIG, the pod's account, or ~/.kube/config.")
    ] = None,
    namespace: Annotated[str | None, _flag(_SCOPE, "namespace", "Watch this namespace alone.")] = None,
    watch_filter: Annotated[
        str | None, _flag(_SCOPE, "watch-filter", "Handle only objects with this cluster.x-k8s.io/watch-filter label.")
    ] = None,
    concurrency: Annotated[
        int, _flag(_SCOPE, "concurrency", "Machines to reconcile at a time.", min=1, max=1000)
    ] = _DEFAULT.concurrency,
    allow_cross_namespace_credentials: Annotated[
        bool, _flag(_SCOPE, "allow-cross-namespace-credentials", "Let credentialsRef name a Secret in any namespace.")
    ] = False,
    clones_per_storage: Annotated[
        int, _flag(_PROXMOX, "clones-per-storage", "Clones to run on one storage at a time.", min=1)
    ] = _DEFAULT.clones_per_storage,
    settle_seconds: Annotated[
        float, _flag(_PROXMOX, "settle-seconds", "How long a write whose reply was lost may still take effect.", min=0)
    ] = _DEFAULT.settle_seconds,
    shutdown_seconds: Annotated[
        int, _flag(_PROXMOX, "shutdown-seconds", "How long a guest gets to shut down; 0 stops it at once.", min=0)
    ] = _DEFAULT.shutdown_seconds,
    poll_seconds: Annotated[
        float, _flag(_PROXMOX, "poll-seconds", "How often to read the hosts, guests and credentials.", min=0.1)
    ] = _DEFAULT.poll_seconds,
    max_backoff_seconds: Annotated[
        float, _flag(_PROXMOX, "max-backoff-seconds", "The longest pause between tries of a step that fails.", min=0.1)
    ] = _DEFAULT.max_backoff_seconds,
    leader_elect: Annotated[bool, _flag(_LEADER, "leader-elect", "Reconcile only while holding the Lease.")] = False,
    lease_namespace: Annotated[
        str | None, _flag(_LEADER, "leader-elect-namespace", "The Lease's. By default $POD_NAMESPACE, else default.")
    ] = None,
    lease_seconds: Annotated[
        int,
        _flag(_LEADER, "leader-elect-lease-seconds", "A leader that cannot renew stops after 2/3 of this.", min=2),
    ] = 15,
    health_addr: Annotated[str, _flag(_SERVING, "health-addr", "HOST:PORT for /healthz and /readyz.")] = "",
    metrics_addr: Annotated[str, _flag(_SERVING, "metrics-addr", "HOST:PORT for /metrics.")] = "",
    webhook_cert_dir: Annotated[
        Path | None, _flag(_SERVING, "webhook-cert-dir", "Serve the webhooks, with tls.crt and tls.key from here.")
    ] = None,
    webhook_host: Annotated[str, _flag(_SERVING, "webhook-host", "The address to serve them on.")] = "127.0.0.1",
    webhook_port: Annotated[int, _flag(_SERVING, "webhook-port", "Their port.", min=1, max=65535)] = 9443,
    logging_format: Annotated[
        LogFormat, _flag(_LOGS, "logging-format", "auto is text on a terminal, and JSON elsewhere.")
    ] = LogFormat.AUTO,
    log_level: Annotated[LogLevel, _flag(_LOGS, "log-level", "The least that is logged.")] = LogLevel.INFO,
) -> None:
    """Run the controller, in a pod or from a kubeconfig.

    Clusters without a credentialsRef use the PROXMOX_ variables. Any flag can also be set as CAPMOX_PY_<FLAG_NAME>.
    """
    from capmox_py.controllers.manager import Manager
    from capmox_py.kube.client import Client
    from capmox_py.kube.lease import LeaderElection
    from capmox_py.kube.objects import Key

    _use_one_heap()
    configure_logging(logging_format, log_level)
    stop = stop_on_signal()
    settings = Settings(
        environment=dict(os.environ),
        namespace=namespace or None,
        watch_filter=watch_filter or None,
        concurrency=concurrency,
        settle_seconds=settle_seconds,
        clones_per_storage=clones_per_storage,
        shutdown_seconds=shutdown_seconds,
        poll_seconds=poll_seconds,
        max_backoff_seconds=max_backoff_seconds,
        allow_cross_namespace_credentials=allow_cross_namespace_credentials,
    )
    kube = Client.connect(kubeconfig, pool_size=concurrency + 22)  # the rest is for watches and the other workers
    manager = Manager(kube, settings)
    election = LeaderElection(
        kube,
        Key(lease_namespace or os.environ.get("POD_NAMESPACE") or "default", LEASE_NAME),
        f"{socket.gethostname()}_{uuid.uuid4()}",
        lease_seconds=lease_seconds,
        renew_deadline_seconds=lease_seconds * 2 / 3,
        retry_seconds=lease_seconds * 2 / 15,
        on_lost=lambda: os._exit(1),  # at once: a worker that finished its step could collide with the next leader
    )
    with ExitStack() as servers:
        if webhook_cert_dir:
            _serve_webhooks(servers, webhook_host, webhook_port, webhook_cert_dir)
        _serve_probes(servers, manager, metrics_addr, health_addr)
        _reconcile(manager, election if leader_elect else None, stop)


def _use_one_heap() -> None:
    """Stops glibc from giving threads heaps of their own. Each keeps its peak size, and the GIL lets one suffice."""
    import ctypes

    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _reconcile(manager: "Manager", election: "LeaderElection | None", stop: threading.Event) -> None:
    if election and not election.acquire(stop):
        return
    manager.start(stop)
    stop.wait()
    if manager.stop() and election:  # with a worker still in a call, the Lease is left to run out
        election.release()


def _serve_webhooks(servers: ExitStack, host: str, port: int, cert_dir: Path) -> None:
    from capmox_py.webhooks.server import WebhookServer

    try:
        server = WebhookServer(host, port, cert_dir)
        server.start()
    except OSError as error:
        raise CommandError(f"cannot serve webhooks on {host}:{port} with the files in {cert_dir}: {error}") from error
    servers.callback(server.stop)


def _serve_probes(servers: ExitStack, manager: "Manager", metrics_addr: str, health_addr: str) -> None:
    from capmox_py.controllers import probes

    apps = [
        ("--metrics-addr", metrics_addr, probes.metrics_app(manager.metrics.registry)),
        ("--health-addr", health_addr, probes.health_app()),
    ]
    for flag, address, app in apps:
        try:
            if address not in ("", "0"):
                servers.callback(probes.serve(app, _bind_address(flag, address)).stop)
        except OSError as error:
            raise CommandError(f"{flag}: cannot listen on {address}: {error}") from error


def _bind_address(flag: str, address: str) -> tuple[str, int]:
    """Reads HOST:PORT. As in Go's controllers, `:8080` means every interface."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise CommandError(f"{flag} must be HOST:PORT, such as 127.0.0.1:8080, not {address!r}")
    return host.strip("[]") or "0.0.0.0", int(port)
