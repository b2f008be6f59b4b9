"""The calls that only an admin makes: roles, users, tokens, ACLs and the definitions of storages."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from capmox_py.datacenter.properties import parse_tags
from capmox_py.proxmox.call import Call
from capmox_py.proxmox.transport import Transport

_TOKEN = "/access/users/{userid}/token/{tokenid}"


class AclEntry(NamedTuple):
    path: str
    holder: str  # a user, a group or a token
    role: str
    propagates: bool = True


@dataclass(frozen=True)
class User:
    comment: str
    is_enabled: bool
    tokens: frozenset[str]  # their full IDs


@dataclass(frozen=True)
class StorageDefinition:
    name: str
    type: str
    content: frozenset[str]
    is_enabled: bool
    digest: str | None  # of all definitions


@dataclass(frozen=True)
class Administration:
    transport: Transport

    def roles(self) -> dict[str, frozenset[str]]:
        rows = self._call("GET", "/access/roles")
        return {row["roleid"]: frozenset(parse_tags(row.get("privs", ""))) for row in rows}

    def users(self) -> dict[str, User]:
        return {row["userid"]: _user(row) for row in self._call("GET", "/access/users", full=True)}

    def acl(self) -> frozenset[AclEntry]:
        rows = self._call("GET", "/access/acl")
        return frozenset(AclEntry(r["path"], r["ugid"], r["roleid"], bool(int(r.get("propagate", 1)))) for r in rows)

    def storages(self) -> dict[str, StorageDefinition]:
        return {row["storage"]: _definition(row) for row in self._call("GET", "/storage")}

    def root_ca(self, host: str) -> str | None:
        """Returns the datacenter's own CA, in PEM."""
        rows = self._call("GET", "/nodes/{node}/certificates/info", {"node": host})
        return next((str(row["pem"]) for row in rows if row.get("filename") == "pve-root-ca.pem"), None)

    def add_role(self, role: str, privileges: Iterable[str]) -> None:
        self._call("POST", "/access/roles", roleid=role, privs=",".join(privileges))

    def extend_role(self, role: str, privileges: Iterable[str]) -> None:
        self._call("PUT", "/access/roles/{roleid}", {"roleid": role}, privs=",".join(privileges), append=True)

    def add_user(self, user: str, comment: str) -> None:
        """Adds a user without a password, so that nobody can log in as it."""
        self._call("POST", "/access/users", userid=user, comment=comment)

    def add_token(self, token: str) -> str:
        """Returns the secret, which Proxmox never shows again. The token has only what is granted to it by name."""
        return str(self._call("POST", _TOKEN, _token_path(token), privsep=True)["value"])

    def remove_token(self, token: str) -> None:
        self._call("DELETE", _TOKEN, _token_path(token))

    def grant(self, path: str, roles: Collection[str], holder: str) -> None:
        holders = {"tokens" if "!" in holder else "users": holder}
        self._call("PUT", "/access/acl", None, path=path, roles=",".join(roles), **holders)

    def set_content(self, storage: StorageDefinition, content: Iterable[str]) -> None:
        """Sets the content types. Proxmox refuses if any storage has changed since `storage` was read."""
        self._call(
            "PUT", "/storage/{storage}", {"storage": storage.name}, content=",".join(content), digest=storage.digest
        )

    def _call(
        self, method: str, template: str, variables: dict[str, str] | None = None, /, **parameters: object
    ) -> Any:
        return self.transport.request(Call(method, template, variables or {}, parameters))


def _token_path(token: str) -> dict[str, str]:
    user, _, name = token.partition("!")
    return {"userid": user, "tokenid": name}


def _user(row: dict[str, Any]) -> User:
    tokens = frozenset(f"{row['userid']}!{token['tokenid']}" for token in row.get("tokens") or ())
    return User(str(row.get("comment", "")), bool(int(row.get("enable", 1))), tokens)


def _definition(row: dict[str, Any]) -> StorageDefinition:
    content = frozenset(parse_tags(row.get("content", ""))) - {"none"}
    return StorageDefinition(row["storage"], row["type"], content, not int(row.get("disable", 0)), row.get("digest"))
