"""The calls that turn a disk image into a template."""

import re
from dataclasses import dataclass
from io import IOBase
from typing import Any, NamedTuple

from capmox_py.datacenter.config import Changes
from capmox_py.proxmox.call import Call
from capmox_py.proxmox.tasks import Task
from capmox_py.proxmox.transport import Transport

FIRST_RELEASE = (8, 4)  # that takes a disk image from a token
_STORAGE = "/nodes/{node}/storage/{storage}"
_UPLOAD_SECONDS = 6 * 3600  # for all of it. A connection that stalls is given up much sooner


class Checksum(NamedTuple):
    algorithm: str
    digest: str  # in lower-case hex

    def form(self) -> dict[str, str]:
        return {"checksum-algorithm": self.algorithm, "checksum": self.digest}  # an upload needs this order


@dataclass(frozen=True)
class Importer:
    """The calls for one host."""

    transport: Transport
    host: str

    def images(self, storage: str) -> list[str]:
        """Returns their volume IDs."""
        return [str(row["volid"]) for row in self._call("GET", f"{_STORAGE}/content", storage, {"content": "import"})]

    def download(self, url: str, storage: str, name: str, checksum: Checksum | None) -> Task:
        """Makes the host fetch a file, which gets its name only once it is whole and checked."""
        form = {"url": url, "content": "import", "filename": name} | (checksum.form() if checksum else {})
        return Task.parse(self._call("POST", f"{_STORAGE}/download-url", storage, form))

    def upload(self, file: IOBase, storage: str, checksum: Checksum) -> Task:
        """Stores the file under its `name`, over any file that has that name."""
        form = {"content": "import", **checksum.form(), "filename": file}
        call = Call("POST", f"{_STORAGE}/upload", {"node": self.host, "storage": storage}, form, _UPLOAD_SECONDS)
        return Task.parse(self.transport.request(call))

    def create_vm(self, vmid: int, options: Changes) -> Task:
        """Creates a VM. Until the task ends, the VM has a lock and no other option."""
        call = Call("POST", "/nodes/{node}/qemu", {"node": self.host}, {"vmid": vmid, **options})
        return Task.parse(self.transport.request(call))

    def convert(self, vmid: int, disk: str) -> Task:
        """Makes a VM a template. Naming its disk lets the call be repeated after a conversion that broke off."""
        call = Call("POST", "/nodes/{node}/qemu/{vmid}/template", {"node": self.host, "vmid": vmid}, {"disk": disk})
        return Task.parse(self.transport.request(call))

    def _call(self, method: str, template: str, storage: str, parameters: dict[str, str]) -> Any:
        return self.transport.request(Call(method, template, {"node": self.host, "storage": storage}, parameters))


def can_import(version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) >= FIRST_RELEASE


def share_done(log: list[str]) -> float | None:
    """Returns how far a task is, from 0 to 1. Both wget and the copy of a disk log a percentage."""
    found = (re.search(r"[ (](\d{1,3}(?:\.\d+)?)%[ )=]", line) for line in reversed(log))
    return next((min(float(match[1]) / 100, 1) for match in found if match), None)
