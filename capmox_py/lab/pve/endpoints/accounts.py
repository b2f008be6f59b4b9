"""Making roles, users and tokens, and granting roles. Groups, and realms other than pam and pve, are not simulated."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from capmox_py.lab.pve import properties
from capmox_py.lab.pve.access import PRIVILEGES
from capmox_py.lab.pve.accounts import Accounts, Entry
from capmox_py.lab.pve.errors import ApiError, bad_parameters
from capmox_py.lab.pve.routing import Request, route
from capmox_py.lab.pve.schema import FLAG, TEXT, Field, named, required

_ROLE_ID = r"[\w.-]+", "role name '{}' contains invalid characters"
_USER_ID = r"[^\s:/]+@[a-z][\w.-]+", "value '{}' does not look like a valid user name"
_ROLE = {"roleid": required(named(*_ROLE_ID)), "privs": TEXT}
_USER = {"userid": required(named(*_USER_ID, max_length=64))}
_TOKEN = _USER | {"tokenid": Field(required=True, pattern=r"[A-Za-z][A-Za-z0-9._-]+")}
_TOKEN_PATH = "/access/users/{userid}/token/{tokenid}"
_ACL = {
    "path": required(TEXT),
    "roles": required(named(*_ROLE_ID, many=True)),
    "users": named(*_USER_ID, many=True),
    "tokens": named(rf"{_USER_ID[0]}![a-z][\w.-]+", "value '{}' does not look like a valid token ID", many=True),
    "propagate": FLAG,
    "delete": FLAG,
}
_PATHS = re.compile(
    r"/|/access(/(groups|realm)(/[\w.-]+)?)?|/(nodes|storage)(/[\w.-]+)?|/pool(/[\w.-]+){0,3}|/vms(/[1-9]\d{2,})?"
    r"|/sdn(/zones(/[\w.-]+(/[\w.-]+(/[1-9]\d{0,3})?)?)?)?|/mapping(/[\w.-]+){0,2}"
)


@contextmanager
def _changing(request: Request, failure: str) -> Iterator[Accounts]:
    """Wraps a change to user.cfg. Proxmox puts `failure` before whatever goes wrong under the file's lock."""
    try:
        request.datacenter.check_quorum(request.entry_host)
        yield request.datacenter.accounts
    except ApiError as error:
        raise ApiError(f"{failure}: {error.message}") from None
    request.datacenter.accounts.publish()


@route("GET", "/access/roles")
def roles(request: Request) -> object:
    accounts = request.datacenter.accounts
    return [
        {"roleid": role, "privs": ",".join(sorted(held)), "special": int(role in accounts.built_in_roles)}
        for role, held in accounts.roles.items()
    ]


def _privileges(request: Request) -> frozenset[str]:
    names = frozenset(properties.split_list(request.params.get("privs", "")))
    if unknown := names - PRIVILEGES[request.datacenter.version]:
        raise bad_parameters({"privs": f"invalid format - invalid privilege '{min(unknown)}'"})
    return names


@route("POST", "/access/roles", _ROLE, needs=("/access", "Sys.Modify"))
def add_role(request: Request) -> None:
    role, privileges = request.params["roleid"], _privileges(request)
    if role.upper().startswith("PVE"):
        raise bad_parameters({"roleid": "cannot use role ID starting with the (case-insensitive) 'PVE' namespace"})
    with _changing(request, "create role failed") as accounts:
        if role in accounts.roles:
            raise ApiError(f"role '{role}' already exists")
        accounts.roles[role] = privileges


@route(
    "PUT",
    "/access/roles/{roleid}",
    _ROLE | {"append": replace(FLAG, requires="privs")},
    needs=("/access", "Sys.Modify"),
)
def change_role(request: Request) -> None:
    role, privileges = request.params["roleid"], _privileges(request)
    if role in request.datacenter.accounts.built_in_roles:
        raise ApiError(f"auto-generated role '{role}' cannot be modified")
    with _changing(request, "update role failed") as accounts:
        if role not in accounts.roles:
            raise ApiError(f"role '{role}' does not exist")
        accounts.roles[role] = privileges | accounts.roles[role] if request.params.get("append") else privileges


@route("GET", "/access/users", {"full": FLAG}, protected=True)
def users(request: Request) -> object:
    accounts, sees_all = request.datacenter.accounts, request.may("/access/groups", "User.Modify|Sys.Audit")
    return [
        {"userid": user, **settings}
        | ({"tokens": accounts.tokens_of(user) or None} if request.params.get("full") else {})
        for user, settings in sorted(accounts.users.items())
        if sees_all or user == request.caller.id
    ]


def _may_add_user(request: Request) -> None:
    request.require(f"/access/realm/{str(request.params.get('userid')).rpartition('@')[2]}", "Realm.AllocateUser")
    request.require("/access/groups", "User.Modify")


@route("POST", "/access/users", _USER | {"comment": Field(max_length=2048)}, needs=_may_add_user)
def add_user(request: Request) -> None:
    user = request.params["userid"]
    with _changing(request, "create user failed") as accounts:
        if (realm := user.rpartition("@")[2]) not in ("pam", "pve"):
            raise ApiError(f"auth domain '{realm}' does not exist")
        if user in accounts.users:
            raise ApiError(f"user '{user}' already exists")
        accounts.users[user] = {"enable": 1, "expire": 0} | _comment(request)


def _comment(request: Request) -> dict[str, object]:
    return {"comment": request.params["comment"]} if request.params.get("comment") else {}


def _may_manage_tokens(request: Request) -> None:
    if request.caller.id != request.params["userid"]:
        request.require("/access/groups", "User.Modify")


def _token_id(request: Request) -> str:
    return f"{request.params['userid']}!{request.params['tokenid']}"


@route("POST", _TOKEN_PATH, _TOKEN | {"privsep": FLAG, "comment": TEXT}, needs=_may_manage_tokens)
def add_token(request: Request) -> object:
    """Makes a token. This is the only answer that holds its secret."""
    datacenter, token = request.datacenter, _token_id(request)
    datacenter.accounts.check_exists(request.params["userid"])
    if token in datacenter.accounts.tokens:
        raise bad_parameters({"tokenid": "Token already exists."})
    settings = {"privsep": request.params.get("privsep", 1), "expire": 0} | _comment(request)
    with _changing(request, "generating token failed") as accounts:
        accounts.tokens[token] = settings
    return {"full-tokenid": token, "value": datacenter.access.callers[token].secret, "info": settings}


@route("DELETE", _TOKEN_PATH, _TOKEN, needs=_may_manage_tokens)
def remove_token(request: Request) -> None:
    request.datacenter.accounts.check_exists(_token_id(request))
    with _changing(request, "deleting token failed") as accounts:
        accounts.remove_token(_token_id(request))


@route("GET", "/access/acl")
def entries(request: Request) -> object:
    return [
        {"path": path, "type": "token" if "!" in holder else "user", "ugid": holder, "roleid": role, "propagate": flag}
        for (path, holder, role), flag in request.datacenter.accounts.entries.items()
        if request.may("/access", "Sys.Audit") or request.may(path, "Permissions.Modify")
    ]


def _path(request: Request) -> str:
    return "/" + "/".join(filter(None, str(request.params.get("path", "")).split("/")))


@route("PUT", "/access/acl", _ACL, needs=lambda request: request.require(_path(request), "Permissions.Modify"))
def grant(request: Request) -> None:
    """Adds to what the path has. The path need not lead to anything that exists."""
    params, path = request.params, _path(request)
    holders = properties.split_list(f"{params.get('users', '')},{params.get('tokens', '')}")
    if not holders:
        complaint = "either 'users', 'groups' or 'tokens' is required."
        raise bad_parameters(dict.fromkeys(("users", "groups", "tokens"), complaint))
    if not params.get("delete") and not _PATHS.fullmatch(path):
        raise bad_parameters({"path": f"invalid ACL path '{params['path']}'"})
    named_entries = [Entry(path, holder, role) for role in properties.split_list(params["roles"]) for holder in holders]
    with _changing(request, "ACL update failed") as accounts:
        for entry in named_entries:
            if entry.role not in accounts.roles:
                raise ApiError(f"role '{entry.role}' does not exist")
            if "!" not in entry.holder and entry.holder not in accounts.users:
                raise ApiError(f"user '{entry.holder}' does not exist")
            accounts.check_exists(entry.holder)
        if params.get("delete"):
            accounts.remove_entries(named_entries)
        else:
            accounts.entries |= dict.fromkeys(named_entries, params.get("propagate", 1))
