"""Resource pools, whose ACLs extend to their members."""

from capmox_py.lab.pve import properties, schema
from capmox_py.lab.pve.endpoints.listings import guest_row
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.routing import Request, route
from capmox_py.lab.pve.schema import FLAG, POOL, Field
from capmox_py.lab.pve.statistics import Row

_TYPES = ("qemu", "lxc", "storage")
_MEMBERSHIP = {
    "poolid": schema.required(POOL),
    "vms": schema.named(r"[1-9]\d{2,8}", "value does not look like a valid VM ID", many=True),
    "delete": FLAG,
    "allow-move": FLAG,
}


@route("GET", "/pools", {"poolid": POOL, "type": Field(enum=_TYPES, requires="poolid")})
def pools(request: Request) -> object:
    if "poolid" in request.params:
        request.require(f"/pool/{request.params['poolid']}", "Pool.Audit")
        return [_described(request)]
    return [{"poolid": name} for name in request.datacenter.spec.pools if request.may(f"/pool/{name}", "Pool.Audit")]


@route("GET", "/pools/{poolid}", {"type": Field(enum=_TYPES)}, needs=("/pool/{poolid}", "Pool.Audit"))
def pool(request: Request) -> object:
    return _described(request)


@route("PUT", "/pools", _MEMBERSHIP, needs=("/pool/{poolid}", "Pool.Allocate"))
@route("PUT", "/pools/{poolid}", _MEMBERSHIP, needs=("/pool/{poolid}", "Pool.Allocate"))
def change_members(request: Request) -> None:
    name, datacenter, leaving = _existing(request), request.datacenter, request.params.get("delete")
    vmids = [int(vmid) for vmid in properties.split_list(request.params.get("vms", ""))]
    for vmid in vmids:
        request.require(f"/vms/{vmid}", "Permissions.Modify|VM.Allocate")
        if vmid not in datacenter.guests:
            raise ApiError(f"update pools failed: VM {vmid} does not exist")
        current = datacenter.guests[vmid].pool
        if leaving and current != name:
            raise ApiError(f"update pools failed: VM {vmid} is not a pool member")
        if not leaving and current == name:
            raise ApiError(f"update pools failed: VM {vmid} is already a pool member")
        if not leaving and current and not request.params.get("allow-move"):
            raise ApiError(f"update pools failed: VM {vmid} belongs already to pool '{current}'")
    for vmid in vmids:
        datacenter.guests[vmid].pool = None if leaving else name
        datacenter.note(datacenter.guests[vmid], "pool", request.caller.id)


def _existing(request: Request) -> str:
    name: str = request.params["poolid"]
    if name not in request.datacenter.spec.pools:
        raise ApiError(f"pool '{name}' does not exist")
    return name


def _described(request: Request) -> Row:
    name, datacenter = _existing(request), request.datacenter
    members = [guest_row(request, guest) for guest in datacenter.guests.values() if guest.pool == name]
    for storage in datacenter.storages.values():
        if storage.spec.pool == name:
            members.append({"id": f"storage/{storage.name}", "type": "storage", "storage": storage.name})
    return {"poolid": name, "members": [row for row in members if request.params.get("type") in (None, row["type"])]}
