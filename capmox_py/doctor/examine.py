"""Runs the checks in order."""

from collections.abc import Iterable
from contextlib import closing

from capmox_py.datacenter.inventory import Needs
from capmox_py.doctor import connection, differences, orphans, privileges, resources
from capmox_py.doctor.findings import Finding
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.ledger import Ledger


def examine(credentials: Credentials, catalog: Catalog) -> tuple[list[Finding], bool]:
    """Returns the findings, and whether any URL led to Proxmox."""
    findings, working = connection.check(credentials)
    if working is None:
        return findings, False
    client = Client(working)
    with closing(client.transport):
        inventory_cache, ledger = InventoryCache(client), Ledger()
        ledger.observe(inventory_cache.inventory)
        up = {name for name, host in inventory_cache.listing.hosts.items() if host.is_up}
        inventory_cache.gather(Needs(configs=frozenset(each.vmid for each in ledger.book.templates if each.host in up)))
        ledger.observe(inventory_cache.inventory)
        findings += privileges.check(client, inventory_cache.permissions, ledger)
        findings += resources.check(ledger, catalog)
        findings += _unless_refused("orphans", orphans.check(client, inventory_cache.listing, catalog))
        findings += differences.check(credentials, ledger, catalog)
    return findings, True


def _unless_refused(check: str, findings: Iterable[Finding]) -> list[Finding]:
    try:
        return list(findings)
    except ProxmoxError as error:
        return [Finding(check, "warn", f"not checked: {error}")]
