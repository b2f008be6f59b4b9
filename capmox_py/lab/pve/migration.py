"""A migration's task, in Proxmox's three phases. Its exit status is vague: the cause is in its log.

Phase 1 locks the VM and copies what is not mirrored live. Phase 2 starts a second QEMU on the target and fills it.
Phase 3 moves the config, resumes there, cleans up the source, and unlocks. A stopped VM has no phase 2.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from capmox_py.lab.pve import cloning, mobility, startup
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.faults import Stage
from capmox_py.lab.pve.guests import Drive, Guest
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.storages import Storage
from capmox_py.lab.pve.tasks import Task, Work

_EXPORTING_TYPES = ("dir", "btrfs", "zfspool", "lvmthin", "lvm")
_SCAN_FAILED = "Problem found while scanning volumes - can't migrate VM - check log"


@dataclass
class Transfer:
    """A guest's local disks on their way to another host."""

    datacenter: Datacenter
    guest: Guest
    target: str
    destination: Callable[[Drive], Storage]
    copies: dict[str, Drive] = field(default_factory=dict)  # by the original's volume id

    def __post_init__(self) -> None:
        self.source = self.guest.host
        own = self.datacenter.disks_of(self.guest)
        self.disks = [disk for disk in own if not self.datacenter.storages[disk.storage].spec.shared]

    def copy(self, disks: Iterable[Drive]) -> None:
        for disk in (disk for disk in disks if disk.volid not in self.copies):
            self.copies[disk.volid] = cloning.copy_disk(disk, self.destination(disk), self.target, self.guest.vmid)

    def config(self) -> Config:
        """Returns the guest's config as the target will have it. A copy can have another name than its original."""
        config = dict(self.guest.config)
        for key, value in config.items():
            volid, comma, settings = str(value).partition(",")
            if volid in self.copies:
                config[key] = self.copies[volid].volid + comma + settings
        return config

    def switch_over(self) -> None:
        self.guest.config, self.guest.host = self.config(), self.target

    def free_originals(self) -> None:
        for disk in self.disks:
            self.datacenter.storages[disk.storage].free(self.source, disk.volid)

    def free_copies(self) -> None:
        for copy in self.copies.values():
            self.datacenter.storages[copy.storage].free(self.target, copy.volid)

    def at_once(self) -> None:
        """Moves the guest with all its disks, or changes nothing."""
        try:
            self.copy(self.disks)
        except ApiError:
            self.free_copies()
            raise
        self.switch_over()
        self.free_originals()


class Migration:
    def __init__(self, transfer: Transfer, task: Task, *, with_local_disks: bool, force: bool) -> None:
        self._transfer, self._task, self._with_local_disks, self._force = transfer, task, with_local_disks, force
        self._datacenter, self._guest, self._target = transfer.datacenter, transfer.guest, transfer.target
        self._is_live, self._status = self._guest.is_running, self._guest.status
        self._has_problems = False

    def run(self) -> Work:
        try:
            self._prepare()
            yield from self._phase_1()
        except ApiError as error:
            self._undo()
            self._task.log.append(f"ERROR: migration aborted (duration 00:00:00): {error.message}")
            raise ApiError("migration aborted") from None
        try:
            if self._is_live:
                yield from self._phase_2()
        except ApiError as error:
            self._complain(f"online migrate failure - {error.message}")
            self._task.log.append("aborting phase 2 - cleanup resources")
            self._undo()
        else:
            yield from self._phase_3()
        if self._has_problems:
            self._task.log.append("ERROR: migration finished with problems (duration 00:00:00)")
            raise ApiError("migration problems")

    def _prepare(self) -> None:
        datacenter, guest = self._datacenter, self._guest
        local = mobility.local_resources(datacenter, guest)
        mapped = mobility.mapped_resources(guest)
        if (raw := [key for key in local if key not in mapped]) and (self._is_live or not self._force):
            raise ApiError(f"can't migrate VM which uses local devices: {', '.join(raw)}")
        if missing := mobility.missing_mappings(datacenter, guest, self._target):
            raise ApiError(f"can't migrate to '{self._target}': missing mapped devices {', '.join(missing)}")
        if self._is_live and (tied := [f"{key}:{name}" for key, name in mapped.items() if key in local]):
            raise ApiError(f"can't live migrate running VM which uses following mapped devices: {', '.join(tied)}")
        if mobility.has_tied_clipboard(datacenter, guest):
            raise ApiError("VMs with 'clipboard' set to 'vnc' are not live migratable!")
        self._reach_target()

    def _phase_1(self) -> Work:
        guest, transfer = self._guest, self._transfer
        self._task.log.append(f"starting migration of VM {guest.vmid} to node '{self._target}'")
        guest.config["lock"] = "migrate"
        self._scan_volumes()
        yield from self._task.stage("locked")
        if not self._is_live:
            yield from self._task.work()
        self._reach_target()
        mirrored = {drive.volid for key, drive in guest.drives.items() if not cloning.is_always_copied(key, drive)}
        transfer.copy(disk for disk in transfer.disks if not (self._is_live and disk.volid in mirrored))

    def _phase_2(self) -> Work:
        self._task.log.append(f"starting VM {self._guest.vmid} on remote node '{self._target}'")
        self._start_on_target()
        self._guest.also_on = self._target
        yield from self._task.work()
        if self._guest.also_on is None or not self._guest.is_running:  # one of the two processes has died
            raise ApiError("aborting")

    def _start_on_target(self) -> None:
        """Starts the second QEMU. Nothing checks that the target has the memory."""
        guest, hosts, output = self._guest, self._datacenter.hosts, list[str]()
        try:
            if guest.also_on == self._target:
                raise ApiError(f"VM {guest.vmid} already running")
            if hosts[self._target].release < hosts[guest.host].release:
                raise ApiError("Installed QEMU version is too old to run this machine type, please upgrade node")
            self._transfer.copy(self._transfer.disks)
            startup.check(self._datacenter, replace(guest, host=self._target, config=self._transfer.config()), output)
        except ApiError as error:
            self._task.log += [f"[{self._target}] {line}" for line in (*output, error.message)]
            raise ApiError("remote command failed with exit code 255") from None

    def _phase_3(self) -> Work:
        """Switches over and cleans up. A step that fails is logged, and the others are still taken."""
        guest, source = self._guest, self._transfer.source
        self._transfer.switch_over()
        guest.replicated_to = [source if host == self._target else host for host in guest.replicated_to]
        if self._is_live:
            guest.status, guest.started_at, guest.also_on = "paused", time.monotonic(), source
        self._datacenter.note(guest, "migrate", self._task.caller)
        steps: dict[Stage, Callable[[], None]] = {
            "moved": self._resume,
            "resumed": self._clear_source,
            "unlocking": self._unlock,
        }
        for stage, step in steps.items():
            try:
                yield from self._task.stage(stage)
                step()
            except ApiError as error:
                self._complain(error.message)

    def _resume(self) -> None:
        """Resumes the VM. Nothing compares the CPUs, so under `cpu: host` the guest may then crash and reboot."""
        self._reach_target()
        guest, hosts = self._guest, self._datacenter.hosts
        if guest.is_running:
            guest.status = self._status
            if guest.cpu_type in ("host", "max") and hosts[self._transfer.source].cpu != hosts[self._target].cpu:
                self._datacenter.note(guest, "crash", self._task.caller)
                self._datacenter.boot_system(guest)

    def _clear_source(self) -> None:
        self._guest.also_on = None
        self._transfer.free_originals()

    def _unlock(self) -> None:
        if not self._datacenter.reaches(self._transfer.source, self._target):
            raise ApiError("failed to clear migrate lock: No route to host")
        self._guest.config.pop("lock", None)

    def _undo(self) -> None:
        self._guest.config.pop("lock", None)
        if self._datacenter.reaches(self._transfer.source, self._target):
            self._transfer.free_copies()
        if self._guest.also_on == self._target:
            self._guest.also_on = None

    def _complain(self, message: str) -> None:
        self._task.log.append(f"ERROR: {message}")
        self._has_problems = True

    def _reach_target(self) -> None:
        if not self._datacenter.reaches(self._transfer.source, self._target):
            raise ApiError("Can't connect to destination address using public key")

    def _scan_volumes(self) -> None:
        """Refuses volumes that cannot move. The cause is in a plain log line; those marked ERROR only point to it."""
        volumes = mobility.local_volumes(self._datacenter, self._guest)
        if obstacles := {each.drive.volid: why for each in volumes if (why := self._obstacle(each))}:
            self._task.log += [f"can't migrate local disk '{volid}': {why}" for volid, why in obstacles.items()]
            self._task.log += [f"ERROR: {_SCAN_FAILED}", "aborting phase 1 - cleanup resources"]
            raise ApiError(_SCAN_FAILED)
        for each in volumes:
            self._check_storage_types(each.drive)

    def _obstacle(self, volume: mobility.LocalVolume) -> str | None:
        drive, guest = volume.drive, self._guest
        if not drive.storage:
            return "can't migrate local cdrom drive" if drive.volid == "cdrom" else "local file/device"
        if drive.is_cdrom:
            return "local cdrom image"
        found = self._datacenter.volume(drive, guest.host)
        if not drive.belongs_to(guest.vmid):
            return f"owned by other VM (owner = VM {found.vmid})"
        if volume.snapshots and not drive.is_cloud_init:
            if self._is_live and self._target not in guest.replicated_to:
                return "online storage migration not possible if non-replicated snapshot exists"
            if self._type_of(drive) not in ("zfspool", "btrfs") and found.format != "qcow2":
                return "non-migratable snapshot exists"
        if found.base:
            return f"can't migrate '{drive.volid}' as it's a clone of '{found.base.partition(':')[2]}'"
        if self._is_live and volume.is_attached and not (drive.is_cloud_init or self._with_local_disks):
            return "can't live migrate attached local disks without with-local-disks option"
        return None

    def _check_storage_types(self, drive: Drive) -> None:
        source, target = self._type_of(drive), self._transfer.destination(drive).spec.type
        if source not in _EXPORTING_TYPES:
            raise ApiError(f"can't migrate '{drive.volid}' - storage type '{source}' not supported")
        if (source == "zfspool") != (target == "zfspool") and not self._is_live:
            raise ApiError(f"cannot migrate from storage type '{source}' to '{target}'")

    def _type_of(self, drive: Drive) -> str:
        return self._datacenter.storages[drive.storage].spec.type
