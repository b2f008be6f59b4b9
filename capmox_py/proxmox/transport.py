"""Gets a call to Proxmox: logs in, moves on to the next URL, and repeats what is safe to repeat."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import tenacity

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.proxmox.call import HURRIED_SECONDS, Call, Interrupted, send
from capmox_py.proxmox.credentials import Credentials, Url
from capmox_py.proxmox.endpoint import Endpoint, tls_context
from capmox_py.proxmox.errors import (
    AgentSilent,
    BadCredentials,
    Busy,
    Forbidden,
    HostUnreachable,
    NoAnswer,
    ProxmoxError,
    Refused,
    Unauthorized,
    Unreachable,
    Untrusted,
)
from capmox_py.proxmox.gate import CALLS_PER_HOST, STUCK_SECONDS, CallLine, Gate
from capmox_py.proxmox.hosts import HostHealth
from capmox_py.proxmox.login import Login
from capmox_py.threads import THREADS

TASK_STATUS = "/nodes/{node}/tasks/{upid}/status"
SPARE_ATTEMPTS = 2  # beyond one for each URL
HOLD_SECONDS = 2  # how long callers are spared a login that Proxmox has just rejected, which takes it 3 s each time

# Hears of each exchange: method, path template, `ok` or the error's reason, and seconds.
Observer = Callable[[str, str, str, float], None]


class Transport:
    """Threads can share it. Replace `gate` to share the limits with other logins to the same datacenter."""

    def __init__(self, credentials: Credentials, observe: Observer | None = None, clock: Clock = SYSTEM_CLOCK) -> None:
        self.credentials = credentials
        self.clock = clock
        self.gate = Gate(clock)
        self.hosts = HostHealth(clock)
        self._any_host = CallLine(CALLS_PER_HOST, "Proxmox", clock)
        self._observe = observe
        self._login = Login(credentials, clock)
        context = tls_context(credentials)
        self._endpoints = [Endpoint(url, context) for url in credentials.urls]
        self._current = self._endpoints[0]
        self._fingerprints: dict[Endpoint, str] = {}
        self._rejection: tuple[str, float] | None = None  # the message, and until when it is repeated unasked
        self._lock = threading.Lock()

    def request(self, call: Call) -> Any:
        self._check_not_rejected()
        if call.host and (call.hurried or call.asks_agent):
            call = replace(call, timeout_seconds=self.hosts.patience(call.host))
        try:
            with self._passage(call):
                return self._deliver(call)
        except Unreachable as error:
            if call.host and call.hurried and isinstance(error, Busy) and not self.hosts.answered_lately(call.host):
                self.hosts.doubt(call.host)
            if call.host and call.asks_agent and _timed_out(error):
                self.probe(call.host, hurried=True)  # raises if the fault is the host's
                raise AgentSilent("the guest agent did not answer in time") from error
            raise

    def probe(self, host: str, *, hurried: bool = False) -> None:
        """Returns if the host answers. Unless `hurried`, it reaches a suspended host too.

        It asks after a task that never was, which needs no privilege and yet takes one of the workers that writes need.
        """
        upid = f"UPID:{host}:00000000:00000000:00000000:probe::{self.credentials.login}:"
        with suppress(Refused, Forbidden):
            self.request(Call("GET", TASK_STATUS, {"node": host, "upid": upid}, probing=not hurried, hurried=hurried))

    def fingerprint(self) -> str:
        """Returns the root CA's fingerprint. Unlike a name, it tells whether two URLs lead to one datacenter."""
        self._check_not_rejected()
        return str(self._with_retries(self._identify))

    def leave_url(self) -> Url:
        """Moves on from a URL whose answers cannot be believed, and returns that URL."""
        endpoint = self._current
        self._leave(endpoint)
        return endpoint.url

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()

    @contextmanager
    def _passage(self, call: Call) -> Iterator[None]:
        """Waits for the call's turn. A listing never waits: there is one at a time, and it is how an outage shows."""
        with ExitStack() as places:
            if call.host:
                self._check_not_suspended(call)
                route, seconds = (self, call.host), HURRIED_SECONDS if call.asks_agent else STUCK_SECONDS
                if call.is_upload:  # it takes a worker of the URL's host, whichever host it is for
                    places.enter_context(self.gate.line(f"the uploads of {self._current.url}", 1).passage(route))
                places.enter_context(self.gate.line(f"host {call.host}").passage(route, seconds))
                self._check_not_suspended(call)
            elif call.template != "/cluster/resources":
                places.enter_context(self._any_host.passage())
            yield

    def _check_not_suspended(self, call: Call) -> None:
        if call.host and not call.probing:
            self.hosts.check_not_suspended(call.host)

    def _deliver(self, call: Call) -> Any:
        started = self.clock.monotonic()
        try:
            return self._with_retries(lambda endpoint: self._send_checked(call, endpoint))
        except (Unreachable, NoAnswer) as error:
            if call.host and _blames_host(call, error, self.clock.monotonic() - started):
                self.hosts.suspend(call.host, str(error))
            raise

    def _with_retries(self, attempt: Callable[[Endpoint], Any]) -> Any:
        failures: list[Interrupted] = []
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_repeat),
            stop=tenacity.stop_after_attempt(len(self._endpoints) + SPARE_ATTEMPTS)
            | tenacity.stop_before_delay(5 * len(self._endpoints)),
            wait=tenacity.wait_random(0, 0.1),
            reraise=True,
        )
        try:
            return retrying(self._attempt, attempt, failures)
        except Interrupted as last:
            # Of several URLs that fail, the one that is there but not trusted is the one to tell of.
            errors = [failure.error for failure in failures if isinstance(failure.error, Untrusted)]
            raise (last.error if isinstance(last.error, NoAnswer) else [*errors, failures[0].error][0]) from last

    def _may_repeat(self, failure: BaseException) -> bool:
        if not isinstance(failure, Interrupted) or isinstance(failure.error, NoAnswer):
            return False
        return not failure.timed_out or (failure.blames_url and len(self._endpoints) > 1)

    def _attempt(self, attempt: Callable[[Endpoint], Any], failures: list[Interrupted]) -> Any:
        endpoint = self._current
        try:
            return attempt(endpoint)
        except Interrupted as failure:
            failures.append(failure)
            if failure.blames_url:
                self._leave(endpoint)
            raise

    def _leave(self, endpoint: Endpoint) -> None:
        if self._current is endpoint:
            self._current = self._endpoints[(self._endpoints.index(endpoint) + 1) % len(self._endpoints)]

    def _send_checked(self, call: Call, endpoint: Endpoint) -> Any:
        if self._fingerprints:  # a caller that never asked which datacenter this is does not depend on it
            self._identify(endpoint)
        return self._send(call, endpoint)

    def _identify(self, endpoint: Endpoint) -> str:
        """Refuses a URL that leads elsewhere than the first one did: there, our VMs would seem to be gone."""
        if endpoint not in self._fingerprints:
            self._fingerprints[endpoint] = self._read_fingerprint(endpoint)
        first, fingerprint = next(iter(self._fingerprints.copy().items()))
        if self._fingerprints[endpoint] != fingerprint:
            error = BadCredentials(
                f"{endpoint.url} and {first.url} lead to different Proxmox clusters; list only one's"
            )
            raise Interrupted(error, blames_url=True)
        return fingerprint

    def _read_fingerprint(self, endpoint: Endpoint) -> str:
        rows = self._send(Call("GET", "/cluster/resources", parameters={"type": "node"}), endpoint)
        problem = "no host is online"
        for row in sorted(rows, key=lambda row: row.get("status") != "online"):
            call = Call("GET", "/nodes/{node}/certificates/info", {"node": row["node"]}, timeout_seconds=5)
            try:
                found = {certificate.get("filename"): certificate for certificate in self._send(call, endpoint)}
            except (HostUnreachable, Refused, Interrupted) as error:
                problem = str(error)
                continue
            if "pve-root-ca.pem" in found:
                return str(found["pve-root-ca.pem"]["fingerprint"])
        raise Interrupted(Unreachable(f"cannot read the root CA at {endpoint.url}: {problem}"), blames_url=True)

    def _send(self, call: Call, endpoint: Endpoint, *, may_log_in_again: bool = True) -> Any:
        def request_ticket(form: dict[str, Any]) -> Any:
            return self._exchange(Call("POST", "/access/ticket", parameters=form), endpoint, {})

        headers = None
        try:
            headers = self._login.headers(request_ticket)
            data = self._exchange(call, endpoint, headers)
        except Unauthorized as error:
            if headers and may_log_in_again and self._login.discard(headers):
                return self._send(call, endpoint, may_log_in_again=False)
            self._rejection = str(error), self.clock.monotonic() + HOLD_SECONDS
            raise
        self._rejection = None
        return data

    def _exchange(self, call: Call, endpoint: Endpoint, headers: Any) -> Any:
        started, outcome = self.clock.monotonic(), "ok"
        answered = True
        try:
            return send(call, endpoint, headers, self.credentials.login)
        except (ProxmoxError, Interrupted) as failure:
            outcome = (failure.error if isinstance(failure, Interrupted) else failure).reason
            answered = isinstance(failure, Refused)
            raise
        finally:
            THREADS.beat()
            if answered and call.host and call.is_forwarded:
                self.hosts.answered(call.host)
            if self._observe:
                self._observe(call.method, call.template, outcome, self.clock.monotonic() - started)

    def _check_not_rejected(self) -> None:
        """Raises Proxmox's last rejection of the login. Now and then it lets one caller through, to try again."""
        with self._lock:
            if rejection := self._rejection:
                if self.clock.monotonic() < rejection[1]:
                    raise Unauthorized(rejection[0])
                self._rejection = rejection[0], self.clock.monotonic() + HOLD_SECONDS + 3


def _timed_out(error: ProxmoxError) -> bool:
    cause = error.__cause__
    return isinstance(cause, Interrupted) and cause.timed_out and not cause.blames_url


def _blames_host(call: Call, error: ProxmoxError, seconds: float) -> bool:
    """Returns whether to suspend the host. A reply that is lost at once is a hiccup, but a long silence would recur."""
    cause = error.__cause__
    silent = isinstance(cause, Interrupted) and not cause.blames_url and seconds >= STUCK_SECONDS
    return (silent and not call.asks_agent) or isinstance(error, HostUnreachable)
