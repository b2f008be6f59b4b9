"""The privileges that the controller's calls need. `doctor` checks them, and `setup` grants them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.doctor.findings import Status
from capmox_py.findings.words import listed
from capmox_py.planning.grouping import grouped
from capmox_py.proxmox.permissions import Permissions
from capmox_py.scheduler.snapshot import Snapshot

_CONFIGURE = tuple(f"VM.Config.{part}" for part in ("CDROM", "CPU", "Disk", "Memory", "Network", "Options"))
_MANAGE = ("VM.Allocate", "VM.Audit", "VM.PowerMgmt", *_CONFIGURE)
_ISOS = ("Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit")
_PLAIN_BRIDGES = "/sdn/zones/localnetwork"


@dataclass(frozen=True)
class Need:
    role: str  # the name for a role that grants it
    purpose: str
    privileges: Sequence[str]
    paths: Sequence[str]  # a path that ends in a slash stands for all below it
    lacking: Status = "fail"  # when no path has it; when only some do, it is at most a warning


def needs(held: Permissions, snapshot: Snapshot, *, is_pve_8: bool) -> list[Need]:
    """Returns all that the controller's login needs in this datacenter."""
    vms, agent = vm_pools(held) or ["/vms/"], "VM.Monitor" if is_pve_8 else "VM.GuestAgent.Unrestricted"
    configs = [snapshot.inventory.configs.get(template.vmid) for template in snapshot.templates]
    have_drive = [config and any(drive.is_cloud_init for drive in config.drives.values()) for config in configs]
    cloud_init: Status = "fail" if have_drive and all(have_drive) else "warn"  # it fails if no template is left to use
    to_migrate = "live-migrate VMs, or use a template on another host's local storage"
    return [
        Need("hosts", "see a host's size", ["Sys.Audit"], [f"/nodes/{host.name}" for host in snapshot.hosts()]),
        Need("datacenter", "read the name that a ProxmoxHost's `datacenter` matches", ["Sys.Audit"], ["/"], "warn"),
        Need("guests", "charge other people's guests to their hosts", ["VM.Audit"], ["/vms/"], "warn"),
        Need("storages", "avoid storages that are absent or full", ["Datastore.Audit"], ["/storage/"], "warn"),
        Need("pools", "notice before a clone that a machine's `pool` is missing", ["Pool.Audit"], ["/pool/"], "note"),
        Need("vms", "make, configure, start and delete VMs", _MANAGE, vms),
        Need("agent", "ask the guest agent, unless checks.skipQemuGuestAgent is set", [agent], vms),
        Need("migrate", to_migrate, ["VM.Migrate"], vms, "warn"),
        Need("hardware", "add PCI devices, or turn memory hotplug off", ["VM.Config.HWType"], vms, "warn"),
        Need("cloudinit", "remove a template's cloud-init drive", ["VM.Config.Cloudinit"], vms, cloud_init),
        *_to_clone(held, snapshot),
        *_for_hardware(snapshot, is_pve_8),
    ]


def vm_pools(held: Permissions) -> list[str]:
    """Returns the pools in which the login may make VMs, unless it may do so anywhere."""
    return [] if held.allows_below("VM.Allocate", "/vms") else _where(held, "VM.Allocate", "/pool/")


def _to_clone(held: Permissions, snapshot: Snapshot) -> Iterator[Need]:
    """Yields what a clone needs. A login may have a grant on a storage that it cannot see, as in CAPMOX's guide."""
    templates = sorted(f"/vms/{template.vmid}" for template in snapshot.templates)
    yield Need("clone", "clone a template", ["VM.Clone"], templates or ["/vms/"])

    storages = snapshot.inventory.listing.storages.values()
    seen = {f"/storage/{each.name}" for each in storages}
    hidden = [path for path in _where(held, "Datastore.AllocateSpace", "/storage/") if path not in seen]
    for_disks = sorted({f"/storage/{each.name}" for each in storages if "images" in each.content}) + hidden
    yield Need("disks", "allocate disks", ["Datastore.AllocateSpace"], for_disks or ["/storage/"])
    for_isos = sorted({f"/storage/{each.name}" for each in storages if "iso" in each.content})
    yield Need("isos", "upload and delete bootstrap ISOs", _ISOS, for_isos or ["/storage/local"])

    yield Need("network", "plug NICs into a bridge", ["SDN.Use"], _bridges(held, snapshot) or ["/sdn/zones/"])
    mappings = _where(held, "Mapping.Use", "/mapping/pci/") or ["/mapping/pci/"]
    yield Need("pci", "pass PCI devices through", ["Mapping.Use"], mappings, "note")


def _for_hardware(snapshot: Snapshot, is_pve_8: bool) -> Iterator[Need]:
    """Yields the needs of the templates' devices. Proxmox clones a template only for a login that may use them."""
    configs = snapshot.inventory.configs
    vmids = sorted(template.vmid for template in snapshot.templates if template.vmid in configs)
    uses = ((vmid, *each) for vmid in vmids for each in _hardware(configs[vmid], is_pve_8))
    users = grouped(((privilege, path), (vmid, key)) for vmid, privilege, path, key in uses)
    for (privilege, path), found in users.items():
        purpose = f"clone {listed(f'{key} of template {vmid}' for vmid, key in found)}"
        is_everywhere = len({vmid for vmid, _ in found}) == len(snapshot.templates)
        yield Need(path.strip("/") or "console", purpose, [privilege], [path], "fail" if is_everywhere else "warn")


def _hardware(config: VmConfig, is_pve_8: bool) -> Iterator[tuple[str, str, str]]:
    """Yields a privilege, its path, and the key that calls for it."""
    yield from (("Mapping.Use", f"/mapping/pci/{name}", key) for key, name in config.pci_mappings.items())
    for key, value in config.numbered("usb").items():
        if name := properties.parse(value).get("mapping"):
            yield "Mapping.Use", f"/mapping/usb/{name}", key
    for key, value in config.numbered("virtiofs").items():
        yield "Mapping.Use", f"/mapping/dir/{properties.parse(value, 'dirid').get('dirid')}", key
    if properties.parse(config.options.get("rng0", ""), "source").get("source") == "/dev/hwrng":
        yield "Mapping.Use", "/mapping/hwrng", "rng0"
    model = properties.parse(config.options.get("cpu", ""), "cputype").get("cputype", "")
    if model.startswith("custom-") and not is_pve_8:
        yield "Mapping.Use", f"/mapping/cpu/{model.removeprefix('custom-')}", "cpu"
    yield from (("Sys.Console", "/", key) for key, drive in config.drives.items() if drive.volume == "cdrom")


def _bridges(held: Permissions, snapshot: Snapshot) -> list[str]:
    """Returns the ACL paths of the templates' bridges. Only a grant shows that a bridge is an SDN zone's vnet."""
    granted = _where(held, "SDN.Use", "/sdn/zones/")
    whole_zones = [path for path in granted if path.count("/") == 3 and path != _PLAIN_BRIDGES]
    paths = set()
    for config in snapshot.inventory.configs.values():
        for nic in map(properties.parse, config.numbered("net").values()):
            if bridge := nic.get("bridge"):
                zones = ["/".join(path.split("/")[:4]) for path in granted if path.split("/")[4:5] == [bridge]]
                zone = [*zones, *([] if bridge.startswith("vmbr") else whole_zones), _PLAIN_BRIDGES][0]
                paths.add("/".join(filter(None, [zone, bridge, nic.get("tag")])))
    return sorted(paths) or granted


def _where(held: Permissions, privilege: str, prefix: str) -> list[str]:
    return sorted(path for path in held.granted if path.startswith(prefix) and held.allows(privilege, path))
