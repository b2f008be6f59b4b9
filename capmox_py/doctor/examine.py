"""Runs the checks in order."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial

from capmox_py.doctor import connection, differences, grants, objects, orphans, resources
from capmox_py.doctor.findings import Finding
from capmox_py.placement.facts import gather
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.state import hosts_in
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.request import PLAIN_MACHINE
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import source_needs


def examine(credentials: Credentials, catalog: Catalog) -> tuple[list[Finding], bool]:
    """Returns the findings, and whether any URL led to Proxmox."""
    findings, working = connection.check(credentials)
    if working is None:
        return findings, False
    client = Client(working)
    with closing(client.transport):
        inventory_cache = InventoryCache(client)
        observe = partial(Snapshot().observe, host_objects=hosts_in(catalog))
        snapshot = gather(inventory_cache, observe, lambda each: source_needs(PLAIN_MACHINE, each.templates, each))
        findings += grants.check(client, inventory_cache.permissions, snapshot)
        findings += resources.check(snapshot, catalog, is_root=working.is_root)
        # The catalog lists the machines only once, and that must come after the search for their VMs and ISOs.
        on_orphans = _unless_refused("orphans", orphans.check(client, inventory_cache.listing, catalog))
        findings += [*_unless_refused("objects", objects.check(client, catalog)), *on_orphans]
        findings += differences.check(credentials, snapshot, catalog)
    return findings, True


def _unless_refused(check: str, findings: Iterable[Finding]) -> list[Finding]:
    try:
        return list(findings)
    except ProxmoxError as error:
        return [Finding(check, "warn", f"not checked: {error}")]
