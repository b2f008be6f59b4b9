"""One login to one Proxmox, kept up in the background so that no worker waits for a Proxmox that is down."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog

from capmox_py.datacenter.inventory import Inventory, Listing
from capmox_py.placement.datacenter import Datacenter
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import Change, InventoryCache
from capmox_py.proxmox.poller import Pending, Poller

log = structlog.get_logger()


@dataclass(frozen=True)
class Session:
    """A connection that has been up: what a controller works with."""

    client: Client
    inventory_cache: InventoryCache
    poller: Poller
    datacenter: Datacenter

    @property
    def listing(self) -> Listing:
        return self.inventory_cache.listing

    @property
    def inventory(self) -> Inventory:
        return self.inventory_cache.inventory

    @property
    def label(self) -> str:
        """For metrics. Names alone can clash: many a datacenter is one host called pve."""
        return f"{self.inventory.datacenter or 'pve'}-{self.datacenter.fingerprint.replace(':', '')[:6].lower()}"


class Connection:
    """Until it has first tried, both `session` and `error` are None."""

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
        self._poller = Poller()
        self._probes: dict[str, Pending[bool]] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="proxmox", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._poller.close()
        self.client.transport.close()

    def _run(self) -> None:
        retry_seconds, reported = 0.0, None
        while not self._closed.is_set():
            self.error = self._poll()
            if (state := self._state()) != reported:
                reported = state
                if self.error:
                    log.warning(
                        "cannot use Proxmox; retrying", login=self.client.credentials.login, cause=str(self.error)
                    )
                self._on_state(self)
            retry_seconds = min(2 * retry_seconds or 0.5, self._poll_seconds) if self.error else 0
            self._rest(retry_seconds)

    def _state(self) -> object:
        inventory_cache = self.session.inventory_cache if self.session else None
        return str(self.error), inventory_cache and (
            inventory_cache.permissions.sees_all_guests,
            inventory_cache.inventory.datacenter,
        )

    def _poll(self) -> ProxmoxError | None:
        try:
            if self.session:
                self.session.inventory_cache.refresh(0 if self.error else self._poll_seconds)
            else:
                self.session = self._connect()
        except ProxmoxError as error:
            return error
        except Exception as error:
            log.exception("cannot read Proxmox's answer")
            return ProxmoxError(f"unexpected answer from Proxmox: {error!r}")
        return None

    def _connect(self) -> Session:
        datacenter = self._find_datacenter(self.client.transport.fingerprint())
        self.client.transport.gate = datacenter.gate
        inventory_cache = InventoryCache(self.client, partial(self._listing_changed, datacenter))
        return Session(self.client, inventory_cache, self._poller, datacenter)

    def _listing_changed(self, datacenter: Datacenter, change: Change) -> None:
        datacenter.listing_changed(change)
        if change.vmids or change.old.hosts != change.new.hosts:
            self._on_listing()

    def _rest(self, retry_seconds: float) -> None:
        """Until the listing is due again. A worker that reads it in the meantime puts that off."""
        listed_at = self.session.inventory_cache.listed_at if self.session else 0
        due = time.monotonic() + retry_seconds if retry_seconds else listed_at + self._poll_seconds
        while (seconds := due - time.monotonic()) > 0 and not self._closed.wait(min(seconds, 1)):
            if self.session and not self.error:
                self._probe_suspended_hosts(self.session)

    def _probe_suspended_hosts(self, session: Session) -> None:
        """One that Proxmox itself lists as down is not asked until it is listed as up again."""
        for name in session.datacenter.gate.suspended():
            host = session.listing.hosts.get(name)
            if host and host.is_up and (name not in self._probes or self._probes[name].done):
                self._probes[name] = self._poller.watch(
                    ("probe", name), partial(self._probe, session, name), abs, _nothing
                )

    def _probe(self, session: Session, host: str) -> bool:
        try:
            self.client.probe(host)
        except ProxmoxError:
            return False
        session.datacenter.gate.resume(host)
        session.datacenter.host_is_back(host)
        self._on_listing()
        return True


def _nothing() -> None:
    pass
