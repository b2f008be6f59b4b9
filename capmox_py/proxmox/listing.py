"""Reads the rows of `/cluster/resources`. Proxmox does not check its answers: keys go missing, numbers come as text."""

from collections.abc import Iterable, Mapping
from typing import Any

from capmox_py.datacenter.inventory import Guest, Host, HostState, Listing, Storage
from capmox_py.datacenter.properties import MIB, parse_tags

Row = Mapping[str, Any]


def parse_listing(rows: Iterable[Row]) -> Listing:
    hosts, guests, storages = {}, {}, {}
    for row in rows:
        match row.get("type"):
            case "node":
                hosts[row["node"]] = _host(row)
            case "qemu" | "lxc":
                guests[int(row["vmid"])] = _guest(row)
            case "storage":
                storages[row["node"], row["storage"]] = _storage(row)
    return Listing(hosts, guests, storages)


def _host(row: Row) -> Host:
    state: HostState = "unknown"
    if row.get("status") == "online":
        state = "maintenance" if row.get("hastate") == "maintenance" else "online"
    elif row.get("status") == "offline":
        state = "offline"
    return Host(row["node"], state, _number(row, "maxmem") // MIB or None, _number(row, "maxcpu") or None)


def _guest(row: Row) -> Guest:
    return Guest(
        vmid=int(row["vmid"]),
        host=row["node"],
        is_container=row["type"] == "lxc",
        name=str(row["name"]) if "name" in row else None,
        status=row.get("status", "unknown"),
        memory_mib=_number(row, "maxmem") // MIB or None,
        vcpus=_number(row, "maxcpu") or None,
        is_template=bool(_number(row, "template")),
        tags=frozenset(parse_tags(str(row.get("tags", "")).lower())),
        lock=row.get("lock") or None,
        uptime_seconds=_number(row, "uptime"),
    )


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
