"""Finds VMs and ISOs that bear capmox-py's mark and that no machine owns. They are reported, and never deleted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from capmox_py.api.leftover import LEFTOVER
from capmox_py.api.record import RECORD_ANNOTATION, token_in_iso, token_in_notes
from capmox_py.datacenter.inventory import Listing
from capmox_py.doctor.findings import Finding
from capmox_py.findings.words import listed
from capmox_py.kube.objects import annotations_of, dig
from capmox_py.placement.requests import own_record
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.messages import counted
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Forbidden, NoSuchVm, Unreachable

_FIX = (
    "unless they are another management cluster's, or someone's copy of a machine, remove them in Proxmox; "
    "an ISO holds a cluster's secrets"
)


@dataclass(frozen=True)
class _Marked:
    label: str
    token: str
    vmid: int | None = None  # None for an ISO
    uuid: str | None = None


def check(client: Client, listing: Listing, catalog: Catalog) -> Iterator[Finding]:
    """Yields the findings. It reads Proxmox before the records, so that nothing new passes for an orphan."""
    unread = {name for name, host in listing.hosts.items() if not host.is_up}
    vms, isos = list(_vms(client, listing, unread)), list(_isos(client, listing, unread))
    ours = f"{counted(len(vms), 'VM')} and {counted(len(isos), 'ISO')} of capmox-py"
    if unread:
        yield Finding("orphans", "note", f"not searched, since they do not answer: {listed(sorted(unread))}")
    if not (vms or isos):
        yield Finding("orphans", "ok", "the login sees no VM or ISO of capmox-py")
    elif catalog.live is None:
        yield Finding("orphans", "note", f"there are {ours}; --kubeconfig tells whether machines own them")
    elif orphans := tuple(each.label for each in _unowned(vms, isos, catalog)):
        message = "no ProxmoxMachine or ProxmoxLeftover of this management cluster owns these"
        yield Finding("orphans", "warn", message, _FIX, objects=orphans)
    else:
        yield Finding("orphans", "ok", f"there are {ours}, and machines own them all")


def _unowned(vms: list[_Marked], isos: list[_Marked], catalog: Catalog) -> Iterator[_Marked]:
    """Yields what no machine owns. A copy of a VM has the same notes, so the token alone is no proof."""
    # In this order, since a leftover is made before its machine goes.
    machines = [manifest.obj for kind in ("ProxmoxMachine", LEFTOVER) for manifest in catalog.in_cluster(kind)]
    claims = {(record.vmid, record.token) for machine in machines if (record := own_record(machine))}
    provider_ids = {dig(machine, "spec", "providerID", default="").lower() for machine in machines}
    yield from (vm for vm in vms if (vm.vmid, vm.token) not in claims and f"proxmox://{vm.uuid}" not in provider_ids)
    # As text, so that a newer release's record, which cannot be read, still counts.
    records = "".join(annotations_of(machine).get(RECORD_ANNOTATION, "") for machine in machines)
    yield from (iso for iso in isos if iso.token not in records)


def _vms(client: Client, listing: Listing, unread: set[str]) -> Iterator[_Marked]:
    for vmid, row in sorted(listing.guests.items()):
        if row.is_container or row.is_template or row.host in unread:
            continue
        try:
            with suppress(NoSuchVm, Forbidden):
                config = client.vm(row.host, vmid).config()
                if token := token_in_notes(config.description):
                    yield _Marked(f"VM {vmid} ({config.name}) on {row.host}", token, vmid, config.uuid)
        except Unreachable:
            unread.add(row.host)


def _isos(client: Client, listing: Listing, unread: set[str]) -> Iterator[_Marked]:
    shared_read = set()
    for (host, name), storage in sorted(listing.storages.items()):
        if "iso" not in storage.content or not storage.active or host in unread or name in shared_read:
            continue
        try:
            volumes = client.isos(host, name)
        except Unreachable:
            unread.add(host)
            continue
        if storage.shared:
            shared_read.add(name)
        yield from (_Marked(f"ISO {each} on {host}", token) for each in volumes if (token := token_in_iso(each)))
