"""Holds a login's privileges against the calls that the controller makes.

Proxmox is only asked what the login may do. Nothing is tried out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.doctor.findings import Finding, Status
from capmox_py.doctor.grants import grant
from capmox_py.findings.words import first_few, listed
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.permissions import Permissions
from capmox_py.scheduler.snapshot import Snapshot

_CONFIGURE = tuple(f"VM.Config.{part}" for part in ("CDROM", "CPU", "Disk", "Memory", "Network", "Options"))
_MANAGE = ("VM.Allocate", "VM.Audit", "VM.PowerMgmt", *_CONFIGURE)
_AGENT_IN_8 = ("VM.Monitor",)
_AGENT_IN_9 = ("VM.GuestAgent.Unrestricted",)
_ISOS = ("Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit")
_PLAIN_BRIDGES = "/sdn/zones/localnetwork"


@dataclass(frozen=True)
class Need:
    role: str  # the name for a role that grants it
    purpose: str
    privileges: Sequence[str]
    paths: Sequence[str]  # a path that ends in a slash stands for all below it
    lacking: Status = "fail"  # when no path has it; when only some do, it is at most a warning


def check(client: Client, held: Permissions, snapshot: Snapshot) -> Iterator[Finding]:
    for need in needs(held, snapshot, is_pve_8=client.version().startswith("8.")):
        yield _judge(need, held, client.credentials.login)
    if pools := _pools(held):
        names = " or ".join(path.removeprefix("/pool/") for path in pools)
        yield Finding("privileges", "warn", "VMs can be made only in a pool", f"give every machine `pool: {names}`")


def needs(held: Permissions, snapshot: Snapshot, *, is_pve_8: bool) -> list[Need]:
    """Returns all that the controller's login needs in this datacenter."""
    vms = _pools(held) or ["/vms/"]
    return [
        *_to_look(snapshot),
        *_on_vms(vms, is_pve_8),
        _for_cloud_images(vms, snapshot),
        *_to_clone(held, snapshot),
        *_for_hardware(snapshot, is_pve_8),
    ]


def _pools(held: Permissions) -> list[str]:
    """Returns the pools in which the login may make VMs, unless it may do so anywhere."""
    return [] if held.allows_below("VM.Allocate", "/vms") else _where(held, "VM.Allocate", "/pool/")


def _to_look(snapshot: Snapshot) -> Iterator[Need]:
    hosts = [f"/nodes/{host.name}" for host in snapshot.hosts()]
    yield Need("hosts", "see a host's size", ["Sys.Audit"], hosts)
    yield Need("datacenter", "read the name that a ProxmoxHost's `datacenter` matches", ["Sys.Audit"], ["/"], "warn")
    yield Need("guests", "charge other people's guests to their hosts", ["VM.Audit"], ["/vms/"], "warn")
    yield Need("storages", "avoid storages that are absent or full", ["Datastore.Audit"], ["/storage/"], "warn")
    yield Need("pools", "notice before a clone that a machine's `pool` is missing", ["Pool.Audit"], ["/pool/"], "note")


def _on_vms(paths: list[str], is_pve_8: bool) -> Iterator[Need]:
    agent = _AGENT_IN_8 if is_pve_8 else _AGENT_IN_9
    yield Need("vms", "make, configure, start and delete VMs", _MANAGE, paths)
    yield Need("agent", "ask the guest agent, unless checks.skipQemuGuestAgent is set", agent, paths)
    yield Need(
        "migrate", "live-migrate VMs, or use a template on another host's local storage", ["VM.Migrate"], paths, "warn"
    )
    yield Need("hardware", "add PCI devices, or turn memory hotplug off", ["VM.Config.HWType"], paths, "warn")


def _for_cloud_images(paths: list[str], snapshot: Snapshot) -> Need:
    """Without this privilege no machine can be made if every template has a cloud-init drive."""
    configs = [snapshot.inventory.configs.get(template.vmid) for template in snapshot.templates]
    have_one = [bool(config and any(drive.is_cloud_init for drive in config.drives.values())) for config in configs]
    lacking: Status = "fail" if have_one and all(have_one) else "warn"
    return Need("cloudinit", "remove a template's cloud-init drive", ["VM.Config.Cloudinit"], paths, lacking)


def _to_clone(held: Permissions, snapshot: Snapshot) -> Iterator[Need]:
    """What the login cannot see, it may still have a grant on, as on the disk storage of CAPMOX's guide."""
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
    """Proxmox clones a template only for a login that may use what it has of the host's hardware."""
    users = defaultdict(list)
    for vmid in sorted(template.vmid for template in snapshot.templates):
        config = snapshot.inventory.configs.get(vmid)
        for privilege, path, key in _hardware(config, is_pve_8) if config else ():
            users[privilege, path].append((vmid, key))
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
    """Those of the templates' NICs, which a clone inherits. Only a grant shows that a bridge is an SDN zone's vnet."""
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


def _judge(need: Need, held: Permissions, login: str) -> Finding:
    missing = {path: absent for path in need.paths if (absent := _absent(need.privileges, path, held))}
    if not missing:
        return Finding("privileges", "ok", f"{listed(need.privileges)} on {_shown(need.paths)}, to {need.purpose}")
    absent = sorted({privilege for privileges in missing.values() for privilege in privileges})
    everywhere = len(missing) == len(need.paths)
    paths = _shortest([_plain(path) for path in missing], everywhere)
    commands = (
        command
        for path in paths
        for command in grant(login, held, absent, path, need.role + f"-{path.rpartition('/')[2]}" * (len(paths) > 1))
    )
    return Finding(
        "privileges",
        need.lacking if everywhere or need.lacking == "note" else "warn",
        f"lacks {listed(absent)} on {_shown(list(missing))}, to {need.purpose}",
        "on a Proxmox host, run" + ("" if everywhere else " this if machines are to use it"),
        tuple(commands),
    )


def _absent(privileges: Sequence[str], path: str, held: Permissions) -> list[str]:
    allows = held.allows_below if path != _plain(path) else held.allows
    return [privilege for privilege in privileges if not allows(privilege, _plain(path))]


def _plain(path: str) -> str:
    return path.rstrip("/") or "/"


def _shortest(paths: list[str], everywhere: bool) -> list[str]:
    """Hosts are granted all at once, so that a new one is seen too."""
    return ["/nodes"] if everywhere and paths[0].startswith("/nodes/") else paths


def _shown(paths: Sequence[str]) -> str:
    return first_few([_plain(path) for path in paths], 4)
