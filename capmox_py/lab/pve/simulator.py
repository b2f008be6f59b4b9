"""The simulator as a whole: its URLs, its credentials, and hosts that come and go."""

import tempfile
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Self, get_args

from capmox_py.lab.pve import endpoints, failover  # noqa: F401 (importing the endpoints registers their routes)
from capmox_py.lab.pve.access import ROOT, Grants
from capmox_py.lab.pve.admin import Admin
from capmox_py.lab.pve.certificates import Certificates
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.proxy import create_app
from capmox_py.lab.pve.server import Listener
from capmox_py.lab.pve.spec import HostState, LabSpec

TOKEN = "capmox@pve!lab"


class Simulator(Admin):
    """`seed` decides the faults that have a probability. `history` bounds the record of calls and the journal."""

    def __init__(
        self, spec: LabSpec, *, seed: int = 0, history: int | None = 20_000, ca_key_usage: bool = True
    ) -> None:
        super().__init__(Datacenter(spec, seed, history))
        self.spec = spec
        self.calls = self._datacenter.calls
        self.faults = self._datacenter.faults
        self._access = self._datacenter.access
        self._access.admit(TOKEN, [self._access.acl(None)])
        self._ca_key_usage = ca_key_usage
        self._listeners: dict[str | None, Listener] = {}
        # Not the datacenter's lock: closing a listener takes a moment, and requests must go on meanwhile.
        self._listeners_lock = threading.RLock()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="capmox-py-pve-")
        self._certificates = Certificates(Path(self._folder.name), self._ca_key_usage)
        self._datacenter.certificates = self._certificates.info
        self.ca_file = str(self._certificates.ca_file)
        self._datacenter.timeline.start()
        self.url = self._listen(None)
        return self

    def stop(self) -> None:
        """Stops, and raises the first exception that a callback or a bug in the simulator threw in another thread."""
        timeline = self._datacenter.timeline
        if timeline.stopped:
            return
        timeline.stop()
        with self._listeners_lock:
            for listener in self._listeners.values():
                listener.close()
        self._folder.cleanup()
        if timeline.crashes:
            raise timeline.crashes[0]

    def url_of(self, host: str) -> str:
        """Returns the URL of one host, which refuses connections while that host is offline."""
        return self._listen(self._datacenter.hosts[host].name)

    def set_host(self, host: str, state: HostState) -> None:
        """Changes a host's state. `offline` cuts the power. Calls to a `hanging` host get 596 after `proxyTimeout`."""
        if state not in get_args(HostState):
            raise ValueError(f"no host state '{state}'; there are {', '.join(get_args(HostState))}")
        with self._lock:
            hosts = self._datacenter.hosts
            if host not in hosts:
                raise ValueError(f"the lab has no host '{host}'; there are {', '.join(hosts)}")
            dies = state == "offline" and hosts[host].is_up
            self._datacenter.set_host_state(hosts[host], state)
            if dies:
                failover.watch(self._datacenter, host)
        if host in self._listeners:
            self._listen(host)

    def env(self, caller_id: str = TOKEN) -> dict[str, str]:
        """Returns a client's `PROXMOX_` variables: with a token or, for a user such as `root@pam`, a password."""
        names = ("PROXMOX_TOKEN", "PROXMOX_SECRET") if "!" in caller_id else ("PROXMOX_USER", "PROXMOX_PASSWORD")
        credentials = zip(names, (caller_id, self._access.callers[caller_id].secret), strict=True)
        return {"PROXMOX_URL": self.url, **dict(credentials), "PROXMOX_CA_FILE": self.ca_file}

    @property
    def root_password(self) -> str:
        return self._access.callers[ROOT].secret

    def add_token(
        self,
        token_id: str,
        acl: Grants | None = None,
        *,
        user_acl: Grants | None = None,
        privsep: bool = True,
        unpropagated: Collection[str] = (),
    ) -> dict[str, str]:
        """Makes a token such as `capi@pve!ctl`, or changes its ACL, and returns its `env`. None grants everything."""
        if "!" not in token_id:
            raise ValueError(f"'{token_id}' is no token id: that looks like user@realm!name")
        own = [self._access.acl(acl, unpropagated)] if privsep else []
        users = [self._access.acl(user_acl)] if user_acl is not None or not privsep else []
        with self._lock:
            self._access.admit(token_id, own + users)
        return self.env(token_id)

    def revoke_token(self, token_id: str = TOKEN) -> None:
        """Removes a token. Adding it again gives it a new secret."""
        with self._lock:
            del self._access.callers[token_id]

    def age_tickets(self, seconds: float) -> None:
        """Makes the tickets issued so far that much older. They last two hours."""
        self._access.ticket_age_seconds += seconds

    def _listen(self, host: str | None) -> str:
        with self._listeners_lock:
            if host not in self._listeners:
                app = create_app(self._datacenter, host, self.set_host)
                self._listeners[host] = Listener(app, self._certificates)
            self._listeners[host].set_open(host is None or self._datacenter.hosts[host].is_up)
            return self._listeners[host].url
