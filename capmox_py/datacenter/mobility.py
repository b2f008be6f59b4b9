"""What decides whether a running VM can migrate: what ties the VM to its host, and what each host runs on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from capmox_py.datacenter.config import Drive, VmConfig


@dataclass(frozen=True)
class Platform:
    """A host's CPU and software."""

    arch: str
    cpu_model: str
    cpu_flags: frozenset[str]  # as /proc/cpuinfo spells them
    release: tuple[int, ...]  # of pve-manager


@dataclass(frozen=True)
class Mobility:
    """A VM as it runs, without its pending changes, and what Proxmox's own check says about migrating it.

    That check looks only at devices, storages, mappings and HA rules.
    """

    host: str
    config: VmConfig
    problem: str | None = None  # why the check could not be made
    is_running: bool = True
    tied_options: tuple[str, ...] = ()  # such as hostpci0
    local_volumes: tuple[Drive, ...] = ()  # attached or not, with ISOs and host devices
    snapshotted: frozenset[str] = frozenset()  # the local volumes that are part of a snapshot
    replicated_to: frozenset[str] = frozenset()
    barred: Mapping[str, str] = field(default_factory=dict)  # by host, why Proxmox would refuse it
