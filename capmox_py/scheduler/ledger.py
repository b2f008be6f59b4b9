"""Who is charged what on which host of one datacenter.

Proxmox's listing lags by seconds, so our own machines are charged from their placements and never from their rows.
That is why ten machines placed in one instant cannot overfill a host.
"""

from collections.abc import Sequence
from dataclasses import replace

from capmox_py.api.host import ProxmoxHost
from capmox_py.datacenter.inventory import Inventory, Listing
from capmox_py.scheduler.book import Book, PlacedMachine
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import Key

__all__ = ["Ledger", "PlacedMachine"]


class Ledger:
    """Not thread-safe. It answers for the inventory that it was shown last."""

    def __init__(self) -> None:
        self.inventory = Inventory(Listing({}, {}, {}))
        self.book = Book(())
        self._tenants: dict[Key, PlacedMachine] = {}
        # Each login has a listing of its own. Keeping a book for each lets them take turns at no cost.
        self._books = [self.book]
        self._datacenter: str | None = None
        self._host_objects: tuple[ProxmoxHost, ...] = ()
        self._views: list[HostView] = []

    def observe(self, inventory: Inventory, host_objects: Sequence[ProxmoxHost] = ()) -> None:
        if inventory is self.inventory and tuple(host_objects) == self._host_objects:
            return
        self.inventory, self._host_objects = inventory, tuple(host_objects)
        self.book = self._book_for(inventory.listing)
        self.book.read(inventory)
        self._datacenter = inventory.datacenter or self._datacenter  # not every login may see the name
        objects = _by_host(host_objects, self._datacenter)
        self._views = [
            HostView(
                row, objects.get(name), inventory.sockets.get(name), self.book.storages[name], self.book.tallies[name]
            )
            for name, row in sorted(inventory.listing.hosts.items())
        ]

    def assume(self, tenant: PlacedMachine) -> None:
        """Charges the machine, in place of what it was charged before."""
        if self._tenants.get(tenant.member.key) == tenant:
            return
        self.forget(tenant.member.key)
        self._tenants[tenant.member.key] = tenant
        for book in self._books:
            book.add(tenant)

    def forget(self, key: Key) -> PlacedMachine | None:
        if tenant := self._tenants.pop(key, None):
            for book in self._books:
                book.remove(tenant)
        return tenant

    def tenant(self, key: Key) -> PlacedMachine | None:
        return self._tenants.get(key)

    def tenants(self) -> list[PlacedMachine]:
        return list(self._tenants.values())

    def hosts(self, without: Key | None = None) -> list[HostView]:
        """Sorted by name. `without` leaves out one machine's charge, so that it is not in its own way."""
        if without not in self._tenants:
            return list(self._views)
        host = self.book.host_of(self._tenants[without])
        return [replace(view, tally=view.tally.without(without)) if view.name == host else view for view in self._views]

    def _book_for(self, listing: Listing) -> Book:
        """A new listing takes over the book of one that is no longer held, most likely its own predecessor."""
        if known := next((book for book in self._books if book.listing is listing), None):
            return known
        spare = next((book for book in self._books if book.listing is None), None) or Book(self._tenants.values())
        self._books = [spare, *(book for book in self._books if book.listing is not None)]
        return spare


def _by_host(host_objects: Sequence[ProxmoxHost], datacenter: str | None) -> dict[str, ProxmoxHost]:
    """Of several objects for one host, one that names this datacenter wins, and then the first by name."""
    ours = [each for each in host_objects if each.spec.datacenter in (None, datacenter)]
    ours.sort(key=lambda each: (each.spec.datacenter is None, each.metadata.name), reverse=True)
    return {each.host_name: each for each in ours}
