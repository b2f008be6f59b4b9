"""Who is calling and what they may do: tokens, password tickets and ACLs."""

import hmac
import secrets
import time
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from capmox_py.lab.pve.errors import ApiError

ROOT = "root@pam"
TICKET_SECONDS = 2 * 3600

_COMMON = {
    "Datastore": "Allocate AllocateSpace AllocateTemplate Audit",
    "Group": "Allocate",
    "Mapping": "Audit Modify Use",
    "Permissions": "Modify",
    "Pool": "Allocate Audit",
    "Realm": "Allocate AllocateUser",
    "SDN": "Allocate Audit Use",
    "Sys": "AccessNetwork Audit Console Incoming Modify PowerMgmt Syslog",
    "User": "Modify",
    "VM": "Allocate Audit Backup Clone Console Migrate PowerMgmt Snapshot Snapshot.Rollback",
    "VM.Config": "CDROM CPU Cloudinit Disk HWType Memory Network Options",
}
_BY_VERSION = {
    8: {"VM": "Monitor"},
    9: {"VM": "Replicate", "VM.GuestAgent": "Audit FileRead FileSystemMgmt FileWrite Unrestricted"},
}
PRIVILEGES = {
    version: frozenset(f"{group}.{name}" for group, names in (*_COMMON.items(), *own.items()) for name in names.split())
    for version, own in _BY_VERSION.items()
}

Grants = Mapping[str, Collection[str]]
Privileges = Mapping[str, int]
"""Each privilege that is held, with its propagate flag."""


class Acl:
    def __init__(self, grants: Grants, version: int, unpropagated: Collection[str] = ()) -> None:
        if unknown := {name for names in grants.values() for name in names} - PRIVILEGES[version]:
            raise ValueError(f"Proxmox VE {version} has no privilege {', '.join(sorted(unknown))}")
        self.entries = {path: dict.fromkeys(names, int(path not in unpropagated)) for path, names in grants.items()}

    def at(self, path: str, pool: str | None = None) -> Privileges:
        """Returns the privileges at a path: the nearest entry's, and the pool's. An empty entry is NoAccess."""
        own = self._nearest(path)
        if pool is None or self.entries.get(path) == {}:
            return own
        return {**dict.fromkeys(self._nearest(f"/pool/{pool}"), 0), **own}

    def _nearest(self, path: str) -> Privileges:
        if path in self.entries:
            return self.entries[path]
        while path != "/":
            path = path.rpartition("/")[0] or "/"
            passed_on = {name: flag for name, flag in self.entries.get(path, {}).items() if flag}
            if passed_on or self.entries.get(path) == {}:
                return passed_on
        return {}


@dataclass
class Caller:
    """A user, or one of a user's tokens, which gets what all of its `acls` agree on."""

    id: str
    acls: list[Acl]
    secret: str = field(default_factory=lambda: str(uuid.uuid4()), repr=False)

    @property
    def is_root(self) -> bool:
        return self.id == ROOT

    def privileges(self, path: str, pool: str | None = None) -> Privileges:
        held, *limits = (acl.at(path, pool) for acl in self.acls)
        for limit in limits:
            held = {name: flag & limit[name] for name, flag in held.items() if name in limit}
        return held


class Access:
    def __init__(self, version: int) -> None:
        self.version = version
        self.callers: dict[str, Caller] = {}
        self.ticket_age_seconds = 0.0
        """Moves the clock by which tickets expire."""
        self._key = secrets.token_bytes()
        self.admit(ROOT, [self.acl(None)])

    def acl(self, grants: Grants | None, unpropagated: Collection[str] = ()) -> Acl:
        """Returns an ACL of these grants. None grants everything."""
        return Acl({"/": PRIVILEGES[self.version]} if grants is None else grants, self.version, unpropagated)

    def admit(self, caller_id: str, acls: list[Acl]) -> Caller:
        caller = self.callers.setdefault(caller_id, Caller(caller_id, acls))
        caller.acls = acls
        return caller

    def forget_path(self, path: str) -> None:
        for caller in self.callers.values():
            for acl in caller.acls:
                acl.entries.pop(path, None)

    def log_in(self, user: str, password: str) -> tuple[str, str]:
        """Returns a ticket and its CSRF token. A ticket that is still valid serves as the password."""
        caller = self.callers.get(user)
        if not caller or "!" in user or (password != caller.secret and self._holder(password) is not caller):
            raise ApiError("authentication failure", 401)
        return self._stamp(f"PVE:{user}:", ""), self._stamp("", user)

    def authenticate(self, authorization: str, ticket: str, csrf_token: str | None) -> Caller:
        """Returns the caller, or raises a 401. `csrf_token` is None for a request that needs none."""
        if ticket:
            caller = self._holder(ticket)
            if caller and csrf_token is not None and not self._is_fresh(csrf_token, caller.id):
                raise ApiError("Permission denied - invalid csrf token", 401)
        elif authorization.startswith(("PVEAPIToken=", "PVEAPIToken ")):
            token_id, _, secret = authorization[len("PVEAPIToken=") :].rpartition("=")
            caller = self.callers.get(token_id) if "!" in token_id else None
            caller = caller if caller and caller.secret == secret else None
        else:
            raise ApiError("No ticket", 401)
        if caller is None:
            raise ApiError("Authentication failed!", 401)
        return caller

    def _holder(self, ticket: str) -> Caller | None:
        if ticket.startswith("PVE:") and self._is_fresh(ticket, ""):
            return self.callers.get(ticket.split(":")[1])
        return None

    def _stamp(self, prefix: str, user: str) -> str:
        text = f"{prefix}{int(time.time() + self.ticket_age_seconds):08X}"
        return f"{text}::{self._signature(text, user)}"

    def _is_fresh(self, stamp: str, user: str) -> bool:
        text, _, signature = stamp.partition("::")
        if signature != self._signature(text, user):
            return False
        return time.time() + self.ticket_age_seconds - int(text[-8:], 16) < TICKET_SECONDS

    def _signature(self, text: str, user: str) -> str:
        return hmac.new(self._key, f"{text}:{user}".encode(), "sha256").hexdigest()
