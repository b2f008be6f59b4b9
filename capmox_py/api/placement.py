"""The scheduler's answer for one machine. It is stored in the record, so a change here is a change of format."""

from typing import Literal

from pydantic import Field

from capmox_py.api.base import Model

# local: the template is on the host. shared: cloned straight to the host. migrate: cloned in place, then moved.
CloneRoute = Literal["local", "shared", "migrate"]


class Source(Model):
    """The template to clone, and how the clone gets to its host."""

    vmid: int
    host: str
    route: CloneRoute
    storage: str | None = None  # where the clone's disks end up, if known


class Size(Model):
    """What the VM gets, what it is charged, and the options that `resourceOverride` adds."""

    memory_mib: int
    sockets: int
    cores: int
    memory_request_mib: int
    cpu_request_milli: int
    balloon_mib: int | None = None
    cpu_limit_milli: int | None = None  # only when it is less than the vCPUs
    cpu_units: int | None = None

    @property
    def vcpus(self) -> int:
        return self.sockets * self.cores


class Binding(Model):
    """The host's NUMA nodes that hold the VM. With none, it runs unbound and inherits no binding either."""

    nodes: list[int]
    policy: Literal["bind", "preferred"] = "preferred"
    affinity: str | None = None  # host CPUs, in Proxmox's notation


class Placement(Model):
    host: str
    size: Size
    source: Source | None = None  # None for an adopted VM
    numa: Binding | None = None  # None leaves the template's NUMA options alone
    failure_domain: str | None = None
    iso_storage: str | None = None
    disk_bytes: dict[str, int] = Field(default_factory=dict)  # by storage
    pci_mappings: list[str] = Field(default_factory=list)  # one entry for each device, the template's included

    @property
    def landing_host(self) -> str:
        """Returns the host that the finished clone is on, before any migration."""
        return self.source.host if self.source and self.source.route == "migrate" else self.host


class Migration(Model):
    """A VM on its way to another host. Both hosts are charged until it has ended."""

    source: str
    target: Placement  # what the VM takes there. Its `disk_bytes` are only those of the disks that are copied
    stalled: bool = False  # it cannot end until an admin acts, so other migrations may use the two hosts meanwhile

    def outcome(self, before: Placement) -> Placement:
        """Returns the machine's placement once the VM has arrived."""
        moved = ("host", "numa", "failure_domain", "pci_mappings")
        return before.model_copy(update={name: getattr(self.target, name) for name in moved})
