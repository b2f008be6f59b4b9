"""Users, roles, tokens and ACL entries, as user.cfg holds them. `Access` is told what they add up to."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from capmox_py.lab.pve.access import PRIVILEGES, ROOT, Access, Acl
from capmox_py.lab.pve.errors import ApiError

Settings = dict[str, Any]


class Entry(NamedTuple):
    path: str
    holder: str  # a user, or a token
    role: str


class Accounts:
    """The logins that `Simulator.add_token` makes have privileges without roles, and are not listed here."""

    def __init__(self, access: Access) -> None:
        self._access = access
        everything = PRIVILEGES[access.version]
        self.built_in_roles = {
            "Administrator": everything,
            "NoAccess": frozenset[str](),
            "PVEAuditor": frozenset(name for name in everything if name.endswith(".Audit")),
        }
        self.roles = dict(self.built_in_roles)
        self.users: dict[str, Settings] = {ROOT: {"enable": 1, "expire": 0}}
        self.tokens: dict[str, Settings] = {}
        """By full ID, such as `capi@pve!ctl`."""
        self.entries: dict[Entry, int] = {}
        """Each with its propagate flag."""

    def tokens_of(self, user: str) -> list[Settings]:
        parts = ((*token.partition("!")[::2], settings) for token, settings in sorted(self.tokens.items()))
        return [{"tokenid": name} | settings for owner, name, settings in parts if owner == user]

    def check_exists(self, holder: str) -> None:
        user, is_token, name = holder.partition("!")
        if user not in self.users:
            raise ApiError(f"no such user ('{user}')")
        if is_token and holder not in self.tokens:
            raise ApiError(f"no such token '{name}' for user '{user}'")

    def remove_token(self, token: str) -> None:
        del self.tokens[token]
        self._access.callers.pop(token, None)
        self.remove_entries(entry for entry in self.entries if entry.holder == token)

    def remove_entries(self, entries: Iterable[Entry]) -> None:
        for entry in list(entries):
            self.entries.pop(entry, None)

    def publish(self) -> None:
        """Puts a change into effect. A token with privilege separation gets what it and its user both have."""
        for user in self.users:
            self._access.admit(user, [self._acl_of(user)])
        for token, settings in self.tokens.items():
            own = [self._acl_of(token)] if settings["privsep"] else []
            self._access.admit(token, [*own, self._acl_of(token.partition("!")[0])])

    def _acl_of(self, holder: str) -> Acl:
        if holder == ROOT:
            return self._access.acl(None)
        held: dict[str, dict[str, int]] = defaultdict(dict)
        for entry, propagates in self.entries.items():
            for name in self.roles[entry.role] if entry.holder == holder else ():
                held[entry.path][name] = held[entry.path].get(name, 0) | propagates
        acl = self._access.acl({})
        acl.entries = {**held, **{e.path: {} for e in self.entries if (e.holder, e.role) == (holder, "NoAccess")}}
        return acl
