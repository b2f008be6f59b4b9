"""Who a guest is, as its metadata tells it."""

import hashlib
from dataclasses import dataclass

_MAX_LABEL = 63


def hostname_of(machine: str) -> str:
    """Returns a machine's name as one DNS label.

    cloud-init and Talos cut a name at its first dot, which would give all the nodes of `prod.eu` the name `prod`.
    """
    label = machine.replace(".", "-")
    if len(label) <= _MAX_LABEL:
        return label
    return f"{label[: _MAX_LABEL - 9]}-{hashlib.sha256(machine.encode()).hexdigest()[:8]}"


def vm_names_of(machine: str) -> tuple[str, str]:
    """Returns the names that a machine's VM may have.

    A new VM gets the host name, by which Proxmox's cloud controller manager finds a Node's VM. CAPMOX and 0.1.0 gave it
    the machine's name.
    """
    return hostname_of(machine), machine


@dataclass(frozen=True)
class Identity:
    name: str
    uuid: str  # the VM's SMBIOS UUID
    host: str
    zone: str
    kubernetes_version: str | None
    inject_provider_id: bool
    control_plane_host: str | None = None  # for a cluster that takes its endpoint from a pool

    @property
    def hostname(self) -> str:
        return hostname_of(self.name)

    @property
    def instance_id(self) -> str:
        """Kubelets build their provider ID from this, and Cluster API compares that with the machine's as text."""
        return self.uuid.lower()

    @property
    def provider_id(self) -> str:
        return f"proxmox://{self.instance_id}"
