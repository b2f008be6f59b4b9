"""Simulated storages: what each type can do, how it names volumes, and how full it is."""

import itertools
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.properties import GIB, owner_of
from capmox_py.lab.pve.spec import StorageSpec


@dataclass
class Volume:
    volid: str
    host: str | None
    """None on shared storage."""
    size_bytes: int
    content: str = "images"
    data: bytes = field(default=b"", repr=False)
    """An uploaded file's bytes."""
    created_at: int = field(default_factory=lambda: int(time.time()))

    @property
    def vmid(self) -> int | None:
        """Returns the VMID in a disk's name. The disk belongs to whoever holds that VMID now."""
        return owner_of(self.volid) if self.content == "images" else None

    @property
    def base(self) -> str | None:
        """Returns the template's volume that a linked clone's id names."""
        linked = re.fullmatch(r"(.*base-\d+-[^/]+)/.+", self.volid)
        return linked[1] if linked else None

    @property
    def format(self) -> str:
        suffix = self.volid.rpartition(".")[2]
        return "iso" if self.content == "iso" else suffix if suffix in ("qcow2", "vmdk") else "raw"


class Storage:
    """One entry of storage.cfg. Unless it is shared, each host has its own volumes and usage under that name."""

    def __init__(self, spec: StorageSpec) -> None:
        self.spec = spec
        self.name = spec.name
        self.enabled = True
        self.inactive_on = {host for host, each in spec.on_hosts.items() if not each.active}
        self.volumes: dict[tuple[str | None, str], Volume] = {}
        self.used_bytes: dict[str | None, int] = defaultdict(lambda: int(spec.used_gib * GIB))
        for host, each in spec.on_hosts.items():
            if each.used_gib is not None:
                self.used_bytes[host] = int(each.used_gib * GIB)

    def size_bytes(self, host: str | None) -> int:
        own = self.spec.on_hosts.get(host or "")
        return int(((own and own.size_gib) or self.spec.size_gib) * GIB)

    @property
    def holds_files(self) -> bool:
        return self.spec.type in ("dir", "nfs", "cifs", "cephfs", "btrfs", "glusterfs")

    @property
    def is_thick(self) -> bool:
        return self.spec.type == "lvm" or (self.spec.type in ("zfs", "zfspool") and not self.spec.sparse)

    def place(self, host: str) -> str | None:
        return None if self.spec.shared else host

    def is_on(self, host: str) -> bool:
        return not self.spec.hosts or host in self.spec.hosts

    def is_active(self, host: str) -> bool:
        return self.enabled and self.is_on(host) and host not in self.inactive_on

    def check_active(self, host: str) -> None:
        if host in self.inactive_on:
            raise ApiError(f"storage '{self.name}' is not online")

    def find(self, host: str, volid: str) -> Volume | None:
        return self.volumes.get((self.place(host), volid))

    def volumes_on(self, host: str) -> list[Volume]:
        return [volume for volume in self.volumes.values() if volume.host == self.place(host)]

    def disk_format(self, wanted: str | None) -> str:
        return wanted if wanted and self.holds_files and self.spec.type != "btrfs" else "raw"

    def new_volid(self, host: str, vmid: int, disk_format: str, *, base: str = "", cloud_init: bool = False) -> str:
        if self.spec.type in ("iscsi", "iscsidirect"):
            raise ApiError("can't allocate space in iscsi storage")
        # LVM-thin snapshots stand alone; every other linked clone carries its base in its id.
        prefix = f"{base}/" if base and self.spec.type != "lvmthin" else f"{self.name}:"
        stems = ["cloudinit"] if cloud_init else (f"disk-{index}" for index in itertools.count())
        for stem in stems:
            name = f"{vmid}/vm-{vmid}-{stem}.{disk_format}" if self.holds_files else f"vm-{vmid}-{stem}"
            if not self.find(host, prefix + name):
                return prefix + name
        raise ApiError(f"disk image 'vm-{vmid}-cloudinit' already exists")

    def allocate(self, host: str, volid: str, size_bytes: int, content: str = "images", data: bytes = b"") -> None:
        self.check_active(host)
        volume = Volume(volid, self.place(host), size_bytes, content, data)
        self._claim(volume, self._footprint(volume))
        self.free(host, volid)
        self.volumes[volume.host, volid] = volume

    def register(self, host: str, volid: str, size_bytes: int, content: str) -> None:
        """Notes a volume that was there all along, so that its space is already counted as used."""
        self.volumes.setdefault((self.place(host), volid), Volume(volid, self.place(host), size_bytes, content))

    def make_base(self, volume: Volume) -> str:
        """Renames a template's disk so that clones can link to it, and returns its ID. Thick LVM has no such disks."""
        if self.spec.type != "lvm":
            del self.volumes[volume.host, volume.volid]
            volume.volid = re.sub(r"(?<=[:/])vm-(?=[^/]+$)", "base-", volume.volid)
            self.volumes[volume.host, volume.volid] = volume
        return volume.volid

    def grow(self, volume: Volume, size_bytes: int) -> None:
        self._claim(volume, self._footprint(replace(volume, size_bytes=size_bytes)) - self._footprint(volume))
        volume.size_bytes = size_bytes

    def free(self, host: str, volid: str) -> None:
        if volume := self.volumes.pop((self.place(host), volid), None):
            self.used_bytes[volume.host] = max(0, self.used_bytes[volume.host] - self._footprint(volume))

    def _footprint(self, volume: Volume) -> int:
        """Returns the space taken: a thick disk's size, or what a guest has written to a thin disk or linked clone."""
        if volume.content != "images" or (self.is_thick and not volume.base):
            return volume.size_bytes
        return volume.size_bytes * self.spec.written_percent // 100

    def _claim(self, volume: Volume, size_bytes: int) -> None:
        # Proxmox gives out a thin disk of any size for as long as the storage is not full.
        needed_bytes = size_bytes if self.is_thick or volume.content != "images" else 0
        if self.used_bytes[volume.host] + max(needed_bytes, 1) > self.size_bytes(volume.host):
            if self.spec.type in ("zfs", "zfspool"):
                raise ApiError(f"zfs error: cannot create '{volume.volid.replace(':', '/')}': out of space")
            if self.spec.type == "lvm":
                raise ApiError(f'lvcreate error: Volume group "{self.name}" has insufficient free space')
            raise ApiError("No space left on device")
        self.used_bytes[volume.host] = min(self.size_bytes(volume.host), self.used_bytes[volume.host] + size_bytes)
