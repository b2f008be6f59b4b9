"""One login to one Proxmox, kept up in the background so that no worker waits for a Proxmox that is down."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog

from capmox_py.datacenter.inventory import Inventory, Listing
from capmox_py.placement.datacenter import Datacenter
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Busy, ProxmoxError
from capmox_py.proxmox.inventory_cache import Change, InventoryCache
from capmox_py.proxmox.outages import Outages
from capmox_py.proxmox.poller import Pending, Poller, task_pace
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.threads import THREADS

FIRST_RETRY_SECONDS = 0.5

log = structlog.get_logger()


@dataclass(frozen=True)
class Session:
    """A connection that has been up: what a controller works with."""

    client: Client
    inventory_cache: InventoryCache
    poller: Poller
    datacenter: Datacenter
    outages: Outages

    @property
    def listing(self) -> Listing:
        return self.inventory_cache.listing

    @property
    def inventory(self) -> Inventory:
        return self.inventory_cache.inventory

    @property
    def label(self) -> str:
        """The datacenter's label in metrics. Names alone can clash, since many are one host called pve."""
        return f"{self.inventory.datacenter or 'pve'}-{self.datacenter.fingerprint.replace(':', '')[:6].lower()}"

    def snapshot(self) -> Snapshot:
        return self.datacenter.snapshot(self.inventory_cache)

    def gather_for(self, request: Request) -> None:
        """Reads from Proxmox what the scheduler needs for this request."""
        self.datacenter.gather(self.inventory_cache, partial(needs, request))


class Connection:
    """Polls Proxmox. Until its first attempt has ended, both `session` and `error` are None."""

    def __init__(
        self,
        client: Client,
        find_datacenter: Callable[[str], Datacenter],
        poll_seconds: float,
        on_state: Callable[["Connection"], None],  # it has come up, gone down, or its login sees more
        on_listing: Callable[[], None],  # hosts, or the guests on them, have changed
    ) -> None:
        self.client = client
        self.session: Session | None = None
        self.error: ProxmoxError | None = None
        self._find_datacenter = find_datacenter
        self._poll_seconds = poll_seconds
        self._on_state = on_state
        self._on_listing = on_listing
        self._now = client.transport.clock.monotonic
        self.poller = Poller(client.transport.clock)
        self._outages = Outages(poll_seconds, client.transport.clock)
        self._probes: dict[str, Pending[bool]] = {}
        self._closed = threading.Event()
        self._retry_seconds = self._retry_at = 0.0
        self._reported: object = None

    def start(self) -> None:
        self.poller.start()
        THREADS.start(f"proxmox-{self.client.credentials.login}", lambda: not self._closed.wait(min(self.step(), 1)))

    def close(self) -> None:
        self._closed.set()
        self.poller.close()
        self.client.transport.close()

    def step(self) -> float:
        """Does what is due, and returns the seconds until the next listing."""
        if self._seconds_left() <= 0:
            self._poll()
        if (state := self._state()) != self._reported:
            if self.error:
                log.warning("cannot use Proxmox; retrying", login=self.client.credentials.login, cause=str(self.error))
            self._on_state(self)
            self._reported = state
        if self.session and not self.error:
            self._probe_silent_hosts(self.session)
        return self._seconds_left()

    def _seconds_left(self) -> float:
        """Returns the time until the next poll. A worker that reads the listing meanwhile puts the poll off."""
        if self.session and not self._retry_seconds:
            return self.session.inventory_cache.listed_at + self._poll_seconds - self._now()
        return self._retry_at - self._now()

    def _state(self) -> object:
        if not (session := self.session):
            return str(self.error)
        return str(self.error), session.inventory_cache.permissions.sees_all_guests, session.inventory.datacenter

    def _poll(self) -> None:
        retry_seconds = 2 * self._retry_seconds or FIRST_RETRY_SECONDS
        try:
            if self.session:
                self.session.inventory_cache.refresh(0 if self.error else self._poll_seconds)
            else:
                self.session = self._connect()
            self.error, retry_seconds = None, 0
        except Busy:
            retry_seconds = FIRST_RETRY_SECONDS  # the call in its way will tell whether Proxmox is down
        except ProxmoxError as error:
            self.error = error
        except Exception as error:
            self.error = ProxmoxError(f"unexpected answer from Proxmox: {error!r}")
            log.exception("cannot read Proxmox's answer")
        self._retry_seconds = min(retry_seconds, self._poll_seconds)
        self._retry_at = self._now() + self._retry_seconds

    def _connect(self) -> Session:
        datacenter = self._find_datacenter(self.client.transport.fingerprint())
        self.client.transport.gate = datacenter.gate
        inventory_cache = InventoryCache(self.client, partial(self._listing_changed, datacenter))
        self._outages.observe(inventory_cache.listing)
        return Session(self.client, inventory_cache, self.poller, datacenter, self._outages)

    def _listing_changed(self, datacenter: Datacenter, change: Change) -> None:
        self._outages.observe(change.new)
        datacenter.listing_changed(change)
        if change.vmids or change.old.hosts != change.new.hosts:
            self._on_listing()

    def _probe_silent_hosts(self, session: Session) -> None:
        """Probes each host that has stopped answering, unless Proxmox itself lists it as down."""
        for name in self.client.transport.hosts.silent():
            host = session.listing.hosts.get(name)
            if host and host.is_up and (name not in self._probes or self._probes[name].done):
                probe = partial(self._probe, session, name)  # it never returns None, so it is asked once
                self._probes[name] = self.poller.watch(("probe", name), probe, task_pace, wake=lambda: None)

    def _probe(self, session: Session, host: str) -> bool:
        started = self._now()
        try:
            self.client.transport.probe(host)
        except ProxmoxError:
            return False
        self.client.transport.hosts.resume(host, self._now() - started)
        session.datacenter.host_is_back(host)
        self._on_listing()
        return True
