"""ProxmoxLeftover: the VM of a machine that was deleted while its host was lost."""

from typing import Final, Literal

from pydantic import Field

from capmox_py.api import names
from capmox_py.api.base import Int64, Model, StringSet
from capmox_py.api.meta import Conditions, Object
from capmox_py.api.record import Record

LEFTOVER: Final = "ProxmoxLeftover"
LEFTOVER_FINALIZER = f"{LEFTOVER.lower()}.{names.GROUP}"
OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service"

_LONGEST_NAME = 253


class ProxmoxLeftoverSpec(Model):
    """A VM that is still to be destroyed. The controller fills in all but `abandon`."""

    abandon: bool = False
    """Give the VM up: leave it and its ISO in Proxmox, release its addresses, and delete this object."""
    provider_id: str | None = None
    """The VM's SMBIOS UUID, as its machine had it."""
    virtual_machine_id: Int64 | None = None
    """The VM's VMID."""
    address_claims: StringSet | None = None
    """The IPAddressClaims that it keeps until the VM is gone."""


class ProxmoxLeftoverStatus(Model):
    """What the controller has seen of a leftover's VM."""

    conditions: Conditions | None = None
    """What the leftover waits for."""
    proxmox_node: str | None = None
    """The host that the VM was last listed on."""
    addresses: list[str] | None = None
    """The addresses that the VM has when it runs."""


class ProxmoxLeftover(Object):
    """Stands for the VM of a machine that was deleted while its host was lost, until that VM has been destroyed."""

    kind: Literal["ProxmoxLeftover"] = LEFTOVER
    spec: ProxmoxLeftoverSpec = Field(default_factory=ProxmoxLeftoverSpec)
    """The VM."""
    status: ProxmoxLeftoverStatus | None = None
    """What the controller has seen."""


def leftover_names(record: Record) -> tuple[str, str]:
    """Returns the names that the record's leftover may have: its machine's, or another if a namesake's has that."""
    suffix = f"-{record.token[:8]}"
    return record.name, record.name[: _LONGEST_NAME - len(suffix)].rstrip(".") + suffix
