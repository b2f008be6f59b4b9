"""The simulator without its sockets and threads. A request passes from proxmoxer to the simulator's app."""

import heapq
import io
import math
import ssl
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import requests
import urllib3
import werkzeug

from capmox_py.lab.pve import datacenter, proxy, simulator, wire
from capmox_py.lab.pve.timeline import Timeline
from capmox_py.proxmox import transport

CALL_SECONDS = 0.001


class _HungUp(BaseException):
    """The client's timeout has passed. It unwinds the request, which the real simulator would carry on with."""


class Network:
    """Stands between every Proxmox client and every simulator that is made while its patches last."""

    def __init__(self, world, patch):
        self._world = world
        self._listeners = {}
        self._timelines = []
        self._deadline = None  # of the call in flight
        patch.setattr(datacenter, "Timeline", self._timeline)
        patch.setattr(simulator, "Listener", self._listener)
        patch.setattr(proxy, "threading", SimpleNamespace(Thread=_late_delivery))
        patch.setattr(requests.Session, "request", _request)
        patch.setattr(transport, "tls_context", lambda credentials: credentials)
        patch.setattr(requests.adapters.HTTPAdapter, "send", lambda *args, **options: self._send(*args, **options))

    def due(self):
        return min((each._deadlines[0][0] for each in self._timelines if each._deadlines), default=math.inf)

    def step(self):
        for timeline in self._timelines:
            while timeline._deadlines and timeline._deadlines[0][0] <= self._world.clock.monotonic():
                if action := timeline._actions.pop(heapq.heappop(timeline._deadlines)[2], None):
                    with timeline.lock:
                        action()

    def _timeline(self):
        timeline = Timeline()
        timeline._thread = SimpleNamespace(start=lambda: None, join=lambda: self._timelines.remove(timeline))
        timeline.block = self._block
        self._timelines.append(timeline)
        return timeline

    def _block(self, wait):
        """A test that waits steps the world. A request that waits holds up everything but the simulators."""
        if not self._world.is_stepping and self._deadline is None:
            self._world.run(wait.seconds * self._world.patience, until=wait.is_over)
            return
        clock, hang_up_at = self._world.clock, self._deadline or math.inf
        end = clock.monotonic() + wait.seconds
        while not wait.is_over() and clock.monotonic() < end:
            if clock.monotonic() >= hang_up_at:
                raise _HungUp
            self._world.jump_to(min(end, hang_up_at, self.due()))
            self.step()

    def _listener(self, app, certificates):
        url = f"https://127.0.0.1:{len(self._listeners) + 1}"
        listener = self._listeners[url] = _Listener(url, app, Path(certificates.ca_file).read_text().strip())
        return listener

    def _send(self, adapter, request, *, timeout, **_):
        url = urlsplit(request.url)
        listener = self._listeners.get(f"https://{url.netloc}")
        self._world.clock.advance(CALL_SECONDS)
        if not (listener and listener.is_open):
            raise requests.ConnectionError from urllib3.exceptions.ConnectTimeoutError("Connection refused")
        if not (adapter.context.insecure or listener.ca_pem in (adapter.context.ca_pem or "")):
            distrust = ssl.SSLCertVerificationError()
            distrust.verify_message = "self-signed certificate in certificate chain"
            raise requests.exceptions.SSLError from distrust
        self._deadline = self._world.clock.monotonic() + timeout[1]
        try:
            response = listener.answer(request, url)
        except _HungUp:
            raise requests.ReadTimeout from TimeoutError("timed out")
        finally:
            self._deadline = None
        if response.status_code == wire.RESET:
            raise requests.ConnectionError from ConnectionResetError("Connection reset by peer")
        return response


def _request(session, method, url, params, data, headers, _cookies, files, *_):
    """Encodes and sends a request. A session's cookies, hooks and settings cost more than the simulator's answer."""
    request = requests.PreparedRequest()
    request.method, request.url = method, f"{url}?{request._encode_params(params or {})}"
    request.prepare_headers(headers)
    request.prepare_body(data, files)
    return session.get_adapter(url).send(request)


class _Listener:
    def __init__(self, url, app, ca_pem):
        self.url, self.ca_pem, self.is_open = url, ca_pem, False
        self._app = app

    def set_open(self, is_open):
        self.is_open = is_open

    def close(self):
        self.is_open = False

    def answer(self, request, url):
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        headers = {name.upper().replace("-", "_"): value for name, value in request.headers.items()}
        environ = {name if name.startswith("CONTENT_") else f"HTTP_{name}": value for name, value in headers.items()}
        environ |= {
            "REQUEST_METHOD": request.method,
            "PATH_INFO": unquote(url.path, "latin-1"),
            "QUERY_STRING": url.query,
            "HTTP_HOST": url.netloc,
            "wsgi.url_scheme": "https",
            "wsgi.input": io.BytesIO(body),
        }
        answer = self._app.__wrapped__(werkzeug.Request(environ))
        response = requests.Response()
        response.status_code, response.reason = answer.status_code, answer.status.partition(" ")[2]
        response.raw = io.BytesIO(answer.data)
        return response


def _late_delivery(target, args, daemon):
    """Stands in for the thread that carries out a request after its reply was lost."""
    exchange = target.__self__
    with exchange.datacenter.timeline.lock:
        exchange.datacenter.timeline.after(*args, exchange._carry_out)
    return SimpleNamespace(start=lambda: None)
