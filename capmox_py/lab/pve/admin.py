"""Looking into the datacenter and changing it as its admin could: at once, and past every lock and privilege."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from capmox_py.lab.pve import cloning, editing, failover
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.migration import Transfer
from capmox_py.lab.pve.properties import GIB, MIB
from capmox_py.lab.pve.spec import Behaviour, GuestSpec, Timing, typed_config
from capmox_py.lab.pve.storages import Volume
from capmox_py.lab.pve.tasks import Task

ADMIN = "admin"


class Admin:
    """What it returns are copies. Changes reach `/cluster/resources` with the usual lag."""

    def __init__(self, datacenter: Datacenter) -> None:
        self._datacenter = datacenter
        self._lock = datacenter.timeline.lock

    def guests(self) -> dict[int, Guest]:
        with self._lock:
            return {vmid: guest.copy() for vmid, guest in self._datacenter.guests.items()}

    def guest(self, vmid: int) -> Guest:
        with self._lock:
            return self._datacenter.guests[vmid].copy()

    def isos(self) -> list[Volume]:
        return self._volumes("iso")

    def images(self) -> list[Volume]:
        """Returns the files with `import` content."""
        return self._volumes("import")

    def disks(self) -> list[Volume]:
        return self._volumes("images")

    def tasks(self, task_type: str | None = None) -> list[Task]:
        """Returns the tasks themselves, not copies, oldest first. `exit_status` is None until one ends."""
        with self._lock:
            known = (task for tasks in self._datacenter.tasks.by_host.values() for task in tasks.values())
            return sorted((task for task in known if task_type in (None, task.type)), key=lambda task: task.pid)

    def add_guest(self, vmid: int, host: str, config: dict[str, Any] | None = None, **keys: Any) -> Guest:
        """Adds a guest, from the keys of one in a lab file."""
        spec = GuestSpec.model_validate({"vmid": vmid, "host": host, "config": config or {}, **keys})
        with self._lock:
            self._check_free(vmid)
            if problems := list(self._datacenter.spec.dangling_references([spec])):
                raise ValueError("; ".join(problems))
            return self._datacenter.add_guest(spec).copy()

    def clone_guest(self, source_vmid: int, vmid: int, **options: Any) -> Guest:
        """Makes a stopped full clone beside its source, with the source's notes and tags and a UUID of its own."""
        with self._lock:
            self._check_free(vmid)
            datacenter, source = self._datacenter, self._datacenter.guests[source_vmid]
            config = cloning.inherited_config(source, source.config) | typed_config("qemu", options)
            for key, drive in source.drives.items():
                if drive.is_image:
                    config[key] = str(cloning.copy_disk(drive, datacenter.storages[drive.storage], source.host, vmid))
            guest = datacenter.guests[vmid] = Guest(vmid, source.host, config, behaviour=source.behaviour)
            datacenter.note(guest, "clone", ADMIN)
            return guest.copy()

    def remove_guest(self, vmid: int) -> None:
        with self._changing(vmid, "destroy") as guest:
            for disk in self._datacenter.disks_of(guest):
                self._datacenter.storages[disk.storage].free(guest.host, disk.volid)
            self._datacenter.remove_guest(guest)

    def edit_guest(self, vmid: int, **options: Any) -> None:
        """Writes options straight into the config file, such as `description="mine"`. None removes one."""
        with self._changing(vmid, "config") as guest:
            changes = typed_config(guest.type, {key: value for key, value in options.items() if value is not None})
            self._datacenter.register_volumes(guest.host, changes)
            guest.config = {key: value for key, value in guest.config.items() if key not in options} | changes

    def lock_guest(self, vmid: int, lock: str | None = "backup") -> None:
        """Sets a guest's lock. None unlocks it."""
        self.edit_guest(vmid, lock=lock)

    def migrate_guest(self, vmid: int, host: str) -> None:
        with self._changing(vmid, "migrate") as guest:
            datacenter = self._datacenter
            target = datacenter.hosts[host].name
            Transfer(datacenter, guest, target, lambda disk: datacenter.storage(disk.storage, target)).at_once()

    def clear_up_migration(self, vmid: int) -> None:
        """Does what root must after a migration broke off: unlocks and resumes the VM, and removes its other half."""
        with self._changing(vmid, "config") as guest:
            guest.config.pop("lock", None)
            guest.status, guest.also_on = "running" if guest.is_running else "stopped", None
            for disk in self.disks():
                if disk.vmid == vmid and disk.host not in (None, guest.host):
                    self.remove_volume(str(disk.host), disk.volid)

    def start_guest(self, vmid: int) -> None:
        with self._changing(vmid, "start") as guest:
            editing.apply_pending(self._datacenter, guest)
            self._datacenter.power_on(guest)

    def stop_guest(self, vmid: int) -> None:
        with self._changing(vmid, "stop") as guest:
            guest.status = "stopped"

    def pause_guest(self, vmid: int) -> None:
        with self._changing(vmid, "pause") as guest:
            guest.status = "paused"

    def reboot_guest(self, vmid: int) -> None:
        """Runs `reboot` in the guest. The VM's process goes on, and so does its uptime in the listing."""
        with self._changing(vmid, "reboot") as guest:
            self._datacenter.boot_system(guest)

    def hibernate_guest(self, vmid: int) -> None:
        """Saves a VM's memory beside its first disk, and stops it."""
        with self._changing(vmid, "hibernate") as guest:
            storage = self._datacenter.storages[self._datacenter.disks_of(guest)[0].storage]
            volid = f"{storage.name}:vm-{vmid}-state-suspend"
            storage.allocate(guest.host, volid, guest.actual_mib * MIB)
            guest.config |= {"lock": "suspended", "vmstate": volid}
            guest.status = "stopped"

    def renew_leases(self, vmid: int) -> None:
        """Has DHCP give the guest other addresses."""
        with self._lock:
            self._datacenter.renew_leases(self._datacenter.guests[vmid])

    def set_ha(self, vmid: int, managed: bool = True, *, state: str | None = None) -> None:
        """Puts a guest under HA, or takes it out. In the `state` error, the manager takes no request."""
        with self._changing(vmid, "ha") as guest:
            guest.ha_state = state or ("started" if guest.is_running else "stopped") if managed else None

    def keep_apart(self, *vmids: int) -> None:
        """Adds an HA rule of negative resource affinity."""
        with self._lock:
            for vmid in vmids:
                self._datacenter.guests[vmid].kept_apart_from |= frozenset(vmids) - {vmid}

    def upgrade_host(self, host: str, release: str) -> None:
        self._datacenter.hosts[host].version = release

    def set_pool(self, vmid: int, pool: str | None) -> None:
        with self._changing(vmid, "pool") as guest:
            guest.pool = pool

    def set_behaviour(self, vmid: int, **keys: Any) -> None:
        """Takes the keys of a guest's `behaviour` in a lab file."""
        with self._lock:
            guest = self._datacenter.guests[vmid]
            changes = Behaviour.model_validate(keys)
            guest.behaviour = guest.behaviour.model_copy(update=changes.model_dump(exclude_unset=True))

    def add_address(self, vmid: int, address: str) -> None:
        """Has a running guest report one more address, ahead of the others on its first NIC, as with a VIP."""
        with self._lock:
            boot = self._datacenter.guests[vmid].boot
            if not boot or not boot.addresses:
                raise ValueError(f"guest {vmid} has not been started with a NIC")
            next(iter(boot.addresses.values())).insert(0, address)

    def add_iso(self, host: str, volid: str, data: bytes = b"") -> None:
        with self._lock:
            self._datacenter.storage(volid.partition(":")[0], host).allocate(host, volid, len(data), "iso", data)

    def remove_volume(self, host: str, volid: str) -> None:
        with self._lock:
            self._datacenter.storages[volid.partition(":")[0]].free(host, volid)

    def set_storage(
        self,
        name: str,
        host: str | None = None,
        *,
        used_gib: float | None = None,
        active: bool | None = None,
        enabled: bool | None = None,
    ) -> None:
        """Changes a storage on one host or on all. If inactive, it is listed as it was until `statsExpiry`."""
        with self._lock:
            storage, hosts = self._datacenter.storages[name], {host} if host else set(self._datacenter.hosts)
            if used_gib is not None:
                storage.used_bytes.update(dict.fromkeys(map(storage.place, hosts), int(used_gib * GIB)))
            if active is not None:
                storage.inactive_on = storage.inactive_on - hosts if active else storage.inactive_on | hosts
            if enabled is not None:
                storage.enabled = enabled

    def set_bridges(self, bridges: list[str] | None) -> None:
        self._datacenter.bridges = bridges

    def set_quorum(self, has_quorum: bool) -> None:
        """Takes the quorum away, or gives it back. Offline hosts never cost it, as if there were a QDevice."""
        with self._lock:
            self._datacenter.has_quorum = has_quorum
            self._datacenter.start_on_boot()

    def cut_off(self, *hosts: str) -> None:
        """Splits the network between these hosts and the rest. Only a side with most of the hosts keeps its quorum.

        Guests run on until HA fences their host.
        """
        with self._lock:
            datacenter = self._datacenter
            datacenter.split_at, datacenter.guests_at_split = time.monotonic(), self.guests()
            for name in hosts:
                datacenter.hosts[name].is_cut_off = True
            for name in datacenter.hosts:
                if not datacenter.has_quorum_on(name):
                    failover.watch(datacenter, name)

    def rejoin(self) -> None:
        """Ends a split."""
        with self._lock:
            self._datacenter.guests_at_split = {}
            for host in self._datacenter.hosts.values():
                host.is_cut_off = False
            self._datacenter.start_on_boot()

    def remove_host(self, host: str, *, with_configs: bool = False) -> None:
        """Runs `pvecm delnode` for a host that is off. Its guests stay listed until its folder is removed too."""
        with self._lock:
            datacenter = self._datacenter
            if datacenter.hosts[host].is_up:
                raise ValueError(f"{host} must be switched off before it is removed")
            for volume in [*self.disks(), *self.isos()]:
                if volume.host == host:
                    self.remove_volume(host, volume.volid)
            for guest in datacenter.guests_on(host) if with_configs else []:
                datacenter.note(guest, "destroy", ADMIN)
                datacenter.remove_guest(guest)
            del datacenter.hosts[host]

    def freeze_statistics(self, host: str, frozen: bool = True) -> None:
        """Hangs a host's pvestatd while the host itself goes on answering."""
        self._datacenter.hosts[host].publishes_statistics = not frozen

    def refresh_listing(self) -> None:
        """Brings `/cluster/resources` up to date now."""
        with self._lock:
            self._datacenter.publish_statistics()

    def set_timing(self, **keys: Any) -> None:
        """Takes the keys of a lab file's `timing`. Tasks under way keep the time that they were given."""
        changes = Timing.model_validate(keys).model_dump(exclude_unset=True)
        with self._lock:
            timing = self._datacenter.timing
            self._datacenter.timing = timing.model_copy(
                update=changes | {"tasks": timing.tasks | changes.get("tasks", {})}
            )
            if "stats_lag" in changes:
                self._datacenter.publish_statistics()

    def hurry(self) -> None:
        """Takes the time out of all that goes well or is refused. Waits for locks and for hanging hosts stay."""
        self.set_timing(clone=0, boot=0, cloud_init=0, task=0, stats_lag=0, auth_hold=0, agent_ping=0, ha_delay=0)

    def _volumes(self, content: str) -> list[Volume]:
        with self._lock:
            storages = self._datacenter.storages.values()
            return [replace(v) for storage in storages for v in storage.volumes.values() if v.content == content]

    def _check_free(self, vmid: int) -> None:
        if vmid in self._datacenter.guests:
            raise ValueError(f"guest {vmid} already exists")

    @contextmanager
    def _changing(self, vmid: int, action: str) -> Iterator[Guest]:
        with self._lock:
            guest = self._datacenter.guests[vmid]
            self._datacenter.note(guest, action, ADMIN)
            yield guest
