"""Serves the webhooks over TLS, with a certificate that cert-manager may replace at any time."""

import logging
import socket
import ssl
import threading
from pathlib import Path
from typing import Any

import structlog
from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from capmox_py.threads import THREADS
from capmox_py.webhooks.app import create_app

log = structlog.get_logger()


class WebhookServer:
    """`cert_dir` holds tls.crt and tls.key. With port 0, `port` says which one was taken once started."""

    def __init__(self, host: str, port: int, cert_dir: Path | str) -> None:
        self._server = _Server((host, port), create_app(), request_queue_size=128)
        self._server.ssl_adapter = _ReloadingTls(Path(cert_dir, "tls.crt"), Path(cert_dir, "tls.key"))
        self._thread: threading.Thread | None = None

    @property
    def port(self) -> int:
        return int(self._server.bind_addr[1])

    def start(self) -> None:
        """Returns once it listens. Raises OSError if it cannot."""
        self._server.prepare()
        self._thread = THREADS.serve("webhooks", self._server.serve)

    def stop(self) -> None:
        self._server.stop()
        if self._thread:
            self._thread.join()


class _Server(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Logs what cheroot would write to stderr, which it does for every probe that only opens the port."""
        (log.error if level >= logging.ERROR else log.debug)("Webhook server", detail=msg, exc_info=traceback)


class _ReloadingTls(BuiltinSSLAdapter):
    """Looks at the files for each new connection. Those are rare, since the API server keeps its own open."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        self._loaded = self._contents()
        super().__init__(str(certificate), str(key))

    def wrap(self, sock: socket.socket) -> Any:
        try:
            if (contents := self._contents()) != self._loaded:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                context.load_cert_chain(*self._files)
                self.context, self._loaded = context, contents
                log.info("Loaded a new webhook certificate")
        except OSError as error:  # half replaced, most likely
            log.warning("Keeping the old webhook certificate", error=str(error))
        # cheroot calls this in the thread that accepts, where a silent client would hold up all others. The worker's
        # first read does the handshake instead.
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}

    def _contents(self) -> list[bytes]:
        return [path.read_bytes() for path in self._files]
