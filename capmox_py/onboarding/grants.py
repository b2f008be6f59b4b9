"""Turns the doctor's table of needs into roles and ACLs. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from capmox_py.doctor.privileges import Need

ROLE, FILES_ROLE = "CapmoxPy", "CapmoxPy-files"
# Datastore.Allocate opens every volume of a storage, backups included, and on /storage the definitions too.
_ONLY_WHERE_NEEDED = frozenset({"Datastore.Allocate", "Datastore.AllocateTemplate"})


@dataclass(frozen=True)
class Grants:
    roles: Mapping[str, frozenset[str]]  # the privileges of each
    paths: Mapping[str, tuple[str, ...]]  # the roles on each


def import_needs(*, disks: str, staging: Iterable[str], downloaders: Sequence[str]) -> list[Need]:
    """Returns what `template import` needs, given the ACL paths of its storages and of the hosts that download."""
    configure = (f"VM.Config.{part}" for part in ("CPU", "Disk", "HWType", "Memory", "Network", "Options"))
    return [
        Need("templates", "make a template", ["VM.Allocate", "VM.Audit", *configure], ["/vms/"]),
        Need("disks", "allocate its disk", ["Datastore.AllocateSpace"], [disks]),
        Need("images", "store and remove its image", sorted(_ONLY_WHERE_NEEDED), sorted(set(staging))),
        Need("download", "have a host download the image", ["Sys.AccessNetwork"], downloaders),
    ]


def grants_for(needs: Iterable[Need]) -> Grants:
    """Grants on / all that can be, so that later hosts, templates, bridges and storages for disks need nothing more.

    An entry on a storage replaces what that storage inherits, so it names both roles.
    """
    needs = list(needs)
    privileges = frozenset(name for need in needs for name in need.privileges)
    storages = sorted({path for need in needs if _ONLY_WHERE_NEEDED & {*need.privileges} for path in need.paths})
    return Grants(
        {ROLE: privileges - _ONLY_WHERE_NEEDED, FILES_ROLE: privileges & _ONLY_WHERE_NEEDED},
        {"/": (ROLE,)} | dict.fromkeys(storages, (ROLE, FILES_ROLE)),
    )
