"""Which ProxmoxCluster uses which connection. Clusters with the same credentials share one."""

import threading
from collections.abc import Callable

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.controllers.connection import Connection, Session
from capmox_py.controllers.metrics import Metrics
from capmox_py.kube.objects import Key
from capmox_py.placement.fleet import Fleet
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import BadCredentials

# Holds the controller's own login open while no cluster does, so that ProxmoxHosts get their status.
CONTROLLER = Key("", "")


class Connections:
    def __init__(
        self,
        fleet: Fleet,
        metrics: Metrics,
        poll_seconds: float,
        on_state: Callable[[Key], None],  # a ProxmoxCluster's connection is another, or has come up or gone down
        on_listing: Callable[[], None],
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._clock = clock
        self._fleet = fleet
        self._metrics = metrics
        self._poll_seconds = poll_seconds
        self._on_state = on_state
        self._on_listing = on_listing
        self._lock = threading.RLock()
        self._logins: dict[Key, Credentials | str] = {}  # a text says why there is none
        self._open: dict[Credentials, Connection] = {}
        self._threaded = self._closed = False

    def start(self) -> None:
        """Gives each connection that is opened from now on its threads. Without that, `step` does their work."""
        self._threaded = True

    def step(self) -> None:
        for connection in list(self._open.values()):
            connection.step()
            connection.poller.step()

    def bind(self, user: Key, login: Credentials | BadCredentials) -> None:
        new = login if isinstance(login, Credentials) else str(login)
        with self._lock:
            if self._closed or self._logins.get(user) == new:
                return
            if isinstance(new, Credentials) and new not in self._open:
                client = Client(new, self._metrics.called, self._clock)
                connection = Connection(
                    client, self._fleet.datacenter, self._poll_seconds, self._state_changed, self._on_listing
                )
                if self._threaded:
                    connection.start()
                self._open[new] = connection
            self._logins[user] = new
            self._close_unused()
        self._on_state(user)

    def unbind(self, user: Key) -> None:
        with self._lock:
            self._logins.pop(user, None)
            self._close_unused()

    def session(self, user: Key) -> Session | None:
        """Returns the session, or None during the first attempt. If the last poll failed, raises its error."""
        with self._lock:
            login = self._logins.get(user)
            if isinstance(login, str):
                raise BadCredentials(login)
            connection = self._open[login] if login else None
        if connection and (error := connection.error):
            raise type(error)(str(error))
        return connection.session if connection else None

    def sessions(self) -> list[Session]:
        """Returns a working session for each datacenter: the one whose login sees the most."""
        with self._lock:
            sessions = [
                connection.session for connection in self._open.values() if connection.session and not connection.error
            ]
        sessions.sort(
            key=lambda session: (session.inventory_cache.permissions.sees_all_guests, len(session.listing.guests))
        )
        return list({session.datacenter.fingerprint: session for session in sessions}.values())

    def are_connecting(self) -> bool:
        with self._lock:
            return any(not connection.session and not connection.error for connection in self._open.values())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._logins.clear()
            self._close_unused()

    def _close_unused(self) -> None:
        for credentials in self._open.keys() - set(self._logins.values()):
            self._open.pop(credentials).close()

    def _state_changed(self, connection: Connection) -> None:
        with self._lock:
            users = [user for user, login in self._logins.items() if login == connection.client.credentials]
        for user in users:
            self._on_state(user)
