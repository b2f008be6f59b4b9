"""ProxmoxMachine and its template in v1alpha1."""

from typing import Annotated, Literal

from pydantic import Field

from capmox_py.api.base import INT32, Model
from capmox_py.api.machine import ID_OR_SELECTOR, IMMUTABLE, NODE_OR_SELECTOR, CommonMachineSpec, CommonMachineStatus
from capmox_py.api.v1alpha1.meta import Object, Status, Template
from capmox_py.api.v1alpha1.network import NetworkSpec


class BootVolume(Model):
    """The template's disk to grow."""

    disk: str
    """Its key in the VM's config, such as `scsi0`."""
    size_gb: Annotated[int, Field(ge=5), INT32]
    """Its size in GiB."""


class Disks(Model):
    """A VM's disks."""

    boot_volume: Annotated[BootVolume, IMMUTABLE] | None = None
    """Grows the boot disk."""


class MetadataSettings(Model):
    """Additions to the guest's cloud-init metadata."""

    provider_id_injection: bool | None = None
    """Add the key `provider-id`."""


class ProxmoxMachineSpec(CommonMachineSpec):
    """The VM to make."""

    memory_mib: Annotated[int, Field(multiple_of=8), INT32] | None = None
    """Memory in MiB; 0 is unset."""
    disks: Disks | None = None
    """The boot disk's size."""
    network: NetworkSpec | None = None
    """NICs, addresses and routes. By default one NIC on `vmbr0`."""
    allowed_nodes: list[str] | None = None
    """The hosts to choose from, in place of the cluster's list."""
    target: str | None = None
    """The one host to use, in place of `allowedNodes`."""
    metadata_settings: MetadataSettings | None = None
    """Additions to the guest's metadata."""
    provider_id: str | None = None
    """`proxmox://` and the VM's SMBIOS UUID. The controller sets it."""


class DeviceAddresses(Model):
    """The first addresses of one NIC."""

    ipv4: str | None = None
    """Its IPv4 address."""
    ipv6: str | None = None
    """Its IPv6 address."""


class NetworkStatus(Model):
    """The state of one NIC."""

    connected: bool | None = None
    """Whether its link is up."""
    mac_addr: str
    """Its MAC address."""
    ip_addrs: list[str] | None = None
    """Its IP addresses."""
    network_name: str | None = None
    """Its name."""


class ProxmoxMachineStatus(Status, CommonMachineStatus):
    """What the controller has seen of a machine."""

    ready: bool | None = None
    """Whether the VM has been provisioned."""
    ip_addresses: dict[str, DeviceAddresses] | None = None
    """The addresses by NIC."""
    network: list[NetworkStatus] | None = None
    """The controller never sets this."""


class ProxmoxMachine(Object):
    """The Proxmox side of a Machine: one VM, cloned from a template."""

    kind: Literal["ProxmoxMachine"] = "ProxmoxMachine"
    spec: Annotated[ProxmoxMachineSpec, NODE_OR_SELECTOR, ID_OR_SELECTOR] | None = None
    """The VM to make."""
    status: ProxmoxMachineStatus | None = None
    """What the controller has seen."""


class MachineTemplate(Template):
    spec: ProxmoxMachineSpec
    """Its spec."""


class ProxmoxMachineTemplateSpec(Model):
    template: MachineTemplate
    """What each ProxmoxMachine starts as."""


class ProxmoxMachineTemplate(Object):
    """The template for the ProxmoxMachines of a control plane or MachineDeployment."""

    kind: Literal["ProxmoxMachineTemplate"] = "ProxmoxMachineTemplate"
    spec: ProxmoxMachineTemplateSpec | None = None
    """The template's content."""
