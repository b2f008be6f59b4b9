"""A request's way through Proxmox: authentication, route, privileges, forwarding, schema, handler; and the faults."""

import threading
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import flask

from capmox_py.lab.pve import endpoints, routing, schema, wire
from capmox_py.lab.pve.access import Caller
from capmox_py.lab.pve.calls import Call
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError, timed_out
from capmox_py.lab.pve.faults import Fault
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.routing import Request, Route
from capmox_py.lab.pve.timeline import Wait

__all__ = ["create_app", "endpoints"]  # Importing the endpoints fills the table of routes.

_WORKERS_PER_HOST = 3


def create_app(datacenter: Datacenter, entry_host: str | None) -> flask.Flask:
    """The API as one host serves it. With None, it is served by the first host that is well, as by a load balancer."""
    app = flask.Flask(__name__, static_folder=None)

    @app.route("/api2/json/<path:path>", methods=["GET", "POST", "PUT", "DELETE"])
    def api(path: str) -> flask.Response:
        if len(flask.request.get_data()) < (flask.request.content_length or 0):
            return wire.reset()  # the client died in the middle of its request
        hosts = datacenter.hosts
        well = (host for host in hosts.values() if host.state in ("online", "maintenance"))
        entry = hosts[entry_host] if entry_host else next(well, next(iter(hosts.values())))
        try:
            return wire.compress(_Exchange.read(datacenter, entry, flask.request, f"/{path}").answer(), flask.request)
        except Exception as error:
            datacenter.timeline.crashes.append(error)
            raise

    @app.route("/simulator/calls", methods=["GET", "DELETE"])
    def counts() -> dict[str, object]:
        """The counts so far; DELETE also starts them afresh."""
        calls = datacenter.calls
        report = {"total": calls.total, "calls": calls.counts, "peakInFlight": calls.peak_in_flight}
        if flask.request.method == "DELETE":
            calls.clear()
        return report

    return app


@dataclass
class _Exchange:
    datacenter: Datacenter
    entry: Host
    call: Call
    route: Route | None
    params: dict[str, Any]
    file: bytes
    credentials: tuple[str, str, str | None]
    framing_error: ApiError | None

    @classmethod
    def read(cls, datacenter: Datacenter, entry: Host, http: flask.Request, path: str) -> "_Exchange":
        route, variables = routing.find(http.method, path)
        try:
            (params, file), framing_error = wire.read(http), None
        except ApiError as error:
            params, file, framing_error = {}, b"", error
        params |= variables
        authorization, ticket = http.headers.get("Authorization", ""), unquote(http.cookies.get("PVEAuthCookie", ""))
        needs_csrf = http.method != "GET" and not (route and route.is_upload)
        csrf_token = http.headers.get("CSRFPreventionToken", "") if needs_csrf else None
        claimed = ticket.removeprefix("PVE:").split(":")[0] or authorization[len("PVEAPIToken=") :].rpartition("=")[0]
        shown = {key: value for key, value in params.items() if key != "password"}
        call = Call(
            http.method, route.template if route else path, path, shown, claimed, variables.get("node", entry.name)
        )
        return cls(datacenter, entry, call, route, params, file, (authorization, ticket, csrf_token), framing_error)

    def answer(self) -> flask.Response:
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

    def _answer_despite(self, faults: list[Fault]) -> flask.Response:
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

    def _pause(self, wait: Wait) -> None:
        with self.datacenter.timeline.lock:
            self.datacenter.timeline.block(wait)

    def _carry_out_after(self, wait: Wait) -> None:
        self._pause(wait)
        self._carry_out()

    def _carry_out(self) -> flask.Response:
        with self.datacenter.timeline.lock:
            if not self.entry.is_up or self.datacenter.timeline.stopped:
                return wire.reset()
            try:
                data = self._dispatch()
            except ApiError as error:
                if error.status == 401 or (error.status == 403 and self.route and self.route.is_upload):
                    self._pause(Wait(self.datacenter.timing.auth_hold))
                return wire.failure(error)
        return wire.success(data)

    def _dispatch(self) -> object:
        route, datacenter = self.route, self.datacenter
        is_login = route is not None and route.template == "/access/ticket"
        caller = Caller("", []) if is_login else datacenter.access.authenticate(*self.credentials)
        if self.framing_error and not (route and route.is_upload):
            raise self.framing_error
        if route is None:
            raise ApiError(f"Method '{self.call.method} {self.call.path}' not implemented", 501)
        request = Request(datacenter, caller, self.params, self.entry.name, self.file)
        route.check_privileges(request)
        # An upload is read only after that check, and stays with the host that received it.
        if self.framing_error:
            raise self.framing_error
        host = self._reach(self.entry.name if route.is_upload else self.call.host, route.protected)
        host.busy_workers += route.protected
        try:
            request.params = schema.validate(route.fields, self.params, datacenter.version)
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

        self._pause(Wait(self.datacenter.timing.proxy_timeout, answers))
        if not answers():
            raise timed_out()
        return host
