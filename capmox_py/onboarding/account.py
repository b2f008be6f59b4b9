"""Works out what the controller's account lacks in Proxmox, and makes it."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from capmox_py.datacenter.inventory import Inventory, Listing
from capmox_py.doctor.privileges import needs
from capmox_py.findings.words import listed
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.onboarding.grants import Grants, grants_for, import_needs
from capmox_py.onboarding.targets import takes_images
from capmox_py.proxmox import imports
from capmox_py.proxmox.administration import AclEntry, Administration, User
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import ProxmoxError, Refused
from capmox_py.proxmox.permissions import Permissions
from capmox_py.scheduler.snapshot import Snapshot

USER = "capmox-py@pve"
TOKEN = f"{USER}!controller"
REMOVE_TOKEN = shlex.join(["pveum", "user", "token", "remove", *TOKEN.split("!")])
_COMMENT = "Made by capmox-py setup"
_LOCAL = "local"  # the storage that takes images if no other does


@dataclass(frozen=True)
class Change:
    summary: str  # printed once it is made
    command: tuple[str, ...]  # makes the same change on a Proxmox host
    needs: Mapping[str, str]  # the privileges that it takes, each with its path
    run: Callable[[], str | None]  # returns the token's secret, if it makes the token
    makes_token: bool = False


def plan(client: Client, note: Callable[[str], None]) -> list[Change]:
    """Returns the changes that are still missing. It only reads."""
    admin, version = Administration(client.transport), client.version()
    user, acl = admin.users().get(USER), admin.acl()
    _check_is_ours(user)
    add_import = list(_import_content(admin, version, note))
    grants = _grants(client.listing(), version, adds_import=bool(add_import))
    changes = [*_roles(admin, grants, acl), *([] if user else [_user(admin)]), *_acls(admin, grants, acl, USER)]
    changes += add_import
    if user and TOKEN in user.tokens:
        note(
            f"the token {TOKEN} exists and is kept. Proxmox shows a secret only once; for a new one, run "
            f"`{REMOVE_TOKEN}` on a host, and then setup again"
        )
    else:
        changes.append(_token(admin))
    return [*changes, *_acls(admin, grants, acl, TOKEN)]


def carry_out(client: Client, changes: list[Change], tell: Callable[[str], None]) -> str | None:
    """Makes the changes, and returns the secret of a new token.

    A failure removes that token again, so that a second run makes one.
    """
    _check_is_admin(client, changes)
    secret, may_have_token = None, False
    try:
        for change in changes:
            may_have_token |= change.makes_token
            secret = change.run() or secret
            tell(change.summary)
    except BaseException as error:
        is_from_another_run = secret is None and isinstance(error, Refused)
        if may_have_token and not is_from_another_run:
            with suppress(ProxmoxError):  # then the next run finds the token, and says how to remove it
                Administration(client.transport).remove_token(TOKEN)
                tell(f"removed the token {TOKEN} again, since its secret was not shown")
        raise
    return secret


def _grants(listing: Listing, version: str, *, adds_import: bool) -> Grants:
    """Returns the grants for all that `doctor` checks and `template import` does."""
    rows = listing.storages.values()
    staging = (f"/storage/{row.name}" for row in rows if takes_images(row) or (adds_import and row.name == _LOCAL))
    for_controller = needs(Permissions({}), Snapshot().observe(Inventory(listing)), is_pve_8=version.startswith("8."))
    return grants_for([*for_controller, *import_needs(disks="/storage/", staging=staging, downloaders=["/nodes/"])])


def _check_is_admin(client: Client, changes: list[Change]) -> None:
    held = client.permissions()
    wanted = dict.fromkeys(need for change in changes for need in change.needs.items())
    if lacking := [f"{name} on {path}" for name, path in wanted if not held.allows(name, path)]:
        raise OnboardingError(
            f"{client.credentials.login} lacks {listed(lacking)}, so nothing was changed; log in as an admin, or have "
            "one run the lines that `capmox-py setup --dry-run` prints"
        )


def _check_is_ours(user: User | None) -> None:
    if user and _COMMENT not in user.comment:
        raise OnboardingError(
            f"the user {USER} exists, and setup did not make it. To let setup grant it privileges, run "
            f"`pveum user modify {USER} --comment '{_COMMENT}'` on a host"
        )
    if user and not user.is_enabled:
        raise OnboardingError(f"the user {USER} is disabled; run `pveum user modify {USER} --enable 1` on a host")


def _import_content(admin: Administration, version: str, note: Callable[[str], None]) -> Iterator[Change]:
    """Yields the change that gives `template import` a place for its image, or notes why there is none."""
    if not imports.can_import(version):
        note(f"`template import` needs Proxmox VE 8.4 or later, and this is {version}")
        return
    storages = {name: storage for name, storage in admin.storages().items() if storage.is_enabled}
    if any(map(takes_images, storages.values())):
        return
    if (local := storages.get(_LOCAL)) is None or local.type not in ("dir", "btrfs"):
        note("`template import` needs a storage with the content type import; add it to one, and run setup again")
        return
    content = sorted(local.content | {"import"})
    summary = f"added the content type import to the storage {local.name}, for `template import`"
    command = ("pvesm", "set", local.name, "--content", ",".join(content))
    yield Change(summary, command, {"Datastore.Allocate": "/storage"}, partial(admin.set_content, local, content))


def _roles(admin: Administration, grants: Grants, acl: frozenset[AclEntry]) -> Iterator[Change]:
    existing, needed = admin.roles(), {"Sys.Modify": "/access"}
    command: tuple[str, ...]
    for role, privileges in grants.roles.items():
        missing = sorted(privileges - existing.get(role, frozenset()))
        if role not in existing:
            command = ("pveum", "role", "add", role, "--privs", ",".join(missing))
            yield Change(f"made the role {role}", command, needed, partial(admin.add_role, role, missing))
        elif missing:
            _check_is_unshared(role, missing, acl)
            command = ("pveum", "role", "modify", role, "--privs", ",".join(missing), "--append", "1")
            summary = f"added {listed(missing)} to the role {role}"
            yield Change(summary, command, needed, partial(admin.extend_role, role, missing))


def _check_is_unshared(role: str, missing: list[str], acl: frozenset[AclEntry]) -> None:
    if others := sorted({each.holder for each in acl if each.role == role and each.holder.partition("!")[0] != USER}):
        raise OnboardingError(
            f"the role {role} lacks {listed(missing)}, and {listed(others)} would gain that too; add it yourself, or "
            "give them another role"
        )


def _user(admin: Administration) -> Change:
    command = ("pveum", "user", "add", USER, "--comment", _COMMENT)
    needed = {"Realm.AllocateUser": "/access/realm/pve", "User.Modify": "/access/groups"}
    return Change(f"made the user {USER}", command, needed, partial(admin.add_user, USER, _COMMENT))


def _token(admin: Administration) -> Change:
    command = ("pveum", "user", "token", "add", *TOKEN.split("!"), "--privsep", "1")
    run = partial(admin.add_token, TOKEN)
    return Change(f"made the token {TOKEN}", command, {"User.Modify": "/access/groups"}, run, makes_token=True)


def _acls(admin: Administration, grants: Grants, acl: frozenset[AclEntry], holder: str) -> Iterator[Change]:
    for path, roles in grants.paths.items():
        if any(AclEntry(path, holder, role) not in acl for role in roles):
            whom = ("--tokens" if "!" in holder else "--users", holder)
            yield Change(
                f"granted {' and '.join(roles)} on {path} to {holder}",
                ("pveum", "acl", "modify", path, "--roles", ",".join(roles), *whom),
                {"Permissions.Modify": path},
                partial(admin.grant, path, roles, holder),
            )
