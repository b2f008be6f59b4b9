"""The lab file: a datacenter described in a few lines of YAML."""

from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from pydantic.alias_generators import to_camel

from capmox_py.lab.pve import config_text, options, properties, schema

Seconds = NonNegativeFloat
HostState = Literal["online", "offline", "maintenance", "hanging"]
VERSIONS = {8: "8.4.21", 9: "9.2.11"}
StorageType = Literal[
    "btrfs",
    "cephfs",
    "cifs",
    "dir",
    "esxi",
    "glusterfs",
    "iscsi",
    "iscsidirect",
    "lvm",
    "lvmthin",
    "nfs",
    "pbs",
    "rbd",
    "zfs",
    "zfspool",
]
_NETWORK_STORAGES = ("cephfs", "cifs", "glusterfs", "iscsi", "iscsidirect", "nfs", "pbs", "rbd", "zfs")
TaskType = Literal[
    "qmclone",
    "qmcreate",
    "qmtemplate",
    "download",
    "qmconfig",
    "resize",
    "qmstart",
    "qmresume",
    "qmstop",
    "qmshutdown",
    "qmdestroy",
    "qmigrate",
    "imgcopy",
    "imgdel",
    "hastart",
    "hastop",
    "hamigrate",
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, populate_by_name=True)


class Timing(_Section):
    clone: Seconds = 1
    boot: Seconds = Field(1, description="From start until the guest agent answers.")
    cloud_init: Seconds = Field(0, description="How much longer cloud-init runs.")
    task: Seconds = Field(0, description="Every task but a clone.")
    tasks: dict[TaskType, Seconds] = Field({}, description="Exceptions by task type, such as qmstop.")
    stats_lag: Seconds = Field(10, description="How stale /cluster/resources gets.")
    stats_expiry: Seconds = Field(300, description="How long a silent host's figures stay listed.")
    auth_hold: Seconds = Field(3, description="How long a 401 is held back.")
    agent_ping: Seconds = Field(3, description="How long a silent guest agent blocks a request.")
    lock_wait: Seconds = Field(10, description="The wait for a VM's or a storage's lock.")
    proxy_timeout: Seconds = Field(30, description="The wait for a host that hangs, until 596.")
    ha_delay: Seconds = Field(10, description="From a request to the HA manager until it acts.")
    ha_fence: Seconds = Field(130, description="From a host's loss until HA starts its guests elsewhere.")

    def of_task(self, task_type: TaskType) -> float:
        return self.tasks.get(task_type, self.clone if task_type == "qmclone" else self.task)


class HostSpec(_Section):
    name: str = Field(pattern=f"^{schema.LABEL}$")
    memory_gib: PositiveFloat = Field(alias="memoryGiB")
    cpus: PositiveInt = Field(description="Threads.")
    sockets: PositiveInt = 1
    numa_nodes: PositiveInt | None = Field(None, description="What the hardware has; by default one for each socket.")
    state: HostState = "online"
    arch: Literal["x86_64", "aarch64"] = "x86_64"
    cpu_model: str = "Simulated x86-64 Processor"
    cpu_level: Literal[2, 3, 4] = Field(4, description="The highest x86-64-vN whose flags its CPU has.")
    release: str | None = Field(None, pattern=r"^\d+\.\d+\.\d+$", description="Of pve-manager; by default the lab's.")
    own_memory_gib: NonNegativeFloat = Field(2, alias="ownMemoryGiB", description="What it uses beside its guests.")
    bridges: list[str] | None = Field(None, description="By default the lab's.")

    @model_validator(mode="after")
    def _has_threads_to_divide(self) -> Self:
        if self.cpus < max(self.sockets, self.numa_nodes or 1):
            raise ValueError(f"host {self.name} has fewer cpus than sockets or NUMA nodes")
        return self


class StorageOnHost(_Section):
    """How a storage differs on one host."""

    size_gib: PositiveFloat | None = Field(None, alias="sizeGiB")
    used_gib: NonNegativeFloat | None = Field(None, alias="usedGiB")
    active: bool = True


class StorageSpec(_Section):
    name: str
    type: StorageType
    shared: bool = Field(False, description="By default true for the types that are reached over the network.")
    content: list[Literal["images", "rootdir", "iso", "vztmpl", "import", "backup", "snippets", "none"]]
    sparse: bool = Field(False, description="ZFS's thin provisioning. Without it a disk takes its whole size.")
    written_percent: int = Field(0, ge=0, le=100, description="How much of its size a thin disk takes.")
    size_gib: PositiveFloat = Field(1024, alias="sizeGiB")
    used_gib: NonNegativeFloat = Field(0, alias="usedGiB", description="Includes the disks of the file's guests.")
    hosts: list[str] | None = Field(None, description="By default every host.")
    on_hosts: dict[str, StorageOnHost] = {}
    pool: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _shares_network_storage(cls, given: Any) -> Any:
        is_remote = isinstance(given, dict) and given.get("type") in _NETWORK_STORAGES
        return {"shared": True} | given if is_remote else given

    @model_validator(mode="after")
    def _has_options_that_fit(self) -> Self:
        if self.shared and any(each.size_gib or each.used_gib is not None for each in self.on_hosts.values()):
            raise ValueError(f"storage {self.name} is shared, so onHosts can only say where it is active")
        if self.sparse and self.type not in ("zfs", "zfspool"):
            raise ValueError(f"storage {self.name} cannot be sparse: only the types zfspool and zfs have that option")
        return self


class PciMappingSpec(_Section):
    name: str
    devices: dict[str, PositiveInt] = Field(description="How many each host has.")
    mdev_types: dict[str, PositiveInt] = Field({}, description="By mediated type, how many VMs can share one device.")
    live_migration_capable: bool = False


class Behaviour(_Section):
    """What the system on a VM's disk does once it is started. Clones inherit it."""

    system: Literal["linux", "flatcar", "talos"] = Field("linux", description="Only linux has cloud-init.")
    agent: Literal["running", "absent", "noExec", "noExecStatus", "noInterfaces"] = "running"
    cloud_init: Literal[
        "done", "warnings", "error", "running", "notStarted", "disabled", "absent", "noDatasource", "dropsUserData"
    ] = "done"
    cloud_init_version: str = Field("25.1", pattern=r"^\d+\.\d+(\.\d+)?$", coerce_numbers_to_str=True)
    only_no_cloud: bool = Field(False, description="cloud-init's datasource_list is [NoCloud] or [NoCloud, None].")
    kubeadm: Literal["succeeds", "fails"] = Field("succeeds", description="A failure that cloud-init does not notice.")
    lacks_netplan: bool = False
    lacks_ahci: bool = Field(False, description="Its kernel sees no SATA drive, and on q35 no IDE drive.")
    lease_seconds: PositiveFloat | None = Field(None, description="How often DHCP gives it other addresses.")
    memory_use_percent: int = Field(50, ge=0, le=100)
    eject_fails: bool = False
    ignores_shutdown: bool = False


class GuestSpec(_Section):
    vmid: int = Field(ge=100, le=999_999_999)
    host: str
    type: Literal["qemu", "lxc"] = "qemu"
    status: Literal["running", "stopped"] = Field("running", description="A template is always stopped.")
    config: dict[str, Any] = Field({}, description="Proxmox's own keys, or the text that `qm config` prints.")
    pool: str | None = None
    snapshots: dict[str, dict[str, Any]] = Field({}, description="By name, the options that differed; null for none.")
    replicated_to: list[str] = Field([], description="The targets of its replication jobs.")
    behaviour: Behaviour = Behaviour()

    @model_validator(mode="before")
    @classmethod
    def _reads_pasted_config(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(given.get("config"), str)):
            return given
        config, snapshots = config_text.parse(given["config"])
        differences = {name: dict.fromkeys(config) | then for name, then in snapshots.items()}
        return {"snapshots": differences} | given | {"config": config}

    @model_validator(mode="after")
    def _has_valid_options(self) -> Self:
        for config in (self.config, *self.snapshots.values()):
            typed_config(self.type, config)
        return self


class NextId(_Section):
    """The datacenter option `next-id`. It bounds what Proxmox suggests, not what a client may take."""

    lower: int = Field(100, ge=100)
    upper: int = Field(1_000_000, le=1_000_000_000, description="The first VMID that is not suggested.")


class LabSpec(_Section):
    name: str = "lab"
    version: Literal[8, 9] = 9
    standalone: bool = Field(False, description="A single host that has joined no cluster, and so has no name.")
    timing: Timing = Timing()
    hosts: Annotated[list[HostSpec], Field(min_length=1)]
    storages: list[StorageSpec] = []
    pci_mappings: list[PciMappingSpec] = []
    pools: list[str] = []
    next_id: NextId = NextId()
    bridges: list[str] | None = Field(None, description="By default any bridge that a VM names exists.")
    guests: list[GuestSpec] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        problems = [
            *_duplicates("host", (host.name for host in self.hosts)),
            *_duplicates("storage", (storage.name for storage in self.storages)),
            *_duplicates("PCI mapping", (mapping.name for mapping in self.pci_mappings)),
            *_duplicates("guest", (guest.vmid for guest in self.guests)),
            *self.dangling_references(self.guests),
        ]
        if self.standalone and len(self.hosts) > 1:
            problems.append("a standalone lab has exactly one host")
        if problems:
            raise ValueError("; ".join(problems))
        return self

    def dangling_references(self, guests: list[GuestSpec]) -> Iterator[str]:
        """Yields a problem for each host, pool or storage that the lab or these guests name, and that the lab lacks."""
        hosts = {host.name for host in self.hosts}
        storages = {storage.name: set(storage.hosts or ()) for storage in self.storages}
        for owner, named, pool in (
            *((f"storage {each.name}", [*(each.hosts or []), *each.on_hosts], each.pool) for each in self.storages),
            *((f"PCI mapping {each.name}", [*each.devices], None) for each in self.pci_mappings),
            *((f"guest {each.vmid}", [each.host, *each.replicated_to], each.pool) for each in guests),
        ):
            yield from (f"{owner} names host '{name}', which is not in hosts" for name in named if name not in hosts)
            if pool and pool not in self.pools:
                yield f"{owner} names pool '{pool}', which is not in pools"
        for guest in guests:
            for key, text in (item for config in (guest.config, *guest.snapshots.values()) for item in config.items()):
                name = text and key in options.DRIVES and properties.storage_of(properties.parse(text, "file")["file"])
                if name and not (name in storages and guest.host in (storages[name] or [guest.host])):
                    yield f"guest {guest.vmid} has {key} on storage '{name}', which host {guest.host} lacks"


_CONTAINER_SIZES = {
    "memory": schema.integer(16),
    "cores": schema.integer(1),
    "cpulimit": schema.Field("number", minimum=0),
    "template": schema.FLAG,
}


def typed_config(guest_type: str, config: dict[str, Any]) -> properties.Config:
    """Returns a config in the types that Proxmox reports. Of a container's options only the sizes matter here."""
    config = {key: value for key, value in config.items() if value is not None and key != "digest"}
    fields = options.STORED if guest_type == "qemu" else dict.fromkeys(config, schema.TEXT) | _CONTAINER_SIZES
    values, errors = schema.examine({key: fields[key] for key in config if key in fields}, config)
    if errors:
        reasons = {key: "no such option" if why == schema.UNKNOWN else why for key, why in errors.items()}
        raise ValueError("; ".join(f"config option {key}: {' '.join(why.split())}" for key, why in reasons.items()))
    return values


def _duplicates(kind: str, names: Iterable[object]) -> list[str]:
    return [f"{kind} {name} is listed {count} times" for name, count in Counter(names).items() if count > 1]


def sample_lab() -> LabSpec:
    """Returns the datacenter that the lab and the demo use unless they are given a file."""
    return LabSpec.model_validate(yaml.safe_load((resources.files(__package__) / "sample.yaml").read_text()))
