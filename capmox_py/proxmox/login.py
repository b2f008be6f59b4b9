"""The headers that say who we are: a token's, or those of a ticket that is bought with a password and renewed."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from capmox_py.clock import Clock
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import Unauthorized
from capmox_py.proxmox.gate import CallLine

RENEW_SECONDS = 3600  # half a ticket's life

Headers = Mapping[str, str]


class Login:
    def __init__(self, credentials: Credentials, clock: Clock) -> None:
        self._clock = clock
        self._credentials = credentials
        self._ticket: Headers | None = None
        self._issued_at = 0.0
        self._line = CallLine(1, "Proxmox's login", clock)

    def headers(self, request_ticket: Callable[[dict[str, Any]], Any]) -> Headers:
        login, secret = self._credentials.login, self._credentials.secret
        if self._credentials.is_token:
            return {"Authorization": f"PVEAPIToken={login}={secret}"}
        with self._line.passage(expected_seconds=5):
            if self._ticket is None or self._clock.monotonic() - self._issued_at > RENEW_SECONDS:
                answer = request_ticket({"username": login, "password": secret})
                if answer.get("NeedTFA"):
                    raise Unauthorized(f"{login} needs a second factor, which a controller cannot give; use a token")
                self._issued_at = self._clock.monotonic()
                self._ticket = {
                    "Cookie": f"PVEAuthCookie={quote(answer['ticket'])}",
                    "CSRFPreventionToken": answer["CSRFPreventionToken"],
                }
            return self._ticket

    def discard(self, rejected: Headers) -> bool:
        """Forgets a ticket that Proxmox no longer takes. Returns whether logging in again could help."""
        if self._ticket is rejected:
            self._issued_at = -math.inf
        return not self._credentials.is_token
