"""Makes a tagged template from a disk image.

Each run looks at what is there and does what is missing. The VM's notes say which image it came from. Its tags are
written last, so no machine selects a template that is half made.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from capmox_py.api.machine import Tag, VmIdRange
from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.datacenter.inventory import Listing
from capmox_py.doctor.findings import listed
from capmox_py.kube.objects import Key
from capmox_py.onboarding import targets
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.onboarding.following import Stage, TaskFailed, complete, follow
from capmox_py.onboarding.grants import import_needs
from capmox_py.onboarding.images import Image, Upload
from capmox_py.onboarding.targets import Target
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
class Order:
    image: Image
    tags: frozenset[str]
    storage: str
    hosts: Sequence[str]  # none means all that have the storage
    vmid: int | None  # of the first copy. The others take the next free ones
    bridge: str


@dataclass(frozen=True)
class Template:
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
    order: Order
    stage: Stage
    warn: Callable[[str], None]

    def run(self) -> list[Template]:
        """A failure removes the image. After a lost connection or Ctrl-C it stays, for a second run to go on from."""
        if not can_import(version := self.client.version()):
            raise OnboardingError(f"Proxmox VE {version} takes no disk image from a token; that needs 8.4 or later")
        places, left_out = targets.choose(self.client.listing(), self.order.storage, self.order.hosts)
        self._check_privileges(places)
        for problem in left_out:
            self.warn(f"{problem}, so it gets no copy; run this again to make one")
        self._wait_for_earlier_run(places)
        copies = self._copies(self.client.listing())
        staged: set[tuple[str, str | None]] = set()
        try:
            templates = [self._template_on(place, copies, staged) for place in places]
        except (OnboardingError, Refused, Forbidden):
            self._remove_images(places)
            raise
        self._remove_images(places)
        self._wait_until_listed(templates)
        return templates

    def _check_privileges(self, places: list[Target]) -> None:
        """Finds out now what Proxmox would refuse only after a long download."""
        held = self.client.permissions()
        downloads = self.order.image.url and not held.allows("Sys.Modify", "/")  # which Proxmox takes in its place
        needs = import_needs(
            disks=f"/storage/{self.order.storage}",
            staging=(f"/storage/{place.staging.name}" for place in places),
            downloaders=[f"/nodes/{place.host}" for place in places if downloads],
        )
        wanted = ((name, path.rstrip("/")) for need in needs for path in need.paths for name in need.privileges)
        if lacking := listed(f"{name} on {path}" for name, path in wanted if not held.allows(name, path)):
            raise OnboardingError(
                f"{self.client.credentials.login} lacks {lacking}; `capmox-py setup` grants all of it"
            )

    def _wait_for_earlier_run(self, places: list[Target]) -> None:
        """Waits for the tasks that an interrupted run has left. An upload's runs on the host that took it."""
        hosts = {place.host for place in places}
        if self.order.image.path:
            hosts |= {name for name, host in self.client.listing().hosts.items() if host.is_up}
        for task in (task for host in sorted(hosts) for task in self.client.running_tasks(host)):
            is_own = task.upid.endswith(f":{self.client.credentials.login}:")
            is_download = task.type == "download" and task.subject == self.order.image.stored_name
            if is_download or (is_own and task.type in ("imgcopy", "qmcreate", "qmtemplate")):
                with self.stage(f"{task.host}: waiting for the task {task.type} of an earlier run") as on_progress:
                    follow(self.client, task, on_progress)

    def _copies(self, listing: Listing) -> list[_Copy]:
        """Returns what earlier runs have made. Raises if the tags already lead to another image."""
        order, copies = self.order, list[_Copy]()
        for row in listing.guests.values():
            names = None, f"VM {row.vmid}", order.image.vm_name  # a row keeps a new VM nameless for some seconds
            is_likely = row.name in names or (row.is_template and row.tags == order.tags)
            host = listing.hosts.get(row.host)  # the guests of a removed host stay listed
            if row.is_container or not is_likely or not (host and host.is_up):
                continue
            with suppress(NoSuchVm):
                copies += self._judge(_Copy(row.vmid, row.host, self.client.vm(row.host, row.vmid).config()))
        if order.vmid and order.vmid not in (copy.vmid for copy in copies) and not self.client.is_free(order.vmid):
            raise OnboardingError(f"VMID {order.vmid} is taken; name another with --vmid, or leave that out")
        return copies

    def _judge(self, found: _Copy) -> Iterator[_Copy]:
        tags = {tag.lower() for tag in found.config.tags}
        if self._mark(found.vmid) in found.config.description and tags in (set(), self.order.tags):
            yield found
        elif found.config.is_on("template") and tags == self.order.tags:
            raise OnboardingError(
                f"template {found.vmid} on {found.host} has the same tags and was not made from this image, so "
                "machines could not tell the two apart; choose other tags, or retag that one"
            )
        elif found.config.lock == "create" and not found.config.name:
            self.warn(f"VM {found.vmid} on {found.host} is half made. {_clearing_up(found.vmid, found.host)}")

    def _mark(self, vmid: int) -> str:
        """A clone inherits the notes, and the VMID in them keeps it from passing for a copy."""
        return f"(image {self.order.image.id}, template {vmid})"

    def _template_on(self, place: Target, copies: list[_Copy], staged: set[tuple[str, str | None]]) -> Template:
        copy = max((each for each in copies if each.serves(place)), key=lambda each: each.config.tags, default=None)
        if copy and copy.storage != place.storage.name:
            self.warn(f"{copy.host} has this image as VM {copy.vmid} on {copy.storage}, so it gets no second copy")
        if copy and copy.config.tags:
            return Template(copy.vmid, copy.host, is_new=False)
        where = place.staging.name, None if place.staging.shared else place.host
        if copy is None and where not in staged:
            self._fetch(place)
            staged.add(where)
        vmid, host = (copy.vmid, copy.host) if copy else (self._create(place), place.host)
        self._finish(vmid, host)
        return Template(vmid, host, is_new=True)

    def _volume(self, place: Target) -> str:
        return f"{place.staging.name}:import/{self.order.image.stored_name}"

    def _fetch(self, place: Target) -> None:
        """A download that is there is whole. An upload that is there may have been cut short, so it is sent again."""
        image, importer, storage = self.order.image, Importer(self.client.transport, place.host), place.staging
        if image.path and image.checksum:
            if image.path.stat().st_size > storage.total_bytes - storage.used_bytes and not self._has_image(place):
                raise OnboardingError(f"the storage {storage.name} on {place.host} has no room for {image.name}")
            with self.stage(f"{place.host}: uploading {image.name}") as on_progress:
                with Upload(image.path, image.stored_name, on_progress) as file:
                    task = importer.upload(file, storage.name, image.checksum)
                complete(self.client, task, f"the upload to {storage.name} on {place.host}", on_progress)
        elif image.url and not self._has_image(place):
            with self.stage(f"{place.host}: downloading {image.name}") as on_progress:
                task = importer.download(image.url, storage.name, image.stored_name, image.checksum)
                complete(self.client, task, f"the download to {storage.name} on {place.host}", on_progress)

    def _has_image(self, place: Target) -> bool:
        return self._volume(place) in Importer(self.client.transport, place.host).images(place.staging.name)

    def _create(self, place: Target) -> int:
        with self.stage(f"{place.host}: copying the disk to {place.storage.name}") as on_progress:
            vmid, task = self._begin_creation(place)
            try:
                complete(self.client, task, f"the copy to {place.storage.name} on {place.host}", on_progress)
            except TaskFailed as error:
                if error.was_killed:
                    raise OnboardingError(f"{error}. {_clearing_up(vmid, place.host)}") from error
                raise
        return vmid

    def _begin_creation(self, place: Target) -> tuple[int, Task]:
        order, importer = self.order, Importer(self.client.transport, place.host)
        limits = VmIdRange.model_construct(start=order.vmid, end=_MAX_VMID) if order.vmid else None
        options = _HARDWARE | {
            "name": order.image.vm_name,
            "net0": f"virtio,bridge={order.bridge}",
            DISK: f"{order.storage}:0,import-from={self._volume(place)},discard=on,iothread=1",
        }
        if place.storage.type in ("dir", "nfs", "cifs", "glusterfs"):  # a raw file would have no snapshots
            options[DISK] = f"{options[DISK]},format=qcow2"
        for _ in range(_VMID_RACES):
            vmids = Vmids(self.client.transport.clock)
            if vmid := vmids.reserve(Key("", order.image.id), limits, self.client.listing(), self.client):
                notes = f"Imported by capmox-py from {order.image.name!a} {self._mark(vmid)}"
                with suppress(VmidTaken):
                    return vmid, importer.create_vm(vmid, options | {"description": notes})
        raise OnboardingError("others took each VMID first; run this again")

    def _finish(self, vmid: int, host: str) -> None:
        vm = self.client.vm(host, vmid)
        with self.stage(f"{host}: making VM {vmid} a template") as on_progress:
            self._proven(vmid, vm.config())
            task = Importer(self.client.transport, host).convert(vmid, DISK)
            complete(self.client, task, f"the conversion of VM {vmid}", on_progress)
            vm.configure({"tags": ";".join(sorted(self.order.tags))}, self._proven(vmid, vm.config()).digest)

    def _proven(self, vmid: int, config: VmConfig) -> VmConfig:
        if self._mark(vmid) not in config.description:
            raise OnboardingError(
                f"VM {vmid} is no longer the one that was imported, and is left alone; run this again"
            )
        return config

    def _remove_images(self, places: list[Target]) -> None:
        for place in places:
            try:
                if self._has_image(place) and (task := self.client.delete_iso(place.host, self._volume(place))):
                    complete(self.client, task, "the removal", lambda _: None)
            except (ProxmoxError, OnboardingError) as error:
                self.warn(f"{self._volume(place)} may be left on {place.host} ({error}); a second run removes it")

    def _wait_until_listed(self, templates: list[Template]) -> None:
        """Proxmox's listing lags by seconds, and until then the next command would find no template."""
        clock = self.client.transport.clock
        deadline = clock.monotonic() + _LISTING_LAG_SECONDS
        while clock.monotonic() < deadline:
            rows = self.client.listing().guests
            if all((row := rows.get(each.vmid)) and row.is_template and row.tags for each in templates):
                return
            time.sleep(1)


def _clearing_up(vmid: int, host: str) -> str:
    return (
        f"No API token can remove what is left. Unless a task is still at work on it, run `qm unlock {vmid} && "
        f"qm destroy {vmid} --destroy-unreferenced-disks 1` as root on {host}"
    )
