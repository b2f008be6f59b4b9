"""What a host tells about itself. Its NUMA topology shows nowhere but in the support report."""

from capmox_py.lab.pve import schema, startup, statistics
from capmox_py.lab.pve.endpoints.cluster import REPOSITORY_ID
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.properties import GIB
from capmox_py.lab.pve.routing import HOST, Request, route

_INTERFACES = "bridge bond eth alias vlan OVSBridge OVSBond OVSPort OVSIntPort vnet any_bridge any_local_bridge"
_NEWER_INTERFACES = ("fabric", "include_sdn")
_INTERFACE_TYPE = schema.Field(enum=(*_INTERFACES.split(), *_NEWER_INTERFACES), only_in_9=_NEWER_INTERFACES)
_KERNELS = {8: "6.8.12-15-pve", 9: "6.17.4-2-pve"}


def _used_bytes(request: Request, host: Host) -> int:
    own = [guest for guest in request.datacenter.guests.values() if host.name in (guest.host, guest.also_on)]
    return int(statistics.host_usage(host, sum(statistics.guest_figures(guest, host)["mem"] for guest in own))["mem"])


@route("GET", f"{HOST}/status", needs=(HOST, "Sys.Audit"))
def status(request: Request) -> object:
    version, host = request.datacenter.version, request.datacenter.hosts[request.host]
    used_bytes = _used_bytes(request, host)
    memory = {"total": host.memory_bytes, "used": used_bytes, "free": host.memory_bytes - used_bytes}
    root_bytes, root_used_bytes = statistics.ROOT_DISK["maxdisk"], statistics.ROOT_DISK["disk"]
    root_free_bytes = root_bytes - root_used_bytes
    counts = {"sockets": host.spec.sockets, "cores": host.cores, "cpus": host.spec.cpus}
    return {
        "cpuinfo": {
            **counts,
            "model": host.spec.cpu_model,
            "mhz": "2800.000",
            "flags": host.cpu[1],
            "hvm": "1",
            "user_hz": 100,
        },
        "memory": memory | ({"available": memory["free"]} if version >= 9 else {}),
        "swap": {"total": 8 * GIB, "used": 0, "free": 8 * GIB},
        "ksm": {"shared": 0},
        "rootfs": {"total": root_bytes, "used": root_used_bytes, "free": root_free_bytes, "avail": root_free_bytes},
        "loadavg": ["0.42", "0.40", "0.37"],
        "cpu": 0.04,
        "wait": 0,
        "idle": 0,
        "uptime": host.uptime_seconds,
        "kversion": f"Linux {_KERNELS[version]} #1 SMP",
        "current-kernel": {
            "sysname": "Linux",
            "release": _KERNELS[version],
            "version": "#1 SMP",
            "machine": host.spec.arch,
        },
        "boot-info": {"mode": "efi", "secureboot": 0},
        "pveversion": f"pve-manager/{host.version}/{REPOSITORY_ID}",
    }


@route("GET", f"{HOST}/report", needs=(HOST, "Sys.Audit"), protected=True)
def report(request: Request) -> object:
    """Returns the support report. Like the real one it holds the guests' configs, and so must stay out of logs."""
    datacenter, host = request.datacenter, request.datacenter.hosts[request.host]
    configs = {
        f"cat /etc/pve/{'qemu-server' if guest.type == 'qemu' else 'lxc'}/{guest.vmid}.conf": "\n".join(
            f"{key}: {value}" for key, value in sorted(guest.config.items())
        )
        for guest in datacenter.guests_on(host.name)
    }
    sections = {
        "general system info": {
            "hostname": host.name,
            "pveversion --verbose": f"pve-manager: {host.version}",
            "lscpu": _lscpu(host),
            "cat /proc/cmdline": f"BOOT_IMAGE=/boot/vmlinuz-{_KERNELS[datacenter.version]} ro quiet",
        },
        "info about virtual guests": configs,
    }
    return "".join(
        f"\n==== {title} ====\n" + "".join(f"\n# {command}\n{output}\n" for command, output in commands.items())
        for title, commands in sections.items()
    )


def _lscpu(host: Host) -> str:
    lines = {
        "Architecture": host.spec.arch,
        "CPU(s)": host.spec.cpus,
        "On-line CPU(s) list": f"0-{host.spec.cpus - 1}",
        "Model name": host.spec.cpu_model,
        "Thread(s) per core": host.threads_per_core,
        "Core(s) per socket": host.cores // host.spec.sockets,
        "Socket(s)": host.spec.sockets,
        "NUMA node(s)": host.numa_nodes,
        **{f"NUMA node{index} CPU(s)": host.cpus_of(index) for index in range(host.numa_nodes)},
        "Vulnerability Meltdown": "Not affected",
    }
    return "\n".join(f"{label + ':':<38}{value}" for label, value in lines.items())


@route("GET", f"{HOST}/certificates/info")
def certificates(request: Request) -> object:
    return request.datacenter.certificates


@route("GET", f"{HOST}/network", {"type": _INTERFACE_TYPE})
def network(request: Request) -> object:
    """Lists the bridges that the caller may see. A lab that names none has none to list, though any can be used."""
    if request.params.get("type", "bridge") not in ("bridge", "any_bridge", "any_local_bridge", "include_sdn"):
        return []
    return [
        {"iface": bridge, "type": "bridge", "active": 1, "autostart": 1, "method": "manual"}
        for bridge in request.datacenter.bridges_on(request.host) or []
        if request.may(f"/sdn/zones/localnetwork/{bridge}", "SDN.Audit|SDN.Use")
    ]


@route("GET", f"{HOST}/hardware/pci/{{pci-id-or-mapping}}/mdev", needs=("/", "Sys.Audit|Sys.Modify"), protected=True)
def mediated_types(request: Request) -> object:
    name = request.params["pci-id-or-mapping"]
    for mapping in request.datacenter.spec.pci_mappings:
        if mapping.name == name:
            free = startup.free_devices(request.datacenter, mapping, request.host)
            types = mapping.mdev_types if request.host in mapping.devices else {}
            return [{"type": kind, "available": int(free * count), "description": ""} for kind, count in types.items()]
    raise ApiError(f"mapping '{name}' not found")
