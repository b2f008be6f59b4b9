"""Logging in, and asking what one may do."""

from capmox_py.lab.pve.routing import Request, route
from capmox_py.lab.pve.schema import FLAG, TEXT, Field, required

_LOGIN = {
    "username": Field(required=True, max_length=64),
    "password": required(TEXT),
    "realm": Field(max_length=32),
    "new-format": FLAG,
}
_TOP_PATHS = ("/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")


@route("POST", "/access/ticket", _LOGIN)
def log_in(request: Request) -> object:
    user = request.params["username"]
    if "@" not in user and "realm" in request.params:
        user += f"@{request.params['realm']}"
    ticket, csrf_token = request.datacenter.access.log_in(user, request.params["password"])
    return {"username": user, "ticket": ticket, "CSRFPreventionToken": csrf_token, "cap": {}}


@route("GET", "/access/permissions", {"path": TEXT})
def permissions(request: Request) -> object:
    """Lists privileges: by default at the top of the tree, at every path with an ACL, and on pools' members."""
    if path := request.params.get("path"):
        return {path: dict(request.privileges(path.rstrip("/") or "/"))}
    datacenter = request.datacenter
    paths = {
        *_TOP_PATHS,
        *(path for caller in datacenter.access.callers.values() for acl in caller.acls for path in acl.entries),
        *(f"/vms/{guest.vmid}" for guest in datacenter.guests.values() if guest.pool),
        *(f"/storage/{storage.name}" for storage in datacenter.storages.values() if storage.spec.pool),
    }
    return {path: dict(held) for path in sorted(paths) if (held := request.privileges(path))}
