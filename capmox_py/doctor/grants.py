"""Checks a login's privileges, and words the `pveum` lines that grant what it lacks. Nothing is tried out."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence

from capmox_py.doctor.findings import Finding
from capmox_py.doctor.privileges import Need, needs, vm_pools
from capmox_py.findings.words import first_few, listed
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.permissions import Permissions
from capmox_py.scheduler.snapshot import Snapshot

_PATHS_SHOWN = 4


def check(client: Client, held: Permissions, snapshot: Snapshot) -> Iterator[Finding]:
    for need in needs(held, snapshot, is_pve_8=client.version().startswith("8.")):
        yield _judge(need, held, client.credentials.login)
    if pools := vm_pools(held):
        names = " or ".join(path.removeprefix("/pool/") for path in pools)
        yield Finding("privileges", "warn", "VMs can be made only in a pool", f"give every machine `pool: {names}`")


def _judge(need: Need, held: Permissions, login: str) -> Finding:
    missing = {_plain(path): absent for path in need.paths if (absent := _absent(need.privileges, path, held))}
    if not missing:
        where = first_few([_plain(path) for path in need.paths], _PATHS_SHOWN)
        return Finding("privileges", "ok", f"{listed(need.privileges)} on {where}, to {need.purpose}")
    absent = sorted({privilege for privileges in missing.values() for privilege in privileges})
    paths, everywhere = list(missing), len(missing) == len(need.paths)
    message = f"lacks {listed(absent)} on {first_few(paths, _PATHS_SHOWN)}, to {need.purpose}"
    if everywhere and paths[0].startswith("/nodes/"):
        paths = ["/nodes"]  # so that a new host is seen too
    roles = {path: need.role + f"-{path.rpartition('/')[2]}" * (len(paths) > 1) for path in paths}
    commands = tuple(command for path, role in roles.items() for command in _grant(login, held, absent, path, role))
    fix = "on a Proxmox host, run" + ("" if everywhere else " this if machines are to use it")
    status = need.lacking if everywhere or need.lacking == "note" else "warn"
    return Finding("privileges", status, message, fix, commands)


def _absent(privileges: Sequence[str], path: str, held: Permissions) -> list[str]:
    allows = held.allows_below if path != _plain(path) else held.allows
    return [privilege for privilege in privileges if not allows(privilege, _plain(path))]


def _plain(path: str) -> str:
    return path.rstrip("/") or "/"


def _grant(login: str, held: Permissions, privileges: Collection[str], path: str, role: str) -> tuple[str, ...]:
    """Returns the lines for the token and its user, since a token has only what both are granted.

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
