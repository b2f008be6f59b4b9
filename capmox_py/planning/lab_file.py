"""A datacenter as a lab file, on which every forecast gives what it gives on the datacenter itself."""

from contextlib import suppress
from functools import partial
from typing import Any

from capmox_py.datacenter.inventory import ZFS_TYPES, Guest, Inventory, Needs, Storage
from capmox_py.datacenter.properties import GIB, MIB
from capmox_py.findings.words import first_few
from capmox_py.planning.grouping import grouped
from capmox_py.planning.messages import InputError, Notify, Track, counted
from capmox_py.planning.redaction import redacted
from capmox_py.planning.specs import machine_spec_in
from capmox_py.planning.state import DatacenterState
from capmox_py.planning.what_if import mediated_in_use
from capmox_py.scheduler.amounts import divide_up
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.needs import template_needs
from capmox_py.scheduler.snapshot import Snapshot

Entry = dict[str, Any]

_SPEC_KINDS = ("ProxmoxMachineTemplate", "ProxmoxMachine")
_STATES = {"unknown": "offline", "unresponsive": "hanging"}
_CONTENT = frozenset({"images", "rootdir", "iso", "vztmpl", "import", "backup", "snippets"})
_STORAGE_TYPES = (
    *("btrfs", "cephfs", "cifs", "dir", "esxi", "glusterfs", "iscsi", "iscsidirect"),
    *("lvm", "lvmthin", "nfs", "pbs", "rbd", *ZFS_TYPES),
)
_STAND_IN_TYPE = "nfs"  # for a plugin's storage, or a hidden one: thin, and nothing migrates from it


def lab_file(state: DatacenterState, track: Track) -> Entry:
    snapshot, notify = _read_all(state, track), state.catalog.notify
    inventory = snapshot.inventory
    rows = (row for _, row in sorted(inventory.listing.guests.items()))
    guests = [_guest(row, inventory) for row in rows if row.host in inventory.listing.hosts]
    _warn_of_gaps(snapshot, notify)
    lab = {
        "name": inventory.datacenter,
        "version": 8 if state.client.version().startswith("8") else 9,
        "hosts": [_host(host, inventory) for host in snapshot.hosts()],
        "storages": _storages(inventory, notify),
        "pciMappings": [_mapping(name, inventory) for name in sorted(inventory.pci_devices)],
        "pools": sorted(inventory.listing.pools),
        "guests": guests,
    }
    return _present(lab)


def _read_all(state: DatacenterState, track: Track) -> Snapshot:
    """Reads every VM's config. A snapshot of a VM is read only if a known machine names it in `snapName`."""
    for host in track([host.name for host in state.placer.snapshot.hosts() if host.row.is_up], "reading hosts"):
        state.gather(partial(_needs_of_host, host))
    for manifest in (each for kind in _SPEC_KINDS for each in state.catalog.of(kind).values()):
        with suppress(InputError):  # an invalid machine is never cloned
            if (spec := machine_spec_in(manifest)).snap_name:
                state.gather(partial(template_needs, spec))
    return state.gather(_needs_of_datacenter)


def _needs_of_host(name: str, snapshot: Snapshot) -> Needs:
    vmids = frozenset(row.vmid for row in snapshot.inventory.listing.guests.values() if row.host == name)
    return Needs(configs=vmids, sockets=frozenset({name}), bridges=frozenset({(name, "")}))


def _needs_of_datacenter(snapshot: Snapshot) -> Needs:
    inventory, up = snapshot.inventory, {host.name for host in snapshot.hosts() if host.row.is_up}
    shared = {mapping for config in inventory.configs.values() for mapping in config.mediated_types}
    mediated = {(host, name) for name in shared for host in inventory.pci_devices.get(name, ()) if host in up}
    has_zfs = any(each.type in ZFS_TYPES for each in inventory.listing.storages.values())
    return Needs(pci_devices=True, thick_zfs=has_zfs, mediated=frozenset(mediated))


def _host(host: HostView, inventory: Inventory) -> Entry:
    """Returns a host's entry. All the memory in use is written as its own, since no guest's use is read."""
    sees_bridges = inventory.sees_all_bridges and inventory.sees_all_vnets
    threads, used_mib = host.row.threads or 1, host.row.used_memory_mib
    entry = {
        "name": host.name,
        "memoryGiB": _gib((host.row.memory_mib or 1024) * MIB),
        "cpus": threads,
        "sockets": min(host.sockets or 1, threads),
        "numaNodes": min(len(host.topology), threads) if host.declares_topology else None,
        "state": None if host.state == "online" else _STATES.get(host.state, host.state),
        "ownMemoryGiB": _gib((used_mib or 0) * MIB),
        "bridges": sorted(inventory.bridges.get(host.name, ())) if sees_bridges else None,
    }
    return _present(entry)


def _guest(row: Guest, inventory: Inventory) -> Entry:
    config = inventory.configs.get(row.vmid)
    options = redacted(config) if config else _config_of_row(row)
    snapshots = {
        name: dict.fromkeys(options) | redacted(then)
        for (vmid, name), then in sorted(inventory.snapshots.items())
        if vmid == row.vmid
    }
    is_running = row.status != "stopped" and not row.is_template
    entry = {
        "vmid": row.vmid,
        "host": row.host,
        "type": "lxc" if row.is_container else None,
        "status": "stopped" if row.status == "stopped" and not row.is_template else None,
        "behaviour": {"memoryUsePercent": 0} if is_running else None,
        "config": options,
        "snapshots": snapshots,
    }
    return _present(entry)


def _config_of_row(row: Guest) -> Entry:
    """Returns a config made up from the listing: for a container, or a VM whose host does not answer."""
    config = {
        "hostname" if row.is_container else "name": row.name,
        "memory": row.memory_mib,
        "cores": row.vcpus,
        "template": 1 if row.is_template else None,
        "tags": ";".join(sorted(row.tags)) or None,
    }
    return _present(config)


def _storages(inventory: Inventory, notify: Notify) -> list[Entry]:
    rows = grouped((row.name, row) for _, row in sorted(inventory.listing.storages.items()))
    configs = [*inventory.configs.items(), *((vmid, config) for (vmid, _), config in inventory.snapshots.items())]
    drives = ((vmid, drive) for vmid, config in configs for drive in config.drives.values())
    # A lab refuses a disk on a storage that its host lacks.
    users = grouped((drive.storage, inventory.listing.guests[vmid].host) for vmid, drive in drives if drive.storage)
    if hidden := sorted(users.keys() - rows.keys()):
        notify("warning", f"Proxmox does not list the storage {first_few(hidden)}, so it is written as a shared one")
    stand_ins = [{"name": name, "type": _STAND_IN_TYPE, "content": ["images", "iso"]} for name in hidden]
    return [_storage(rows[name], set(users[name]), inventory) for name in sorted(rows)] + stand_ins


def _storage(rows: list[Storage], users: set[str], inventory: Inventory) -> Entry:
    """Returns a storage's entry. Its largest row stands for all, and `onHosts` says how the others differ."""
    model, hosts, having = max(rows, key=lambda row: row.total_bytes), inventory.listing.hosts, {it.host for it in rows}
    differences: dict[str, Entry] = {host: {"active": False} for host in sorted(users - having)}
    for row in rows:
        if not row.active and hosts[row.host].is_up:
            differences[row.host] = {"active": False}
        elif row.active and not row.shared and _sizes(row) != _sizes(model):
            differences[row.host] = _sizes(row)
    entry = {
        "name": model.name,
        "type": model.type if model.type in _STORAGE_TYPES else _STAND_IN_TYPE,
        "shared": model.shared,
        "content": sorted(model.content & _CONTENT) or ["none"],
        "sparse": True if model.type in ZFS_TYPES and model.name not in inventory.thick_zfs else None,
        **_sizes(model),
        "hosts": None if having | users == hosts.keys() else sorted(having | users),
        "onHosts": differences,
    }
    return _present(entry)


def _sizes(row: Storage) -> Entry:
    return {"sizeGiB": _gib(row.total_bytes or GIB), "usedGiB": _gib(row.used_bytes)}


def _mapping(name: str, inventory: Inventory) -> Entry:
    devices = {host: count for host, count in inventory.pci_devices[name].items() if host in inventory.listing.hosts}
    types: dict[str, int] = {}
    for (host, mapping), cards in inventory.mediated.items():
        if mapping == name:
            in_use = mediated_in_use(inventory, mapping, cards)
            for kind, free in cards.available.items():
                types[kind] = max(types.get(kind, 1), divide_up(free + in_use[kind], devices[host]))
    return {"name": name, "devices": devices} | ({"mdevTypes": types} if types else {})


def _warn_of_gaps(snapshot: Snapshot, notify: Notify) -> None:
    inventory = snapshot.inventory
    if sizeless := [host.name for host in snapshot.hosts() if not (host.row.memory_mib and host.row.threads)]:
        notify("warning", f"Proxmox shows no size for {first_few(sizeless)}, so 1 GiB and 1 thread are written")
    hosts, guests = inventory.listing.hosts, inventory.listing.guests.values()
    if homeless := [f"guest {row.vmid}" for row in guests if row.host not in hosts]:
        notify("warning", f"left out, since their host is no longer in the datacenter: {first_few(homeless)}")
    rows = (row for row in guests if row.host in hosts)
    if unread := [str(row.vmid) for row in rows if not row.is_container and row.vmid not in inventory.configs]:
        notify("warning", f"no config could be read of {counted(len(unread), 'VM')} ({first_few(unread)}), only a size")


def _gib(size_bytes: int) -> int | float:
    """Returns the size in GiB, exactly: a float holds any such number of bytes divided by a power of two."""
    return size_bytes / GIB if size_bytes % GIB else size_bytes // GIB


def _present(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value not in (None, [], {})}
