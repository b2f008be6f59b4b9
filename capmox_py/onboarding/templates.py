"""Makes a tagged template from a disk image.

Each run looks at what is there and does what is missing. The VM's notes say which image it came from. Its tags are
written last, so no machine selects a template that is half made.
"""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from capmox_py.api.machine import Tag, VmIdRange
from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.datacenter.inventory import Listing
from capmox_py.findings.words import listed
from capmox_py.kube.objects import Key
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.onboarding.following import Stage, TaskKilled, complete, follow
from capmox_py.onboarding.grants import import_needs
from capmox_py.onboarding.images import Image, Upload
from capmox_py.onboarding.targets import Target, choose_targets
from capmox_py.placement.vmids import Vmids
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import Forbidden, NoSuchVm, ProxmoxError, Refused, VmidTaken
from capmox_py.proxmox.imports import Importer, can_import
from capmox_py.proxmox.tasks import Task

DISK = "scsi0"
_MAX_VMID = 999_999_999
_VMID_RACES = 5
_LISTING_LAG_SECONDS = 30
_HARDWARE: Changes = {
    "ostype": "l26",
    "agent": "enabled=1",
    "cpu": "x86-64-v2-AES",  # the web interface's default. The API's, kvm64, is too old for Talos and RHEL 9
    "cores": 2,
    "memory": 2048,
    "scsihw": "virtio-scsi-single",
    "serial0": "socket",  # cloud images log to it, and some panic without one
    "boot": f"order={DISK}",
}


@dataclass(frozen=True)
class Imported:
    vmid: int
    host: str
    is_new: bool


@dataclass(frozen=True)
class _Copy:
    """A VM that an import of this image has made, finished or not."""

    vmid: int
    host: str
    config: VmConfig

    @property
    def storage(self) -> str | None:
        return disk.storage if (disk := self.config.drives.get(DISK)) else None

    def serves(self, target: Target) -> bool:
        return self.host == target.host or (target.storage.shared and self.storage == target.storage.name)


def parse_tags(text: str) -> frozenset[str]:
    """Returns the tags in lower case, as machines match them."""
    tags = frozenset(re.findall(r"[^;,\s]+", text.lower()))
    try:
        TypeAdapter(list[Tag]).validate_python(sorted(tags) or [""])
    except ValidationError as error:
        raise OnboardingError("--tags takes one tag or more, of letters, digits and _-+. as in k8s,v1.34.3") from error
    return tags


@dataclass(frozen=True)
class Import:
    client: Client
    image: Image
    tags: frozenset[str]
    storage: str
    hosts: Sequence[str]  # none means all that have the storage
    vmid: int | None  # of the first copy. The others take the next free ones
    bridge: str
    stage: Stage
    warn: Callable[[str], None]

    def run(self) -> list[Imported]:
        """Returns the templates, and removes the image.

        After a lost connection or Ctrl-C the image stays, for a second run to go on from.
        """
        if not can_import(version := self.client.version()):
            raise OnboardingError(f"Proxmox VE {version} takes no disk image from a token; that needs 8.4 or later")
        targets, left_out = choose_targets(self.client.listing(), self.storage, self.hosts)
        self._check_privileges(targets)
        for problem in left_out:
            self.warn(f"{problem}, so it gets no copy; run this again to make one")
        self._wait_for_earlier_run(targets)
        copies = self._copies(self.client.listing())
        staged: set[tuple[str, str | None]] = set()
        try:
            templates = [self._template_on(target, copies, staged) for target in targets]
        except (OnboardingError, Refused, Forbidden):
            self._remove_images(targets)
            raise
        self._remove_images(targets)
        self._wait_until_listed(templates)
        return templates

    def _check_privileges(self, targets: list[Target]) -> None:
        """Raises now for a privilege whose lack would show only after a long download."""
        held = self.client.permissions()
        downloads = self.image.url and not held.allows("Sys.Modify", "/")  # that allows a download too
        needs = import_needs(
            disks=f"/storage/{self.storage}",
            staging=(f"/storage/{target.staging.name}" for target in targets),
            downloaders=[f"/nodes/{target.host}" for target in targets if downloads],
        )
        wanted = ((name, path.rstrip("/")) for need in needs for path in need.paths for name in need.privileges)
        if lacking := listed(f"{name} on {path}" for name, path in wanted if not held.allows(name, path)):
            raise OnboardingError(
                f"{self.client.credentials.login} lacks {lacking}; `capmox-py setup` grants all of it"
            )

    def _wait_for_earlier_run(self, targets: list[Target]) -> None:
        """Waits for the tasks that an interrupted run has left. An upload's runs on the host that took it."""
        hosts = {target.host for target in targets}
        if self.image.path:
            hosts |= {name for name, host in self.client.listing().hosts.items() if host.is_up}
        for task in (task for host in sorted(hosts) for task in self.client.running_tasks(host)):
            is_own = task.upid.endswith(f":{self.client.credentials.login}:")
            is_download = task.type == "download" and task.subject == self.image.stored_name
            if is_download or (is_own and task.type in ("imgcopy", "qmcreate", "qmtemplate")):
                with self.stage(f"{task.host}: waiting for the task {task.type} of an earlier run") as on_progress:
                    follow(self.client, task, on_progress)

    def _copies(self, listing: Listing) -> list[_Copy]:
        """Returns what earlier runs have made. Raises if the tags already lead to another image."""
        copies: list[_Copy] = []
        for row in listing.guests.values():
            names = None, f"VM {row.vmid}", self.image.vm_name  # a row keeps a new VM nameless for some seconds
            is_likely = row.name in names or (row.is_template and row.tags == self.tags)
            host = listing.hosts.get(row.host)  # the guests of a removed host stay listed
            if row.is_container or not is_likely or not (host and host.is_up):
                continue
            with suppress(NoSuchVm):
                if self._is_copy(found := _Copy(row.vmid, row.host, self.client.vm(row.host, row.vmid).config())):
                    copies.append(found)
        if self.vmid and self.vmid not in (copy.vmid for copy in copies) and not self.client.is_free(self.vmid):
            raise OnboardingError(f"VMID {self.vmid} is taken; name another with --vmid, or leave that out")
        return copies

    def _is_copy(self, found: _Copy) -> bool:
        tags = {tag.lower() for tag in found.config.tags}
        if self._mark(found.vmid) in found.config.description and tags in (set(), self.tags):
            return True
        if found.config.is_on("template") and tags == self.tags:
            raise OnboardingError(
                f"template {found.vmid} on {found.host} has the same tags and was not made from this image, so "
                "machines could not tell the two apart; choose other tags, or retag that one"
            )
        if found.config.lock == "create" and not found.config.name:
            self.warn(f"VM {found.vmid} on {found.host} is half made. {_how_to_remove(found.vmid, found.host)}")
        return False

    def _mark(self, vmid: int) -> str:
        """Returns the words in a copy's notes. A clone inherits them, but cannot pass for a copy with its own VMID."""
        return f"(image {self.image.id}, template {vmid})"

    def _template_on(self, target: Target, copies: list[_Copy], staged: set[tuple[str, str | None]]) -> Imported:
        copy = max((each for each in copies if each.serves(target)), key=lambda each: each.config.tags, default=None)
        if copy and copy.storage != target.storage.name:
            self.warn(f"{copy.host} has this image as VM {copy.vmid} on {copy.storage}, so it gets no second copy")
        if copy and copy.config.tags:
            return Imported(copy.vmid, copy.host, is_new=False)
        where = target.staging.name, None if target.staging.shared else target.host
        if copy is None and where not in staged:
            self._fetch(target)
            staged.add(where)
        vmid, host = (copy.vmid, copy.host) if copy else (self._create(target), target.host)
        self._finish(vmid, host)
        return Imported(vmid, host, is_new=True)

    def _volume(self, target: Target) -> str:
        return f"{target.staging.name}:import/{self.image.stored_name}"

    def _fetch(self, target: Target) -> None:
        """Brings the image to the staging storage. An earlier download is whole, but an upload may be cut short."""
        image, importer, storage = self.image, Importer(self.client.transport, target.host), target.staging
        if image.path and image.checksum:
            if image.path.stat().st_size > storage.total_bytes - storage.used_bytes and not self._has_image(target):
                raise OnboardingError(f"the storage {storage.name} on {target.host} has no room for {image.name}")
            with self.stage(f"{target.host}: uploading {image.name}") as on_progress:
                with Upload(image.path, image.stored_name, on_progress) as file:
                    task = importer.upload(file, storage.name, image.checksum)
                complete(self.client, task, f"the upload to {storage.name} on {target.host}", on_progress)
        elif image.url and not self._has_image(target):
            with self.stage(f"{target.host}: downloading {image.name}") as on_progress:
                task = importer.download(image.url, storage.name, image.stored_name, image.checksum)
                complete(self.client, task, f"the download to {storage.name} on {target.host}", on_progress)

    def _has_image(self, target: Target) -> bool:
        return self._volume(target) in Importer(self.client.transport, target.host).images(target.staging.name)

    def _create(self, target: Target) -> int:
        with self.stage(f"{target.host}: copying the disk to {target.storage.name}") as on_progress:
            vmid, task = self._begin_creation(target)
            try:
                complete(self.client, task, f"the copy to {target.storage.name} on {target.host}", on_progress)
            except TaskKilled as error:
                raise OnboardingError(f"{error}. {_how_to_remove(vmid, target.host)}") from error
        return vmid

    def _begin_creation(self, target: Target) -> tuple[int, Task]:
        limits = VmIdRange.model_construct(start=self.vmid, end=_MAX_VMID) if self.vmid else None
        options = _HARDWARE | {
            "name": self.image.vm_name,
            "net0": f"virtio,bridge={self.bridge}",
            DISK: f"{self.storage}:0,import-from={self._volume(target)},discard=on,iothread=1",
        }
        if target.storage.type in ("dir", "nfs", "cifs", "glusterfs"):  # a raw file would have no snapshots
            options[DISK] = f"{options[DISK]},format=qcow2"
        for _ in range(_VMID_RACES):
            vmids, importer = Vmids(self.client.transport.clock), Importer(self.client.transport, target.host)
            if vmid := vmids.reserve(Key("", self.image.id), limits, self.client.listing(), self.client):
                notes = f"Imported by capmox-py from {self.image.name!a} {self._mark(vmid)}"
                with suppress(VmidTaken):
                    return vmid, importer.create_vm(vmid, options | {"description": notes})
        raise OnboardingError("others took each VMID first; run this again")

    def _finish(self, vmid: int, host: str) -> None:
        vm = self.client.vm(host, vmid)
        with self.stage(f"{host}: making VM {vmid} a template") as on_progress:
            self._proven(vmid, vm.config())
            task = Importer(self.client.transport, host).convert(vmid, DISK)
            complete(self.client, task, f"the conversion of VM {vmid}", on_progress)
            vm.configure({"tags": ";".join(sorted(self.tags))}, self._proven(vmid, vm.config()).digest)

    def _proven(self, vmid: int, config: VmConfig) -> VmConfig:
        if self._mark(vmid) not in config.description:
            raise OnboardingError(
                f"VM {vmid} is no longer the one that was imported, and is left alone; run this again"
            )
        return config

    def _remove_images(self, targets: list[Target]) -> None:
        for target in targets:
            try:
                if self._has_image(target) and (task := self.client.delete_iso(target.host, self._volume(target))):
                    complete(self.client, task, "the removal", lambda _: None)
            except (ProxmoxError, OnboardingError) as error:
                self.warn(f"{self._volume(target)} may be left on {target.host} ({error}); a second run removes it")

    def _wait_until_listed(self, templates: list[Imported]) -> None:
        """Waits for Proxmox's listing, which lags by seconds, or the next command would find no template."""
        clock = self.client.transport.clock
        deadline = clock.monotonic() + _LISTING_LAG_SECONDS
        while clock.monotonic() < deadline:
            rows = self.client.listing().guests
            if all((row := rows.get(each.vmid)) and row.is_template and row.tags for each in templates):
                return
            time.sleep(1)


def _how_to_remove(vmid: int, host: str) -> str:
    return (
        f"No API token can remove what is left. Unless a task is still at work on it, run `qm unlock {vmid} && "
        f"qm destroy {vmid} --destroy-unreferenced-disks 1` as root on {host}"
    )
