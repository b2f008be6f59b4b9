"""Works out what the controller's account lacks in Proxmox, and makes it."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from capmox_py.datacenter.inventory import Inventory, Storage
from capmox_py.doctor.findings import listed
from capmox_py.doctor.privileges import needs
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
_IMAGE_STORAGE = "local"


@dataclass(frozen=True)
class Step:
    summary: str  # what it did, once it has
    command: tuple[str, ...]  # that does the same on a Proxmox host
    needs: Mapping[str, str]  # the admin's privileges, with the path of each
    run: Callable[[], str | None]  # returns the token's secret, if it makes the token
    makes_token: bool = False


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    notes: tuple[str, ...]


def plan(client: Client) -> Plan:
    """Returns the steps that are still missing. It only reads."""
    admin, version = Administration(client.transport), client.version()
    storage_step, notes = _import_content(admin, version)
    snapshot = _snapshot(client, adds_import=storage_step is not None)
    grants = _grants(snapshot, is_pve_8=version.startswith("8."))
    user, acl = admin.users().get(USER), admin.acl()
    _check_is_ours(user)
    steps = [*_roles(admin, grants, acl), *([] if user else [_user(admin)]), *_acls(admin, grants, acl, USER)]
    steps += [storage_step] if storage_step else []
    if user and TOKEN in user.tokens:
        notes.append(
            f"the token {TOKEN} exists and is kept. Proxmox shows a secret only once; for a new one, run "
            f"`{REMOVE_TOKEN}` on a host, and then setup again"
        )
    else:
        steps.append(_token(admin))
    return Plan((*steps, *_acls(admin, grants, acl, TOKEN)), tuple(notes))


def carry_out(client: Client, plan: Plan, tell: Callable[[str], None]) -> str | None:
    """Returns the secret of a new token. A failure removes that token again, so that a second run makes one."""
    _check_is_admin(client, plan)
    secret, may_have_token = None, False
    try:
        for step in plan.steps:
            may_have_token |= step.makes_token
            secret = step.run() or secret
            tell(step.summary)
    except BaseException as error:
        is_anothers = secret is None and isinstance(error, Refused)  # another run has made it meanwhile
        if may_have_token and not is_anothers:
            with suppress(ProxmoxError):  # then the next run finds the token, and says how to remove it
                Administration(client.transport).remove_token(TOKEN)
                tell(f"removed the token {TOKEN} again, since its secret was not shown")
        raise
    return secret


def _grants(snapshot: Snapshot, *, is_pve_8: bool) -> Grants:
    """Returns what `doctor` checks, and what `template import` does."""
    staging = (f"/storage/{each.name}" for each in snapshot.inventory.listing.storages.values() if takes_images(each))
    for_imports = import_needs(disks="/storage/", staging=staging, downloaders=["/nodes/"])
    return grants_for([*needs(Permissions({}), snapshot, is_pve_8=is_pve_8), *for_imports])


def _check_is_admin(client: Client, plan: Plan) -> None:
    held = client.permissions()
    wanted = dict.fromkeys(need for step in plan.steps for need in step.needs.items())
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


def _snapshot(client: Client, *, adds_import: bool) -> Snapshot:
    """Returns the datacenter as it is going to be."""

    def to_be(storage: Storage) -> Storage:
        is_changed = adds_import and storage.name == _IMAGE_STORAGE
        return replace(storage, content=storage.content | {"import"}) if is_changed else storage

    listing = client.listing()
    storages = {key: to_be(storage) for key, storage in listing.storages.items()}
    return Snapshot().observe(Inventory(replace(listing, storages=storages)), host_objects=())


def _import_content(admin: Administration, version: str) -> tuple[Step | None, list[str]]:
    """Returns the step that gives `template import` a place for its image, or else why there is none."""
    if not imports.can_import(version):
        return None, [f"`template import` needs Proxmox VE 8.4 or later, and this is {version}"]
    storages = {name: storage for name, storage in admin.storages().items() if storage.is_enabled}
    if any(map(takes_images, storages.values())):
        return None, []
    local = storages.get(_IMAGE_STORAGE)
    if local is None or local.type not in ("dir", "btrfs"):
        return None, [
            "`template import` needs a storage with the content type import; add it to one, and run setup again"
        ]
    content = sorted(local.content | {"import"})
    summary = f"added the content type import to the storage {local.name}, for `template import`"
    command = ("pvesm", "set", local.name, "--content", ",".join(content))
    return Step(summary, command, {"Datastore.Allocate": "/storage"}, partial(admin.set_content, local, content)), []


def _roles(admin: Administration, grants: Grants, acl: frozenset[AclEntry]) -> Iterator[Step]:
    existing, needed = admin.roles(), {"Sys.Modify": "/access"}
    command: tuple[str, ...]
    for role, privileges in grants.roles.items():
        missing = sorted(privileges - existing.get(role, frozenset()))
        if role not in existing:
            command = ("pveum", "role", "add", role, "--privs", ",".join(missing))
            yield Step(f"made the role {role}", command, needed, partial(admin.add_role, role, missing))
        elif missing:
            _check_is_unshared(role, missing, acl)
            command = ("pveum", "role", "modify", role, "--privs", ",".join(missing), "--append", "1")
            summary = f"added {listed(missing)} to the role {role}"
            yield Step(summary, command, needed, partial(admin.extend_role, role, missing))


def _check_is_unshared(role: str, missing: list[str], acl: frozenset[AclEntry]) -> None:
    if others := sorted({each.holder for each in acl if each.role == role and each.holder.partition("!")[0] != USER}):
        raise OnboardingError(
            f"the role {role} lacks {listed(missing)}, and {listed(others)} would gain that too; add it yourself, or "
            "give them another role"
        )


def _user(admin: Administration) -> Step:
    command = ("pveum", "user", "add", USER, "--comment", _COMMENT)
    needed = {"Realm.AllocateUser": "/access/realm/pve", "User.Modify": "/access/groups"}
    return Step(f"made the user {USER}", command, needed, partial(admin.add_user, USER, _COMMENT))


def _token(admin: Administration) -> Step:
    command = ("pveum", "user", "token", "add", *TOKEN.split("!"), "--privsep", "1")
    run = partial(admin.add_token, TOKEN)
    return Step(f"made the token {TOKEN}", command, {"User.Modify": "/access/groups"}, run, makes_token=True)


def _acls(admin: Administration, grants: Grants, acl: frozenset[AclEntry], holder: str) -> Iterator[Step]:
    for path, roles in grants.paths.items():
        if any(AclEntry(path, holder, role) not in acl for role in roles):
            whom = ("--tokens" if "!" in holder else "--users", holder)
            yield Step(
                f"granted {' and '.join(roles)} on {path} to {holder}",
                ("pveum", "acl", "modify", path, "--roles", ",".join(roles), *whom),
                {"Permissions.Modify": path},
                partial(admin.grant, path, roles, holder),
            )
