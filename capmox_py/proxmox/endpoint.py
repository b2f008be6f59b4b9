"""One URL of a Proxmox: proxmoxer clients for it, with our TLS settings and our login."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import requests
from proxmoxer import ProxmoxAPI
from requests.adapters import HTTPAdapter

from capmox_py import limits
from capmox_py.proxmox.credentials import Credentials, Url

CONNECT_SECONDS = 3
STALL_SECONDS = 60  # of a large upload, each piece of which urllib3 sends under the timeout for connecting
# pveproxy closes a connection after 5 idle seconds. A write that met that moment would count as a lost reply.
REUSE_SECONDS = 4

_deadline: ContextVar[float] = ContextVar("deadline")  # of the call that this thread is making


class ReplyTooLarge(Exception):
    pass


class _Socket(ssl.SSLSocket):
    """Ends a reply that trickles in for ever, be it in the headers or the body. A timeout holds only for each read."""

    def read(self, *args: Any, **options: Any) -> Any:
        if (seconds_left := _deadline.get() - time.monotonic()) <= 0:
            raise TimeoutError("the reply did not end in time")
        self.settimeout(min(seconds_left, self.gettimeout() or seconds_left))
        return super().read(*args, **options)


def tls_context(credentials: Credentials) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslsocket_class = _Socket
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # `root_ca` may be an intermediate, or the host's own
    # This checks chain and host name. It lacks Python 3.13's VERIFY_X509_STRICT, which refuses older Proxmox root CAs.
    if credentials.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    context.load_default_certs()
    if credentials.ca_pem:
        context.load_verify_locations(cadata=credentials.ca_pem)
    return context


def handshake(url: Url, context: ssl.SSLContext) -> bytes:
    """Returns the server's certificate in DER, and sends it nothing."""
    with (
        socket.create_connection((url.host, url.port), CONNECT_SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=url.host) as secured,
    ):
        return secured.getpeercert(binary_form=True) or b""


class _Adapter(HTTPAdapter):
    """Adds what proxmoxer has no setting for: a CA from memory, and headers and limits for each call."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context
        self.headers: Mapping[str, str] = {}
        self.timeout_seconds = 0.0
        self.most_bytes = 0
        self.used_at = 0.0
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {"ssl_context": self.context, "cert_reqs": self.context.verify_mode}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Leaves trust to the context. requests would load its own bundle into it for each new connection."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        request.headers.pop("Authorization", None)
        request.headers.update(self.headers)
        options["timeout"] = STALL_SECONDS if hasattr(request.body, "read") else CONNECT_SECONDS, self.timeout_seconds
        _deadline.set(time.monotonic() + limits.REPLY_TIMEOUTS * self.timeout_seconds)
        response, body = super().send(request, *args, **options), bytearray()
        for chunk in response.iter_content(2**16):
            body += chunk
            if len(body) > self.most_bytes:
                response.close()
                raise ReplyTooLarge
        response._content = bytes(body)
        if response.status_code >= 400:
            # proxmoxer keeps only the reason phrase, which a reverse proxy may have rewritten.
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                response.reason = response.json()["message"].strip() or response.reason
        return response


class Endpoint:
    """A proxmoxer client is not thread-safe, so each call borrows one."""

    def __init__(self, url: Url, context: ssl.SSLContext) -> None:
        self.url = url
        self._context = context
        self._idle: list[tuple[Any, _Adapter]] = []
        self._lock = threading.Lock()

    @contextmanager
    def client(self, headers: Mapping[str, str], timeout_seconds: float, most_bytes: int) -> Iterator[Any]:
        with self._lock:
            api, adapter = self._idle.pop() if self._idle else self._new_client()
        if time.monotonic() - adapter.used_at > REUSE_SECONDS:
            adapter.close()
        adapter.headers, adapter.timeout_seconds, adapter.most_bytes = headers, timeout_seconds, most_bytes
        try:
            yield api
        finally:
            adapter.used_at = time.monotonic()
            with self._lock:
                self._idle.append((api, adapter))

    def close(self) -> None:
        with self._lock:
            for _, adapter in self._idle:
                adapter.close()

    def _new_client(self) -> tuple[Any, _Adapter]:
        # Given a password, proxmoxer would log in at once, past our TLS settings. So the adapter carries the login.
        api = ProxmoxAPI(
            self.url.authority, path_prefix=self.url.prefix or None, user="", token_name="", token_value=""
        )
        adapter = _Adapter(self._context)
        session: requests.Session = api._store["session"]
        session.mount("https://", adapter)
        session.max_redirects = 0
        # Read once, not for each call: it is a scan of the whole environment.
        session.proxies = {} if self.url.is_loopback else requests.utils.get_environ_proxies(str(self.url))
        session.trust_env = False
        return api, adapter
