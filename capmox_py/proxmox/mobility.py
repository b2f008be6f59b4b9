"""Reads the facts that a migration depends on. A decision waits for these calls, so they are all hurried."""

import re
from typing import Any

from capmox_py.datacenter.config import Drive
from capmox_py.datacenter.mobility import Mobility, Platform
from capmox_py.proxmox.call import Call
from capmox_py.proxmox.errors import Forbidden, Refused
from capmox_py.proxmox.transport import Transport
from capmox_py.proxmox.vm import Vm


def read_platform(transport: Transport, host: str) -> Platform:
    status = transport.request(Call("GET", "/nodes/{node}/status", {"node": host}, hurried=True))
    release = re.search(r"\d+(\.\d+)+", str(status.get("pveversion", "")))
    return Platform(
        arch=str(status.get("current-kernel", {}).get("machine", "x86_64")),
        cpu_model=str(status["cpuinfo"].get("model", "")),
        cpu_flags=frozenset(str(status["cpuinfo"].get("flags", "")).split()),
        release=tuple(map(int, release[0].split("."))) if release else (),
    )


def read_mobility(transport: Transport, host: str, vmid: int) -> Mobility:
    vm = Vm(transport, host, vmid, hurried=True)
    config = vm.config(active=True)
    if config.lock:
        return Mobility(host, config, f"VM {vmid} is locked ({config.lock})")
    try:
        check = vm.migration_check()
    except (Forbidden, Refused) as error:
        return Mobility(host, config, str(error))
    disks, keys = check.get("local_disks") or [], {drive.volume: key for key, drive in config.drives.items()}
    jobs = transport.request(Call("GET", "/cluster/replication")) if disks else []
    return Mobility(
        host,
        config,
        is_running=bool(int(check["running"])),
        tied_options=tuple(sorted(check.get("local_resources") or ())),
        local_volumes=tuple(_volume(row, keys) for row in sorted(disks, key=lambda row: row["volid"])),
        snapshotted=frozenset(row["volid"] for row in disks if row.get("referenced_in_snapshot")),
        replicated_to=frozenset(str(job["target"]) for job in jobs if int(job["guest"]) == vmid),
        barred={name: why for name, row in (check.get("not_allowed_nodes") or {}).items() if (why := _why_barred(row))},
    )


def _volume(row: dict[str, Any], keys: dict[str, str]) -> Drive:
    """Returns a local volume as a drive. One that is not attached has neither a key nor a size."""
    return Drive(keys.get(row["volid"], ""), row["volid"], bool(int(row.get("cdrom") or 0)), int(row.get("size") or 0))


def _why_barred(row: dict[str, Any]) -> str | None:
    if storages := row.get("unavailable_storages"):
        return f"lacks the VM's storage {', '.join(storages)}"
    if options := row.get("unavailable-resources"):
        return f"has no device of the mapping in {', '.join(options)}"
    if resources := row.get("blocking-ha-resources"):
        return f"is barred by an HA rule for {', '.join(str(each['sid']) for each in resources)}"
    return None
