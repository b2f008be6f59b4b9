"""Whether hosts, templates and storages are fit to make machines."""

from collections.abc import Iterator

from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Listing, Storage
from capmox_py.doctor.findings import Finding, Status
from capmox_py.findings.words import listed
from capmox_py.placement.requests import NO_CLUSTER
from capmox_py.planning.grouping import grouped
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.problems import did_you_mean, nearest
from capmox_py.planning.messages import counted
from capmox_py.planning.state import hosts_in
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.hosts import FULL_PERCENT, HostView, is_full
from capmox_py.scheduler.request import PLAIN_MACHINE, anonymous_request
from capmox_py.scheduler.routes import Routes
from capmox_py.scheduler.snapshot import Snapshot


def check(snapshot: Snapshot, catalog: Catalog, *, is_root: bool) -> Iterator[Finding]:
    yield from _hosts(snapshot.hosts())
    yield from _unused_host_objects(snapshot, catalog)
    yield from _templates(snapshot, is_root)
    up = [host for host in snapshot.hosts() if host.row.is_up]
    yield from _iso_storage(up)
    yield from _disk_storage(up, sees_all=snapshot.inventory.audited_storages is None)


def _hosts(hosts: list[HostView]) -> Iterator[Finding]:
    usable = [host.name for host in hosts if not host.trouble]
    yield Finding(
        "hosts", "ok" if usable else "fail", f"{len(usable)} of {counted(len(hosts), 'host')} can take machines"
    )
    yield from (Finding("hosts", "warn", f"{host.name} {host.trouble}") for host in hosts if host.trouble)


def _unused_host_objects(snapshot: Snapshot, catalog: Catalog) -> Iterator[Finding]:
    """Yields the ProxmoxHosts that name no host. A misspelt one leaves its host without taints and limits."""
    hosts = sorted(snapshot.inventory.listing.hosts)
    for each in hosts_in(catalog):
        if each.host_name not in hosts and each.spec.datacenter in (None, snapshot.inventory.datacenter):
            message = f"ProxmoxHost {each.metadata.name}: Proxmox lists no host {each.host_name}"
            fix = "correct its name or spec.node; or set spec.datacenter, if it is for another Proxmox cluster"
            yield Finding("hosts", "warn", message + did_you_mean(nearest(each.host_name, hosts)), fix)


def _templates(snapshot: Snapshot, is_root: bool) -> Iterator[Finding]:
    if not snapshot.templates:
        fix = "make one with `capmox-py template import`, or grant VM.Audit on the template"
        yield Finding("templates", "fail", "the login sees no VM template", fix)
    for template in sorted(snapshot.templates, key=lambda each: each.vmid):
        yield _template(template, snapshot, is_root)


def _template(template: Guest, snapshot: Snapshot, is_root: bool) -> Finding:
    tags = f", tagged {listed(sorted(template.tags))}" if template.tags else ""
    name = f"{template.vmid} ({template.name}{tags}) on {template.host}"
    if (config := snapshot.inventory.configs.get(template.vmid)) is None:
        return Finding("templates", "warn", f"{name} cannot be read or cloned while its host does not answer")
    if not config.is_on("agent"):
        fix = "unless its machines set checks.skipQemuGuestAgent, install the agent in the image and run"
        command = f"qm set {template.vmid} --agent 1"
        return Finding("templates", "warn", f"{name} has the QEMU guest agent turned off", fix, (command,))
    try:
        routes = Routes(anonymous_request(PLAIN_MACHINE, NO_CLUSTER, is_root=is_root), [template], snapshot.inventory)
    except Unplaceable as error:
        return Finding("templates", "warn", f"{name} cannot be cloned: {error.message}")
    if not routes.remote:
        status: Status = "warn" if len(snapshot.hosts()) > 1 else "ok"
        return Finding(
            "templates", status, f"{name} serves only that host. Any other says: {routes.obstacles[template.host]}"
        )
    storages = storages_of(config, template.host, snapshot.inventory.listing)
    if local := listed(each.name for each in storages if not each.shared):
        return Finding("templates", "ok", f"{name} is on local storage ({local}); other hosts get it by migration")
    return Finding("templates", "ok", name)


def storages_of(config: VmConfig, host: str, listing: Listing) -> list[Storage]:
    """Returns the storages of a VM's drives, by name, as far as the login sees them."""
    used = {(host, drive.storage) for drive in config.drives.values()}
    return [row for key, row in sorted(listing.storages.items()) if key in used]


def _iso_storage(hosts: list[HostView]) -> Iterator[Finding]:
    found = {host.name: _active(host, "iso") for host in hosts}
    without = [name for name, storages in found.items() if not storages]
    if without:
        yield Finding(
            "storage",
            "fail" if len(without) == len(hosts) else "warn",
            f"the login sees no active storage for ISOs on {listed(without)}, and bootstrap data needs one",
            "add the content type iso to a storage there (Datacenter > Storage), and grant Datastore.Audit on it",
        )
    if names := sorted({storage.name for storages in found.values() for storage in storages}):
        yield Finding("storage", "ok", f"ISOs can go to {listed(names)}")


def _disk_storage(hosts: list[HostView], *, sees_all: bool) -> Iterator[Finding]:
    without = [host.name for host in hosts if not _active(host, "images")]
    if without and sees_all:
        message = f"there is no active storage for disks on {listed(without)}"
        fix = "add the content type images to a storage there (Datacenter > Storage)"
        yield Finding("storage", "fail" if len(without) == len(hosts) else "warn", message, fix)
    if names := sorted({storage.name for host in hosts for storage in _active(host, "images")}):
        yield Finding("storage", "ok", f"disks can go to {listed(names)}")

    used = (each for host in hosts for each in host.storages.values() if each.content & {"images", "iso"})
    troubled = grouped(((each.name, each.active), each.host) for each in used if not each.active or is_full(each))
    for (name, is_active), where in troubled.items():
        problem = f"over {FULL_PERCENT}% full" if is_active else "inactive"
        yield Finding("storage", "warn", f"{name} is {problem} on {listed(where)}")


def _active(host: HostView, content: str) -> list[Storage]:
    return [storage for storage in host.storages.values() if storage.active and content in storage.content]
