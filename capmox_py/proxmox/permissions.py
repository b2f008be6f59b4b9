"""What a login may do. Proxmox silently leaves out what it may not see, so a gap shows only here."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

# Proxmox always works these out, and leaves out a path with no privilege. So one that is missing is under NoAccess.
TOP_PATHS = ("/nodes", "/storage", "/vms")


@dataclass(frozen=True)
class Permissions:
    granted: Mapping[str, Mapping[str, int]]  # path -> privilege -> whether it extends to the paths below

    def allows(self, privilege: str, path: str) -> bool:
        if path in self.granted:
            return privilege in self.granted[path]
        return self.allows_below(privilege, str(PurePosixPath(path).parent))

    def allows_below(self, privilege: str, path: str) -> bool:
        """Returns whether the privilege holds for everything under `path` that has no entry of its own."""
        nearest = next((str(p) for p in (path, *PurePosixPath(path).parents) if str(p) in self.granted), None)
        return nearest is not None and bool(int(self.granted[nearest].get(privilege, 0)))

    @property
    def sees_all_guests(self) -> bool:
        return self.allows_below("VM.Audit", "/vms")

    def sees_bridges_below(self, path: str) -> bool:
        return self.allows_below("SDN.Audit", path) or self.allows_below("SDN.Use", path)

    @property
    def audited_storages(self) -> frozenset[str] | None:
        """The storages that the login may audit, or None for all of them."""
        if self.allows_below("Datastore.Audit", "/storage"):
            return None
        paths = (path for path in self.granted if path.startswith("/storage/") and self.allows("Datastore.Audit", path))
        return frozenset(path.removeprefix("/storage/") for path in paths)
