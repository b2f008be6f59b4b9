"""The record: all that must be known about a machine's VM, kept in one annotation on the ProxmoxMachine.

It is written before the act that it announces, and it survives `clusterctl move`, which status does not. Stored
records must open in every later release: add only optional fields, or raise `version` and migrate.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.base import Model
from capmox_py.api.placement import Migration, Placement

RECORD_ANNOTATION = names.ANNOTATION_PREFIX + "placement"
DEFAULT_POOLS = "default"  # in `Record.addresses`, beside the NICs' names
_MARK = re.compile(r"Managed by capmox-py for ProxmoxMachine (\S+) \(token ([0-9a-f]+)\)")


class UnreadableRecord(ValueError):
    pass


class Iso(Model):
    host: str  # whose storage holds it
    volume: str

    @property
    def storage(self) -> str:
        return self.volume.partition(":")[0]


class FailedMigrations(Model):
    """The attempts that have failed since the machine was last asked to move."""

    count: int
    targets: list[str]
    last_at: str  # RFC 3339
    cause: str  # of the last
    by_annotation: int = 0  # how many of them `move-to` asked for, and no drain


class Record(Model):
    version: Literal[1] = 1
    datacenter: str  # the fingerprint of its root CA
    namespace: str
    name: str
    token: str  # random: it marks the clone until its UUID is known, and the ISO for good
    vmid: int
    placement: Placement
    iso: Iso | None = None  # None once it is deleted
    uuid: str | None = None  # the VM's SMBIOS UUID: from then on the only proof that a VM is this machine's
    addresses: dict[str, list[str]] | None = None  # by NIC; once they are here, the claims are left as they are
    provisioned: bool = False
    seal: str | None = None  # None in a record that release 0.1.0 wrote
    migration: Migration | None = None  # from before it is sent until it has ended
    failed_migrations: FailedMigrations | None = None

    def sealed(self) -> Self:
        """Returns the record with a hash that a search-and-replace of its names breaks. It needs no secret."""
        digest = hashlib.sha256(f"{self.namespace}/{self.name}/{self.token}".encode()).hexdigest()
        return self.model_copy(update={"seal": digest[:16]})

    def is_for(self, namespace: str, name: str) -> bool:
        """Returns whether the record was made for that object, as far as the record itself can tell."""
        return (self.namespace, self.name) == (namespace, name) and self.seal in (None, self.sealed().seal)

    def encode(self) -> str:
        return json.dumps(self.dump(), separators=(",", ":"))

    @property
    def mark(self) -> str:
        """Returns the line that the clone's notes end with."""
        return f"Managed by capmox-py for ProxmoxMachine {self.namespace}/{self.name} (token {self.token})"


def read_record(annotations: Mapping[str, str]) -> Record | None:
    if RECORD_ANNOTATION not in annotations:
        return None
    try:
        return Record.model_validate_json(annotations[RECORD_ANNOTATION])
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = "it was written by a newer release" if where == "version" else f"{where} {problem['msg']}".strip()
        raise UnreadableRecord(f"the annotation {RECORD_ANNOTATION} cannot be read: {cause}") from error


def iso_volume(storage: str, vmid: int, token: str) -> str:
    """Returns the volume ID of a machine's ISO. VMIDs are reused, so only the token makes it unique."""
    return f"{storage}:iso/capmox-py-{vmid}-{token}.iso"


def token_in_notes(description: str) -> str | None:
    return marks[-1][1] if (marks := _MARK.findall(description)) else None


def machine_in_notes(description: str) -> str | None:
    """Returns the machine that a VM's notes name, as namespace/name."""
    return marks[-1][0] if (marks := _MARK.findall(description)) else None


def token_in_iso(volume: str) -> str | None:
    match = re.search(r":iso/capmox-py-\d+-([0-9a-f]+)\.iso$", volume)
    return match[1] if match else None
