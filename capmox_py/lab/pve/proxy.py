"""A request's way through Proxmox: authentication, route, privileges, forwarding, schema, handler; and the faults."""

import threading
import traceback
from urllib.parse import unquote
from wsgiref.types import WSGIApplication

import werkzeug
from werkzeug import Response

from capmox_py.lab.pve import controls, routing, schema, wire
from capmox_py.lab.pve.access import Caller
from capmox_py.lab.pve.calls import Call
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError, bad_parameters, timed_out
from capmox_py.lab.pve.faults import Fault
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.routing import Request
from capmox_py.lab.pve.timeline import Wait

_API = "/api2/json"
_WORKERS_PER_HOST = 3


def create_app(datacenter: Datacenter, entry_host: str | None, set_host: controls.SetHost) -> WSGIApplication:
    """Returns the API as one host serves it. With None, the first healthy host serves it, as behind a load balancer."""

    @werkzeug.Request.application
    def app(http: werkzeug.Request) -> Response:
        if not http.path.startswith(f"{_API}/"):
            return controls.answer(datacenter, set_host, http)
        if len(http.get_data()) < (http.content_length or 0):
            return wire.reset()  # the client died in the middle of its request
        hosts = datacenter.hosts
        healthy = (host for host in hosts.values() if host.is_healthy)
        entry = hosts[entry_host] if entry_host else next(healthy, next(iter(hosts.values())))
        try:
            return wire.compress(_Exchange(datacenter, entry, http).answer(), http)
        except Exception as error:
            traceback.print_exc()
            datacenter.timeline.crashes.append(error)
            return Response(status=500)

    return app


class _Exchange:
    def __init__(self, datacenter: Datacenter, entry: Host, http: werkzeug.Request) -> None:
        self.datacenter, self.entry = datacenter, entry
        path = http.path.removeprefix(_API)
        self.route, variables = routing.find(http.method, path)
        self.is_upload = self.route is not None and self.route.template.endswith("/upload")
        self.framing_error: ApiError | None = None
        try:
            params, self.file = wire.read(http)
        except ApiError as error:
            params, self.file, self.framing_error = {}, b"", error
        self.params = params | variables
        authorization, ticket = http.headers.get("Authorization", ""), unquote(http.cookies.get("PVEAuthCookie", ""))
        needs_csrf = http.method != "GET" and not self.is_upload
        self.credentials = authorization, ticket, http.headers.get("CSRFPreventionToken", "") if needs_csrf else None
        claimed = ticket.removeprefix("PVE:").split(":")[0] or authorization[len("PVEAPIToken=") :].rpartition("=")[0]
        shown = {key: value for key, value in self.params.items() if key != "password"}
        template = self.route.template if self.route else path
        self.call = Call(http.method, template, path, shown, claimed, variables.get("node", entry.name))

    def answer(self) -> Response:
        with self.datacenter.calls.answering(self.call):
            faults = self.datacenter.faults.for_call(self.call)
            self._strike(faults, "before")
            response = self._answer_despite(faults)
            self.call.status = None if response.status_code == wire.RESET else response.status_code
            self._strike(faults, "after")
            if not self.entry.is_up or self.datacenter.timeline.stopped:
                response, self.call.status = wire.reset(), None
            return response

    def _strike(self, faults: list[Fault], kind: str) -> None:
        for fault in (fault for fault in faults if fault.kind == kind):
            if fault.callback:
                fault.callback(self.call)
            fault.strike()

    def _answer_despite(self, faults: list[Fault]) -> Response:
        fault = next((fault for fault in faults if fault.kind in ("refuse", "lose", "late")), None)
        if fault is None:
            return self._carry_out()
        if fault.kind == "lose":
            self._carry_out()
        elif fault.kind == "late":
            threading.Thread(target=self._carry_out_after, args=[fault.pause()], daemon=True).start()
        fault.strike()
        if fault.status is None:
            return wire.reset()
        return wire.failure(ApiError(fault.message, fault.status) if fault.kind == "refuse" else timed_out())

    def _carry_out_after(self, wait: Wait) -> None:
        with self.datacenter.timeline.lock:
            self.datacenter.timeline.block(wait)
        self._carry_out()

    def _carry_out(self) -> Response:
        with self.datacenter.timeline.lock:
            if not self.entry.is_up or self.datacenter.timeline.stopped:
                return wire.reset()
            try:
                data = self._dispatch()
            except ApiError as error:
                if error.status == 401 or (error.status == 403 and self.is_upload):
                    self.datacenter.timeline.block(Wait(self.datacenter.timing.auth_hold))
                return wire.failure(error)
        return wire.success(data)

    def _dispatch(self) -> object:
        route, datacenter = self.route, self.datacenter
        is_login = route is not None and route.template == "/access/ticket"
        caller = Caller("", []) if is_login else datacenter.access.authenticate(*self.credentials)
        if self.framing_error and not self.is_upload:
            raise self.framing_error
        if route is None:
            raise ApiError(f"Method '{self.call.method} {self.call.path}' not implemented", 501)
        request = Request(datacenter, caller, self.params, self.entry.name, self.file)
        route.check_privileges(request)
        # An upload is read only after that check, and stays with the host that received it.
        if self.framing_error:
            raise self.framing_error
        host = self._reach(self.entry.name if self.is_upload else self.call.host, route.protected)
        host.busy_workers += route.protected
        try:
            request.params, errors = schema.examine(route.fields, self.params, datacenter.version)
            if errors:
                raise bad_parameters(errors)
            return route.handler(request)
        finally:
            host.busy_workers -= route.protected
            datacenter.timeline.settle()

    def _reach(self, name: str, needs_worker: bool) -> Host:
        host = self.datacenter.hosts.get(name)
        if host is None:
            raise ApiError(f"hostname lookup '{name}' failed - failed to get address info for: {name}")
        if not self.datacenter.reaches(self.entry.name, name):
            raise ApiError("No route to host", 595)

        def answers() -> bool:
            has_worker = not needs_worker or host.busy_workers < _WORKERS_PER_HOST
            return host.is_up and has_worker and "hanging" not in (host.state, self.entry.state)

        self.datacenter.timeline.block(Wait(self.datacenter.timing.proxy_timeout, answers))
        if not answers():
            raise timed_out()
        return host
