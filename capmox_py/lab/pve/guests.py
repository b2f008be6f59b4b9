"""A simulated VM or container, and what can be read from its config."""

import hashlib
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from capmox_py.lab.pve import options, properties
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.properties import Config, Value
from capmox_py.lab.pve.spec import Behaviour


@dataclass(frozen=True)
class Drive:
    volid: str
    settings: dict[str, str]

    @classmethod
    def parse(cls, text: Value) -> Self:
        settings = properties.parse(text, "file")
        return cls(settings.pop("file"), settings)

    def __str__(self) -> str:
        return properties.render(self.settings, self.volid)

    def changed(self, volid: str, **settings: str) -> Self:
        return replace(self, volid=volid, settings=self.settings | settings)

    @property
    def storage(self) -> str:
        return properties.storage_of(self.volid)

    @property
    def is_cloud_init(self) -> bool:
        return self.volid.removesuffix(".qcow2").removesuffix(".raw").endswith(("-cloudinit", ":cloudinit"))

    @property
    def is_cdrom(self) -> bool:
        """Returns whether it is a CD drive. The cloud-init drive says `media=cdrom` too, but the VM owns its volume."""
        return self.settings.get("media") == "cdrom" and not self.is_cloud_init

    @property
    def is_image(self) -> bool:
        return bool(self.storage) and not self.is_cdrom

    def belongs_to(self, vmid: int) -> bool:
        return self.is_image and properties.owner_of(self.volid) == vmid

    @property
    def size_bytes(self) -> int:
        return properties.parse_size(self.settings.get("size", "4M" if self.is_cloud_init else "0"))


@dataclass(frozen=True)
class Nic:
    model: str
    mac: str
    settings: dict[str, str]

    @classmethod
    def parse(cls, text: Value) -> Self:
        """Reads a `netN` option. Like Proxmox, it makes up a MAC address if the text has none."""
        settings = properties.parse(text, "model")
        model = settings.pop("model", None) or next(key for key in settings if key in options.NIC_MODELS)
        return cls(model, (settings.pop(model, None) or settings.pop("macaddr", None) or new_mac()).upper(), settings)

    def __str__(self) -> str:
        return properties.render(self.settings, f"{self.model}={self.mac}")


def new_mac() -> str:
    return f"BC:24:11:{uuid.uuid4().bytes[:3].hex(':').upper()}"


def drives_in(config: Config) -> dict[str, Drive]:
    return {key: Drive.parse(config[key]) for key in sorted(config) if key in options.DRIVES}


def numbered(config: Config, kind: str) -> dict[str, Value]:
    """Returns the options of one kind, such as `net0` and `net1`, in the order of their numbers."""
    keys = (key for key in config if key != kind and options.kind_of(key) == kind)
    return {key: config[key] for key in sorted(keys, key=lambda key: int(key.removeprefix(kind)))}


def memory_mib(config: Config) -> int:
    return int(properties.parse(config.get("memory", 512), "current")["current"])


def boot_order(config: Config) -> list[str]:
    return properties.split_list(properties.parse(config.get("boot", ""), "legacy").get("order", ""))


@dataclass
class Boot:
    """What a guest found when it was last started."""

    started_at: float
    agent_after_seconds: float = 0
    cloud_init_seconds: float = 0
    cidata_sources: list[str] = field(default_factory=list)
    """The volumes that offered NoCloud data, Proxmox's own cloud-init drive included."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The files of the source that it used, such as `user-data`."""
    addresses: dict[str, list[str]] = field(default_factory=dict)
    """By MAC, with prefix lengths."""
    memory_mib: int = 0
    """What it had at the start, which is what a kubelet registers."""
    is_first: bool = True
    """Whether this is the boot that runs the user data."""
    misses_seed: bool = False
    """Whether its only seed is on a bus that its kernel has no driver for."""
    processes: dict[int, Callable[[], dict[str, Value]]] = field(default_factory=dict)


@dataclass(eq=False)
class Guest:
    vmid: int
    host: str
    config: Config
    type: Literal["qemu", "lxc"] = "qemu"
    status: Literal["running", "paused", "stopped"] = "stopped"
    pending: dict[str, Value | None] = field(default_factory=dict)
    """Options that wait for the next start; None deletes one."""
    snapshots: dict[str, Config] = field(default_factory=dict)
    pool: str | None = None
    ha_state: str | None = None
    behaviour: Behaviour = field(default_factory=Behaviour)
    boot: Boot | None = None
    leases: dict[str, int] = field(default_factory=dict)
    started_at: float = 0
    actual_mib: int = 0
    """The memory that the balloon leaves it while it runs."""
    also_on: str | None = None
    """The host of its second QEMU process, which holds its memory too: in a migration, or after one that broke off."""
    replicated_to: list[str] = field(default_factory=list)
    kept_apart_from: frozenset[int] = frozenset()
    """By an HA rule."""

    @property
    def name(self) -> str:
        if self.type == "lxc":
            return str(self.config.get("hostname", f"CT{self.vmid}"))
        return str(self.config.get("name", f"VM {self.vmid}"))

    @property
    def uuid(self) -> str | None:
        return properties.parse(self.config.get("smbios1", "")).get("uuid")

    @property
    def lock(self) -> str | None:
        return str(self.config["lock"]) if "lock" in self.config else None

    @property
    def is_template(self) -> bool:
        return bool(self.config.get("template"))

    @property
    def is_running(self) -> bool:
        """Returns whether it has a process, which a paused VM does."""
        return self.status != "stopped"

    @property
    def has_agent_configured(self) -> bool:
        return properties.is_on(properties.parse(self.config.get("agent", 0), "enabled").get("enabled"))

    @property
    def cpus(self) -> int:
        return int(self.config.get("sockets", 1)) * int(self.config.get("cores", 1))

    @property
    def cpu_type(self) -> str:
        return properties.parse(self.config.get("cpu", ""), "cputype").get("cputype") or "kvm64"

    @property
    def uptime_seconds(self) -> float:
        return time.monotonic() - self.started_at if self.is_running else 0

    @property
    def drives(self) -> dict[str, Drive]:
        return drives_in(self.config)

    @property
    def next_config(self) -> Config:
        """Returns the config with its pending changes applied."""
        return {key: value for key, value in {**self.config, **self.pending}.items() if value is not None}

    @property
    def digest(self) -> str:
        return hashlib.sha1(repr((sorted(self.config.items()), sorted(self.pending.items()))).encode()).hexdigest()

    @property
    def is_hibernated(self) -> bool:
        return self.lock == "suspended"

    def check_unlocked(self, skiplock: bool = False) -> None:
        if self.lock and not skiplock:
            raise ApiError(f"VM is locked ({self.lock})")

    def config_at(self, snapshot: str | None) -> Config:
        if snapshot and snapshot not in self.snapshots:
            raise ApiError(f"snapshot '{snapshot}' does not exist")
        return self.snapshots[snapshot] if snapshot else self.config

    def copy(self) -> Self:
        return replace(self, config=dict(self.config), pending=dict(self.pending))
