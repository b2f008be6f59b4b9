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
    """A VM that the controller has yet to destroy. The controller fills in every field except `abandon`."""

    abandon: bool = False
    """Set this to give the VM up. The controller then releases the VM's addresses and deletes this object. The VM and
    its ISO stay in Proxmox."""
    provider_id: str | None = None
    """The provider ID that the machine had: `proxmox://` and the VM's SMBIOS UUID."""
    virtual_machine_id: Int64 | None = None
    """The VM's VMID."""
    address_claims: StringSet | None = None
    """The IPAddressClaims that this object keeps until the VM is gone."""


class ProxmoxLeftoverStatus(Model):
    """What the controller has seen of a leftover's VM."""

    conditions: Conditions | None = None
    """What the leftover waits for."""
    proxmox_node: str | None = None
    """The host that the VM was last listed on."""
    addresses: list[str] | None = None
    """The addresses that the VM has when it runs."""


class ProxmoxLeftover(Object):
    """The VM of a machine that was deleted while its host was lost.

    The object goes when the controller has destroyed that VM.
    """

    kind: Literal["ProxmoxLeftover"] = LEFTOVER
    spec: ProxmoxLeftoverSpec = Field(default_factory=ProxmoxLeftoverSpec)
    """The VM."""
    status: ProxmoxLeftoverStatus | None = None
    """What the controller has seen."""


def leftover_names(record: Record) -> tuple[str, str]:
    """Returns the names that the record's leftover may have: its machine's, or another if a namesake's has that."""
    suffix = f"-{record.token[:8]}"
    return record.name, record.name[: _LONGEST_NAME - len(suffix)].rstrip(".") + suffix
