"""The figures that each host's pvestatd publishes now and then, which is why cluster-wide listings lag."""

import time
from collections import Counter, defaultdict
from typing import Any

from capmox_py.lab.pve import balloon, guests
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.properties import GIB, MIB
from capmox_py.lab.pve.storages import Storage

Row = dict[str, Any]
ROOT_DISK = {"maxdisk": 94 * GIB, "disk": 11 * GIB}
_FORGOTTEN_AFTER_SECONDS = 300


def guest_figures(guest: Guest, host: Host) -> Row:
    memory_bytes = guests.memory_mib(guest.config) * MIB
    used_bytes = min(memory_bytes * guest.behaviour.memory_use_percent // 100, guest.actual_mib * MIB)
    if guest.type == "lxc":
        cpus = guest.config.get("cores") or guest.config.get("cpulimit") or host.spec.cpus
    else:
        cpus = guest.config.get("vcpus") or min(guest.cpus, host.spec.cpus)
    return {
        "name": guest.name,
        "status": guest.status,
        "template": int(guest.is_template),
        "maxmem": memory_bytes,
        "mem": used_bytes if guest.is_running else 0,
        "maxcpu": cpus,
        "cpu": 0.05 if guest.is_running else 0,
        "maxdisk": _boot_disk_bytes(guest),
        "uptime": int(guest.uptime_seconds),
        **dict.fromkeys(("disk", "netin", "netout", "diskread", "diskwrite"), 0),
    }


def _boot_disk_bytes(guest: Guest) -> int:
    drives = guest.drives
    order = guests.boot_order(guest.config) or [str(guest.config.get("bootdisk"))]
    return next((drives[key].size_bytes for key in order if key in drives and drives[key].is_image), 0)


def host_usage(host: Host, guests_bytes: int) -> Row:
    used_bytes = min(host.memory_bytes, int(host.spec.own_memory_gib * GIB) + guests_bytes)
    return {"mem": used_bytes, "cpu": 0.04, "disk": ROOT_DISK["disk"], "uptime": host.uptime_seconds}


class Statistics:
    """Entries are keyed by name or VMID alone, so a reused VMID shows its previous owner until the next pass."""

    def __init__(self, hosts: dict[str, Host], all_guests: dict[int, Guest], storages: dict[str, Storage]) -> None:
        self._hosts = hosts
        self._guests = all_guests
        self._storages = storages
        self._entries: dict[object, tuple[float, Row]] = {}
        self._latest = 0.0

    def get(self, key: int | str | tuple[str, str], expiry_seconds: float) -> Row:
        """Returns the figures of a VMID, a host, or a host and storage; none if they are too old."""
        published_at, row = self._entries.get(key, (0, {}))
        # An expiry of 0 keeps only what the latest pass has published.
        return row if published_at == self._latest or time.monotonic() - published_at < expiry_seconds else {}

    def publish(self) -> None:
        now = self._latest = time.monotonic()
        hosts = {name: host for name, host in self._hosts.items() if host.is_healthy and host.publishes_statistics}
        entries = self._entries = {
            key: entry
            for key, entry in self._entries.items()
            if not isinstance(key, int) or key in self._guests or now - entry[0] < _FORGOTTEN_AFTER_SECONDS
        }
        used_bytes: Counter[str] = Counter()
        on_host = defaultdict(list)
        for guest in self._guests.values():
            if guest.host in hosts:
                on_host[guest.host].append(guest)
                row = guest_figures(guest, hosts[guest.host])
                entries[guest.vmid] = now, row
                used_bytes.update(dict.fromkeys(filter(None, (guest.host, guest.also_on)), row["mem"]))
        for name, host in hosts.items():
            size = {"maxmem": host.memory_bytes, "maxcpu": host.spec.cpus, "level": "", **ROOT_DISK}
            entries[name] = now, size | host_usage(host, used_bytes[name])
            balloon.adjust(on_host[name], entries[name][1]["mem"] / host.memory_bytes)
            for storage in self._storages.values():
                if storage.is_active(name):
                    usage = {"maxdisk": storage.size_bytes(name), "disk": storage.used_bytes[storage.place(name)]}
                    entries[name, storage.name] = now, usage
