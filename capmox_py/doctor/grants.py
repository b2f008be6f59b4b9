"""The `pveum` lines that give a login what it lacks."""

import re
import shlex
from collections.abc import Collection

from capmox_py.proxmox.permissions import Permissions


def grant(login: str, held: Permissions, privileges: Collection[str], path: str, role: str) -> tuple[str, ...]:
    """A token with privilege separation has only what both it and its user are granted, so this names both.

    An entry on a path replaces what that path inherits, so the new role repeats what the login has there now.
    """
    families = tuple({privilege.partition(".")[0] + "." for privilege in privileges})
    known = {privilege for granted in held.granted.values() for privilege in granted if privilege.startswith(families)}
    kept = {privilege for privilege in known if path != "/" and held.allows_below(privilege, path)}
    role = re.sub(r"[^\w.-]", "-", f"CapmoxPy-{role}")
    user, is_token, _ = login.partition("!")
    holders = ["--users", user, *(["--tokens", login] if is_token else [])]
    privs = ["--privs", ",".join(sorted({*privileges, *kept}))]
    add, extend = ["pveum", "role", "add", role, *privs], ["pveum", "role", "modify", role, *privs, "--append", "1"]
    return (
        f"{shlex.join(add)} || {shlex.join(extend)}",  # adding fails if an earlier fix has made the role
        shlex.join(["pveum", "acl", "modify", path, "--roles", role, *holders]),
    )
