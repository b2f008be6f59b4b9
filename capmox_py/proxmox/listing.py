"""Reads the rows of `/cluster/resources`. Proxmox does not check its answers: keys go missing, numbers come as text."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from capmox_py.datacenter.inventory import Guest, Host, HostState, Listing, Storage
from capmox_py.datacenter.properties import MIB, parse_tags

Row = Mapping[str, Any]


def parse_listing(rows: Iterable[Row]) -> Listing:
    hosts, guests, storages, pools = {}, {}, {}, set()
    for row in rows:
        match row.get("type"):
            case "node":
                hosts[row["node"]] = _host(row)
            case "qemu" | "lxc":
                guests[int(row["vmid"])] = _guest(row)
            case "storage":
                storages[row["node"], row["storage"]] = _storage(row)
            case "pool":
                pools.add(str(row["pool"]))
    unlimited = {vmid: replace(guest, vcpus=None) for vmid, guest in guests.items() if _is_unlimited(guest, hosts)}
    return Listing(hosts, guests | unlimited, storages, frozenset(pools))


def _is_unlimited(guest: Guest, hosts: Mapping[str, Host]) -> bool:
    """Recognises a container without `cores` or `cpulimit`: Proxmox lists it with all of its host's threads."""
    return guest.is_container and guest.host in hosts and guest.vcpus == hosts[guest.host].threads


def _host(row: Row) -> Host:
    state: HostState = "unknown"
    if row.get("status") == "online":
        state = "maintenance" if row.get("hastate") == "maintenance" else "online"
    elif row.get("status") == "offline":
        state = "offline"
    memory_mib, used_mib = (_number(row, key) // MIB or None for key in ("maxmem", "mem"))
    return Host(row["node"], state, memory_mib, _number(row, "maxcpu") or None, used_mib)


def _guest(row: Row) -> Guest:
    return Guest(
        vmid=int(row["vmid"]),
        host=row["node"],
        is_container=row["type"] == "lxc",
        name=str(row["name"]) if "name" in row else None,
        status=row.get("status", "unknown"),
        memory_mib=_number(row, "maxmem") // MIB or None,
        vcpus=math.ceil(float(row.get("maxcpu") or 0)) or None,  # a container's limit can be a fraction
        is_template=bool(_number(row, "template")),
        tags=_tags(str(row.get("tags", ""))),
        lock=row.get("lock") or None,
        ha_state=row.get("hastate") or None,
        uptime_seconds=_number(row, "uptime"),
    )


@lru_cache(maxsize=256)
def _tags(text: str) -> frozenset[str]:
    """Returns one set for all guests with the same tags, since a set is as large as the rest of a row."""
    return frozenset(parse_tags(text.lower()))


def _storage(row: Row) -> Storage:
    return Storage(
        name=row["storage"],
        host=row["node"],
        type=row.get("plugintype", ""),
        shared=bool(_number(row, "shared")),
        content=frozenset(row.get("content", "").split(",")),
        active=row.get("status") == "available",
        total_bytes=_number(row, "maxdisk"),
        used_bytes=_number(row, "disk"),
    )


def _number(row: Row, key: str) -> int:
    return int(float(row.get(key) or 0))
