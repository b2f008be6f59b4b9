"""Facts about the datacenter as a whole: its version, members, free VMIDs and PCI mappings."""

from capmox_py.lab.pve import schema
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.routing import Request, route
from capmox_py.lab.pve.spec import PciMappingSpec
from capmox_py.lab.pve.statistics import Row

REPOSITORY_ID = "5e1a7ed05e1a7ed0"
_MAPPING_READERS = "Mapping.Use|Mapping.Modify|Mapping.Audit"


@route("GET", "/version")
def version(request: Request) -> object:
    number = ".".join(map(str, request.datacenter.hosts[request.entry_host].release))
    return {"version": number, "release": number.rpartition(".")[0], "repoid": REPOSITORY_ID}


@route("GET", "/cluster/status", needs=("/", "Sys.Audit"), protected=True)
def status(request: Request) -> object:
    datacenter = request.datacenter
    members: list[Row] = [
        {
            "type": "node",
            "id": f"node/{host.name}",
            "name": host.name,
            "nodeid": 0 if datacenter.spec.standalone else number,
            "ip": f"192.0.2.{number}",
            "online": int(datacenter.reaches(request.entry_host, host.name)),
            "local": int(host.name == request.entry_host),
            "level": "",
        }
        for number, host in enumerate(datacenter.hosts.values(), 1)
    ]
    if datacenter.spec.standalone:
        return members
    quorate = int(datacenter.has_quorum_on(request.entry_host))
    figures = {"nodes": len(members), "quorate": quorate, "version": len(members)}
    return [{"type": "cluster", "id": "cluster", "name": datacenter.spec.name, **figures}, *members]


@route("GET", "/cluster/nextid", {"vmid": schema.VMID})
def next_id(request: Request) -> object:
    """Reserves nothing, and sees the guests that are hidden from the caller."""
    if "vmid" not in request.params:
        return str(_lowest_free(request))
    if request.vmid in request.datacenter.guests_known_to(request.entry_host):
        raise bad_parameters({"vmid": f"VM {request.vmid} already exists"})
    return str(request.vmid)


def _lowest_free(request: Request) -> int:
    limits, taken = request.datacenter.spec.next_id, request.datacenter.guests_known_to(request.entry_host)
    for vmid in range(limits.lower, limits.upper):
        if vmid not in taken:
            return vmid
    raise ApiError(f"unable to get any free VMID in range [{limits.lower}, {limits.upper}]")


@route("GET", "/cluster/mapping/pci", {"check-node": schema.HOST})
def pci_mappings(request: Request) -> object:
    rows = []
    for mapping in request.datacenter.spec.pci_mappings:
        if request.may(f"/mapping/pci/{mapping.name}", _MAPPING_READERS):
            rows.append(_mapping_row(mapping))
            if host := request.params.get("check-node"):
                missing = {"severity": "warning", "message": f"No mapping for node {host}."}
                rows[-1]["checks"] = [] if host in mapping.devices else [missing]
    return rows


@route("GET", "/cluster/mapping/pci/{id}", needs=("/mapping/pci/{id}", _MAPPING_READERS), protected=True)
def pci_mapping(request: Request) -> object:
    for mapping in request.datacenter.spec.pci_mappings:
        if mapping.name == request.params["id"]:
            return _mapping_row(mapping)
    raise ApiError(f"mapping '{request.params['id']}' not found")


def _mapping_row(mapping: PciMappingSpec) -> Row:
    devices = [
        f"id=10de:20b5,iommugroup={20 + index},node={host},path=0000:{0x41 + index:02x}:00.0,subsystem-id=10de:1533"
        for host, count in mapping.devices.items()
        for index in range(count)
    ]
    flags = {"mdev": mapping.mdev_types, "live-migration-capable": mapping.live_migration_capable}
    return {"id": mapping.name, "type": "pci", "map": devices} | {flag: 1 for flag, is_on in flags.items() if is_on}
