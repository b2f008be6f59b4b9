"""The state of one simulated Proxmox cluster, with the look-ups and changes that many calls share."""

import itertools
import random
import time
import uuid

from capmox_py.lab.pve import balloon, boot, guests
from capmox_py.lab.pve.access import Access
from capmox_py.lab.pve.accounts import Accounts
from capmox_py.lab.pve.calls import Calls, Write
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.faults import Faults
from capmox_py.lab.pve.guests import Boot, Drive, Guest, Nic
from capmox_py.lab.pve.hosts import LONG_AGO_SECONDS, Host
from capmox_py.lab.pve.properties import Config
from capmox_py.lab.pve.spec import VERSIONS, GuestSpec, HostState, LabSpec, typed_config
from capmox_py.lab.pve.statistics import Statistics
from capmox_py.lab.pve.storages import Storage, Volume
from capmox_py.lab.pve.tasks import Task, Tasks, Work
from capmox_py.lab.pve.timeline import Timeline, Wait


class Datacenter:
    def __init__(self, spec: LabSpec, seed: int, history: int | None) -> None:
        self.spec = spec
        self.version = spec.version
        self.timing = spec.timing
        self.bridges = spec.bridges
        self.has_quorum = True
        self.split_at = 0.0
        self.guests_at_split: dict[int, Guest] = {}
        self.certificates: list[dict[str, object]] = []
        self.random = random.Random(seed)
        self.timeline = Timeline()
        self.calls = Calls(history)
        self.faults = Faults(self.timeline, seed)
        self.tasks = Tasks(self.timeline, self.faults)
        self.access = Access(spec.version)
        self.accounts = Accounts(self.access)
        self.hosts = {host.name: Host(host, "online", host.release or VERSIONS[spec.version]) for host in spec.hosts}
        self.storages = {storage.name: Storage(storage) for storage in spec.storages}
        self.guests: dict[int, Guest] = {}
        self.statistics = Statistics(self.hosts, self.guests, self.storages)
        self._lease_numbers = itertools.count(10)
        self._next_pass: Wait | None = None
        with self.timeline.lock:
            for guest in map(self.add_guest, spec.guests):
                if guest.boot:
                    guest.started_at = guest.boot.started_at = time.monotonic() - LONG_AGO_SECONDS
                    guest.actual_mib = guests.memory_mib(guest.config)
            self.publish_statistics()
            for host in spec.hosts:
                if host.state != "online":
                    self.set_host_state(self.hosts[host.name], host.state)

    def publish_statistics(self) -> None:
        """Runs every host's pvestatd now, and again after `statsLag`. If that is 0, each listing runs them."""
        self.statistics.publish()
        self.timeline.cancel(self._next_pass)
        if self.timing.stats_lag:
            self._next_pass = Wait(self.timing.stats_lag)
            self.timeline.after(self._next_pass, self.publish_statistics)

    def set_host_state(self, host: Host, state: HostState) -> None:
        """Changes a host's state. Offline, its tasks die and its guests stop. Those with `onboot` come back with it."""
        if not self.timing.stats_lag:
            self.statistics.publish()
        was_up, host.state = host.is_up, state
        if was_up and not host.is_up:
            self.power_off(host.name)
        elif host.is_up and not was_up:
            host.booted_at = time.monotonic()
        self.start_on_boot()

    def power_off(self, host: str) -> None:
        self.tasks.kill_all_on(host)
        for guest in self.guests.values():
            guest.status = "stopped" if guest.host == host else guest.status
            guest.also_on = None if guest.also_on == host else guest.also_on
        if host in self.hosts:
            self.hosts[host].awaits_quorum = True

    def start_on_boot(self) -> None:
        """Starts the guests of the hosts that have booted. Each waits for quorum first."""
        for host in self.hosts.values():
            if host.awaits_quorum and self.is_quorate_member(host.name):
                host.awaits_quorum = False
                for guest in self.guests_on(host.name):
                    is_wanted = guest.ha_state == "started" if guest.ha_state else guest.config.get("onboot")
                    if is_wanted and not (guest.is_template or guest.lock or guest.is_running):
                        self.power_on(guest)
        self.timeline.settle()

    def reaches(self, host: str, other: str) -> bool:
        """Returns whether the other host is a member, is up, and is on this one's side of any split."""
        found = self.hosts.get(other)
        return found is not None and found.is_up and found.is_cut_off == self.hosts[host].is_cut_off

    def has_quorum_on(self, host: str) -> bool:
        side = sum(other.is_cut_off == self.hosts[host].is_cut_off for other in self.hosts.values())
        return self.has_quorum and 2 * side > len(self.hosts)

    def is_quorate_member(self, host: str) -> bool:
        return host in self.hosts and self.hosts[host].is_up and self.has_quorum_on(host)

    def check_quorum(self, host: str) -> None:
        if not self.has_quorum_on(host):
            raise ApiError("cluster not ready - no quorum?")

    def guests_known_to(self, host: str) -> dict[int, Guest]:
        """Returns the guests as that host knows them. A side without quorum hears of no change beyond it."""
        if not self.guests_at_split or self.has_quorum_on(host):
            return self.guests
        return self.guests_at_split | {vmid: g for vmid, g in self.guests.items() if self.reaches(host, g.host)}

    def guests_on(self, host: str) -> list[Guest]:
        return [guest for guest in self.guests.values() if guest.host == host]

    def vm(self, host: str, vmid: int) -> Guest:
        """Returns a host's own VM. One that is on another host "does not exist" too."""
        guest = self.guests.get(vmid)
        if not guest or guest.host != host or guest.type != "qemu":
            raise ApiError(f"Configuration file 'nodes/{host}/qemu-server/{vmid}.conf' does not exist")
        return guest

    def vm_process(self, host: str, vmid: int) -> Guest:
        """Returns the same as `vm`, but fails in the words of the calls that first look for a running process."""
        try:
            return self.vm(host, vmid)
        except ApiError:
            raise ApiError(f"unable to find configuration file for VM {vmid} on node '{host}'") from None

    def storage(self, name: str, host: str) -> Storage:
        storage = self.storages.get(name)
        if not storage:
            raise ApiError(f"storage '{name}' does not exist")
        if not storage.enabled:
            raise ApiError(f"storage '{name}' is disabled")
        if not storage.is_on(host):
            raise ApiError(f"storage '{name}' is not available on node '{host}'")
        return storage

    def image_storage(self, name: str, host: str, parameter: str = "storage") -> Storage:
        storage = self.storage(name, host)
        if "images" not in storage.spec.content:
            raise bad_parameters({parameter: f"storage '{name}' does not support vm images"})
        return storage

    def volume(self, drive: Drive, host: str) -> Volume:
        storage = self.storage(drive.storage, host)
        storage.check_active(host)
        if volume := storage.find(host, drive.volid):
            return volume
        raise ApiError(f"volume '{drive.volid}' does not exist")

    def pool_of(self, path: str) -> str | None:
        """Returns the pool that the guest or storage at an ACL path is a member of."""
        kind, _, name = path[1:].partition("/")
        if kind == "vms" and name.isdecimal() and int(name) in self.guests:
            return self.guests[int(name)].pool
        return self.storages[name].spec.pool if kind == "storage" and name in self.storages else None

    def lock_vm(self, task: Task, vmid: int, *, shared: bool = False, patience: float = 1) -> Work:
        """Takes a VM's file lock, which is local to a host and has nothing to do with the `lock` option."""
        seconds = self.timing.lock_wait * patience
        yield from self.tasks.acquire(task, f"{task.host}/{vmid}", seconds, _lock_timeout(vmid), shared)

    def await_vm_lock(self, host: str, vmid: int) -> None:
        """Waits until that lock is free, for a request that does its work without a task."""
        self.timeline.block(Wait(self.timing.lock_wait, lambda: self.tasks.is_free(f"{host}/{vmid}")))
        if not self.tasks.is_free(f"{host}/{vmid}"):
            raise ApiError(_lock_timeout(vmid))

    def note(self, guest: Guest, action: str, caller: str) -> None:
        self.calls.note(Write(guest.vmid, guest.uuid, action, caller))

    def add_guest(self, spec: GuestSpec) -> Guest:
        config = typed_config(spec.type, spec.config)
        if spec.type == "qemu":
            config.setdefault("smbios1", f"uuid={uuid.uuid4()}")
            config |= {key: str(Nic.parse(text)) for key, text in guests.numbered(config, "net").items()}
        guest = Guest(spec.vmid, spec.host, config, spec.type, pool=spec.pool, behaviour=spec.behaviour)
        guest.replicated_to = list(spec.replicated_to)
        guest.snapshots = {name: typed_config(spec.type, config | then) for name, then in spec.snapshots.items()}
        for each in (config, *guest.snapshots.values()):
            self.register_volumes(spec.host, each)
        self.guests[spec.vmid] = guest
        if spec.status == "running" and not (guest.is_template or guest.is_hibernated):
            self.power_on(guest)
        return guest

    def register_volumes(self, host: str, config: Config) -> None:
        for drive in guests.drives_in(config).values():
            if drive.storage:
                content = "iso" if drive.is_cdrom else "images"
                self.storages[drive.storage].register(host, drive.volid, drive.size_bytes, content)

    def disks_of(self, guest: Guest) -> list[Drive]:
        """Returns the volumes that go when the guest does: those of its own number, attached or not."""
        loose = [*guests.numbered(guest.config, "unused").values(), guest.config.get("vmstate", "none")]
        drives = (*guest.drives.values(), *guests.drives_in(guest.next_config).values(), *map(Drive.parse, loose))
        own = (drive for drive in drives if drive.belongs_to(guest.vmid) and drive.storage in self.storages)
        return list({drive.volid: drive for drive in own}.values())

    def remove_guest(self, guest: Guest) -> None:
        del self.guests[guest.vmid]
        self.access.forget_path(f"/vms/{guest.vmid}")
        self.accounts.remove_entries(entry for entry in self.accounts.entries if entry.path == f"/vms/{guest.vmid}")

    def bridges_on(self, host: str) -> list[str] | None:
        """Returns a host's bridges, or None if every bridge exists there."""
        own = self.hosts[host].spec.bridges
        return self.bridges if own is None else own

    def power_on(self, guest: Guest) -> None:
        """Starts a VM at its balloon's floor, or wakes a hibernated one as it was."""
        guest.status, guest.started_at = "running", time.monotonic()
        if guest.is_hibernated:
            del guest.config["lock"]
            state = Drive.parse(guest.config.pop("vmstate", "none"))
            if state.storage in self.storages:
                self.storages[state.storage].free(guest.host, state.volid)
            if guest.boot:
                return
        guest.actual_mib = balloon.floor_mib(guest)
        self.boot_system(guest)

    def boot_system(self, guest: Guest) -> None:
        """Boots what is on the VM's disk, as after a start or after `reboot` in the guest."""
        seeds = self._seeds(guest)
        sources = {guest.drives[key].volid: files for key, files in seeds.items() if boot.sees(guest, key)}
        earlier = guest.boot.files if guest.boot else {}
        files = boot.files_used(list(sources.values()), earlier, guest.behaviour)
        guest.boot = Boot(time.monotonic(), self.timing.boot, self.timing.cloud_init, list(sources), files)
        guest.boot.memory_mib = guest.actual_mib
        guest.boot.is_first = not files or files != earlier
        guest.boot.misses_seed = bool(seeds and not files and not sources)
        self._lease(guest, guest.boot)

    def renew_leases(self, guest: Guest) -> None:
        """Has the DHCP server give the guest other addresses."""
        guest.leases = {}
        if guest.boot:
            self._lease(guest, guest.boot)

    def _lease(self, guest: Guest, this_boot: Boot) -> None:
        macs = [Nic.parse(text).mac for text in guests.numbered(guest.config, "net").values() if guest.type == "qemu"]
        leases = guest.leases = {mac: guest.leases.get(mac) or next(self._lease_numbers) for mac in macs}
        this_boot.addresses = boot.addresses(this_boot.files, leases)

        def expire() -> None:
            if self.guests.get(guest.vmid) is guest and guest.is_running and guest.leases is leases:
                self.renew_leases(guest)

        if guest.behaviour.lease_seconds:
            self.timeline.after(Wait(guest.behaviour.lease_seconds), expire)

    def _seeds(self, guest: Guest) -> dict[str, dict[str, bytes]]:
        """Returns the files of each drive that holds NoCloud data."""
        seeds = {}
        for key, drive in guest.drives.items():
            if drive.is_cloud_init:
                seeds[key] = dict[str, bytes]()
            elif drive.is_cdrom and drive.storage:
                volume = self.storages[drive.storage].find(guest.host, drive.volid)
                if volume and (files := boot.read_cidata(volume.data)) is not None:
                    seeds[key] = files
        return seeds


def _lock_timeout(vmid: int) -> str:
    return f"can't lock file '/var/lock/qemu-server/lock-{vmid}.conf' - got timeout"
