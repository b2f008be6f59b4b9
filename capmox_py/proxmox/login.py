"""The headers that say who we are: a token's, or those of a ticket that is bought with a password and renewed."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import Unauthorized

RENEW_SECONDS = 3600  # half a ticket's life

Headers = Mapping[str, str]


class Login:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._ticket: Headers | None = None
        self._issued_at = 0.0
        self._lock = threading.Lock()

    def headers(self, request_ticket: Callable[[dict[str, Any]], Any]) -> Headers:
        login, secret = self._credentials.login, self._credentials.secret
        if self._credentials.is_token:
            return {"Authorization": f"PVEAPIToken={login}={secret}"}
        with self._lock:
            if self._ticket is None or time.monotonic() - self._issued_at > RENEW_SECONDS:
                answer = request_ticket({"username": login, "password": secret})
                if answer.get("NeedTFA"):
                    raise Unauthorized(f"{login} needs a second factor, which a controller cannot give; use a token")
                self._issued_at = time.monotonic()
                self._ticket = {
                    "Cookie": f"PVEAuthCookie={quote(answer['ticket'])}",
                    "CSRFPreventionToken": answer["CSRFPreventionToken"],
                }
            return self._ticket

    def discard(self, rejected: Headers) -> bool:
        """Forgets a ticket that Proxmox no longer takes. Returns whether logging in again could help."""
        with self._lock:
            if self._ticket is rejected:
                self._ticket = None
        return not self._credentials.is_token
