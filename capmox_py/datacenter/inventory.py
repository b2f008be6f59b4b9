"""One login's view of a datacenter at one moment. What the login may not see is missing, without a trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.mobility import Mobility, Platform

# `unresponsive` is our own finding: Proxmox lists the host as online, but our calls to it have just timed out.
HostState = Literal["online", "offline", "maintenance", "unknown", "unresponsive"]
ZFS_TYPES = ("zfspool", "zfs")  # local, and over iSCSI


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    state: HostState
    memory_mib: int | None  # None when hidden from our login, or when the host has been down for a while
    threads: int | None
    used_memory_mib: int | None = field(default=None, compare=False)  # it drifts, which is no change of the host

    @property
    def is_up(self) -> bool:
        return self.state in ("online", "maintenance")


@dataclass(frozen=True, slots=True)
class Guest:
    """A row of the listing. Its name, status and size lag by seconds, and are missing for a new guest."""

    vmid: int
    host: str
    is_container: bool = False
    name: str | None = None
    status: str = "unknown"  # running, stopped, unknown, or one of QEMU's other run states
    memory_mib: int | None = None
    vcpus: int | None = None  # None also for a container without a limit
    is_template: bool = False
    tags: frozenset[str] = frozenset()  # in lower case
    lock: str | None = None
    uptime_seconds: int = field(default=0, compare=False)
    ha_state: str | None = field(default=None, compare=False)  # None unless HA manages it


@dataclass(frozen=True, slots=True)
class Storage:
    """A storage as one host sees it."""

    name: str
    host: str
    type: str  # dir, nfs, lvm, lvmthin, zfspool, rbd...
    shared: bool
    content: frozenset[str]  # images, iso...
    active: bool
    total_bytes: int
    used_bytes: int


@dataclass(frozen=True, eq=False)
class Listing:
    """What one call to `/cluster/resources` tells. A new reading is a new object, so identity stands for equality."""

    hosts: Mapping[str, Host]
    guests: Mapping[int, Guest]
    storages: Mapping[tuple[str, str], Storage]  # by host and name
    pools: frozenset[str] = frozenset()

    @cached_property
    def offline_hosts(self) -> frozenset[str]:
        """The hosts that are offline, or were removed from the datacenter while they still had guests."""
        removed = {guest.host for guest in self.guests.values()} - self.hosts.keys()
        return frozenset(name for name, host in self.hosts.items() if host.state == "offline") | removed


@dataclass(frozen=True)
class Membership:
    """What one host says of the datacenter's hosts. Without quorum, it may be the one that is cut off."""

    hosts: frozenset[str]
    online: frozenset[str]
    has_quorum: bool


@dataclass(frozen=True)
class MediatedDevices:
    """How many more VMs the cards of one mapping could take on one host, when that was read."""

    available: Mapping[str, int]  # by mediated type
    running: frozenset[int]  # the host's guests whose share Proxmox had taken off by then


@dataclass(frozen=True)
class Needs:
    """The facts beyond the listing that one decision takes. Each costs calls, so they are read only on demand."""

    configs: frozenset[int] = frozenset()  # of these VMIDs
    sockets: frozenset[str] = frozenset()  # of these hosts
    pci_devices: bool = False
    snapshots: frozenset[tuple[int, str]] = frozenset()  # the configs of these, by VMID and name
    thick_zfs: bool = False
    mediated: frozenset[tuple[str, str]] = frozenset()  # by host and mapping
    bridges: frozenset[tuple[str, str]] = frozenset()  # the bridges of a host, unless it is known to have this one
    platforms: frozenset[str] = frozenset()  # of these hosts
    mobility: frozenset[int] = frozenset()  # of these VMIDs

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(**{name: value | getattr(other, name) for name, value in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Inventory:
    """A listing and the further facts read so far. What could not be read is absent.

    Each field stays the same object for as long as its content stands, so a reader can cache by identity.
    """

    listing: Listing
    datacenter: str | None = None  # the Proxmox cluster's name, if our login may see it
    configs: Mapping[int, VmConfig] = field(default_factory=dict)
    sockets: Mapping[str, int] = field(default_factory=dict)
    pci_devices: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # mapping -> host -> how many
    # The storages that our login may audit: one of these that a host does not list is absent there, not hidden.
    # None means all of them.
    audited_storages: frozenset[str] | None = None
    snapshots: Mapping[tuple[int, str], VmConfig] = field(default_factory=dict)
    pci_vendors: Mapping[str, str] = field(default_factory=dict)  # by mapping, such as 10de
    mediated: Mapping[tuple[str, str], MediatedDevices] = field(default_factory=dict)  # by host and mapping
    thick_zfs: frozenset[str] = frozenset()  # the ZFS storages without `sparse`
    bridges: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by host, SDN vnets included
    platforms: Mapping[str, Platform] = field(default_factory=dict)
    mobility: Mapping[int, Mobility] = field(default_factory=dict)
    # Only with these is something that Proxmox does not list known to be absent.
    sees_all_pools: bool = False
    sees_all_bridges: bool = False
    sees_all_vnets: bool = False

    def would_see_bridge(self, name: str) -> bool:
        """Returns whether Proxmox would list it to our login. Any name but vmbrN could be a vnet of some SDN zone."""
        return self.sees_all_bridges and (self.sees_all_vnets or name.startswith("vmbr"))

    def source_config(self, vmid: int, snapshot: str | None) -> VmConfig | None:
        """Returns what a clone of that VM, or of that snapshot of it, inherits."""
        return self.snapshots.get((vmid, snapshot)) if snapshot else self.configs.get(vmid)
