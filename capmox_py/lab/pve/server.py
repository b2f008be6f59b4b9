"""An HTTPS listener on loopback that keeps and drops connections as pveproxy does."""

import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter

from capmox_py.lab.pve import wire
from capmox_py.lab.pve.certificates import Certificates

_LOOPBACK = "127.0.0.1"
_IDLE_SECONDS = 5
_REQUESTS_PER_CONNECTION = 100
_MAX_CONNECTIONS = 500


class _Gateway(wsgi.Gateway_10):
    def start_response(self, status: str, headers: Any, exc_info: Any = None) -> Any:
        write = super().start_response(status, headers, exc_info)
        code, connection = int(status[:3]), self.req.conn
        connection.requests_seen += 1
        if code >= 400 or connection.requests_seen >= _REQUESTS_PER_CONNECTION or self.req.path.endswith(b"/upload"):
            self.req.close_connection = True
        if code == wire.RESET:
            self.req.sent_headers = True
            connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return write


class _Workers:
    """Stands in for cheroot's fixed pool. Threads are made on demand, so that held requests never starve others."""

    def __init__(self, server: wsgi.Server) -> None:
        self._server = server
        self._threads = ThreadPoolExecutor(_MAX_CONNECTIONS, "pve-request")

    def start(self) -> None:
        pass

    def put(self, connection: HTTPConnection) -> None:
        self._threads.submit(self._serve, connection)

    def stop(self, timeout: float) -> None:
        self._threads.shutdown(wait=False)

    def _serve(self, connection: HTTPConnection) -> None:
        if connection.communicate():  # type: ignore[no-untyped-call]
            self._server.put_conn(connection)
        else:
            connection.close()


class _Server(wsgi.Server):
    expiration_interval = 0.05  # Also how long stopping takes.
    keep_alive_conn_limit = _MAX_CONNECTIONS

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        """Clients that distrust the certificate or hang up are part of the job."""


class Listener:
    """Keeps its port while it is closed: connections are then refused, and it can open again at the same URL."""

    def __init__(self, app: WSGIApplication, certificates: Certificates) -> None:
        self._app = app
        pem = str(certificates.server_file)
        self._tls = BuiltinSSLAdapter(pem, pem, str(certificates.ca_file))
        self._server: _Server | None = None
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reservation.bind((_LOOPBACK, 0))
        self._port = self._reservation.getsockname()[1]
        self.url = f"https://{_LOOPBACK}:{self._port}"

    def set_open(self, is_open: bool) -> None:
        if is_open and not self._server:
            server = self._server = _Server(
                (_LOOPBACK, self._port),
                self._app,
                server_name="pve-api-daemon/3.0",
                request_queue_size=_MAX_CONNECTIONS,
                timeout=_IDLE_SECONDS,
                reuse_port=True,
            )
            server.ssl_adapter, server.gateway, server.requests = self._tls, _Gateway, _Workers(server)
            server.prepare()
            threading.Thread(target=server.serve, name="pve-listener", daemon=True).start()
        elif self._server and not is_open:
            self._server.stop()
            self._server = None

    def close(self) -> None:
        self.set_open(False)
        self._reservation.close()
