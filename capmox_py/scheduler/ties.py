"""What ties a VM to its host, whichever host it would go to."""

import re
from collections.abc import Mapping

from capmox_py.datacenter.config import Drive
from capmox_py.datacenter.inventory import Storage
from capmox_py.datacenter.mobility import Mobility
from capmox_py.scheduler.routes import MIGRATABLE_TYPES


def tie(vmid: int, mobility: Mobility, storages: Mapping[str, Storage]) -> str | None:
    """Says what keeps the VM where it is. `storages` are those of its host."""
    if options := mobility.tied_options:
        return f"the VM's {', '.join(options)} cannot leave {mobility.host}"
    for drive in mobility.local_volumes:
        storage = storages.get(drive.storage or "")
        if problem := _volume_problem(vmid, drive, storage) or _snapshot_problem(mobility, drive, storage):
            return f"the VM's {drive.volume} {problem}"
    return None


def _volume_problem(vmid: int, drive: Drive, storage: Storage | None) -> str | None:
    if not drive.storage:
        return "is a device of its host"
    if drive.is_cdrom and not drive.is_cloud_init:
        return "is an ISO on local storage; eject it"
    if drive.owner not in (None, vmid):
        return f"is a local volume of VMID {drive.owner}, as those of the CSI plugin are"
    if re.search(r"base-\d+-[^/]+/", drive.volume):
        return "is a linked clone on local storage; set full: true for new machines"
    if storage and storage.type not in MIGRATABLE_TYPES:
        return f"is on local storage of type {storage.type}, which Proxmox cannot copy from"
    return None


def _snapshot_problem(mobility: Mobility, drive: Drive, storage: Storage | None) -> str | None:
    if drive.volume not in mobility.snapshotted or drive.is_cloud_init or mobility.replicated_to:
        return None
    copies_snapshots = drive.volume.endswith(".qcow2") or (storage and storage.type in ("zfspool", "btrfs"))
    return "is local and has a snapshot; remove the snapshot" if mobility.is_running or not copies_snapshots else None
