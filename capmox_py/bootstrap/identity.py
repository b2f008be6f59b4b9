"""Who a guest is, as its metadata tells it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Identity:
    name: str
    uuid: str  # the VM's SMBIOS UUID
    host: str
    zone: str
    kubernetes_version: str | None
    inject_provider_id: bool

    @property
    def instance_id(self) -> str:
        """Kubelets build their provider ID from this, and Cluster API compares that with the machine's as text."""
        return self.uuid.lower()

    @property
    def provider_id(self) -> str:
        return f"proxmox://{self.instance_id}"
